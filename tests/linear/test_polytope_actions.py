"""Propositions B.1 and 3.9."""

import numpy as np
import pytest

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.thompson.linear.apex import ApexRequest, bound_exploration
from solvers.thompson.linear.vertices import VertexRequest, play_vertices
from tests.linear.cases import circle, sphere


def plays(vertices, point):
    request = VertexRequest(vertices=np.array(vertices).tolist(), point=np.array(point).tolist())
    return play_vertices(request, Budget())


def rounds(size, slack):
    return bound_exploration(ApexRequest(dimension=size, slack=slack), Budget()).rounds_lower_bound


@pytest.mark.parametrize(("size", "bound"), [(10, 7.76349), (50, 420.275), (200, 1.28076e7)])
def test_proposition_3_9(size, bound):
    assert rounds(size, 1 / 20) == pytest.approx(bound, rel=4e-6)


@pytest.mark.parametrize(("size", "slack"), [(2, 0), (5, 0.02), (20, 0)])
def test_proposition_3_9_against_sampling(size, slack):
    rng = np.random.default_rng(0)
    best = rng.uniform(-0.5, 1, (300_000, size - 1)).sum(axis=1) / (2 * size)
    apex = rng.random(300_000) / (10 * np.sqrt(size))
    expected = 1 + (best.mean() - slack) / np.maximum(apex + slack - best, 0).mean()
    assert rounds(size, slack) == pytest.approx(expected, rel=0.05)


def test_enough_slack_explores_at_once():
    assert rounds(10, 0.125) == 1


@pytest.mark.parametrize("seed", range(20))
def test_a_point_becomes_few_extreme_points(seed):
    rng, size = np.random.default_rng(seed), 2 + seed % 5
    corners = sphere(20, size, rng)
    inner = rng.dirichlet(np.full(20, 0.2), 10) @ corners
    vertices = np.vstack([inner, corners]) * 10.0 ** rng.integers(-4, 4, size) + rng.normal(
        size=size
    )
    point = vertices[seed % 12]
    result = plays(vertices, point)
    used = vertices[[play.vertex for play in result.plays]]
    weights = np.array([play.weight for play in result.plays])
    assert len(used) <= size + 1
    assert min(play.vertex for play in result.plays) >= 10
    assert weights.min() > 0
    assert weights.sum() == pytest.approx(1)
    assert weights @ used == pytest.approx(point)
    assert np.linalg.eigvalsh(used.T @ used - np.outer(point, point))[0] > -1e-7


def test_the_middle_of_a_triangle_needs_three_vertices():
    assert [play.weight for play in plays(circle(3), [0, 0]).plays] == pytest.approx([1 / 3] * 3)


def test_a_point_on_a_face_uses_only_that_face():
    square = [[0, 0, 1], [1, 0, 1], [0, 1, 1], [1, 1, 1]]
    assert [play.vertex for play in plays(square, [1, 0.3, 1]).plays] == [1, 3]


def test_slack_does_not_carry_over_to_the_vertices():
    vertices, belief = np.array([[1.0], [-1.0]]), np.array([1.0])
    assert belief @ (vertices[0] - [0.98]) == pytest.approx(0.02)
    worst = min(vertices[play.vertex] @ belief for play in plays(vertices, [0.98]).plays)
    assert vertices[0] @ belief - worst == 2


@pytest.mark.parametrize("point", [[1, 1, 1], [0.2, 0.2, 1.5]])
def test_a_point_outside_is_an_error(point):
    with pytest.raises(InputError, match="outside"):
        plays([[0, 0, 1], [1, 0, 1], [0, 1, 1]], point)


def test_feedback_has_the_mean_of_the_point_and_must_be_two_valued():
    result, rng = plays([[1], [-1]], [0.5]), np.random.default_rng(0)
    assert np.mean([result.feedback([1, -1], rng) for _ in range(3000)]) == pytest.approx(
        0.5, abs=0.05
    )
    with pytest.raises(InputError, match="binary"):
        result.feedback([0.3, -1], rng)
