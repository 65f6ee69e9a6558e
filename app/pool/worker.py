"""The inside of a worker process.

The pool sends ("run", call, seconds), and the worker ends it with ("done", JSON or problem).
Meanwhile the worker may send ("progress", step, done, total), offer tasks with ("map", calls),
and ask for a task's outcome with ("want", index). While it waits for ("outcome", ...) it is sent
its own tasks to run, so a plan never holds a process idle and cannot deadlock the pool.
"""

import importlib
import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from app.errors import OverCap
from app.errors.problems import Problem, ProblemError, error_of, problem_of
from app.pool.calls import Call, solver_of
from solvers.budget import Budget
from solvers.errors import InputError

Outcome = bytes | Problem

OUT_OF_MEMORY = OverCap(
    "",
    "The solve ran out of memory.",
    "Ask for fewer atoms or samples or a looser tolerance, or raise BICPLAN_MEMORY_MB.",
)


def unwrap(outcome: Outcome) -> bytes:
    if isinstance(outcome, Problem):
        raise error_of(outcome)
    return outcome


def main(pool: Connection, preload: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_die_with_parent, daemon=True).start()
    for module in preload:
        importlib.import_module(module)
    with suppress(EOFError, ConnectionError):
        pool.send(("ready",))
        _serve(pool)


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _serve(pool: Connection) -> Outcome:
    """Runs calls until an outcome arrives."""
    while (message := pool.recv())[0] == "run":
        pool.send(("done", _run(pool, *message[1:])))
    outcome: Outcome = message[1]
    return outcome


def _run(pool: Connection, call: Call, seconds: float) -> Outcome:
    budget = Budget(progress=lambda *state: pool.send(("progress", *state))).within(seconds)
    try:
        return solver_of(call.function).run(call.body, _SharedMap(pool), budget)
    except MemoryError:
        return problem_of(OUT_OF_MEMORY)
    except Exception as error:
        if not isinstance(error, InputError | ProblemError):
            traceback.print_exc()
        return problem_of(error)


class _SharedMap:
    """Offers a call's tasks to the whole pool."""

    def __init__(self, pool: Connection) -> None:
        self._pool = pool
        self._offered = 0

    def __call__(self, function: Callable[[Any], Any], tasks: Sequence[Any], /) -> Iterator[Any]:
        if len(tasks) < 2:
            yield from map(function, tasks)
            return
        solver, first = solver_of(function), self._offered
        self._offered += len(tasks)
        self._pool.send(("map", [solver.call(task) for task in tasks]))
        for index in range(first, first + len(tasks)):
            self._pool.send(("want", index))
            yield solver.results.validate_json(unwrap(_serve(self._pool)))
