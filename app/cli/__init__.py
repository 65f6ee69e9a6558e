"""The command line. Commands import their solvers when they run, which keeps `--help` quick."""

import click

from app.cli import games, plans, service, thompson
from app.cli.terminal import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bicplan")
def main() -> None:
    """Certified plans that explore every item while agents still want to follow them.

    \b
    Start with a table that has the columns name, successes and trials:
      bicplan plan items.csv --samples 100 --report plan.html
    """


for command in (*plans.COMMANDS, games.game, *thompson.COMMANDS, *service.COMMANDS):
    main.add_command(command)
