"""The running scheduler on instances too large to enumerate, by simulation with intervals."""

import pytest

from solvers.schedule.beliefs import BeliefTask, audit_beliefs
from solvers.schedule.planning import make_plan
from solvers.schedule.request import PlanRequest
from solvers.schedule.simulation import SimulationRequest, simulate
from tests.plans.helpers import checked_schedule, edited
from tests.schedule.edits import hurried
from tests.schedule.instances import FIVE, FOUR, THREE, beta, coin, instance_of, top

CASES = {
    "slates": (instance_of(*FIVE, actions=top(2)), {}),
    "ties": (instance_of(*THREE, *THREE), {}),
    "discrete": (instance_of(coin(0.1, 0.5, 0.9), coin(0.2, 0.7), beta(2, 3)), {}),
    "slack": (instance_of(*FOUR), {"slack": 0.05}),
    "history": (instance_of(*THREE), {"history": {"a": 500, "b": 7}}),
    "a longer list": (instance_of(*(beta(2, 2 + i / 8) for i in range(10))), {}),
}


def observe(plan):
    request = SimulationRequest(plan=plan, runs=20_000)
    return simulate(request)


@pytest.mark.parametrize("case", CASES)
def test_no_gap_is_seen_below_the_slack_until_exploration_is_hurried(case, monkeypatch):
    monkeypatch.setattr("solvers.schedule.simulation.BASELINE_DECISIONS", 1000)
    instance, options = CASES[case]
    plan = make_plan(PlanRequest(instance=instance, samples=20, **options))
    result = observe(plan)
    assert min(result.min_samples.values()) >= 20
    assert min(gap.upper for gap in result.plan.gaps) >= -plan.slack
    assert min(gap.upper for gap in observe(hurried(plan, 4)).plan.gaps) < -plan.slack


def test_a_hurried_follow_up_in_the_middle_of_a_phase_is_seen():
    def hurry(data):
        for segment in data["stages"][0]["segments"]:
            segment["follow_ups"][0] = 1.0

    def verdict(schedule):
        atoms = schedule.instance.atoms
        task = BeliefTask(plan=schedule, atoms=atoms, runs=200_000, seed=0, time_limit=60.0)
        return audit_beliefs(task).verdict

    sound = checked_schedule(beta(3, 1), beta(2, 6), held=10)
    assert len(sound.stages[0].segments[0].legs) == 3
    assert verdict(sound) != "not_bic"
    assert verdict(edited(sound, hurry)) == "not_bic"
