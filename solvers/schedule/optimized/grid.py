"""A grid of binned states over a few atoms, on which a planner can try linear scores quickly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvers.game.rules.ranking import (
    MAX_LEVEL,
    MAX_OFFSET,
    MAX_WEIGHT,
    Scale,
    Scoring,
    grid_levels,
    grid_table,
    winners,
)
from solvers.model.signals import FiniteSignal, View
from solvers.schedule.funding import total_log_mass
from solvers.schedule.regions import Part
from solvers.types import Floats

MAX_BINS = 48


@dataclass(frozen=True, slots=True)
class Scores:
    """Whole-number scores on a grid, and what their winners signal."""

    weights: Floats
    offsets: Floats
    sums: Floats  # for each action, [mass, *moment]

    def scoring(self, odds: float) -> Scoring:
        weights, offsets = self.weights.astype(np.int64), self.offsets.astype(np.int64)
        return Scoring(odds=odds, weights=weights.tolist(), offsets=offsets.tolist())


class Grid:
    """The law of some runs over the bins of `read`. Other atoms count at their overall mean."""

    def __init__(
        self, parts: Sequence[Part], whole: View, read: Sequence[str], states: int
    ) -> None:
        total = total_log_mass(parts)
        shares = [math.exp(part.log_mass - total) for part in parts]
        self.read = [list(whole).index(name) for name in read]
        self.means = np.array(shares) @ [[s.expectation for s in p.view.values()] for p in parts]
        laws = [_pooled(whole, name, parts, shares) for name in read]
        bins = _bin_counts(laws, states)
        binned = [_binned(law, count) for law, count in zip(laws, bins, strict=True)]
        spreads = [
            np.abs(m - self.means[i]).max() for i, (_, m) in zip(self.read, binned, strict=True)
        ]
        self.unit = max(*spreads, 1e-100) / MAX_LEVEL
        self.scales = [
            Scale(
                atom=name,
                edges=edges.tolist(),
                levels=np.rint((means - self.means[i]) / self.unit).astype(np.int64).tolist(),
            )
            for name, i, (edges, means) in zip(read, self.read, binned, strict=True)
        ]
        self.levels = grid_levels(self.scales)
        tables = (s * grid_table(self.scales, p.view) for s, p in zip(shares, parts, strict=True))
        self.table = np.ascontiguousarray(sum(tables, np.zeros(1)).T)

    def respond(self, prices: Floats, may_pass: bool) -> Scores:
        """Plays the action whose row of `prices` values [1, *means] most."""
        if not may_pass:
            prices = prices - prices[0]
        slopes = prices[:, 1:][:, self.read] * self.unit
        scale = MAX_WEIGHT / max(np.abs(slopes).max(), 1e-200)
        heights = (prices[:, 0] + prices[:, 1:] @ self.means) * scale
        weights, offsets = np.rint(slopes * scale), np.rint(heights.clip(-MAX_OFFSET, MAX_OFFSET))
        read = winners(weights @ self.levels + offsets[:, None], may_pass) @ self.table
        sums = np.outer(read[:, 0], np.append(1.0, self.means))
        sums[:, 1:][:, self.read] = read[:, 1:]
        return Scores(weights, offsets, sums)


def _pooled(
    whole: View, name: str, parts: Sequence[Part], shares: Sequence[float]
) -> tuple[Floats, Floats]:
    """The distinct posterior means that an atom takes in these runs, and their masses."""
    signal = whole[name]
    assert isinstance(signal, FiniteSignal)
    means = np.unique(signal.mean)
    mass = sum(s * p.view[name].bins(means[1:])[0] for s, p in zip(shares, parts, strict=True))
    possible = np.asarray(mass) > 0
    return means[possible], np.asarray(mass)[possible]


def _bin_counts(laws: Sequence[tuple[Floats, Floats]], states: int) -> list[int]:
    """Gives bins to the atoms one at a time, each to the atom whose bins are widest."""
    spreads = [math.sqrt(mass @ (means - mass @ means) ** 2) + 1e-100 for means, mass in laws]
    counts = [1] * len(laws)
    while open_ := [
        i
        for i, count in enumerate(counts)
        if count < min(len(laws[i][0]), MAX_BINS) and math.prod(counts) * (1 + 1 / count) <= states
    ]:
        counts[max(open_, key=lambda i: math.sqrt(spreads[i]) / counts[i])] += 1
    return counts


def _binned(law: tuple[Floats, Floats], count: int) -> tuple[Floats, Floats]:
    """Edges and bin means. Equal shares of mass^(1/4) resolve the tails, where margin is earned."""
    means, mass = law
    starts = np.arange(len(means))
    if count < len(means):
        weight = np.cumsum(mass**0.25)
        middles = weight - mass**0.25 / 2
        starts = np.unique(np.searchsorted(middles, weight[-1] * np.arange(count) / count))
        starts = starts[starts < len(means)]
    return means[starts[1:]], np.add.reduceat(mass * means, starts) / np.add.reduceat(mass, starts)
