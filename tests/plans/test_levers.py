"""Slack, targets, history, horizon and order."""

import pytest

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.schedule.audit import audit_plan
from solvers.schedule.goal import Built
from solvers.schedule.planning import make_plan
from solvers.schedule.request import PlanRequest
from solvers.schedule.slack_curve import SlackCurveRequest, slack_curve
from tests.plans.helpers import edited, least_gap, plan_for
from tests.schedule.instances import FOUR, THREE, TWO, beta, coin, instance_of, sets, top

METHODS = ["optimized", "algorithm1"]


def test_slack_is_used_and_not_exceeded():
    exact, loose = (plan_for(*TWO, samples=20, slack=slack) for slack in (0.0, 0.1))
    assert loose.rounds < exact.rounds / 2
    assert -0.1 - 1e-9 <= least_gap(loose) < -0.09
    assert audit_plan(edited(loose, lambda data: data.update(slack=0.08))).verdict == "not_bic"


def test_the_slack_curve_falls_to_the_bare_samples():
    points = slack_curve(SlackCurveRequest(instance=instance_of(*THREE), samples=20)).points
    rounds = [point.rounds for point in points]
    assert rounds == sorted(rounds, reverse=True)
    assert (points[0].slack, rounds[0], rounds[-1]) == (0, plan_for(*THREE, samples=20).rounds, 60)


def test_the_slack_curve_shows_where_an_atom_becomes_explorable():
    instance = instance_of(coin(0.6, 0.9), coin(0.0, 0.8))
    points = slack_curve(SlackCurveRequest(instance=instance, samples=5, slacks=[0.1, 0.25])).points
    assert [point.covered for point in points] == [0, 2]


@pytest.mark.parametrize("method", METHODS)
def test_only_targets_and_the_atoms_in_their_way_are_explored(method):
    plan = plan_for(*FOUR, samples=50, targets=["c"], method=method)
    assert (plan.samples, plan.order) == ({"c": 50}, ["a", "b", "c"])
    assert audit_plan(plan).samples["d"] == 0


def test_each_atom_gets_its_own_count():
    plan = plan_for(*THREE, samples={"a": 500, "b": 0, "c": 7})
    held = audit_plan(plan).samples
    assert plan.samples == {"a": 500, "c": 7}
    assert held["a"] >= 500
    assert 7 <= held["c"] < 20


@pytest.mark.parametrize("method", METHODS)
def test_atoms_with_history_are_not_explored_again(method):
    history = dict.fromkeys("abc", 1000)
    plan = plan_for(*FOUR, samples=50, history=history, method=method)
    assert {stage.atom for stage in plan.stages} <= {"d", None}
    assert plan.rounds < plan_for(*FOUR, samples=50, method=method).rounds
    assert audit_plan(edited(plan, lambda data: data.update(history={}))).verdict == "not_bic"


def test_algorithm_1_does_not_count_on_a_history_below_its_depth():
    priors, actions = [beta(4, 1), beta(1, 2), beta(1, 3), beta(1, 3)], sets("a", "bc", "bd")
    plan = plan_for(*priors, actions=actions, samples=9, history={"d": 8}, method="algorithm1")
    assert not any("d" in rule.reads for rule in plan.stages[1].segments[-1].rules)
    assert audit_plan(plan).verdict == "bic"


def test_enough_history_needs_no_rounds():
    plan = plan_for(*TWO, samples=5, history={"a": 5, "b": 9})
    assert (plan.rounds, plan.stages, plan.minimax_parameter) == (0, [], None)


def test_history_lets_an_atom_earn_that_could_never_be_seeded():
    plan = plan_for(coin(0.6, 0.9), coin(0.0, 0.8), samples=10, history={"b": 2})
    assert audit_plan(plan).samples["b"] >= 10


def test_identical_new_items_cost_less_together_than_one_by_one():
    old, options = [beta(8, 12), beta(7, 13)], {"samples": 30, "history": {"a": 500, "b": 500}}
    one, five = (plan_for(*old, *[beta(2, 10)] * count, **options) for count in (1, 5))
    assert five.rounds < 2.5 * one.rounds


@pytest.mark.parametrize(
    ("horizon", "covered"), [(10, ""), (50, "a"), (3000, "abc"), (1e5, "abcd")]
)
def test_a_horizon_covers_what_fits_and_prices_the_rest(horizon, covered):
    plan = plan_for(*FOUR, samples=50, horizon=horizon)
    assert plan.rounds <= horizon
    assert "".join(plan.samples) == covered
    assert "".join(entry.atom for entry in plan.left_out) == "abcd"[len(covered) :]
    for entry in plan.left_out:
        wider = plan_for(*FOUR, samples=50, targets=[*covered, entry.atom])
        assert horizon < plan.rounds + entry.rounds == wider.rounds


def test_a_horizon_passes_over_a_dear_target_for_a_cheap_one():
    plan = plan_for(*THREE, samples={"a": 5, "b": 5000, "c": 5}, horizon=500)
    assert list(plan.samples) == ["a", "c"]


@pytest.mark.parametrize("method", METHODS)
def test_under_a_horizon_an_unexplorable_atom_is_left_out(method):
    plan = plan_for(coin(0.6, 0.9), coin(0.0, 0.8), samples=5, horizon=1e6, method=method)
    assert [(entry.atom, entry.rounds) for entry in plan.left_out] == [("b", None)]
    assert (plan.samples, plan.rounds) == ({"a": 5}, 5)


def test_history_does_not_make_a_hopeless_atom_explorable():
    with pytest.raises(InputError, match="'b' is unexplorable"):
        plan_for(coin(0.8), coin(0.1, 0.4), samples=20, history={"b": 3})


def test_it_says_so_when_it_falls_back_to_algorithm_1():
    def failing(function, tasks):
        for task in tasks:
            stuck = function.__name__ == "explore" and task.atom == "c"
            yield Built(stages=[], costs={}, failed=["c"]) if stuck else function(task)

    plan = make_plan(PlanRequest(instance=instance_of(*THREE), samples=20), failing)
    assert {plan.method, *(stage.method for stage in plan.stages)} == {"algorithm1"}
    assert list(plan.samples) == ["a", "b", "c"]


@pytest.mark.parametrize("method", METHODS)
def test_the_caller_may_fix_the_order(method):
    priors = beta(3, 2), beta(2, 3), beta(4, 6)
    assert plan_for(*priors, samples=9, order=["a", "c"], method=method).order == ["a", "c", "b"]


@pytest.mark.parametrize("method", METHODS)
def test_a_plan_comes_back_when_no_time_is_left(method):
    request = PlanRequest(instance=instance_of(*FOUR, actions=top(2)), samples=50, method=method)
    plan = make_plan(request, budget=Budget().within(0))
    assert (audit_plan(plan).verdict, plan.converged) == ("bic", False)


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"samples": 5, "targets": ["z"]}, "targets"),
        ({"samples": 5, "targets": ["a", "a"]}, "targets"),
        ({"samples": 5, "history": {"z": 1}}, "history"),
        ({"samples": {"a": 5}, "targets": ["b"]}, "samples"),
        ({"samples": 5, "order": ["a", "c", "b"]}, "order"),
    ],
)
def test_unusable_levers_name_their_field(options, field):
    with pytest.raises(InputError) as caught:
        plan_for(*THREE, **options)
    assert caught.value.field == field
