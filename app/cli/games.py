"""The command that solves one game."""

from typing import TYPE_CHECKING, Any

import click

from app.cli import options
from app.cli.terminal import progress, show
from app.fields import build, number

if TYPE_CHECKING:
    from app.tables import Loaded


@click.command(short_help="Solve one item's recommendation game.")
@click.option("--atom", required=True, metavar="NAME", help="The item to recommend.")
@click.option("--samples", required=True, metavar="N", help="Samples of each item, or 'infinite'.")
@click.option("--samples-by-atom", metavar="A=N,B=M", help="Counts that override --samples.")
@click.option("--order", metavar="A,B", help="Items after --atom in this order have no samples.")
@click.option(
    "--method",
    metavar="auto|partition|scorecards|dense",
    help="With dense, a small policy is printed as a table.",
)
@options.tolerance
@options.time_limit
@options.as_json
@options.instance_file
def game(loaded: "Loaded", as_json: bool, **values: Any) -> None:
    """Bracket the value of one item's game, and find a policy that earns the lower bound.

    FILE is a table or an instance, as for `bicplan plan`.
    """
    from app.summaries import plans as summaries
    from solvers.game.records import GameRequest
    from solvers.game.solve import solve_game

    instance = loaded.instance
    values["samples"] = number(values["samples"], "samples")
    values["samples_by_atom"] = options.by_name(values["samples_by_atom"], "samples_by_atom", [])
    values["order"] = options.names(values["order"], instance)
    request = build(GameRequest, {"instance": instance, **values})
    with progress() as budget:
        result = solve_game(request, budget)
    show(result, as_json, lambda: summaries.game(result), loaded.note)
