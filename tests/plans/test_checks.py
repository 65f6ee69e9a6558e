"""Duties that stop early: their law, their audit, and the scheduler that runs them."""

import functools
from itertools import product

import numpy as np
import pytest
from pydantic import ValidationError

from solvers.errors import InputError
from solvers.model.priors import BetaPrior, DiscretePrior
from solvers.model.screening import screen
from solvers.schedule.audit import audit_plan
from solvers.schedule.simulation import SimulationRequest, simulate
from tests.plans.helpers import always, checked_schedule, checks_of, edited, least_gap, plan_for
from tests.schedule.enumeration import enumerate_plan, likelihood
from tests.schedule.instances import beta, coin, top


@pytest.mark.parametrize("prior", [BetaPrior(**beta(0.7, 2)), DiscretePrior(**coin(0.0, 0.3, 0.8))])
@pytest.mark.parametrize("rows", [[(1, 1, 1), (3, 0, 3)], [(2, 1, 2), (5, 2, 4), (9, 3, 8)]])
def test_the_law_is_that_of_all_sequences_of_rewards(prior, rows):
    depth, sums = rows[-1][0], np.zeros((len(rows), 2))
    for rewards in product([0, 1], repeat=depth):
        hits = sum(rewards)
        passes = np.logical_and.accumulate(
            [low <= sum(rewards[:n]) <= high for n, low, high in rows]
        )
        sums[passes] += likelihood(prior, hits, depth), likelihood(prior, hits + 1, depth + 1)
    found = screen(prior, checks_of(*rows))
    assert np.exp(found.log_chances) == pytest.approx(sums[:, 0])
    assert found.means == pytest.approx(sums[:, 1] / sums[:, 0])
    assert found.dropped_mean == pytest.approx((prior.mean - sums[-1, 1]) / (1 - sums[-1, 0]))
    assert (np.diff(found.signal.mean) >= 0).all()
    assert (found.signal.mass.sum(), found.signal.expectation) == pytest.approx((1, prior.mean))


def test_an_idle_check_changes_nothing_at_a_million_samples():
    prior, last = BetaPrior(**beta(3e5, 7e5)), (1_000_000, 300_500, 301_500)
    both = screen(prior, checks_of((2000, 400, 800), last))
    other = screen(prior, checks_of((1, 0, 1), last))
    assert both.log_chances[-1] == pytest.approx(other.log_chances[-1], abs=1e-10)
    assert both.means[-1] == pytest.approx(other.means[-1], abs=1e-12)


@pytest.mark.parametrize("rows", [[(1, 0, 1), (2, 0, 2)], [(2, 2, 2), (3, 0, 1)]])
def test_checks_that_drop_none_or_all_are_refused(rows):
    with pytest.raises(InputError, match="drop every run, or next to none"):
        screen(BetaPrior(**beta(1, 1)), checks_of(*rows))


CASES = {
    "two arms": ([beta(1, 1), beta(1, 2)], {}),
    "twins": ([beta(1, 1), beta(1, 2), beta(1, 2)], {"rows": [(1, 1, 1), (2, 1, 2)]}),
    "slates": ([beta(2, 1), beta(1, 1), beta(2, 3)], {"actions": top(2), "held": 2}),
    "slack": ([beta(2, 1), beta(1, 2)], {"slack": 0.04, "held": 4}),
    "discrete": ([coin(0.1, 0.9), coin(0.0, 0.1, 1.0)], {}),
}


@functools.cache
def schedule_of(case):
    priors, options = CASES[case]
    return checked_schedule(*priors, **options)


@pytest.mark.parametrize("case", CASES)
def test_every_round_is_bic_and_no_run_reads_ahead(case):
    schedule = schedule_of(case)
    found = enumerate_plan(schedule, memory=5 if len(CASES[case][0]) == 2 else 0)
    assert audit_plan(schedule).verdict == "bic"
    assert found.least_gap >= -schedule.slack - 1e-9
    assert not found.reads_ahead
    assert all(found.least_samples[name] >= count for name, count in schedule.samples.items())


@pytest.mark.parametrize("seed", range(25))
def test_the_audit_passes_no_edit_that_enumeration_rejects(seed):
    rng = np.random.default_rng(seed)

    def edit(data):
        low = int(rng.integers(2))
        for stage in data["stages"]:
            stage["checks"]["b"][:2] = [
                {"samples": 1, "low": low, "high": low},
                {"samples": 2, "low": int(rng.random() < 0.8), "high": 2},
            ][: 2 * (seed % 2)] or stage["checks"]["b"][:2]
        segment = rng.choice(data["stages"][0]["segments"])
        segment["follow_ups"] = [float(rng.integers(2, 5)) for _ in segment["follow_ups"]]

    wrong = edited(schedule_of("two arms"), edit)
    assert audit_plan(wrong).verdict == "not_bic" or enumerate_plan(wrong).least_gap >= -1e-9


def test_a_hurried_follow_up_is_caught_by_both():
    def hurry(data):
        for segment in data["stages"][0]["segments"]:
            segment["follow_ups"] = [1.0, 2.0]

    wrong = edited(checked_schedule(beta(3, 1), beta(2, 6), held=10), hurry)
    assert least_gap(wrong) < -1e-3
    assert enumerate_plan(wrong).least_gap < -1e-3


def last(data):
    return data["stages"][0]["segments"][-1]


@pytest.mark.parametrize(
    "edit",
    [
        lambda data: data["stages"][1]["checks"]["b"][0].update(low=0),
        lambda data: data["stages"][1].update(checks={}),
        lambda data: last(data)["duties"][0].update(rule=always("a")),
        lambda data: last(data)["reach"].update(log_share=-1e-3),
    ],
)
def test_reading_samples_that_a_run_may_have_skipped_is_caught(edit):
    assert "reads" in audit_plan(edited(schedule_of("two arms"), edit)).problems[0]


@pytest.mark.parametrize(
    "edit",
    [
        lambda data: last(data).update(follow_ups=[]),
        lambda data: last(data).update(follow_ups=[1.0, 1.0]),
        lambda data: data["stages"][0].update(depth=3),
        lambda data: data["stages"][0]["checks"]["b"].reverse(),
    ],
)
def test_follow_ups_that_do_not_match_the_checks_are_refused(edit):
    with pytest.raises(ValidationError):
        edited(schedule_of("two arms"), edit)


def test_the_planner_stops_hard_atoms_early_and_simulation_agrees():
    plan = plan_for(beta(20, 30), beta(18, 32), beta(8, 42), samples=30)
    assert any(stage.checks for stage in plan.stages)
    result = simulate(SimulationRequest(plan=plan, runs=3000, seed=1))
    assert min(result.min_samples.values()) >= 30
    assert min(gap.upper for gap in result.plan.gaps) >= 0
