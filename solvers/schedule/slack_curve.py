"""Rounds as a function of slack: an audited schedule for each, without its games."""

from typing import Annotated

from pydantic import Field

from solvers.budget import Budget, Map
from solvers.errors import InputError
from solvers.schedule.goal import Goal
from solvers.schedule.plan import Slack
from solvers.schedule.planning import audited_draft, goal_of
from solvers.schedule.request import PlanRequest
from solvers.types import Record

USUAL_SHARES = (0.0, 0.1, 0.25, 0.5, 1.0)  # of the slack at which every target is free


class SlackCurveRequest(PlanRequest):
    slacks: Annotated[list[Slack], Field(min_length=1, max_length=20)] | None = Field(
        None, description="By default, from 0 to the slack at which the prior allows every target."
    )


class SlackPoint(Record):
    slack: float
    rounds: float | None = Field(description="Null if some target cannot be explored.")
    covered: int = Field(description="How many targets get their samples.")


class SlackCurve(Record):
    points: list[SlackPoint]


def usual_slacks(goal: Goal) -> list[float]:
    most = goal.instance.regrets[goal.instance.mask(goal.needed)].max(initial=0)
    return sorted({float(f"{share * 1.05 * most:.2g}") for share in USUAL_SHARES})


def slack_curve(
    request: SlackCurveRequest, map: Map = map, budget: Budget = Budget()
) -> SlackCurve:
    budget, goal, points = budget.within(request.time_limit), goal_of(request, map, budget), []
    for slack in request.slacks or usual_slacks(goal):
        try:
            draft = audited_draft(request, goal.model_copy(update={"slack": slack}), map, budget)
            points.append(
                SlackPoint(slack=slack, rounds=draft.rounds, covered=len(draft.goal.samples))
            )
        except InputError as error:
            if error.field == "order":
                raise
            points.append(SlackPoint(slack=slack, rounds=None, covered=0))
    return SlackCurve(points=points)
