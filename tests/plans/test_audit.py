"""The audit rejects edited plans, and stored plans still open."""

import json
from pathlib import Path

import pytest
from pydantic import ValidationError

from solvers.schedule.audit import audit_plan
from solvers.schedule.plan import Plan
from solvers.schedule.planning import make_plan
from solvers.schedule.request import PlanRequest
from tests.plans.helpers import always, edited, plan_for
from tests.schedule.edits import hurried
from tests.schedule.instances import THREE, beta, instance_of

# One plan of each kind that a released version wrote. Never make these files again.
STORED = sorted(Path(__file__).parent.glob("stored/*.json"))


@pytest.fixture(scope="module", params=["optimized", "algorithm1"])
def plan(request):
    return plan_for(*THREE, samples=20, method=request.param)


def stage_of(data, atom):
    return next(stage for stage in data["stages"] if stage["atom"] == atom)


def last(data):
    return stage_of(data, "c")["segments"][-1]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda data: last(data).update(policy=[]), "is better by"),
        (lambda data: data["instance"]["atoms"][2].update(prior=beta(2, 9)), "is better by"),
        (lambda data: last(data).update(remap=[{"signal": ["c"], "action": ["a"]}]), "certain"),
        (lambda data: last(data)["duties"][0].update(rule=always("a")), "certain"),
        (lambda data: last(data)["reach"].update(log_share=-1e-9), "certain"),
        (lambda data: data["samples"].update(c=21), "promises 21"),
        (lambda data: data["stages"].pop(0), "reads"),
        (lambda data: data["stages"].reverse(), "reads"),
        (lambda data: stage_of(data, "c").update(depth=500), "reads 500"),
        (lambda data: stage_of(data, "c")["sees"].update(a=5000), "reads 5000"),
    ],
)
def test_an_edited_plan_is_caught(plan, edit, cause):
    audit = audit_plan(edited(plan, edit))
    assert audit.verdict == "not_bic"
    assert any(cause in problem for problem in audit.problems)


def test_faster_exploration_is_caught(plan):
    assert audit_plan(hurried(plan, 200)).verdict == "not_bic"


def test_stored_totals_are_not_trusted(plan):
    def flatter(data):
        data.update(rounds=1.0, games=[], minimax_parameter=1.0)
        data["stages"][0]["rounds"] = 1.0

    assert audit_plan(edited(plan, flatter)) == audit_plan(plan)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda data: data.update(format_version=2), "format_version"),
        (lambda data: last(data).update(length=100.5), "whole numbers"),
        (lambda data: last(data)["duties"][0].update(rounds=10**6), "do not fit"),
        (lambda data: last(data)["duties"][0].update(rule=always("a", "c")), "not allowed"),
        (lambda data: last(data)["duties"][0].update(rule=always("z")), "'z'"),
        (lambda data: stage_of(data, "c")["sees"].update(c=1), "Only informed runs"),
    ],
)
def test_a_corrupt_plan_is_refused(plan, edit, cause):
    with pytest.raises(ValidationError, match=cause):
        edited(plan, edit)


def test_a_plan_that_fails_its_audit_is_withheld():
    def cheating(function, tasks):
        for result in map(function, tasks):
            if function.__name__ == "explore":
                data = result.model_dump()
                data["stages"][0]["segments"][-1]["policy"] = []
                result = type(result).model_validate(data)
            yield result

    with pytest.raises(ArithmeticError, match="withheld"):
        make_plan(PlanRequest(instance=instance_of(*THREE), samples=20), cheating)


@pytest.mark.parametrize("method", ["optimized", "algorithm1"])
def test_a_plan_survives_javascript_numbers(method):
    """JavaScript reads every number as a double, and writes whole ones without a point."""

    def number(text):
        value = float(text)
        return int(value) if value.is_integer() and abs(value) < 1e21 else value

    plan = plan_for(beta(30, 1), beta(1, 30), samples=20, method=method)
    text = json.dumps(json.loads(plan.model_dump_json(), parse_int=number, parse_float=number))
    assert plan.rounds > 2**53
    assert Plan.model_validate_json(text) == plan


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_a_stored_plan_opens_whole_and_passes(path):
    stored = json.loads(path.read_text())
    plan = Plan.model_validate_json(path.read_text())
    assert plan.model_dump(mode="json", exclude_unset=True) == stored
    assert audit_plan(plan).verdict == "bic"
