"""Estimates of E[value of A − value of B given that A is best], for all pairs of actions."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from solvers.intervals import FEWEST_FOR_STUDENT, Tally, tally_by
from solvers.thompson.linear.cones import Cones, Source
from solvers.types import Floats, Ints, Mask


class Valuer(Protocol):
    @property
    def batch(self) -> int:
        """How many runs to value at once."""

    @property
    def cost(self) -> float:
        """Nominal nanoseconds for one run."""

    def values(self, truths: Floats) -> Floats:
        """For true points (dimension, runs), a value of each action: (actions, runs)."""


class GapSampler:
    """Work is counted in nominal nanoseconds, so that a seed gives one result on every machine."""

    def __init__(self, cones: Cones, valuer: Valuer) -> None:
        self._cones, self._valuer = cones, valuer
        self._size = size = len(cones.possible)
        self._valued = [0.0] * len(cones.sources)
        self.tally = Tally(np.zeros((size, 1)), np.zeros((size, size)), np.zeros((size, size)))

    @property
    def spent(self) -> float:
        return sum(self._valued) + sum(source.spent for source in self._cones.sources)

    @property
    def thin(self) -> Mask:
        """The actions that can be best and have too few runs for an interval."""
        return self._cones.possible & (self.tally.count[:, 0] < FEWEST_FOR_STUDENT)

    def sample(self, effort: float, wanting: Callable[[], Mask] | None = None) -> None:
        """Give every action an interval, then go on until none is wanting or `effort` is spent."""
        common = np.isin(np.arange(self._size), self._cones.sorter.actions)
        self._run(lambda: self.thin & common, math.inf)
        self._run(lambda: self.thin, math.inf)
        self._run(wanting or (lambda: self._cones.possible), effort)

    def _run(self, wanting: Callable[[], Mask], effort: float) -> None:
        sources = self._cones.sources
        while self.spent < effort:
            wanted = wanting()
            useful = [i for i, source in enumerate(sources) if wanted[source.actions].any()]
            if not useful:
                return
            turn = min(useful, key=lambda i: self._share(i, sources[i]))
            cost = self._valuer.cost + 8 * self._size
            truths, owners = sources[turn].draw(self._valuer.batch, cost)
            for start in range(0, len(owners), self._valuer.batch):
                part = slice(start, start + self._valuer.batch)
                self._add(truths[:, part], owners[part])
            self._valued[turn] += len(owners) * cost + 20 * self._size**2

    def _share(self, index: int, source: Source) -> float:
        return (self._valued[index] + source.spent) / len(source.actions)

    def _add(self, truths: Floats, owners: Ints) -> None:
        values = self._valuer.values(truths).T
        leads = values[np.arange(len(owners)), owners][:, None] - values
        self.tally += tally_by(owners, self._size, leads)


def distinct(actions: Floats) -> tuple[Ints, Ints]:
    """The first index of each different action, and for every action its place among those.

    Actions that differ only by rounding error count as one.
    """
    keys = (actions / (np.abs(actions).max() or 1)).round(13) + 0.0
    _, first, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return first, places.ravel()
