"""What a caller lends to a solver: time, a place for progress, and a way to run tasks."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from solvers.types import Record

Task = TypeVar("Task", bound=Record)
Result = TypeVar("Result", bound=Record)
Progress = Callable[[str, int, int], None]  # the step's name, tasks done, tasks in all


class Map(Protocol):
    """Runs a module-level function on each task, and yields the results in order.

    The built-in `map` will do. Tasks and results are records, so they can cross machines as JSON.
    """

    def __call__(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], /
    ) -> Iterable[Result]: ...


def _ignore(step: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True, slots=True)
class Budget:
    deadline: float = math.inf  # on the clock of time.monotonic
    progress: Progress = _ignore

    def within(self, seconds: float) -> "Budget":
        """The same budget, ending after `seconds` at the latest."""
        return Budget(min(self.deadline, time.monotonic() + seconds), self.progress)

    @property
    def remaining(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    @property
    def expired(self) -> bool:
        return self.remaining == 0


def run(
    step: str, function: Callable[[Task], Result], tasks: Sequence[Task], map: Map, budget: Budget
) -> list[Result]:
    """Maps the tasks, and reports each one that is done."""
    budget.progress(step, 0, len(tasks))
    results = []
    for result in map(function, tasks):
        results.append(result)
        budget.progress(step, len(results), len(tasks))
    return results
