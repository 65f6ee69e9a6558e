"""Puts a plan's findings and plots into the report's template."""

import base64

from app import wording
from app.report import findings, plots
from app.report.build import Report, ReportTask
from app.report.costs import Cost, costs, costs_csv
from app.report.pages import render
from solvers.schedule.plan import Plan

PLOTTED_ITEMS = 12
EXPLAINED_ITEMS = 3
EXPLAINED_POLICIES = 3


def write(task: ReportTask) -> Report:
    plan, rows = task.plan, costs(task.plan)
    costly = _without_twins(plan, [row for row in rows if row.rounds >= 1])
    games = {game.atom: game for game in plan.games}
    played = [games[row.name] for row in rows if row.name in games]
    told = [games[row.name] for row in _without_twins(plan, rows) if row.name in games]
    article = render(
        "article.html",
        task=task,
        plan=plan,
        wording=wording,
        rows=rows,
        csv=base64.b64encode(costs_csv(plan).encode("utf-8-sig")).decode(),
        reasons=[(row, findings.why_costly(plan, row)) for row in costly[:EXPLAINED_ITEMS]],
        games=played,
        policies=[(g, findings.what_policy_does(plan, g)) for g in told[:EXPLAINED_POLICIES]],
        plots=_plots(task) if plan.stages else {},
    )
    return Report(title=wording.promise(plan).removesuffix("."), article=article)


def _without_twins(plan: Plan, rows: list[Cost]) -> list[Cost]:
    """Items that share a stage have one story."""
    twins = {name for stage in plan.stages for name in stage.twins}
    return [row for row in rows if row.name not in twins]


def _plots(task: ReportTask) -> dict[str, str]:
    plan = task.plan
    rounds = {"Lower bound": plan.rounds_lower_bound, "This plan": plan.rounds}
    if task.other_rounds is not None:
        rounds["Algorithm 1" if plan.method == "optimized" else "Optimized"] = task.other_rounds
    stages = sorted((s for s in plan.stages if s.atom), key=lambda stage: -stage.rounds)
    spreads = [findings.spread(plan, stage) for stage in stages[:EXPLAINED_ITEMS]]
    regrets = dict(zip(plan.instance.names, plan.instance.regrets.tolist(), strict=True))
    drawn = {
        "rounds": plots.comparison(rounds),
        "costs": plots.item_costs(costs(plan)[:PLOTTED_ITEMS], regrets),
        "growth": plots.growth(findings.coverage(plan), spreads),
    }
    curve = {point.slack: point.rounds for point in task.slack_points if point.rounds is not None}
    return drawn | ({"slack": plots.slack_curve(curve, plan.slack)} if len(curve) > 1 else {})
