"""Functions for workers to run in the pool's tests."""

import os
import signal
import threading
import time
from pathlib import Path

from solvers.budget import Budget, Map
from solvers.errors import InputError
from solvers.types import Record


class Chore(Record):
    number: int = 0
    folder: str = ""
    meet: int = 0  # waits until this many processes have signed in at `folder`


class Done(Record):
    number: int
    pid: int


def square(chore: Chore) -> Done:
    if chore.number < 0:
        raise InputError("number", "It is negative.", "Give another.")
    if chore.folder:
        (Path(chore.folder) / str(os.getpid())).touch()
        while len(os.listdir(chore.folder)) < chore.meet:
            time.sleep(0.01)
    return Done(number=chore.number**2, pid=os.getpid())


def squares(chores: list[Chore], map: Map, budget: Budget) -> list[Done]:
    budget.progress("squares", 0, len(chores))
    return list(map(square, chores))


def blame(chores: list[Chore], map: Map) -> str:
    try:
        list(map(square, chores))
    except InputError as error:
        return error.field
    return ""


def hoard(chore: Chore) -> int:
    held = b"x" * chore.number * 2**20
    threading.Event().wait()
    return len(held)


def remaining(chore: Chore, budget: Budget) -> float:
    return budget.remaining


def crash(chore: Chore) -> int:
    if chore.number:
        os.kill(os.getpid(), signal.SIGKILL)
    raise RuntimeError("a secret")
