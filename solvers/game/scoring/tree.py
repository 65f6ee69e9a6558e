"""A decision tree that picks the action: its leaves are disjoint boxes.

It is grown on sampled states, and then pruned. A split that pays only after a second one would
stop a greedy tree, so growth also rewards splits that merely tell the choices' gains apart.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from solvers.budget import Budget
from solvers.game.rules.scorecards import EVERYWHERE, Span
from solvers.types import Floats, Ints

QUANTILES = np.concatenate([np.arange(0.05, 1, 0.09), [0.98]])
LEAST_GAIN = 5e-5  # the share of all gains that a leaf must add

Route = tuple[bool, ...]  # the turns from the root


@dataclass(frozen=True, slots=True)
class Node:
    spans: dict[int, Span]
    states: Ints
    gain: Floats  # of each choice on these states, as a share of all that states could gain

    @property
    def choice(self) -> int:
        return int(self.gain.argmax())


def grow(means: Floats, atoms: Ints, gains: Floats, leaves: int, budget: Budget) -> list[Node]:
    """At most so many leaves, split on `atoms`. `means` and `gains` have a row for each state."""
    stakes = gains.max(axis=1)
    atoms, thresholds = _splits(means, atoms, stakes)
    below = means[:, atoms] < thresholds
    shares = (gains / stakes.sum()).astype(np.float32)
    nodes: dict[Route, Node] = {}
    heap: list[tuple[float, Route, int, Floats]] = []

    def gain_below(states: Ints) -> Floats:
        return np.asarray(below[states].T.astype(np.float32) @ shares[states], dtype=np.float64)

    def add(route: Route, spans: dict[int, Span], states: Ints, low: Floats) -> None:
        nodes[route] = Node(spans, states, gain := shares[states].sum(axis=0, dtype=np.float64))
        worth = _purity(low) + _purity(gain - low) - _purity(gain)
        if worth.max(initial=0) > LEAST_GAIN:
            heapq.heappush(heap, (-worth.max(), route, int(worth.argmax()), low))

    add((), {}, np.arange(len(means)), gain_below(np.arange(len(means))))
    while heap and len(nodes) < 2.5 * leaves and not budget.expired:
        _, route, split, low = heapq.heappop(heap)
        node, atom, threshold = nodes[route], int(atoms[split]), float(thresholds[split])
        start, stop = node.spans.get(atom, EVERYWHERE)
        under = below[node.states, split]
        sides = [((start, threshold), node.states[under]), ((threshold, stop), node.states[~under])]
        (small_span, small), (large_span, large) = sorted(sides, key=lambda side: len(side[1]))
        add((*route, False), node.spans | {atom: small_span}, small, part := gain_below(small))
        add((*route, True), node.spans | {atom: large_span}, large, low - part)
    return _pruned(nodes, leaves)


def _purity(gain: Floats) -> Floats:
    """The best choice's gain, plus twice the 6-norm of all the choices' gains."""
    best = gain.max(axis=-1) + 1e-30
    ratios = (gain / np.expand_dims(best, -1)).clip(0, 1) ** 2
    return np.asarray(best * (1 + 2 * (ratios * ratios * ratios).sum(axis=-1) ** (1 / 6)))


def _pruned(nodes: dict[Route, Node], leaves: int) -> list[Node]:
    """The subtree that gains most when each leaf has a price, raised until they are few enough."""
    gains = {route: float(node.gain.max()) for route, node in nodes.items()}
    price = LEAST_GAIN
    while True:
        best: dict[Route, tuple[float, list[Route]]] = {}
        for route in reversed(nodes):
            best[route] = gains[route] - price, [route]
            if (*route, True) in nodes:
                (first, one), (second, other) = best[*route, False], best[*route, True]
                best[route] = max(best[route], (first + second, one + other))
        if len(best[()][1]) <= leaves:
            return [nodes[route] for route in best[()][1]]
        price *= 1.2


def _splits(means: Floats, candidates: Ints, stakes: Floats) -> tuple[Ints, Floats]:
    """Thresholds near each atom's quantiles, midway between values that occur."""
    atoms: list[int] = []
    thresholds: list[float] = []
    for atom in candidates.tolist():
        values, which = np.unique(means[:, atom], return_inverse=True)
        shares = np.bincount(which, stakes).cumsum() / stakes.sum()
        if len(values) > 1:
            at = np.unique(shares.searchsorted(QUANTILES).clip(max=len(values) - 2))
            thresholds += ((values[at] + values[at + 1]) / 2).tolist()
            atoms += [atom] * len(at)
    return np.array(atoms, dtype=np.int64), np.array(thresholds)
