"""The rule that recommends the action with the best linear score, if that score is positive.

An action scores the pivot atom's level plus a weighted sum of the other atoms' levels. Scores
within `width` of a tie share the recommendation, so the rule is continuous: rounding cannot flip a
decision, and one rule states the exact split of every tie that an optimal policy needs.

    shares = the projection of (sums / width) onto the probability simplex
    value  = ⟨shares, sums⟩ + width · (1 − ‖shares‖²) / 2
    P[A]   = shares[A] · clip((the pivot's level + value) / width, 0, 1)
"""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.errors import InputError
from solvers.game import product
from solvers.game.rules.base import BaseRule, Moments, Readings
from solvers.model.actions import MAX_SETS, refuse_repeats
from solvers.model.signals import FiniteSignal, Signal, View, bin_of
from solvers.types import Action, Floats, Name, Record

MAX_AXES = 24
MAX_BINS = 1024
MAX_SCORES = 400_000_000  # one for each choice and each outcome of the axes: a few seconds
LONG_PIVOT = 16_384  # more levels than this make each score dearer
AS_RETURNED = "Use the policy as returned."

Number = Annotated[float, Field(ge=-1e6, le=1e6)]
Numbers = Annotated[list[Number], Field(max_length=MAX_BINS)]


@dataclass(frozen=True, slots=True)
class Law:
    """The levels that an axis shows with positive probability."""

    levels: Floats
    masses: Floats
    means: Floats  # of the rate, given the level


class Binning(Record):
    """A posterior mean with edges[b - 1] <= mean < edges[b] counts as levels[b]."""

    edges: Numbers
    levels: Numbers

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.levels) != len(self.edges) + 1:
            raise InputError("levels", "There must be one more than there are edges.", AS_RETURNED)
        if self.edges != sorted(self.edges) or self.levels != sorted(self.levels):
            raise InputError("edges", "The edges or the levels do not rise.", AS_RETURNED)
        return self


class Axis(Record):
    atom: Name
    bins: Binning | None = Field(None, description="Without bins, a level is a posterior mean.")

    def read(self, readings: Readings) -> Floats:
        means = readings[self.atom]
        if self.bins is None:
            return means
        return np.asarray(np.array(self.bins.levels)[bin_of(np.array(self.bins.edges), means)])

    def law(self, signal: Signal) -> Law:
        if self.bins is not None:
            masses, moments = signal.bins(np.array(self.bins.edges))
            seen = masses > 0
            return Law(np.array(self.bins.levels)[seen], masses[seen], moments[seen] / masses[seen])
        if not isinstance(signal, FiniteSignal):
            problem = f"The atom {self.atom!r} has infinitely many samples and no bins."
            raise InputError("axes", problem, AS_RETURNED)
        means, masses = product.outcomes(signal)
        return Law(means, masses, means)


class Choice(Record):
    action: Action | None = Field(description="Null to pass.")
    offset: Number
    weights: Annotated[list[Number], Field(max_length=MAX_AXES, description="One for each axis.")]


