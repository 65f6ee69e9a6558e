"""The warm start that an instance's own gaps allow.

Let P be the probability that A is best, and g its expected lead over B when it is. If the posterior
mean of that lead has errors of sub-Gaussian proxy v, recommending A is BIC against B when

    g² >= v min((1 − P)/P, 2 ln(1/P)).

P and g are replaced by lower confidence bounds. A Gram matrix of at least γI bounds v.
"""

import contextlib
import math
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from solvers.budget import Budget
from solvers.thompson.linear.chain import OutOfTime, Scores, check_time
from solvers.thompson.linear.cones import CELLS, Cones
from solvers.thompson.linear.gaps import GapSampler, distinct
from solvers.thompson.linear.laws import Law, Normal
from solvers.thompson.linear.model import Rewards
from solvers.thompson.linear.theorem import STEEPEST, greatest_bend, least_slope
from solvers.thompson.linear.vectors import norms
from solvers.types import Floats, Mask, Record

EFFORT = 1.5e9  # nominal nanoseconds
PRECISION = 0.003  # of each gap, relative
NEGLECTED = 0.01  # the share of the least margin that extreme scores may cost
LARGEST = 1e200


class OwnGamma(Record):
    gamma: float | None = Field(description="Null if the draws could not bound it.")
    confidence: float
    recommended: int | None = Field(None, description="With `alternative`, the hardest pair.")
    alternative: int | None = None
    draws: int
    reason: str | None = Field(None, description="Why gamma is null.")


@dataclass(frozen=True, slots=True)
class _Truth:
    scores: Scores
    rewards: Rewards
    batch: int
    cost: float

    def values(self, truths: Floats) -> Floats:
        return self.rewards.mean(self.scores.at(truths))


@dataclass(frozen=True, slots=True)
class _Pairs:
    """Lower bounds. Pairs that need nothing have an infinite gap."""

    actions: Floats
    gaps: Floats  # (recommended, alternative)
    log_chances: Floats  # (recommended, 1)

    @property
    def allowed_proxies(self) -> Floats:
        odds = np.expm1(np.minimum(-self.log_chances, 50))
        return np.asarray(self.gaps**2 / np.minimum(odds, -2 * self.log_chances))


def own_gamma(
    law: Law,
    rewards: Rewards,
    actions: Floats,
    confidence: float,
    rng: np.random.Generator,
    budget: Budget,
) -> OwnGamma:
    first, _ = distinct(actions)
    if len(first) == 1 or (rewards.noise == 0 and not rewards.binary):
        return OwnGamma(gamma=0.0, confidence=1.0, draws=0)
    try:
        pairs, draws = _sample(law, rewards, actions[first], (1 - confidence) / 2, rng, budget)
    except OutOfTime:
        reason = "Time ran out. Raise time_limit."
        return OwnGamma(gamma=None, confidence=confidence, draws=0, reason=reason)
    gammas = np.where(pairs.gaps > 0, 0.0, np.inf)
    if not gammas.any():
        gammas = _gammas(pairs, law, rewards)
    a, b = np.unravel_index(gammas.argmax(), gammas.shape)
    bounded = gammas[a, b] < LARGEST
    return OwnGamma(
        gamma=float(gammas[a, b]) if bounded else None,
        confidence=confidence,
        recommended=int(first[a]),
        alternative=int(first[b]),
        draws=draws,
        reason=None if bounded else "This pair's gap is too small or rare for the draws to bound.",
    )


