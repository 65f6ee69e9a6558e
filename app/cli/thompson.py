"""Commands on Thompson sampling. Each reads the body of its HTTP call from a file."""

from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO, TypeVar

import click

from app.cli import options
from app.cli.terminal import EXIT_CODES, progress, show

if TYPE_CHECKING:
    from solvers.budget import Budget
    from solvers.types import Record

Request = TypeVar("Request", bound="Record")
Result = TypeVar("Result", bound="Record")


def _answer(
    file: BinaryIO,
    as_json: bool,
    kind: type[Request],
    solve: Callable[[Request, "Budget"], Result],
    summary: Callable[[Result], str],
) -> Result:
    request = options.read_record(file, kind, "Give the body of the HTTP call.")
    with progress() as budget:
        result = solve(request, budget)
    show(result, as_json, lambda: summary(result))
    return result


@click.group()
def linear() -> None:
    """Thompson sampling with linear rewards."""


@linear.command()
@options.file
@options.as_json
def audit(file: BinaryIO, as_json: bool) -> None:
    """Check that a round of Thompson sampling is BIC.

    Exits with 0 if it is, 1 if it is not, and 3 if that is undecided.
    """
    from app.summaries.thompson import linear_audit
    from solvers.thompson.linear.audit import LinearAuditRequest, audit_linear

    result = _answer(file, as_json, LinearAuditRequest, audit_linear, linear_audit)
    click.get_current_context().exit(EXIT_CODES[result.verdict])


@linear.command()
@options.file
@options.as_json
def warm_start(file: BinaryIO, as_json: bool) -> None:
    """Find the plays that make Thompson sampling BIC."""
    from app.summaries import thompson
    from solvers.thompson.linear.warm_start import WarmStartRequest, size_warm_start

    _answer(file, as_json, WarmStartRequest, size_warm_start, thompson.warm_start)


@linear.command()
@options.file
@options.as_json
def vertex_plays(file: BinaryIO, as_json: bool) -> None:
    """Turn a point of a polytope into plays of its vertices."""
    from app.summaries import thompson
    from solvers.thompson.linear.vertices import VertexRequest, play_vertices

    _answer(file, as_json, VertexRequest, play_vertices, thompson.vertex_plays)


@linear.command()
@options.file
@options.as_json
def exploration_bound(file: BinaryIO, as_json: bool) -> None:
    """Bound the rounds that the paper's hard instance needs."""
    from app.summaries import thompson
    from solvers.thompson.linear.apex import ApexRequest, bound_exploration

    _answer(file, as_json, ApexRequest, bound_exploration, thompson.exploration_bound)


@click.command()
@options.file
@options.as_json
def regret(file: BinaryIO, as_json: bool) -> None:
    """Measure Thompson sampling's regret, beside its bounds."""
    from app.summaries import thompson
    from solvers.thompson.losses.records import RegretRequest
    from solvers.thompson.losses.regret import measure_regret

    _answer(file, as_json, RegretRequest, measure_regret, thompson.regret)


COMMANDS = [linear, regret]
