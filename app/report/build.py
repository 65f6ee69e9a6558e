"""Gathers what a report compares a plan with. All heavy work goes through the caller's `map`."""

from pydantic import Field

from solvers.budget import Budget, Map, run
from solvers.schedule.plan import Plan
from solvers.schedule.planning import goal_of, make_plan
from solvers.schedule.request import PlanRequest
from solvers.schedule.slack_curve import SlackCurveRequest, SlackPoint, slack_curve, usual_slacks
from solvers.types import Record


class ReportTask(Record):
    plan: Plan
    note: str | None
    other_rounds: float | None = Field(
        description="Under the other method; null if it has no plan."
    )
    slack_points: list[SlackPoint] = Field(description="For every target, without a horizon.")


class Report(Record):
    title: str
    article: str = Field(description="HTML, to go inside a page.")


def report_on(
    plan: Plan, request: PlanRequest, note: str | None, map: Map, budget: Budget
) -> Report:
    """`plan` answers `request`, and `note` says where the priors came from."""
    task = ReportTask(
        plan=plan,
        note=note,
        other_rounds=_other_rounds(plan, request, map, budget),
        slack_points=_slack_points(plan, request, map, budget),
    )
    return run("report", draw, [task], map, budget)[0]


def plan_and_report(request: PlanRequest, map: Map, budget: Budget) -> Report:
    return report_on(make_plan(request, map, budget), request, None, map, budget)


def draw(task: ReportTask) -> Report:
    from app.report.article import write  # only the process that draws needs matplotlib

    return write(task)


def _points(request: PlanRequest, map: Map, budget: Budget, **changes: object) -> list[SlackPoint]:
    question = SlackCurveRequest.model_validate({**dict(request), "horizon": None, **changes})
    return slack_curve(question, map, budget).points


def _other_rounds(plan: Plan, request: PlanRequest, map: Map, budget: Budget) -> float | None:
    if not plan.stages:
        return 0.0
    method = "algorithm1" if request.method == "optimized" else "optimized"
    covered = {"samples": plan.samples, "targets": None}
    return _points(request, map, budget, method=method, slacks=[plan.slack], **covered)[0].rounds


def _slack_points(plan: Plan, request: PlanRequest, map: Map, budget: Budget) -> list[SlackPoint]:
    """The plan is its own point, unless it leaves targets out."""
    own = SlackPoint(slack=plan.slack, rounds=plan.rounds, covered=len(plan.samples))
    points = [] if plan.left_out else [own]
    slacks = {plan.slack, *usual_slacks(goal_of(request, map, budget))}
    if others := sorted(slacks - {point.slack for point in points}):
        points += _points(request, map, budget, slacks=others)
    return sorted(points, key=lambda point: point.slack)
