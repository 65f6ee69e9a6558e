"""How many rounds plans take, and what they report."""

import functools

import numpy as np
import pytest

from solvers.budget import Budget
from solvers.game.records import GameRequest
from solvers.game.solve import solve_game
from solvers.schedule.audit import audit_plan
from tests.plans.helpers import plan_for
from tests.schedule.edits import random_instance
from tests.schedule.instances import FIVE, FOUR, THREE, TWO, beta, coin, groups, top

# Priors, slate size, samples, and the rounds of Algorithm 1 and of a separate prototype.
CASES = {
    "two": (TWO, 1, 20, 154_400, 2360),
    "three": (THREE, 1, 20, 57_920, 230),
    "four": (FOUR, 1, 50, 8_656_950, 10_367),
    "two of four": (FOUR, 2, 50, 1_027_200, 929),
    "two of five": (FIVE, 2, 50, 1_644_850, 940),
}


@functools.cache
def plan_of(case, method):
    priors, k, samples, _, _ = CASES[case]
    return plan_for(*priors, actions=top(k), samples=samples, method=method)


@pytest.mark.parametrize("case", CASES)
def test_algorithm_1_takes_the_known_rounds(case):
    assert plan_of(case, "algorithm1").rounds == pytest.approx(CASES[case][3], rel=0.03)


@pytest.mark.parametrize("case", CASES)
def test_the_optimized_plan_is_close_to_the_bound(case):
    plan = plan_of(case, "optimized")
    assert plan.method == "optimized"
    assert plan.rounds_lower_bound <= plan.rounds <= 2.4 * plan.rounds_lower_bound
    assert plan.rounds <= 1.03 * CASES[case][4]


@pytest.mark.parametrize(("samples", "fewest"), [(1, 7), (2, 11), (3, 15)])
def test_no_plan_beats_the_true_optimum(samples, fewest):
    assert fewest <= plan_for(beta(1, 1), beta(1, 2), samples=samples).rounds <= 1.4 * fewest


@pytest.mark.parametrize("method", ["optimized", "algorithm1"])
def test_the_figures_of_a_plan_agree(method):
    plan = plan_of("two of four", method)
    assert plan.rounds == plan.length == sum(stage.rounds for stage in plan.stages)
    assert sum(plan.rounds_by_atom.values()) == pytest.approx(plan.rounds)
    assert {stage.method for stage in plan.stages} == {method}
    assert [game.atom for game in plan.games] == ["c", "d"]
    assert plan.minimax_parameter == min(game.value.lower for game in plan.games) / 8
    for game in plan.games:
        request = GameRequest(
            instance=plan.instance, atom=game.atom, samples=plan.depth, order=plan.order
        )
        alone = solve_game(request, Budget()).value
        assert max(alone.lower, game.value.lower) <= min(alone.upper, game.value.upper)


@pytest.mark.parametrize("seed", range(10))
def test_it_is_never_longer_than_algorithm_1(seed):
    instance = random_instance(np.random.default_rng(seed)).model_dump()
    priors = [atom["prior"] for atom in instance["atoms"]]
    options = {"actions": instance["actions"], "samples": 6, "horizon": 1e30}
    ours, papers = (plan_for(*priors, method=m, **options) for m in ("optimized", "algorithm1"))
    assert ours.samples.keys() >= papers.samples.keys()
    assert ours.rounds <= papers.rounds or ours.samples != papers.samples


def test_the_order_of_the_list_does_not_matter():
    assert plan_for(*THREE[::-1], samples=20).rounds == plan_of("three", "optimized").rounds


def test_a_plan_of_vastly_more_rounds_is_no_larger():
    short, long = (plan_for(beta(n, 1), beta(1, n), samples=20) for n in (3, 30))
    assert long.rounds > 1e15
    assert len(long.model_dump_json()) < 10 * len(short.model_dump_json())


@pytest.mark.parametrize("method", ["optimized", "algorithm1"])
@pytest.mark.parametrize(
    ("priors", "actions", "rounds"),
    [
        ([beta(1e-3, 1e9)], None, 5),
        ([coin(0.3)] * 3, None, 15),
        ([beta(1e9, 1e9)] * 2, None, 10),
        ([beta(1, 9), beta(9, 1)], top(2), 5),
        ([beta(1, 9), beta(2, 2), beta(2, 2)], groups("a", "bc"), 10),
    ],
)
def test_atoms_that_the_prior_allows_cost_only_their_samples(priors, actions, rounds, method):
    plan = plan_for(*priors, actions=actions, samples=5, method=method)
    assert plan.rounds == rounds == plan.rounds_lower_bound


def test_known_atoms_that_tie_are_paid_for_by_doubt_about_the_leader():
    plan = plan_for(beta(1, 1), coin(0.3), coin(0.3), samples=10)
    assert plan.rounds < 4 * plan.rounds_lower_bound


def test_a_list_too_long_for_a_grid_gets_its_samples():
    plan = plan_for(*(beta(20 - i, 60 + i) for i in range(10)), actions=top(2), samples=300)
    assert min(audit_plan(plan).samples.values()) >= 300
    assert plan.rounds < 10 * plan.rounds_lower_bound