def _sample(
    law: Law,
    rewards: Rewards,
    actions: Floats,
    risk: float,
    rng: np.random.Generator,
    budget: Budget,
) -> tuple[_Pairs, int]:
    size = len(actions)
    cones = Cones(law, actions, rng, budget)
    batch = int(np.clip(CELLS // max(size, law.size), 4 * size, 16_384))
    sampler = GapSampler(cones, _Truth(law.scores(actions), rewards, batch, size * law.size / 20))

    def imprecise() -> Mask:
        gaps = sampler.tally.student(1 - risk)
        return cones.possible & (gaps.lower < (1 - PRECISION) * gaps.estimate).any(axis=1)

    with contextlib.suppress(OutOfTime):
        sampler.sample(EFFORT, imprecise)
    if sampler.thin.any():
        check_time(budget)
    matters = cones.possible[:, None] & ~np.eye(size, dtype=np.bool_)
    lower = sampler.tally.student(1 - 2 * risk, int(matters.sum())).lower  # one side is used
    chances = np.where(cones.possible, cones.log_chances(risk), -1.0)
    pairs = _Pairs(actions, np.where(matters, lower, np.inf), chances[:, None])
    return pairs, int(sampler.tally.count.sum())


def _gammas(pairs: _Pairs, law: Law, rewards: Rewards) -> Floats:
    """The γ of each pair, or at least that of the hardest."""
    if rewards.logistic:
        return _logistic_gammas(pairs, law, rewards)
    if isinstance(law, Normal):
        return rewards.noise**2 * _conjugate_gammas(pairs, law)
    # The log-likelihood of a ±1 reward with mean x has curvature at least 1/(1 + |x|)².
    noise = 1 + law.largest_scores(pairs.actions).max() if rewards.binary else rewards.noise
    return np.asarray(noise**2 * _distances(pairs.actions) ** 2 / pairs.allowed_proxies)


def _conjugate_gammas(pairs: _Pairs, law: Law) -> Floats:
    """At unit noise, counting the prior's own precision: v = (A − B)ᵀ(Σ⁻¹ + γI)⁻¹(A − B)."""
    axes, spreads, _ = np.linalg.svd(law.root)
    turned, allowed = pairs.actions @ axes, pairs.allowed_proxies
    gammas, gamma = np.zeros_like(allowed), 0.0
    while True:
        excess = _distances(turned / np.sqrt(spreads**-2 + gamma)) ** 2 / allowed
        a, b = np.unravel_index(excess.argmax(), excess.shape)
        if excess[a, b] <= 1:
            return gammas
        squares = (turned[a] - turned[b]) ** 2 / allowed[a, b]
        low, gamma = gamma, float(squares.sum())
        for _ in range(100):
            middle = (low + gamma) / 2
            enough = (squares / (spreads**-2 + middle)).sum() <= 1
            low, gamma = (low, middle) if enough else (middle, gamma)
        gammas[a, b] = gamma = gamma * (1 + 1e-6) + 1e-9 * float(spreads[0]) ** -2


def _logistic_gammas(pairs: _Pairs, law: Law, rewards: Rewards) -> Floats:
    """Scores are confined to a range that fails with probability δ, which costs each margin 4δ.

    There the link's slope is at least m, so binary rewards give the posterior a curvature of mγ.
    Gaussian rewards give none, but an estimator is within s‖Z‖/(m√γ) of ℓ for a standard normal Z.
    """
    tail = 0.0
    if isinstance(law, Normal):
        tail = NEGLECTED / 4 * float(np.exp(np.log(pairs.gaps) + pairs.log_chances).min())
        pairs = _Pairs(pairs.actions, pairs.gaps * (1 - NEGLECTED), pairs.log_chances - NEGLECTED)
    reach = float(law.largest_scores(pairs.actions, tail / len(pairs.actions)).max())
    slope = least_slope(reach)
    if slope < 1e-60:
        return np.where(np.isfinite(pairs.gaps), np.inf, 0.0)
    lipschitz = _lipschitz(pairs.actions, slope, greatest_bend(reach) * law.reach)
    if rewards.binary:
        return np.asarray(lipschitz**2 / (slope * pairs.allowed_proxies))
    length = math.sqrt(law.size) + np.sqrt(-2 * pairs.log_chances)  # of Z, given the best action
    return np.asarray((2 * lipschitz * rewards.noise * length / (slope * pairs.gaps)) ** 2)


def _lipschitz(actions: Floats, slope: float, drift: float) -> Floats:
    """Bounds ‖aA − bB‖, for slopes a and b that differ by at most `drift` ‖A − B‖."""
    apart = _distances(actions)
    uneven = _distances(STEEPEST * actions, slope * actions)
    anywhere = np.maximum(STEEPEST * apart, np.maximum(uneven, uneven.T))
    if drift == math.inf:
        return anywhere
    shorter = np.minimum.outer(norms(actions), norms(actions))
    return np.asarray(np.minimum(anywhere, (STEEPEST + drift * shorter) * apart))


def _distances(rows: Floats, others: Floats | None = None) -> Floats:
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(rows, rows if others is None else others), dtype=np.float64)
