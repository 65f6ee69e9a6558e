"""A `map` for the command line, which brings in other cores once the work proves long."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any

from app.pool import usable_cores
from solvers.budget import Map

if TYPE_CHECKING:
    from app.pool.pool import Pool

PATIENCE_SECONDS = 0.7


@contextmanager
def parallel_map(patience: float = PATIENCE_SECONDS) -> Iterator[Map]:
    """Tasks run in this process, and after `patience` seconds in helpers too."""
    helped = _HelpedMap()
    timer = threading.Timer(patience, helped.start_helpers)
    timer.start()
    try:
        yield helped
    finally:
        timer.cancel()
        timer.join()
        if helped.pool is not None:
            helped.pool.close()


class _HelpedMap:
    pool: "Pool | None" = None

    def start_helpers(self) -> None:
        from app.pool.pool import Pool

        if helpers := usable_cores() - 1:
            self.pool = Pool(helpers, helpers, preload=["solvers.schedule.planning"])
            self.pool.start()

    def __call__(self, function: Callable[[Any], Any], tasks: Sequence[Any], /) -> Iterator[Any]:
        for index, task in enumerate(tasks):
            if self.pool is not None and index + 1 < len(tasks):
                yield from _share(self.pool, function, tasks[index:])
                return
            yield function(task)


def _share(pool: "Pool", function: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
    from app.pool.calls import solver_of
    from app.pool.queue import Work
    from app.pool.worker import unwrap

    solver = solver_of(function)
    works = {Work(solver.call(task)): task for task in tasks}
    pool.queue.add(list(works), tasks=True)
    own: dict[Work, Any] = {}
    for index, work in enumerate(works):
        while not (work in own or work.done()):
            if (claimed := pool.queue.claim(islice(works, index, None))) is None:
                break
            own[claimed] = function(works[claimed])
        yield own.pop(work) if work in own else solver.results.validate_json(unwrap(work.result()))