class Partition(BaseRule):
    """Recommends the choice with the best positive score, and shares near-ties."""

    kind: Literal["partition"]
    pivot: Axis
    axes: Annotated[list[Axis], Field(max_length=MAX_AXES)]
    choices: Annotated[list[Choice], Field(min_length=1, max_length=MAX_SETS)]
    width: Annotated[float, Field(ge=1e-100, le=1e6)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.reads) <= len(self.axes):
            refuse_repeats((axis.atom for axis in [self.pivot, *self.axes]), "axes")
        if any(len(choice.weights) != len(self.axes) for choice in self.choices):
            raise InputError("choices", "Each needs one weight for each axis.", AS_RETURNED)
        return self

    @property
    def signals(self) -> list[list[str]]:
        return [choice.action for choice in self.choices if choice.action]

    @property
    def reads(self) -> set[str]:
        return {axis.atom for axis in [self.pivot, *self.axes]}

    @property
    def steps(self) -> int:
        return len(self.choices) * (len(self.axes) + 8)

    def _arrays(self) -> tuple[Floats, Floats, list[int]]:
        """The offsets, the weights, and the choices that do not pass."""
        offsets = np.array([choice.offset for choice in self.choices])
        weights = np.array([choice.weights for choice in self.choices])
        return offsets, weights, [i for i, choice in enumerate(self.choices) if choice.action]

    def decide(self, readings: Readings, runs: int) -> Floats:
        offsets, weights, sent = self._arrays()
        sums = np.repeat(offsets[:, None], runs, axis=1)
        for weight, axis in zip(weights.T, self.axes, strict=True):
            sums += weight[:, None] * axis.read(readings)  # in the order of `product.linear`
        shares, value = _share(sums, self.width)
        ramp = np.clip((self.pivot.read(readings) + value) / self.width, 0.0, 1.0)
        return (shares[sent] * ramp).T

    def moments(self, view: View) -> Moments:
        offsets, weights, sent = self._arrays()
        pivot = self.pivot.law(view[self.pivot.atom])
        laws = [axis.law(view[axis.atom]) for axis in self.axes]
        shape = [len(law.levels) for law in laws]
        lines = math.prod(shape)
        if lines * len(offsets) * max(len(pivot.levels) / LONG_PIVOT, 1) > MAX_SCORES:
            raise InputError("axes", "They have too many states to be checked.", AS_RETURNED)
        totals = np.zeros((len(offsets), len(laws) + 2))
        passage = _Passage(pivot, self.width)
        for block in product.blocks(shape, product.BLOCK // len(offsets)):
            levels = product.cut([law.levels for law in laws], block)
            shares, value = _share(product.linear(offsets, weights, levels), self.width)
            along = passage(value) * product.joint(product.cut([law.masses for law in laws], block))
            totals[:, :2] += shares @ along.T
            shares *= along[0]
            sums = product.marginals(shares, [len(level) for level in levels])
            for i, means in enumerate(product.cut([law.means for law in laws], block)):
                totals[:, i + 2] += sums[i] @ means
        mass, index = totals[sent, 0], list(view)
        moment = np.outer(mass, [signal.expectation for signal in view.values()])
        moment[:, [index.index(axis.atom) for axis in [self.pivot, *self.axes]]] = totals[sent, 1:]
        return Moments(self.signals, mass, moment)


def _share(sums: Floats, width: float) -> tuple[Floats, Floats]:
    """The shares and the value for each column of `sums`, whatever the other columns are."""
    if len(sums) == 1:
        return np.ones(sums.shape), sums[0]
    value = sums.max(axis=0)
    shares = (sums >= value - width).astype(np.float64)
    tied = np.flatnonzero(shares.sum(axis=0) > 1)
    if len(tied):
        behind = np.maximum((sums[:, tied].T - value[tied, None]) / width, -1.0)
        running = np.cumsum(np.sort(behind, axis=1)[:, ::-1], axis=1)
        floor = ((running - 1) / np.arange(1, len(sums) + 1)).max(axis=1)
        split = np.maximum(behind - floor[:, None], 0.0)
        shares[:, tied] = split.T
        value[tied] += width * (floor + (1 + np.cumsum(split * split, axis=1)[:, -1]) / 2)
    return shares, value


class _Passage:
    """P[not passing] and E[the pivot's rate; not passing], for each value of the other atoms."""

    def __init__(self, pivot: Law, width: float) -> None:
        self.levels, self.width = pivot.levels, width
        self.terms = np.array([pivot.masses, pivot.masses * pivot.means])
        self.tails = np.array([product.tails(row) for row in self.terms])

    def __call__(self, value: Floats) -> Floats:
        first = np.searchsorted(self.levels, -value, side="right")
        sure = np.searchsorted(self.levels, self.width - value, side="right")
        totals = self.tails.take(sure, axis=1)
        lines = np.flatnonzero(sure > first)
        at, left = first[lines], sure[lines] - first[lines]
        # Sums over runs of 1, 2, 4... levels cover the ramp with no subtraction that could cancel.
        run, sums, heights = 1, self.terms, np.zeros(self.terms.shape)
        while len(lines):
            odd = left % 2 == 1
            start = at[odd]
            lead = self.levels[start] + value[lines[odd]]
            totals[:, lines[odd]] += (heights[:, start] + sums[:, start] * lead) / self.width
            more = left > 1
            lines, at, left = lines[more], (at + run * odd)[more], left[more] // 2
            if len(lines):
                rise = (self.levels[run:] - self.levels[:-run])[: sums.shape[1] - run]
                heights = heights[:, :-run] + heights[:, run:] + sums[:, run:] * rise
                run, sums = 2 * run, sums[:, :-run] + sums[:, run:]
        return totals
