"""The Markov chains against quadrature, rejection and known moments."""

import numpy as np
import pytest
from pydantic import TypeAdapter

from solvers.budget import Budget
from solvers.thompson.linear.chain import Chain, Likelihood, Pace
from solvers.thompson.linear.cones import Walkers, foothold
from solvers.thompson.linear.model import Rewards
from solvers.thompson.linear.posteriors import ChainPosterior, GaussianPosterior
from solvers.thompson.linear.priors import VectorPrior
from tests.linear.cases import BOX, DISC, TRIANGLE, circle, gaussian, prior_points, sphere

VECTORS = np.array([[1, 0], [0.6, 0.8]])


def law_of(prior):
    return TypeAdapter(VectorPrior).validate_python(prior).law(Budget())


def moments(points, weights=None):
    products = np.column_stack([points, points**2, points[:, 0] * points[:, 1]])
    return np.average(products, axis=0, weights=weights)


@pytest.mark.parametrize(
    "prior", [gaussian([0.2, 0], [[0.3, 0.1], [0.1, 0.2]]), DISC, BOX, TRIANGLE]
)
def test_prior_draws(prior):
    law, rng = law_of(prior), np.random.default_rng(0)
    points = law.centre + law.draw(40_000, rng, Budget()).T @ law.root.T
    assert moments(points) == pytest.approx(moments(prior_points(prior, 400_000, rng)), abs=0.008)


def test_a_thin_simplex_in_eight_dimensions():
    rng = np.random.default_rng(0)
    vertices = rng.standard_normal((9, 8)) * np.geomspace(1, 1e-4, 8)
    law = law_of({"kind": "hull", "vertices": vertices.tolist()})
    points = law.centre + law.draw(8000, rng, Budget()).T @ law.root.T
    shares = np.linalg.solve(
        np.vstack([vertices.T, np.ones(9)]), np.vstack([points.T, np.ones(8000)])
    )
    assert shares.min() > -1e-9
    assert shares.mean(axis=1) == pytest.approx(1 / 9, abs=0.004)
    assert shares.var(axis=1) == pytest.approx(8 / 810, rel=0.1)


@pytest.mark.parametrize(
    ("rewards", "totals"),
    [
        (Rewards(True, False, 0), [17, 4]),
        (Rewards(True, True, 0), [17, 4]),
        (Rewards(False, True, 0.3), [13, 4]),
    ],
)
def test_posterior_against_quadrature(rewards, totals):
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 600)] * 2), axis=-1).reshape(-1, 2)
    grid = grid[(grid**2).sum(axis=1) < 1]
    counts, totals, scores = np.array([20.0, 10.0]), np.array(totals, float), grid @ VECTORS.T
    means = 1 / (1 + np.exp(-scores)) if rewards.logistic else (1 + scores) / 2
    if rewards.binary:
        weights = (means**totals * (1 - means) ** (counts - totals)).prod(axis=1)
    else:
        weights = np.exp(-(counts * (totals / counts - means) ** 2).sum(axis=1) / (2 * 0.3**2))

    law, rng = law_of(DISC), np.random.default_rng(1)
    data = Likelihood(law.scores(VECTORS), counts[:, None], totals[:, None], rewards.log_likelihood)
    chain = Chain(np.eye(2)[:, :, None], law.radius, likelihood=data)
    points = chain.walk(np.zeros((2, 10_000)), Pace(16), rng, Budget()).T @ law.root.T
    assert moments(points) == pytest.approx(moments(grid, weights), abs=0.012)


@pytest.mark.parametrize("noise", [0, 1e-3, 1])
def test_two_posterior_draws_differ_as_much_as_the_exact_law_says(noise):
    """A chain that remembered its start, the truth, would stay too close to it."""
    rng, law = np.random.default_rng(2), law_of(gaussian([0.0] * 6))
    vectors, truths = 3 * sphere(4, 6, rng), rng.standard_normal((6, 6000))
    exact = GaussianPosterior(truths, noise, rng)
    walked = ChainPosterior(law, Rewards(False, False, noise), law.scores(vectors), truths, rng)
    for row in range(4):
        exact.observe((vectors @ law.root)[row, :, None])
        walked.play(np.full(6000, row))
    slopes = vectors @ law.root
    covariance = np.eye(6) - slopes.T @ np.linalg.solve(
        slopes @ slopes.T + noise**2 * np.eye(4), slopes
    )
    for draws in (exact.draw(), walked.chain.mix(truths, rng, Budget())[0]):
        assert np.cov(draws - truths) == pytest.approx(2 * covariance, abs=0.1)
        seen = np.diag(slopes @ covariance @ slopes.T)
        assert (slopes @ (draws - truths)).var(axis=1) == pytest.approx(
            2 * seen, rel=0.1, abs=1e-12
        )


@pytest.mark.parametrize("prior", [gaussian([0.5, 0.2]), DISC, BOX, TRIANGLE])
def test_draws_inside_a_cone_against_rejection(prior):
    law, rng, actions = law_of(prior), np.random.default_rng(3), np.array(circle(7))
    scores, plain = law.scores(actions), prior_points(prior, 400_000, rng)
    inside = (plain @ actions.T).argmax(axis=1) == 3
    ball = foothold(law, scores, 3)
    assert np.log(inside.mean()) - 3 < ball.log_mass(law) < np.log(inside.mean())
    walkers = Walkers(law, scores, {3: ball}, rng, Budget())
    points = np.hstack([walkers.draw(0, 0)[0] for _ in range(5)])
    assert (scores.winners(points) == 3).all()
    found = moments(law.centre + points.T @ law.root.T)
    assert found == pytest.approx(moments(plain[inside]), abs=0.01, rel=0.03)
