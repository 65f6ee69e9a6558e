"""The running scheduler, checked exactly and without the audit's or the planners' arithmetic."""

import functools
import math

import numpy as np
import pytest

from solvers.budget import Budget
from solvers.game.records import GameRequest
from solvers.game.solve import solve_game
from solvers.schedule.audit import audit_plan, count_samples
from solvers.schedule.planning import make_plan
from solvers.schedule.request import PlanRequest
from tests.schedule.edits import hurried, mutated, random_instance
from tests.schedule.enumeration import enumerate_plan
from tests.schedule.instances import beta, coin, groups, instance_of, paths, sets, top

UNIFORM = beta(1, 1)
TRIO = UNIFORM, beta(2, 3), beta(1, 2)
CASES = {
    "two arms": (instance_of(UNIFORM, beta(1, 2)), {"samples": 3}),
    "the informed coin": (instance_of(UNIFORM, beta(2, 3)), {"samples": 4}),
    "a raised depth": (instance_of(UNIFORM, beta(1, 4)), {"samples": 2}),
    "best arm last": (instance_of(*TRIO[::-1]), {"samples": 2}),
    "ties": (instance_of(UNIFORM, UNIFORM, beta(1, 2), beta(1, 2)), {"samples": 1}),
    "remapped pairs": (
        instance_of(UNIFORM, beta(10, 21), beta(2, 1), actions=top(2)),
        {"samples": 1},
    ),
    "discrete": (instance_of(coin(0.2, 0.9), coin(0.1, 0.8)), {"samples": 2}),
    "certain rewards": (instance_of(coin(0.0, 1.0), coin(0.0, 0.3, 0.9)), {"samples": 2}),
    "slack": (instance_of(beta(2, 1), beta(1, 2)), {"samples": 2, "slack": 0.05}),
    "history": (instance_of(*TRIO), {"samples": 2, "history": {"a": 3, "b": 1}}),
    "twins": (instance_of(beta(2, 1), UNIFORM, UNIFORM), {"samples": 2}),
    "twins in slates, with history": (
        instance_of(beta(2, 1), beta(2, 1), UNIFORM, UNIFORM, actions=top(2)),
        {"samples": 1, "history": {"a": 2, "b": 1}},
    ),
    "a count each": (instance_of(*TRIO), {"samples": {"b": 3, "c": 1}}),
    "groups": (
        instance_of(UNIFORM, UNIFORM, *TRIO[:2], actions=groups("ab", "cd")),
        {"samples": 1},
    ),
    "paths": (
        instance_of(beta(3, 1), *[beta(1, 2)] * 2, actions=paths("st", "su", "ut")),
        {"samples": 2},
    ),
    "sets": (instance_of(*TRIO, actions=sets("ab", "bc", "ac")), {"samples": 2}),
}
METHODS = ["optimized", "algorithm1"]


@functools.cache
def plan_of(case, method):
    instance, options = CASES[case]
    return make_plan(PlanRequest(instance=instance, method=method, **options))


def assert_sound(plan, memory=0):
    found = enumerate_plan(plan, memory)
    assert found.least_gap >= -plan.slack - 1e-9
    assert not found.reads_ahead
    assert plan.samples
    assert all(found.least_samples[name] >= count for name, count in plan.samples.items())
    assert plan.rounds_lower_bound <= plan.length


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", CASES)
def test_every_round_is_bic_and_every_run_ends_with_its_samples(case, method):
    assert_sound(plan_of(case, method))


@pytest.mark.parametrize("case", ["twins", "twins in slates, with history"])
def test_the_twins_of_these_cases_share_a_stage(case):
    assert any(stage.twins for stage in plan_of(case, "optimized").stages)


@pytest.mark.parametrize("case", ["discrete", "certain rewards"])
def test_it_holds_when_exploitation_uses_every_reward(case):
    plan = plan_of(case, "optimized")
    assert_sound(plan, memory=plan.length)


@pytest.mark.parametrize("seed", range(12))
def test_random_instances(seed):
    rng = np.random.default_rng(seed)
    instance, slack = random_instance(rng), float(rng.choice([0, 0, 0.03]))
    assert_sound(make_plan(PlanRequest(instance=instance, samples=2, slack=slack, horizon=200)))


@pytest.mark.parametrize(("method", "factor"), [("optimized", 1.5), ("algorithm1", 200)])
@pytest.mark.parametrize(
    "case",
    ["two arms", "remapped pairs", "ties", "discrete", "slack", "history", "twins", "paths"],
)
def test_it_fails_when_the_exploration_rate_is_raised(case, method, factor):
    plan = hurried(plan_of(case, method), factor)
    assert enumerate_plan(plan).least_gap < -plan.slack - 1e-3
    assert audit_plan(plan).verdict == "not_bic"


def test_it_fails_when_a_plan_stops_early_or_reads_ahead():
    plan = plan_of("two arms", "algorithm1")
    first, last = plan.stages
    cut = last.model_copy(update={"segments": last.segments[:1]})
    assert enumerate_plan(plan.model_copy(update={"stages": [first, cut]})).least_samples["b"] == 0
    deeper = last.model_copy(update={"depth": last.depth + 2})
    assert enumerate_plan(plan.model_copy(update={"stages": [first, deeper]})).reads_ahead


def assert_audit_is_cautious(plan):
    """It leaves exploitation out, whose gaps are at least 0."""
    audit, found = audit_plan(plan), enumerate_plan(plan)
    if not count_samples(plan.model_copy(update={"samples": {}}))[1]:
        claimed = min(
            math.inf if gap.least_gap is None else gap.least_gap for gap in audit.segments
        )
        assert found.least_gap >= min(claimed, 0) - 1e-9
        assert not found.reads_ahead
        for name, count in plan.samples.items():
            assert found.least_samples[name] >= min(count, audit.samples[name])
    else:
        assert audit.verdict == "not_bic"


@pytest.mark.parametrize("case", ["two arms", "remapped pairs", "history", "certain rewards"])
def test_the_audit_never_claims_more_than_an_edited_plan_does(case):
    plan, rng = plan_of(case, "optimized"), np.random.default_rng(0)
    for _ in range(25):
        assert_audit_is_cautious(mutated(plan, rng))


@pytest.mark.parametrize("solver", ["partition", "scorecards", "dense"])
def test_every_kind_of_policy_runs_as_it_is_audited(solver):
    plan = plan_of("the informed coin", "algorithm1")
    first, last = plan.stages
    request = GameRequest(instance=plan.instance, atom="b", samples=4, method=solver)
    game = solve_game(request, Budget())
    growth = last.segments[1].model_copy(update={"policy": game.policy.rules})
    last = last.model_copy(update={"segments": [last.segments[0], growth]})
    plan = plan.model_copy(update={"stages": [first, last]})
    assert_sound(plan)
    assert_audit_is_cautious(hurried(plan, 20))
