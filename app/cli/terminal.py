"""What commands share at run time: errors and exit codes, progress, and printing."""

import atexit
import gc
import os
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import click

from app.cli.options import flag
from solvers.errors import InputError

if TYPE_CHECKING:
    from solvers.budget import Budget, Map
    from solvers.types import Record

NOT_BIC, BAD_INPUT, UNDECIDED, FAILED, INTERRUPTED = 1, 2, 3, 4, 130
EXIT_CODES = {"bic": 0, "not_bic": NOT_BIC, "undecided": UNDECIDED}
QUIET_SECONDS = 2.0  # work that ends sooner shows no progress
LOG_SECONDS = 10.0  # between lines of progress, where they cannot overwrite each other
SOLO_SECONDS = 1.5  # a small plan ends before other processes could help it
MOST_ERRORS = 5


class Commands(click.Group):
    """The one place that turns errors into messages and exit codes."""

    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        """The start of the program. Collecting among its imports costs a fifth of a short run."""
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # other cores get processes
            os.environ.setdefault(name, "1")
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        return super().__call__(*arguments, **settings)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (BrokenPipeError, click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except KeyboardInterrupt:
            _fail(INTERRUPTED, "Interrupted.")
        except InputError as error:
            _fail(BAD_INPUT, *map(_worded, getattr(error, "faults", [error])[:MOST_ERRORS]))
        except OSError as error:
            _fail(BAD_INPUT, str(error))
        except MemoryError:
            _fail(FAILED, "The machine ran out of memory.")
        except Exception:  # Python's own exit code would read as a verdict
            _fail(FAILED, *traceback.format_exc().splitlines())


def _fail(code: int, *lines: str) -> NoReturn:
    from app.wording import printable

    click.echo("Error: " + "\n".join(map(printable, lines)), err=True)
    raise click.exceptions.Exit(code)


def _worded(error: InputError) -> str:
    remedy = re.sub(r"`(\w+)`", lambda match: flag(match[1]), error.remedy)
    return f"{error.field}: {error.problem} {remedy}".removeprefix(": ").strip()


class _Progress:
    """One line on standard error that overwrites itself, or a line now and then in a log."""

    def __init__(self) -> None:
        self.start, self.live, self.shown = time.monotonic(), sys.stderr.isatty(), False
        self.text = "working"

    def __call__(self, step: str, done: int, total: int) -> None:
        self.text = f"{step} {done}/{total}" if total > 1 else step

    def tick(self, stop: threading.Event) -> None:
        pause = QUIET_SECONDS if self.live else LOG_SECONDS
        while not stop.wait(pause):
            line = f"{time.monotonic() - self.start:.0f} s: {self.text}"
            click.echo(f"\r{line}\x1b[K" if self.live else line, err=True, nl=not self.live)
            self.shown, pause = True, 0.5 if self.live else LOG_SECONDS
        if self.live and self.shown:
            click.echo("\r\x1b[K", err=True, nl=False)


@contextmanager
def progress() -> Iterator["Budget"]:
    """A budget that shows its progress."""
    from solvers.budget import Budget

    line, stop = _Progress(), threading.Event()
    ticker = threading.Thread(target=line.tick, args=(stop,), daemon=True)
    ticker.start()
    try:
        yield Budget(progress=line)
    finally:
        stop.set()
        ticker.join()


@contextmanager
def working() -> Iterator[tuple["Map", "Budget"]]:
    """A map over all cores, and a budget that shows its progress."""
    from app.pool.local import parallel_map

    with parallel_map(SOLO_SECONDS) as map, progress() as budget:
        yield map, budget


def show(
    result: "Record", as_json: bool, summary: Callable[[], str], note: str | None = None
) -> None:
    """Beside JSON, the note goes to standard error."""
    if as_json:
        click.echo(result.model_dump_json().encode())
    else:
        encoding = sys.stdout.encoding or "utf-8"
        click.echo(summary().encode(encoding, "backslashreplace").decode(encoding))
    if note:
        click.echo(note, err=as_json)
