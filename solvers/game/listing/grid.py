"""Bins for atoms with too many outcomes, placed where they tighten the bracket most.

The policy sees only each atom's bin, and the upper bound spreads each bin onto its two ends. Both
lose in proportion to the bin's probability, its squared length and the curvature of the
concession along that atom. Bins are placed so that all lose about the same.
"""

import math
from dataclasses import dataclass

import numpy as np

from solvers.game import product
from solvers.game.game import Game
from solvers.game.listing.limits import LEAST_NODES
from solvers.game.reply import best_scores, spread, surplus
from solvers.game.rules.partition import MAX_BINS, Axis, Binning
from solvers.model.signals import FiniteSignal, Signal
from solvers.types import Floats

MEMORY = 0.15  # the share of an atom's nodes that stay where they were dense before


@dataclass(frozen=True, slots=True)
class Scale:
    """One atom's nodes. Without nodes, all its outcomes are listed."""

    name: str
    signal: Signal
    support: Floats | None  # None for a continuous rate
    nodes: Floats | None = None

    @property
    def outcomes(self) -> float:
        return math.inf if self.support is None else len(self.support)

    def axis(self) -> Axis:
        if self.nodes is None:
            return Axis(atom=self.name)
        edges = self.nodes[1:-1]
        masses, moments = self.signal.bins(edges)
        means = np.clip(moments / np.where(masses > 0, masses, 1), self.nodes[:-1], self.nodes[1:])
        return Axis(atom=self.name, bins=Binning(edges=edges.tolist(), levels=means.tolist()))

    def placed(self, points: Floats, shares: Floats, count: int) -> "Scale":
        """About `count` nodes, with shares[b] of them between points[b] and points[b + 1]."""
        if count >= self.outcomes:
            return Scale(self.name, self.signal, self.support)
        reached = np.append(0, np.cumsum(shares))
        nodes = np.interp(np.linspace(0, reached[-1], count), reached, points)
        if self.support is not None:
            middles = (self.support[1:] + self.support[:-1]) / 2
            nodes = self.support[np.searchsorted(middles, nodes)]
        ends = [self.signal.lowest, self.signal.highest]
        return Scale(self.name, self.signal, self.support, np.unique(np.append(nodes[1:-1], ends)))

    def seeded(self, count: int) -> "Scale":
        """Nodes that are dense near the mean and reach both tails, before any reply is known."""
        low, mean, high = self.signal.lowest, self.signal.expectation, self.signal.highest
        steps = np.geomspace(1e-9, 1, 60)
        points = np.concatenate([mean - (mean - low) * steps[::-1], mean + (high - mean) * steps])
        points = np.maximum.accumulate(points)
        masses, _ = self.signal.bins(points[1:-1])
        return self.placed(points, np.cbrt(masses**0.5 * np.diff(points) ** 2) + 1e-300, count)


def scales_of(game: Game) -> list[Scale]:
    """The game's atom, and then the atoms that vary."""
    signals = {
        n: game.view[n] for n in (game.instance.names[i] for i in [game.atom, *game.varying])
    }
    return [
        Scale(name, s, product.outcomes(s)[0] if isinstance(s, FiniteSignal) else None)
        for name, s in signals.items()
    ]


def allot(scales: list[Scale], needs: Floats, lines: float) -> list[int]:
    """Node counts in proportion to `needs`, whose product without the first is about `lines`."""
    limits = np.array([min(scale.outcomes, MAX_BINS) for scale in scales[1:]])
    counts = np.minimum(limits, LEAST_NODES)
    while (counts < limits).any():
        gains = np.where(counts < limits, needs / np.maximum(counts - 1, 1), -1)
        atom = gains.argmax()
        grown = min(counts[atom] + 1 + counts[atom] // 16, limits[atom])
        if counts.prod() * grown / counts[atom] > lines:
            break
        counts[atom] = grown
    own = min(max(64, 4 * counts.max(initial=MAX_BINS if not len(counts) else 0)), MAX_BINS)
    return [int(count) for count in [own, *counts]]


def seed(scales: list[Scale], lines: float) -> list[Scale]:
    counts = allot(scales, np.ones(len(scales) - 1), lines)
    return [scale.seeded(count) for scale, count in zip(scales, counts, strict=True)]


def refine(game: Game, scales: list[Scale], leads: Floats, lines: float) -> list[Scale]:
    """New nodes for about this many lines, suited to the reply with these leads."""
    own, *laws = everyone = [spread(scale.signal, scale.nodes) for scale in scales]
    scores, masses = best_scores(game, leads, laws), product.joint([law.masses for law in laws])
    sums = product.marginals((masses * surplus(own, scores))[None], [len(x.points) for x in laws])
    crossing = np.bincount(np.searchsorted(own.points, -scores), masses, len(own.points) + 1)
    kinks = [crossing[1:-1]]
    for law, total in zip(laws, sums, strict=True):
        kinks.append(_kinks(law.points, total[0] / np.maximum(law.masses, 1e-300)))
    roots = [
        np.cbrt(scale.signal.bins(law.points[1:-1])[0] * np.diff(law.points) * kink)
        for scale, law, kink in zip(scales, everyone, kinks, strict=True)
    ]
    needs = np.array([root.sum() ** 1.5 for root in roots[1:]]) + 1e-300
    counts = allot(scales, needs + MEMORY * needs.max(initial=0), lines)
    return [
        scale.placed(law.points, root + MEMORY * root.mean() + 1e-300, count)
        if len(root)
        else scale
        for scale, law, root, count in zip(scales, everyone, roots, counts, strict=True)
    ]


def _kinks(points: Floats, values: Floats) -> Floats:
    """How much the slope of a convex function grows within each interval, roughly."""
    jumps = np.abs(np.diff(np.diff(values) / np.diff(points)))
    if not len(jumps):
        return np.zeros(len(points) - 1)
    return np.asarray(np.append(jumps[0], jumps) + np.append(jumps, jumps[-1]))
