"""Short ways to make a plan, and to edit one as its JSON."""

from solvers.model.screening import Check
from solvers.schedule.audit import audit_plan
from solvers.schedule.optimized.explore import explore
from solvers.schedule.optimized.purse import ExploreTask
from solvers.schedule.plan import Schedule
from solvers.schedule.planning import make_plan
from solvers.schedule.request import PlanRequest
from tests.schedule.instances import instance_of


def plan_for(*priors, actions=None, **options):
    return make_plan(PlanRequest(instance=instance_of(*priors, actions=actions), **options))


def edited(plan, edit):
    data = plan.model_dump()
    edit(data)
    return type(plan).model_validate(data)


def least_gap(plan):
    return min(s.least_gap for s in audit_plan(plan).segments if s.least_gap is not None)


def always(*action):
    return {"kind": "lottery", "actions": [list(action)], "odds": [1.0]}


def checks_of(*rows):
    return [Check(samples=samples, low=low, high=high) for samples, low, high in rows]


def checked_schedule(
    *priors, rows=((1, 1, 1), (2, 1, 2), (4, 2, 4)), held=3, slack=0.0, actions=None
):
    """The atoms with the last prior are explored under checks. The others have a history."""
    instance = instance_of(*priors, actions=actions)
    first = priors.index(priors[-1])
    history, (atom, *twins) = dict.fromkeys(instance.names[:first], held), instance.names[first:]
    action = instance.family.best(instance.prior_means, containing=first)
    task = ExploreTask(
        instance=instance,
        slack=slack,
        atom=atom,
        twins=twins,
        action=instance.named(action),
        sees=history,
        depth=rows[-1][0],
        checks=checks_of(*rows),
        rounds=1,
        last_rounds=1,
        further=1,
        grain=10.0,
        hurry_at=1e300,
    )
    return Schedule(
        format_version=1,
        instance=instance,
        slack=slack,
        samples=dict.fromkeys(task.group, 2),
        history=history,
        stages=explore(task).stages,
    )
