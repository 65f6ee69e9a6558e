"""The work that waits for a process, and who goes next."""

import math
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress

from app.pool.calls import Call
from app.pool.worker import Outcome


class Work(Future[Outcome]):
    """A call and its outcome. It can be cancelled until it ends, and its process is then killed."""

    def __init__(self, call: Call, seconds: float = math.inf) -> None:
        super().__init__()
        self.call = call
        self.seconds = seconds  # its cap, from the moment that it starts
        self.progress: tuple[str, int, int] | None = None
        self.tasks: list[Work] = []

    def finish(self, outcome: Outcome) -> None:
        with suppress(InvalidStateError):  # it was cancelled
            self.set_result(outcome)


class WorkQueue:
    """A request starts as soon as a process is free. A task also waits for a free core."""

    def __init__(self, cores: int) -> None:
        self._free_cores = cores
        self._requests: OrderedDict[Work, None] = OrderedDict()
        self._tasks: OrderedDict[Work, None] = OrderedDict()
        self._changed = threading.Condition()
        self.closed = False

    def add(self, works: Sequence[Work], *, tasks: bool) -> None:
        with self._changed:
            (self._tasks if tasks else self._requests).update(dict.fromkeys(works))
            self._changed.notify(len(works))
        for work in works:
            work.add_done_callback(self._forget)
            if self.closed:
                work.cancel()

    def claim(self, tasks: Iterable[Work]) -> Work | None:
        """Withdraws the first of these tasks that nobody has started."""
        with self._changed:
            task = next((task for task in tasks if task in self._tasks), None)
            if task is not None:
                del self._tasks[task]
            return task

    def take(self) -> Work | None:
        """Waits for work, and occupies a core until `release`. None once the queue is closed."""
        with self._changed:
            self._changed.wait_for(
                lambda: self.closed or self._requests or (self._tasks and self._free_cores > 0)
            )
            if self.closed:
                return None
            self._free_cores -= 1
            return (self._requests or self._tasks).popitem(last=False)[0]

    def release(self) -> None:
        with self._changed:
            self._free_cores += 1
            if self._tasks:
                self._changed.notify()

    @contextmanager
    def resting(self) -> Iterator[None]:
        """Lends the caller's core while it waits."""
        self.release()
        try:
            yield
        finally:
            with self._changed:
                self._free_cores -= 1

    def close(self) -> None:
        with self._changed:
            self.closed = True
            waiting = [*self._requests, *self._tasks]
            self._changed.notify_all()
        for work in waiting:
            work.cancel()

    def __len__(self) -> int:
        return len(self._requests)

    def _forget(self, work: Future[Outcome]) -> None:
        assert isinstance(work, Work)
        with self._changed:
            self._requests.pop(work, None)
            self._tasks.pop(work, None)
