"""Short ways to make a plan, and to edit one as its JSON."""

from solvers.schedule.audit import audit_plan
from solvers.schedule.plan import Plan
from solvers.schedule.planning import make_plan
from solvers.schedule.request import PlanRequest
from tests.schedule.instances import instance_of


def plan_for(*priors, actions=None, **options):
    return make_plan(PlanRequest(instance=instance_of(*priors, actions=actions), **options))


def edited(plan, edit):
    data = plan.model_dump()
    edit(data)
    return Plan.model_validate(data)


def least_gap(plan):
    return min(s.least_gap for s in audit_plan(plan).segments if s.least_gap is not None)


def always(*action):
    return {"kind": "lottery", "actions": [list(action)], "odds": [1.0]}
