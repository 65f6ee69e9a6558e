"""Replies when an action takes k atoms from the group of atom j.

Told to play j with the companions S, the agent weighs swapping j for each rival i outside S by
w_i. With terms Z_i = w_i (θ_j + slack − θ_i), G is their sum without the k − 1 smallest.
Sampling proposes the weights, and `certify` bounds their ratio without it.
"""

import math
from dataclasses import dataclass

import numpy as np

from solvers.schedule.replies import tails
from solvers.schedule.replies.tails import Complexes, Spread
from solvers.types import Floats

DRAWS = 3000
STEPS = 40
THRESHOLDS = 14
DOUBT = 0.1  # in the logarithm of a sampled ratio
MOST_COUNTED = 12  # with more companions than this, one threshold serves


@dataclass(frozen=True, slots=True)
class Contest:
    own: Spread
    rivals: list[Spread]
    companions: int  # k − 1
    slack: float


@dataclass(frozen=True, slots=True)
class Reply:
    weights: Floats
    tilt: float
    rare: Floats  # thresholds for the dropped terms, where G is positive
    usual: Floats  # the same under the prior


def screen(group: list[Spread], companions: int, slack: float) -> tuple[Floats, Floats]:
    """For each atom, about −log P[it is worth playing], and the rate at which that is likeliest."""
    means = np.array([spread.mean for spread in group])
    knots = np.unique(np.concatenate([means, np.minimum(means + slack, means.max())]))
    levels = np.interp(np.linspace(0, len(knots) - 1, 400), np.arange(len(knots)), knots)
    falls = np.array([s.cost(levels) * (levels < s.mean) for s in group])
    rises = np.array([s.cost(levels - slack) for s in group])
    kept = np.sort(falls, axis=0)[: len(group) - companions].sum(axis=0)
    costs = np.where(levels >= means[:, None] + slack, rises + kept, np.inf)
    best = costs.min(axis=1)
    return np.where(np.isfinite(best), best, 0.0), levels[costs.argmin(axis=1)]


def best_ratio(contest: Contest, level: float, floor: float) -> float:
    """A certified ratio, starting from the Chernoff weights that bring the rivals to `level`.

    Weights whose sampled ratio is well below `floor` are not worth certifying.
    """
    start = np.array([max(-rival.tilt_to(level), 0.0) for rival in contest.rivals])
    if not start.any():
        return 1.0
    sample, best = _Sample(contest, start, level), 1.0
    for weights in (sample.climb(start), start):
        if sample.log_ratio(weights) > math.log(max(floor, best)) - DOUBT:
            best = max(best, certify(contest, sample.reply(weights)))
    return best


