"""The commands that keep running."""

import click


@click.command()
@click.option("--host", default="127.0.0.1", envvar="BICPLAN_HTTP_HOST", show_default=True)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    envvar="BICPLAN_HTTP_PORT",
    show_default=True,
)
def serve(host: str, port: int) -> None:
    """Start the HTTP service.

    It has a page for tables at /, and its calls at /docs. Its settings are BICPLAN_* variables.
    """
    from app.service import run

    run.serve(host, port)


@click.command()
def worker() -> None:
    """Work on the jobs in BICPLAN_DATABASE_URL."""
    from app.service import run

    run.work()


COMMANDS = [serve, worker]
