"""A Beta prior fitted to a table of counts (empirical Bayes).

It maximises the beta-binomial likelihood times the weak hyperprior (α + β)^(-5/2), over the
log-odds of the mean and log(α + β). The likelihood alone sends α + β to infinity whenever the
items differ no more than chance explains, which is common in tables with few clicks.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaln, expit

from solvers.errors import InputError
from solvers.model.priors import BetaPrior
from solvers.types import Floats

LOG_ODDS_RANGE = (-25.0, 25.0)
LOG_STRENGTH_RANGE = (0.0, 25.0)
DIGITS = 4  # the prior that is stated is the one that is used


def fit_prior(successes: Floats, failures: Floats) -> BetaPrior:
    if np.count_nonzero(successes + failures) < 2 or not (successes.any() and failures.any()):
        problem = "A fit needs two items with trials, a success and a failure."
        raise InputError("prior", problem, "Give α and β with `prior`.")

    def shapes(point: Floats) -> Floats:
        return np.asarray(np.exp(point[1]) * expit(np.array([point[0], -point[0]])))

    def loss(point: Floats) -> float:
        alpha, beta = shapes(point)
        likelihood = (betaln(alpha + successes, beta + failures) - betaln(alpha, beta)).sum()
        return -float(likelihood + np.log(alpha * beta) - 2.5 * point[1])

    pooled = np.clip(np.log((successes.sum() + 1) / (failures.sum() + 1)), *LOG_ODDS_RANGE)
    start = min((np.array([pooled, strength]) for strength in np.arange(1.0, 24)), key=loss)
    best = minimize(
        loss,
        start,
        method="Nelder-Mead",
        bounds=[LOG_ODDS_RANGE, LOG_STRENGTH_RANGE],
        options={"initial_simplex": start + 0.5 * np.eye(3, 2), "xatol": 1e-6},
    )
    alpha, beta = (max(float(f"{shape:.{DIGITS}g}"), 1e-6) for shape in shapes(best.x))
    return BetaPrior(kind="beta", alpha=alpha, beta=beta)
