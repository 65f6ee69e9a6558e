import itertools
import math
import time
from pathlib import Path

import numpy as np
import pytest

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.thompson.linear import own_gaps
from solvers.thompson.linear.design import certified, cheapest_design
from solvers.thompson.linear.model import Rewards
from solvers.thompson.linear.relaxation import dual_bound, relax
from solvers.thompson.linear.theorem import noise_proxy
from solvers.thompson.linear.warm_start import WarmStartRequest, size_warm_start
from tests.linear.cases import BOX, DISC, TRIANGLE, audit, circle, gaussian, sphere, warm_start

EXAMPLE = Path(__file__).parents[2] / "examples" / "linear_warm_start.json"


@pytest.fixture(autouse=True)
def _little_effort(monkeypatch):
    monkeypatch.setattr(own_gaps, "EFFORT", 3e7)


def least(actions, counts):
    return np.linalg.eigvalsh((actions.T * counts) @ actions)[0]


def test_the_example():
    result = size_warm_start(WarmStartRequest.model_validate_json(EXAMPLE.read_text()), Budget())
    assert (result.separation, result.regularity) == pytest.approx((math.sqrt(2), 1))
    assert result.theorem.gamma == pytest.approx(74.8599, abs=5e-5)
    exact = 2 * 2 * math.log(4) / (4 * math.sqrt(2) / (3 * math.pi)) ** 2  # ‖A − B‖² = 2, P = 1/4
    assert exact < result.instance.gamma < 1.04 * exact
    assert (result.design.counts, result.design.optimal) == ([16, 0, 0, 16], True)


@pytest.mark.parametrize(
    ("fields", "name", "proxy"),
    [
        ({"noise": 3}, "Theorem 3.5", 9),
        ({"rewards": "binary"}, "Theorem 3.5", 4),
        ({"link": "logistic"}, "Theorem 3.7", 15.287),
    ],
)
def test_the_constant_of_each_reward_model(fields, name, proxy):
    result = warm_start(actions=circle(4), prior=DISC, **fields)
    assert result.theorem.name == name
    assert result.theorem.gamma == pytest.approx(74.8599 * proxy, rel=5e-5)
    assert result.instance.gamma < result.theorem.gamma / 4


def test_the_logistic_constant():
    assert noise_proxy(Rewards(True, True, 0), 1) == pytest.approx(15.287, abs=5e-4)


CROSS = [[1, 1], [1, -1], [-1, 1], [-1, -1]]


@pytest.mark.parametrize(
    ("prior", "radius"),
    [
        ({"kind": "ball", "center": [0.3, 0], "radius": 0.7}, 0.4),
        (BOX, 0.4),
        ({"kind": "polytope", "normals": CROSS, "offsets": [1] * 4}, math.sqrt(0.5)),
        ({"kind": "hull", "vertices": circle(3)}, 0.5),
        (gaussian([0, 0], [[4, 0], [0, 1]]), 0.5),
    ],
)
def test_regularity(prior, radius):
    result = warm_start(actions=circle(3), prior=prior, noise=1)
    assert result.regularity == pytest.approx(radius)
    assert result.instance.gamma < result.theorem.gamma


@pytest.mark.parametrize(
    ("change", "failure"),
    [
        ({"actions": [[1, 0], [-1, 0], [1.8, 0.6]]}, "action 2 has 1.897"),
        ({"actions": [[1, 0], [0, 1], [1, 0]]}, "no two may be equal"),
        ({"prior": {"kind": "box", "lower": [-1, -1], "upper": [1, 1]}}, "may reach 1.414"),
        ({"prior": {"kind": "box", "lower": [0, -0.5], "upper": [0.5, 0.5]}}, "around the origin"),
        ({"prior": gaussian([1, 0])}, "mean 0"),
        ({"prior": gaussian([0, 0]), "link": "logistic"}, "unbounded"),
    ],
)
def test_a_failed_hypothesis_is_named_and_the_instance_still_answers(change, failure):
    result = warm_start(**{"actions": circle(4), "prior": DISC, "noise": 1} | change)
    assert result.theorem.gamma is None
    (found,) = result.theorem.failed_hypotheses
    assert failure in found
    assert result.design.least_eigenvalue >= result.instance.gamma > 0