class _Sample:
    """Leads θ_j + slack − θ_i: drawn from the prior, and by importance where G is positive."""

    def __init__(self, contest: Contest, start: Floats, level: float) -> None:
        self.contest, self.rng = contest, np.random.default_rng(0)
        costs = np.array([rival.cost(np.array(level)) for rival in contest.rivals]) * (start > 0)
        cuts = np.linspace(-10, costs.max() + 10, 400)[:, None]
        spared = (1 + np.tanh((costs - cuts) / 2)) / 2  # the chance of being a companion
        spared = spared[np.abs(spared.sum(axis=1) - contest.companions).argmin()]
        spreads = [contest.own, *contest.rivals]
        tilts = [max(contest.own.tilt_to(level - contest.slack), 0.0), *-start]
        laws = [
            share * spread.mass + (1 - share) * spread.tilted(tilt)[0]
            for spread, tilt, share in zip(spreads, tilts, [0.0, *spared], strict=True)
        ]
        self.usual, _ = self._draw([spread.mass for spread in spreads])
        self.rare, logs = self._draw(laws)
        self.odds, self.log_unit = np.exp(logs - logs.max()), float(logs.max())

    def _draw(self, laws: list[Floats]) -> tuple[Floats, Floats]:
        rates, logs = [], np.zeros(DRAWS)
        for spread, law in zip([self.contest.own, *self.contest.rivals], laws, strict=True):
            strata = (self.rng.permutation(DRAWS) + 0.5) / DRAWS
            node = np.searchsorted(np.cumsum(law) / law.sum(), strata)
            rates.append(spread.nodes[node])
            logs += np.log(spread.mass[node] / law[node])
        return rates[0] + self.contest.slack - np.array(rates[1:]), logs

    def _kept(self, leads: Floats, weights: Floats) -> Floats:
        """The leads, with 0 for the companions that suit the planner best."""
        if not self.contest.companions:
            return leads
        dropped = np.argpartition(leads * weights[:, None], self.contest.companions - 1, axis=0)
        kept = leads.copy()
        kept[dropped[: self.contest.companions], np.arange(DRAWS)] = 0
        return kept

    def log_ratio(self, weights: Floats) -> float:
        loss = -float((weights @ self._kept(self.usual, weights)).mean())
        gain = float((self.odds * np.maximum(weights @ self._kept(self.rare, weights), 0)).mean())
        if loss <= 0:
            return 0.0
        return float(np.logaddexp(0, math.log(loss) - math.log(gain + 1e-300) - self.log_unit))

    def climb(self, start: Floats) -> Floats:
        """Projected gradient ascent on the logarithm of the sampled ratio."""
        own = self.contest.own.deviation**2 / np.count_nonzero(start)
        units = np.sqrt([rival.deviation**2 + own for rival in self.contest.rivals])
        weights, best, highest = start, start, -math.inf
        for step in range(STEPS):
            usual, rare = self._kept(self.usual, weights), self._kept(self.rare, weights)
            mean, gain = usual.mean(axis=1), rare @ (self.odds * (weights @ rare > 0))
            if weights @ gain <= 0:
                break
            if (value := -(weights @ mean) / (weights @ gain)) > highest:
                best, highest = weights, value
            slope = (-mean - max(value, 0) * gain) / units
            slope[(weights == 0) & (slope < 0)] = 0
            stride = 0.2 * 0.92**step * np.linalg.norm(weights * units)
            moved = weights + stride * slope / (np.linalg.norm(slope) + 1e-300) / units
            weights = np.maximum(moved, 0)
        return best

    def reply(self, weights: Floats) -> Reply:
        companions = self.contest.companions
        totals = weights @ self._kept(self.rare, weights)
        gains = self.odds * np.maximum(totals, 0)
        tilt = (self.odds @ (totals > 0)) / gains.sum() if gains.any() else 1.0
        count = THRESHOLDS if companions <= MOST_COUNTED else 1

        def thresholds(leads: Floats, odds: Floats) -> Floats:
            """Quantiles of the largest term that is dropped."""
            last = np.sort(leads * weights[:, None], axis=0)[max(companions - 1, 0)]
            shares = np.sin(np.pi / 2 * np.arange(1, count + 1) / (count + 1)) ** 2
            return np.unique(np.quantile(last, shares, weights=odds, method="inverted_cdf"))

        rare = thresholds(self.rare, gains + 1e-300)
        return Reply(weights, float(tilt), rare, thresholds(self.usual, np.ones(DRAWS)))


def certify(contest: Contest, reply: Reply) -> float:
    """At most max(1, E[G₋] / E[G₊]) for the reply's weights, whatever its tilt and thresholds."""
    own, total = contest.own, float(reply.weights.sum())
    unseen = (own.lost + sum(rival.lost for rival in contest.rivals)) * total * (1 + contest.slack)
    if not contest.companions:
        spreads, weights = [own, *contest.rivals], np.append(total, -reply.weights)
        mean = float(weights @ [spread.mean for spread in spreads]) + total * contest.slack
        tilts = reply.tilt, 0.8 * reply.tilt  # the lower suits a rate with a long tail
        gain = min(tails.linear_gain(spreads, weights, total * contest.slack, t) for t in tilts)
        return tails.ratio(mean, gain, unseen)
    with np.errstate(all="ignore"):  # what overflows gives way to a cruder bound
        return tails.ratio(_mean(contest, reply), _gain(contest, reply), unseen)


