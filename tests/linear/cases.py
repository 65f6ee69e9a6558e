"""Small linear problems, and a simulation by rejection that shares no code with the solver."""

import numpy as np

from solvers.budget import Budget
from solvers.thompson.linear.audit import LinearAuditRequest, audit_linear
from solvers.thompson.linear.warm_start import WarmStartRequest, size_warm_start

DISC = {"kind": "ball", "center": [0, 0], "radius": 1}
TRIANGLE = {"kind": "hull", "vertices": [[-0.6, -0.5], [0.9, -0.3], [0, 0.9]]}
BOX = {"kind": "box", "lower": [-0.4, -0.7], "upper": [0.7, 0.6]}


def gaussian(mean, covariance=None):
    matrix = np.eye(len(mean)) if covariance is None else np.array(covariance)
    return {"kind": "gaussian", "mean": list(mean), "covariance": matrix.tolist()}


def circle(count):
    angles = 2 * np.pi * np.arange(count) / count
    return np.column_stack([np.cos(angles), np.sin(angles)]).tolist()


def sphere(count, size, rng):
    vectors = rng.standard_normal((count, size))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def audit(**fields):
    return audit_linear(LinearAuditRequest.model_validate(fields), Budget())


def warm_start(**fields):
    return size_warm_start(WarmStartRequest.model_validate(fields), Budget())


def gap(result, recommended, alternative):
    pair = recommended, alternative
    return next(g for g in result.gaps if (g.recommended, g.alternative) == pair)


def prior_points(prior, count, rng):
    """Rows drawn from a two-dimensional prior."""
    if prior["kind"] == "gaussian":
        return rng.multivariate_normal(prior["mean"], prior["covariance"], count)
    if prior["kind"] == "hull":
        return rng.dirichlet(np.ones(3), count) @ np.array(prior["vertices"])
    if prior["kind"] == "box":
        return rng.uniform(prior["lower"], prior["upper"], (count, 2))
    points = rng.uniform(-1, 1, (2 * count + 100, 2))
    return prior["center"] + prior["radius"] * points[(points**2).sum(axis=1) < 1][:count]


def simulated_gaps(prior, plays, menus, *, noise, logistic, runs, rng):
    """Play `plays`, then one Thompson round on each menu. Gaps of the last, and their errors.

    `noise` is None for binary rewards. Posterior draws are prior draws that pass their likelihood.
    """

    def mean(scores):
        return 1 / (1 + np.exp(-scores)) if logistic else scores

    def chance(scores):
        return mean(scores) if logistic else (1 + scores) / 2

    def observe(vectors):
        scores = (truths * vectors).sum(axis=1)
        if noise is None:
            seen.append((vectors, rng.random(runs) < chance(scores)))
        else:
            seen.append((vectors, rng.normal(mean(scores), noise)))

    def posterior_points():
        points, waiting = np.empty((runs, 2)), np.arange(runs)
        while len(waiting):
            rows = waiting.repeat(max(1, runs // len(waiting)))
            trial, weight = prior_points(prior, len(rows), rng), np.ones(len(rows))
            for vectors, rewards in seen:
                scores = (trial * vectors[rows]).sum(axis=1)
                if noise is None:
                    weight *= np.where(rewards[rows], chance(scores), 1 - chance(scores))
                else:
                    weight *= np.exp(-((rewards[rows] - mean(scores)) ** 2) / (2 * noise**2))
            passed = rng.random(len(rows)) < weight
            points[rows[passed]] = trial[passed]
            waiting = np.setdiff1d(waiting, rows[passed])
        return points

    truths, seen = prior_points(prior, runs, rng), []
    for vector in plays:
        observe(np.tile(vector, (runs, 1)))
    for menu in map(np.array, menus):
        chosen = (posterior_points() @ menu.T).argmax(axis=1)
        observe(menu[chosen])
    means = mean(truths @ menu.T)
    leads = [means[chosen == a, a, None] - means[chosen == a] for a in range(len(menu))]
    errors = [lead.std(axis=0) / np.sqrt(len(lead)) for lead in leads]
    return np.array([lead.mean(axis=0) for lead in leads]), np.array(errors)