@pytest.mark.parametrize(
    "fields",
    [
        {"prior": gaussian([1.5, 0], [[1, 0.5], [0.5, 1]]), "noise": 2},
        {"prior": gaussian([6, 0]), "noise": 1},
        {"prior": TRIANGLE, "noise": 1},
        {"prior": BOX, "rewards": "binary"},
        {"prior": BOX, "link": "logistic"},
        {"prior": BOX, "link": "logistic", "rewards": "gaussian", "noise": 0.5},
        {"prior": gaussian([0.5, 0]), "link": "logistic"},
    ],
)
def test_the_design_makes_thompson_sampling_bic(fields):
    fields = fields | {"actions": circle(5)}
    start = {"counts": warm_start(**fields).design.counts}
    assert audit(**fields, round=1, tolerance=1).verdict == "not_bic"
    for round in (1, 2):
        assert audit(**fields, round=round, warm_start=start, tolerance=1).verdict == "bic"


def test_actions_that_do_not_span_the_space():
    with pytest.raises(InputError, match=r"span 1 of 2 dimensions.*\[0.0, -?1.0\]"):
        warm_start(actions=[[1, 0], [-1, 0]], prior=DISC, noise=1)


def test_without_noise_the_cheapest_basis_is_enough():
    design = warm_start(actions=circle(4), prior=DISC, noise=0, costs=[1, 5, 2, 4]).design
    assert (design.counts, design.optimal) == ([1, 0, 0, 1], True)


def test_a_given_gamma_is_met_exactly():
    design = warm_start(actions=[[1, 0], [0, 1]], prior=DISC, noise=1, gamma=3).design
    assert (design.counts, design.cost, design.optimal) == ([3, 3], 6, True)


@pytest.mark.parametrize("seed", range(10))
def test_small_designs_are_the_cheapest(seed):
    rng = np.random.default_rng(seed)
    actions, costs = sphere(5, 2 + seed % 2, rng), rng.uniform(0.5, 2, 5)
    gamma = least(actions, np.ones(5)) * rng.uniform(0.5, 2)
    design = cheapest_design(actions, costs, gamma, Budget())
    choices = np.array(list(itertools.product(*(range(int(design.cost / c) + 1) for c in costs))))
    choices = choices[choices @ costs <= design.cost + 1e-9]
    grams = np.einsum("nk,ki,kj->nij", choices, actions, actions)
    cheapest = (choices[np.linalg.eigvalsh(grams)[:, 0] >= gamma] @ costs).min()
    assert design.cost == pytest.approx(cheapest)
    assert design.optimal


@pytest.mark.parametrize(("count", "size"), [(80, 8), (120, 24)])
@pytest.mark.parametrize("free", [0, 3])
def test_larger_designs_are_close_to_their_bound(count, size, free):
    rng = np.random.default_rng(size)
    actions = sphere(count, size, rng) * np.geomspace(1, 0.1, size)
    costs = rng.uniform(0.2, 5, count) * (np.arange(count) >= free)
    design = cheapest_design(actions, costs, 20.0, Budget())
    assert least(actions, np.array(design.counts)) >= 20 * (1 - 1e-9)
    assert (
        design.cost_lower_bound <= design.cost < (1.05 if free else 1.03) * design.cost_lower_bound
    )


def test_a_spent_budget_still_gives_a_valid_design():
    actions = sphere(30, 6, np.random.default_rng(0))
    design = cheapest_design(actions, np.ones(30), 50.0, Budget(time.monotonic()))
    assert least(actions, np.array(design.counts)) >= 50
    assert design.cost < 1.25 * design.cost_lower_bound


def test_no_matrix_proves_more_than_the_optimum():
    rng = np.random.default_rng(0)
    actions, costs = sphere(12, 3, rng), rng.uniform(1, 2, 12)
    relaxed = relax(actions, costs, Budget())
    assert relaxed.lower_bound == pytest.approx(costs @ relaxed.plays, rel=1e-6)
    for matrix in 100 * rng.standard_normal((50, 3, 3)):
        assert dual_bound(actions, costs, matrix + matrix.T) <= costs @ relaxed.plays


def test_the_check_rejects_a_design_that_falls_short():
    with pytest.raises(ArithmeticError):
        certified(np.eye(2), np.ones(2), 3.0, np.array([9, 2]), 0.0)
