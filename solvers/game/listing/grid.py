"""Bins for atoms with too many outcomes, placed where they tighten the bracket most.

The policy sees only each atom's nearest node, and the upper bound spreads the atom onto the nodes.
Both lose about P[bin] · length² · the curvature of the concession along that atom. Chernoff's
bound stands in for the concession: it is known far into the tails, where rare games are decided.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from solvers.game import product
from solvers.game.game import Game
from solvers.game.listing.limits import LEAST_NODES, most_lines
from solvers.game.rules.partition import MAX_BINS, Axis, Binning
from solvers.game.sketch import Sketch
from solvers.model.long_signal import held_whole
from solvers.model.signals import FiniteSignal, Signal
from solvers.types import Floats

MOST_SCORES = 40  # the likeliest actions decide where the bins go
DOUBT = 0.02  # the share of the curvature that is spread evenly, in case the reply changes
RARE = -6.0  # the logarithm of a probability below which the concession grows like an exponential
LEAK = 2  # a bin may span this many e-folds for each e-fold that it is over its due length
REPAIRS = 24  # nodes that an atom may get beyond its share
PIVOT_FINENESS = 4  # the game's own atom costs little, so it gets finer bins


@dataclass(frozen=True, slots=True)
class Scale:
    """One atom's nodes. Without nodes, all its outcomes are listed."""

    name: str
    signal: Signal
    nodes: Floats | None = None

    @property
    def size(self) -> int:
        if self.nodes is None and isinstance(self.signal, FiniteSignal):
            return len(product.outcomes(self.signal)[0])
        return 0 if self.nodes is None else len(self.nodes)

    def axis(self) -> Axis:
        if self.nodes is None:
            return Axis(atom=self.name)
        edges = (self.nodes[1:] + self.nodes[:-1]) / 2
        masses, moments = self.signal.bins(edges)
        means = np.divide(moments, masses, out=self.nodes.copy(), where=masses > 0)
        means = means.clip(np.append(0, edges), np.append(edges, 1))
        return Axis(atom=self.name, bins=Binning(edges=edges.tolist(), levels=means.tolist()))


def unbinned(game: Game) -> list[Scale]:
    """The game's atom, and then the atoms that vary."""
    names = [game.instance.names[atom] for atom in [game.atom, *game.varying]]
    return [Scale(name, game.view[name]) for name in names]


class _Demand:
    """How many bins each cell of an atom's sketch wants, at any fineness."""

    def __init__(self, scale: Scale, points: Floats, bends: Floats, growth: Floats) -> None:
        """For each action and cell: the curvature, and the rate of exponential growth."""
        signal, self.scale, self.points, self.bends = scale.signal, scale, points, bends.max(axis=0)
        middles = (points[1:] + points[:-1]) / 2
        self.ends = np.concatenate([[signal.lowest], middles, [signal.highest]])
        self.support = product.outcomes(signal)[0] if held_whole(signal) else None
        self.room = np.full(len(points), np.inf)
        if self.support is not None:
            self.room = np.bincount(middles.searchsorted(self.support), None, len(points))
            self.gaps = (self.support[1:] + self.support[:-1]) / 2
        lengths = np.diff(self.ends)
        roots = np.cbrt(bends * lengths**2)
        self.wishes = roots * np.sqrt(roots.max(axis=0).sum()) + 1e-100  # all atoms lose the same
        self.folds = np.abs(growth) * lengths / LEAK + 1e-100
        self.fences = np.zeros(len(points))  # a node where growth ends keeps the far tail apart
        self.fences[np.flatnonzero((growth < 0).any(axis=0))[:1]] = 1.5
        self.fences[np.flatnonzero((growth > 0).any(axis=0))[-1:]] = 1.5
        self.most = MAX_BINS - REPAIRS
        self.finest = _greatest(lambda fineness: self.bins(fineness).sum() < self.most - 2)

    def bins(self, fineness: float) -> Floats:
        """A bin that is long for its exponential leaks mass to its far end, so it is shortened."""
        wanted = self.folds / np.log1p(self.folds / (fineness * self.wishes))
        return np.asarray(np.minimum(np.maximum(wanted.max(axis=0), self.fences), self.room))

    def count(self, fineness: float) -> int:
        wanted = self.bins(min(fineness, self.finest)).sum() + 1.5
        count = int(max(min(wanted, self.most), LEAST_NODES))
        return count if self.support is None else min(count, len(self.support))

    def place(self, fineness: float, repairs: int = REPAIRS) -> Scale:
        count, fineness = self.count(fineness), min(fineness, self.finest)
        if self.support is not None and count == len(self.support):
            return self.scale
        reached = np.append(0, np.cumsum(self.bins(fineness) + 1e-9))
        inner = np.interp(np.linspace(0, reached[-1], count)[1:-1], reached, self.ends)
        nodes = np.union1d(self._snap(inner), self.ends[[0, -1]])
        if len(nodes) == 1:
            return self.scale
        for _ in range(repairs):  # a lump of probability needs a node of its own
            home = np.searchsorted(nodes[1:-1], self.points, side="right")
            losses = self.bends * (self.points - nodes[home]) * (nodes[home + 1] - self.points)
            worst = home == np.bincount(home, losses).argmax()
            if losses.sum() * fineness**2 < 0.5:  # smooth laws lose 1/6 on this scale
                break
            centre = np.average(self.points[worst], weights=losses[worst])
            lump = self.points[worst][np.abs(self.points[worst] - centre).argmin(keepdims=True)]
            nodes = np.union1d(nodes, self._snap(lump))
        return Scale(self.scale.name, self.scale.signal, nodes)

    def _snap(self, nodes: Floats) -> Floats:
        """The nearest outcomes."""
        if self.support is None:
            return nodes
        return self.support[np.searchsorted(self.gaps, nodes)]