def _mean(contest: Contest, reply: Reply) -> float:
    """E[G] is the slope of its transform at 0."""
    step = 1e-9 / reply.weights.sum()
    leads = contest.own.nodes + contest.slack
    transform, _ = _transform(contest, reply.weights, reply.usual, leads, np.array([0, 1j * step]))
    return float(contest.own.mass @ transform[:, 1].imag / step)


def _gain(contest: Contest, reply: Reply) -> float:
    """E[G₊], by inversion for the values of θ_j that matter and crudely for the others."""
    own, tilt = contest.own, reply.tilt
    leads = own.nodes + contest.slack
    real, error = _transform(contest, reply.weights, reply.rare, leads, np.array([tilt + 0j]))
    lowest = np.array([rival.nodes[0] for rival in contest.rivals])
    most = np.maximum(leads[:, None] - lowest, 0) @ reply.weights
    gains = np.fmin((real[:, 0].real + error) / (math.e * tilt), most)
    shares = own.mass * gains
    chosen = np.flatnonzero(shares > 2e-4 * shares.max())
    points = tails.contour(tilt, math.log(shares.sum() * math.e * tilt + 1e-300))
    for block in np.array_split(chosen, 1 + len(chosen) // 12):  # small enough for the cache
        transform, error = _transform(contest, reply.weights, reply.rare, leads[block], points)
        gains[block] = np.fmin(gains[block], tails.positive_part(transform, points) + error / tilt)
    return float(own.mass @ gains)


def _transform(
    contest: Contest, weights: Floats, thresholds: Floats, leads: Floats, points: Complexes
) -> tuple[Complexes, Floats]:
    """E[exp(sU)] for some U ≥ G given each lead θ_j + slack, and a bound on its rounding error.

    For any τ, G ≤ Σ max(Z_i, τ) − (k − 1) τ. U takes the first threshold with k − 1 terms below
    it, or else the last. So τ serves when fewer lie below the one before it, but not below itself.
    """
    dropped = contest.companions
    order = np.argsort(-weights)[: np.count_nonzero(weights) + dropped]
    degrees = dropped if len(thresholds) > 1 else 1
    shape = (len(leads), len(thresholds), len(points))
    reached, passed = np.zeros((2, degrees, *shape), dtype=np.complex128)  # by the count below
    reached[0] = passed[0] = 1
    log_scale = (len(order) - dropped) * np.outer(thresholds, points) + np.zeros(shape)
    for i in order:
        weight = max(weights[i], 1e-12 * weights.max())
        above, below = _split(contest.rivals[i], weight, thresholds, leads, points)
        size = above[..., :1].real + below
        log_scale += np.log(size)
        earlier = np.concatenate([np.zeros_like(below[:, :1]), below[:, :-1]], axis=1) / size
        above, below = above / size, below / size
        for counts, low in ((reached, earlier), (passed, below)):
            carried = counts[:-1] * low
            counts *= above + (below - low)
            counts[1:] += carried
    passed[:, :, -1] = 0
    scale, whole = np.exp(log_scale), reached.sum(axis=0)
    error = tails.ROUNDING * np.abs(scale * whole)[..., 0].sum(axis=1)
    return (scale * (whole - passed.sum(axis=0))).sum(axis=1), error


def _split(
    rival: Spread, weight: float, thresholds: Floats, leads: Floats, points: Complexes
) -> tuple[Complexes, Floats]:
    """E[exp(s(Z − τ)); Z ≥ τ] and P[Z < τ], by lead, threshold and point."""
    cut = np.searchsorted(rival.nodes, leads[:, None] - thresholds / weight, side="right")
    logs = np.log(rival.mass)[:, None] + np.outer(weight * (rival.mean - rival.nodes), points)
    sums = np.cumsum(np.vstack([np.zeros(len(points)), np.exp(logs)]), axis=0)
    turn = np.exp(np.outer(weight * (leads - rival.mean), points))[:, None]
    below = np.append(np.cumsum(rival.mass[::-1])[::-1], 0)[cut]
    return sums[cut] * turn * np.exp(-np.outer(thresholds, points)), below[..., None]
