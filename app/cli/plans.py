"""Commands that make a plan, or that read one."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from app.cli import options
from app.cli.terminal import EXIT_CODES, progress, show, working
from app.fields import build, number
from solvers.errors import InputError

if TYPE_CHECKING:
    from app.tables import Loaded
    from solvers.model.instance import Instance
    from solvers.schedule.plan import Plan

GOAL_OPTIONS = [
    click.option(
        "--samples",
        required=True,
        metavar="N",
        help="Samples of each item: N, a=N,b=M, or 'thompson' for as many as make it BIC.",
    ),
    click.option("--method", metavar="optimized|algorithm1", help="How to plan [optimized]."),
    click.option("--targets", metavar="A,B", help="Only these items need samples."),
    click.option("--horizon", type=float, metavar="T", help="Cover what fits in T rounds."),
    click.option(
        "--history",
        metavar="A=N,B=M",
        help="Samples that you hold in private. A bare N goes to every item but the targets.",
    ),
    options.order,
    options.tolerance,
    options.time_limit,
]


def goal_options(command: options.Command) -> options.Command:
    for option in reversed(GOAL_OPTIONS):
        command = option(command)
    return command


def _goal(instance: "Instance", values: dict[str, Any]) -> dict[str, Any]:
    """The fields of a plan's request."""
    targets = options.names(values["targets"], instance)
    others = [name for name in instance.names if name not in (targets or [])]
    samples = options.one_or_by_name(values["samples"], "samples", instance.names)
    typed = {
        "instance": instance,
        "samples": samples,
        "targets": targets,
        "history": options.by_name(values["history"], "history", others),
        "order": options.names(values["order"], instance),
    }
    return values | typed


@click.command(short_help="Plan how to sample every item.")
@goal_options
@click.option("--slack", type=float, metavar="E", help="What an agent may expect to lose [0].")
@options.as_json
@click.option("--report", type=options.output, help="Also write a report in HTML.")
@click.option("--csv", type=options.output, help="Also write each item's rounds as CSV.")
@options.instance_file
def plan(
    loaded: "Loaded", as_json: bool, report: Path | None, csv: Path | None, **values: Any
) -> None:
    """Plan how to sample the items in FILE, in as few rounds as agents will go along with.

    FILE is a table with the columns name and either successes, trials or alpha, beta; or an
    instance in JSON; or - for standard input.
    """
    from app.report.costs import costs_csv
    from app.summaries import plans as summaries
    from solvers.schedule.planning import make_plan
    from solvers.schedule.request import PlanRequest

    request = build(PlanRequest, _goal(loaded.instance, values))
    with working() as (map, budget):
        result = make_plan(request, map, budget)
    show(result, as_json, lambda: summaries.plan(result), loaded.note)
    if csv:
        csv.write_text(costs_csv(result), encoding="utf-8-sig", newline="")
    if report:
        from app.report.build import report_on
        from app.report.pages import standalone

        with working() as (map, budget):
            written = report_on(result, request, loaded.note, map, budget)
        report.write_text(standalone(written), encoding="utf-8")


@click.command(short_help="Show the rounds of a plan at several slacks.")
@goal_options
@click.option("--slacks", metavar="E,F", help="By default, from 0 to where exploring is free.")
@options.as_json
@options.instance_file
def slack_curve(loaded: "Loaded", as_json: bool, slacks: str | None, **values: Any) -> None:
    """Show how many rounds a plan for FILE takes at each of several slacks."""
    from app.summaries import plans as summaries
    from solvers.schedule import slack_curve as curves

    values["slacks"] = slacks and [number(slack, "slacks") for slack in slacks.split(",")]
    request = build(curves.SlackCurveRequest, _goal(loaded.instance, values))
    with working() as (map, budget):
        result = curves.slack_curve(request, map, budget)
    show(result, as_json, lambda: summaries.slack_curve(result), loaded.note)


def _read_plan(file: BinaryIO) -> "Plan":
    from solvers.schedule.plan import Plan

    remedy = "Write one with: bicplan plan FILE --samples N --json"
    return options.read_record(file, Plan, remedy, mark='"stages"')


@click.command(short_help="Check that a plan is BIC.")
@click.argument("file", type=click.File("rb"), metavar="PLAN")
@click.option("--beliefs", type=click.File("rb"), help="A table or instance: the agents' priors.")
@click.option("--runs", metavar="N", help="How many runs to simulate under other beliefs.")
@options.seed
@options.run_limit
@options.as_json
@options.table_flags(options.ITEM_OPTIONS)
def audit(file: BinaryIO, beliefs: BinaryIO | None, as_json: bool, **values: Any) -> None:
    """Recompute every gap and count of PLAN, a file written by `bicplan plan --json`.

    Exits with 0 if it is BIC, 1 if it is not, and 3 if that is undecided. The options on tables
    apply to --beliefs.
    """
    from app.summaries import plans as summaries
    from solvers.schedule import beliefs as audits

    believed = options.read_table(beliefs, values) if beliefs else None
    for option in options.ITEM_OPTIONS:
        if values.pop(option, None) is not None:
            raise InputError(option, "There is no table to apply it to.", "Give `beliefs`.")
    values["runs"] = values["runs"] and number(values["runs"], "runs")
    values["beliefs"] = believed and believed.instance.atoms
    request = build(audits.AuditRequest, {"plan": _read_plan(file), **values})
    with working() as (map, budget):
        result = audits.audit(request, map, budget)
    show(result, as_json, lambda: summaries.audit(result), believed.note if believed else None)
    click.get_current_context().exit(EXIT_CODES[result.verdict])


@click.command(short_help="Run a plan many times, beside greedy and Thompson.")
@click.argument("file", type=click.File("rb"), metavar="PLAN")
@click.option("--runs", metavar="N", help="How many runs to simulate [1000].")
@options.seed
@click.option("--rates", metavar="A=P,B=Q", help="True rates. By default, drawn from the prior.")
@click.option("--rounds", type=float, metavar="T", help="By default, the length of the plan.")
@click.option("--after", metavar="auto|exploit|thompson", help="What follows the plan [auto].")
@options.run_limit
@options.as_json
def simulate(file: BinaryIO, rates: str | None, as_json: bool, **values: Any) -> None:
    """Simulate PLAN, a file written by `bicplan plan --json`, beside greedy play and Thompson
    sampling.
    """
    from app.summaries import plans as summaries
    from solvers.schedule import simulation

    plan = _read_plan(file)
    values["runs"] = values["runs"] and number(values["runs"], "runs")
    values["rates"] = options.by_name(rates, "rates", plan.instance.names)
    request = build(simulation.SimulationRequest, {"plan": plan, **values})
    with progress() as budget:
        result = simulation.simulate(request, budget)
    show(result, as_json, lambda: summaries.simulation(result))


COMMANDS = [plan, slack_curve, audit, simulate]
