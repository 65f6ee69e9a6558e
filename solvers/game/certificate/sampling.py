"""Importance sampling of E[(the greatest of several scores)+], however small it is.

Every score is the game's atom plus a weighted sum of the others, its rest. The atom is integrated
exactly. The others are drawn from a mixture of exponential tilts, one for each score, in shares
that put a known ceiling on every weighted draw, so that Bernstein's inequality applies. Signals
are first spread onto nodes, which can only raise a convex function's mean.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from solvers.game.certificate.lattice import LOST, NodeLaw, onto_nodes
from solvers.game.sketch import Sketch, Tilts, tilted
from solvers.intervals import tally
from solvers.model.signals import View
from solvers.types import Floats, Ints

CONFIDENCE = 1 - 1e-6
TRIES = 2  # a solve keeps the least of this many sampled bounds, so they share the risk
BLOCK = 250_000  # scores held at once
DRAWN_AT_ONCE = 4_000_000  # means held at once
TABLES = 3e7  # tilted masses worked out in one pass
FEWEST_NODES, MOST_NODES = 64, 16_384
NEGLIGIBLE = 12.0  # a score hardly matters if its log bound is this far below the greatest


@dataclass(frozen=True, slots=True)
class Draws:
    means: Floats  # draws by atoms, with 0 for the game's atom and any that no score reads
    weight: Floats  # the prior's density over the sampler's, divided by `Sampler.ceiling`

    def split(self, count: int) -> list["Draws"]:
        return list(
            map(Draws, np.array_split(self.means, count), np.array_split(self.weight, count))
        )


class Sampler:
    def __init__(self, view: View, atom: int, scores: Floats, slack: float, spacing: float) -> None:
        """Nodes are about `spacing` apart in the exponents of the tilts that matter."""
        sketch = Sketch(view)
        tilts = sketch.steepest(scores, np.full(len(scores), slack))
        self.slack, self.steepness = slack, tilts.steepness
        self.rests = np.where(np.arange(len(view)) == atom, 0.0, scores)
        self.read: list[int] = np.flatnonzero(self.rests.any(axis=0)).tolist()
        self.laws = _node_laws(sketch, scores, tilts, spacing)
        self.own = self.laws[atom]
        self.excess = sum(law.excess for law in self.laws.values())
        self._above = np.append(self.own.mass[::-1].cumsum()[::-1], 0.0)
        areas = np.diff(self.own.nodes) * self._above[1:-1]
        self._area = np.append(areas[::-1].cumsum()[::-1], [0.0, 0.0])
        self._log_peaks = np.array([self._log_peak(t) for t in self.steepness])
        log_bounds: Floats = self._log_peaks.copy()
        for i in self.read:
            rows = np.flatnonzero(self.rests[:, i])
            log_bounds[rows] += self._tilted(i, rows)[0]
        self.ceiling = float(np.exp(log_bounds).sum())  # of a draw's weight times its gain
        self.shares = np.exp(log_bounds - np.logaddexp.reduce(log_bounds))

    def chance(self, rest: Floats) -> Floats:
        """P[the atom's mean + rest + slack > 0]."""
        return self._above[self.own.nodes.searchsorted(-rest - self.slack, side="right")]

    def gain(self, rest: Floats) -> Floats:
        """E[(the atom's mean + rest + slack)+]."""
        nodes, need = self.own.nodes, -rest - self.slack
        at = nodes.searchsorted(need, side="right")
        gap = nodes[np.minimum(at, len(nodes) - 1)] - need
        return np.asarray(self._area[at] + self._above[at] * gap)

    def _log_peak(self, t: float) -> float:
        """The greatest log(gain(rest) exp(-t rest)).

        Between nodes the gain is a line of some slope b, and the product peaks where it is b / t.
        """
        nodes, gains, slopes = self.own.nodes, self._area[:-1], self._above[:-1]
        run = (1 / t - gains / slopes).clip(0, np.diff(nodes, prepend=-np.inf))
        return float((np.log(gains + slopes * run + 5e-324) + t * (nodes + self.slack - run)).max())

    def _tilted(self, atom: int, rows: Ints) -> tuple[Floats, Floats]:
        law = self.laws[atom]
        return tilted(np.log(law.mass), law.nodes, self.steepness[rows] * self.rests[rows, atom])

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        counts = rng.multinomial(count, self.shares)
        source = np.repeat(np.arange(len(counts)), counts)
        means = np.zeros((self.rests.shape[1], count))
        for i in self.read:
            law, rows = self.laws[i], np.flatnonzero(self.rests[:, i] * counts)
            table = np.zeros(len(self.shares))  # the row of `steps` for each source
            table[rows] = 1 + np.arange(len(rows))
            steps = np.vstack([law.mass, self._tilted(i, rows)[1]]).cumsum(axis=1)
            steps = steps / steps[:, -1:] + np.arange(len(steps))[:, None]
            found = steps.ravel().searchsorted(table[source] + rng.random(count), side="right")
            means[i] = law.nodes[found % len(law.nodes)]
        means = means.T[rng.permutation(count)]
        return Draws(means, np.concatenate([self._weigh(rests) for rests in self.blocks(means)]))

    def blocks(self, means: Floats) -> Iterator[Floats]:
        """The rest of every score, for a few draws at a time."""
        size = max(BLOCK // len(self.rests), 16)
        rests = self.rests[:, self.read].T.copy()
        for start in range(0, len(means), size):
            yield means[start : start + size, self.read] @ rests

    def _weigh(self, rests: Floats) -> Floats:
        exponents = rests * self.steepness + self._log_peaks
        return np.asarray(1 / np.exp(exponents.clip(-690, 690)).sum(axis=1))


def _node_laws(sketch: Sketch, scores: Floats, tilts: Tilts, spacing: float) -> dict[int, NodeLaw]:
    """The law on nodes of each atom that some score reads."""
    leading = tilts.log_bound.argmax()
    rarity = tilts.log_bound[leading] + math.log(tilts.steepness[leading])
    low, high = sketch.plain.reach(1e-9 * math.exp(min(rarity, 0)))
    matter = tilts.log_bound > tilts.log_bound[leading] - NEGLIGIBLE
    slopes = np.abs(tilts.steepness[matter, None] * scores[matter]).max(axis=0)
    most = np.clip(TABLES / np.count_nonzero(scores), FEWEST_NODES, MOST_NODES)
    counts = (slopes * (high - low) / spacing).clip(FEWEST_NODES, most).astype(np.int64)
    signals, read = list(sketch.view.values()), np.flatnonzero(scores.any(axis=0)).tolist()
    return {i: onto_nodes(signals[i], low[i], high[i], counts[i]) for i in read}


def sampled_positive_part(
    view: View, atom: int, scores: Floats, draws: int, rng: np.random.Generator
) -> float:
    """At least E[(max over rows of <scores, means>)+], with probability `CONFIDENCE`."""
    sampler = Sampler(view, atom, scores, 0.0, 0.04)
    size, values = DRAWN_AT_ONCE // len(view), []
    for start in range(0, draws, size):
        drawn = sampler.draw(min(size, draws - start), rng)
        best = np.concatenate([rests.max(axis=1) for rests in sampler.blocks(drawn.means)])
        values.append(drawn.weight * sampler.gain(best))
    share = float(tally(np.concatenate(values)).bernstein(1.0, 1 - (1 - CONFIDENCE) / TRIES).upper)
    return sampler.ceiling * min(share, 1.0) + sampler.excess + LOST