def _greatest(fits: Callable[[float], bool]) -> float:
    """The greatest fineness that fits, by bisection of its logarithm."""
    low, high = -30.0, 30.0
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if fits(math.exp(middle)) else (low, middle)
    return math.exp(low)


def binned(game: Game, sketch: Sketch, leads: Floats, lines: float) -> list[Scale]:
    """Nodes for at most this many lines, suited to the reply with these leads."""
    own, *others = _demands(game, sketch, leads)
    fineness = _greatest(lambda trial: math.prod(x.count(trial) for x in others) <= lines)
    while math.prod(x.count(fineness) for x in others) > max(lines, LEAST_NODES ** len(others)):
        longest = max(others, key=lambda demand: demand.count(fineness))
        longest.most = longest.count(fineness) * 3 // 4  # steep tails want bins at any fineness
    for repairs in REPAIRS, REPAIRS, REPAIRS, 0:
        scales = [demand.place(fineness, repairs) for demand in others]
        excess = math.prod(scale.size for scale in scales) / min(1.5 * lines, most_lines(game))
        if excess <= 1:
            break
        fineness /= 1.1 * excess ** (1 / len(others))
    return [own.place(PIVOT_FINENESS * fineness), *scales]


def _demands(game: Game, sketch: Sketch, leads: Floats) -> list[_Demand]:
    tilts = sketch.steepest(leads, np.zeros(len(leads)))
    likeliest = np.argsort(-tilts.log_bound)[:MOST_SCORES]
    logs, steepness = tilts.log_bound[likeliest], tilts.steepness[likeliest]
    rarity = logs[0] + math.log(steepness[0])
    behind = logs - logs[0]  # an unlikely action may leak along all its atoms at once
    shares = np.exp(np.maximum(behind, behind / (len(game.varying) + 1) - 3))
    demands = []
    for atom, scale in zip([game.atom, *game.varying], unbinned(game), strict=True):
        rates, seen = steepness * leads[likeliest, atom], sketch.log_mass[atom] > -np.inf
        tilted = sketch.laws(np.full(len(rates), atom), rates).mass[:, seen]
        bends = (shares * (rates**2 + DOUBT * steepness**2))[:, None] * tilted
        matters = (sketch.log_mass[atom, seen] > logs[0] - 14) & (rarity < RARE)
        growth = np.outer(rates, matters)
        demands.append(_Demand(scale, sketch.points[atom, seen], bends, growth))
    return demands
