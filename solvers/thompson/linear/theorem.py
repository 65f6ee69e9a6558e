"""The warm start of Theorems 3.5 and 3.7 of Sellke (2023), with explicit constants.

For unit actions that are ε apart and a prior uniform on a body between the balls of radius r and 1,
an action is best with probability at least (rε/4)^d, and its gap over B is then at least
rε‖A − B‖ / 2(d + 1). With errors of sub-Gaussian proxy s²‖A − B‖²/γ, that makes

    γ = 8 s² d (d + 1)² ln(4/rε) / (rε)²

enough for every later round of Thompson sampling to be BIC.
"""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from solvers.thompson.linear.laws import Law, Normal
from solvers.thompson.linear.model import Rewards
from solvers.thompson.linear.vectors import norms
from solvers.types import Floats, Record

UNIT = 1e-6  # lengths this close to 1 count as 1
STEEPEST = 0.25  # the logistic function's greatest slope
SHARPEST = math.log(2 + math.sqrt(3))  # the score at which its slope changes fastest


class TheoremGamma(Record):
    name: Literal["Theorem 3.5", "Theorem 3.7"]
    gamma: float | None = Field(description="Null if a hypothesis fails.")
    failed_hypotheses: list[str]


def least_slope(reach: float) -> float:
    """Of the logistic function, on scores of size at most `reach`."""
    return math.exp(-reach) / (1 + math.exp(-reach)) ** 2


def greatest_bend(reach: float) -> float:
    """The size of its second derivative there."""
    score = min(reach, SHARPEST)
    return least_slope(score) * math.tanh(score / 2)


def noise_proxy(rewards: Rewards, closeness: float) -> float:
    """The s² of the formula, where `closeness` is rε."""
    if not rewards.logistic:
        return 4.0 if rewards.binary else rewards.noise**2
    slope, lipschitz = least_slope(1), STEEPEST + greatest_bend(1)
    if rewards.binary:
        return lipschitz**2 / slope**3
    stretch = 1 + 1 / math.sqrt(2 * math.log(4 / closeness))  # see own_gaps._logistic_gammas
    return (2 * stretch * lipschitz * rewards.noise / slope**2) ** 2


def formula(proxy: float, size: int, closeness: float) -> float:
    return 8 * proxy * size * (size + 1) ** 2 * math.log(4 / closeness) / closeness**2


def separation(actions: Floats) -> float | None:
    """The least distance between two actions, if there are two."""
    from scipy.spatial.distance import pdist

    return float(pdist(actions).min()) if len(actions) > 1 else None


def regularity(law: Law) -> float | None:
    """The largest r for which the body holds the ball of radius r and lies in the unit ball.

    A centred Gaussian mixes the uniform priors on the multiples of one such ellipsoid.
    """
    if _prior_failures(law):
        return None
    if isinstance(law, Normal):
        return 1 / float(np.linalg.cond(law.root))
    return min(law.clearance, 1.0)


def theorem_gamma(law: Law, rewards: Rewards, actions: Floats) -> TheoremGamma:
    epsilon, radius = separation(actions), regularity(law)
    failed = _action_failures(actions, epsilon) + _prior_failures(law)
    if isinstance(law, Normal) and rewards.logistic:
        failed.append("The logistic link needs scores in [-1, 1], and the prior is unbounded.")
    gamma = None
    if epsilon and radius and not failed:
        closeness = radius * epsilon
        gamma = formula(noise_proxy(rewards, closeness), law.size, closeness) / _scale(law) ** 2
    name: Literal["Theorem 3.5", "Theorem 3.7"]
    name = "Theorem 3.7" if rewards.logistic else "Theorem 3.5"
    return TheoremGamma(name=name, gamma=gamma, failed_hypotheses=failed)


def _scale(law: Law) -> float:
    """The mean multiple of the ellipsoid: a chi variable with d + 2 degrees of freedom."""
    if not isinstance(law, Normal):
        return 1.0
    chi = math.sqrt(2) * math.exp(math.lgamma((law.size + 3) / 2) - math.lgamma(law.size / 2 + 1))
    return chi * float(np.linalg.norm(law.root, 2))


def _action_failures(actions: Floats, epsilon: float | None) -> list[str]:
    lengths, failed = norms(actions), []
    if abs(lengths[worst := int(np.abs(lengths - 1).argmax())] - 1) > UNIT:
        failed.append(f"Actions must have length 1, and action {worst} has {lengths[worst]:.7g}.")
    if epsilon is None or epsilon < 1e-12:
        failed.append("There must be two or more actions, and no two may be equal.")
    return failed


def _prior_failures(law: Law) -> list[str]:
    if isinstance(law, Normal):
        return ["A Gaussian prior must have mean 0."] if law.centre.any() else []
    failed = []
    if law.clearance <= 1e-12:
        failed.append("The prior's body must hold a ball around the origin.")
    if law.reach > 1 + UNIT:
        failed.append(f"The prior's body must lie in the unit ball, and may reach {law.reach:.7g}.")
    return failed
