"""The pool: one thread for each process feeds it, and kills it when a call must stop."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import nullcontext
from itertools import islice
from typing import cast

from app.errors import OverCap
from app.errors.problems import problem_of
from app.pool.process import Process
from app.pool.queue import Work, WorkQueue
from app.pool.worker import OUT_OF_MEMORY, Outcome

CHECK_SECONDS = 0.02
BUDGET_SHARE = 0.8  # of the cap on time; the rest is for certifying the best answer so far

_log = logging.getLogger(__name__)


class Pool:
    def __init__(
        self, cores: int, processes: int, memory_mb: float = math.inf, preload: Sequence[str] = ()
    ) -> None:
        self.queue = WorkQueue(cores)
        self._slots = [_Slot(self.queue, memory_mb, preload) for _ in range(processes)]
        self._unstarted = threading.Semaphore()

    def start(self) -> None:
        """Starts the processes in the background, unless that has been done."""
        if self._unstarted.acquire(blocking=False):
            for slot in self._slots:
                slot.start()

    def wait_until_ready(self) -> None:
        self.start()
        for slot in self._slots:
            if error := slot.ready.exception():
                raise RuntimeError("A worker process could not start.") from error

    def submit(self, work: Work, *, task: bool = False) -> Work:
        self.start()
        self.queue.add([work], tasks=task)
        return work

    @property
    def running(self) -> int:
        return sum(slot.busy for slot in self._slots)

    @property
    def load(self) -> int:
        """The requests that wait, less the processes that are free to take them."""
        return len(self.queue) + self.running - len(self._slots)

    def close(self) -> None:
        """Cancels all work. A process that is still starting ends with this one."""
        self.queue.close()
        for slot in self._slots:
            if slot.ready.done():
                slot.join(1)


class _Slot(threading.Thread):
    def __init__(self, queue: WorkQueue, memory_mb: float, preload: Sequence[str]) -> None:
        super().__init__(name="pool", daemon=True)
        self._queue, self._memory_mb, self._preload = queue, memory_mb, preload
        self._process: Process | None = None
        self.ready: Future[None] = Future()
        self.busy = False

    def run(self) -> None:
        try:
            self._live_process()
            self.ready.set_result(None)
        except (OSError, EOFError) as error:
            self.ready.set_exception(error)
        while (work := self._queue.take()) is not None:
            self.busy = True
            self._attend(work)
            self.busy = False
            self._queue.release()
            del work  # a large body should not outlive its call
        self._discard()

    def _live_process(self) -> Process:
        if self._process is None or not self._process.idle:
            self._discard()
            self._process = Process(self._preload)
        return self._process

    def _discard(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process = None

    def _attend(self, work: Work) -> None:
        try:
            process = self._live_process()
            work.finish(_Run(self._queue, process, work, self._memory_mb).outcome(work))
            if process.memory_mb < self._memory_mb / 2:  # else it would starve the next call
                return
        except CancelledError:
            work.cancel()
        except OverCap as error:
            work.finish(problem_of(error))
        except Exception as error:
            killed = self._process is not None and self._process.was_killed()
            _log.exception("A worker process was lost")
            work.finish(problem_of(OUT_OF_MEMORY if killed else error))
        self._discard()


class _Run:
    """The talk with a process about one piece of work. `worker.py` describes the messages."""

    def __init__(self, queue: WorkQueue, process: Process, work: Work, memory_mb: float) -> None:
        self._queue, self._process, self._work, self._memory_mb = queue, process, work, memory_mb
        self._started = self._checked = time.monotonic()

    def outcome(self, work: Work) -> Outcome:
        """Runs the work itself, or one of its tasks."""
        pipe = self._process.pipe
        pipe.send(("run", work.call, BUDGET_SHARE * self._work.seconds))
        try:
            while True:
                self._check()
                match pipe.recv() if pipe.poll(CHECK_SECONDS) else None:
                    case ("done", outcome):
                        return cast(Outcome, outcome)
                    case ("progress", step, done, total):
                        work.progress = (step, done, total)
                    case ("map", calls):
                        work.tasks += (tasks := [Work(call) for call in calls])
                        self._queue.add(tasks, tasks=True)
                    case ("want", index):
                        pipe.send(("outcome", self._await(work.tasks, index)))
        finally:
            for task in work.tasks:
                task.cancel()
            work.tasks = []

    def _await(self, tasks: Sequence[Work], index: int) -> Outcome:
        wanted = tasks[index]
        while not wanted.done() and (own := self._queue.claim(islice(tasks, index, None))):
            own.finish(self.outcome(own))
        with self._queue.resting() if not wanted.done() else nullcontext():
            while not wanted.done():
                self._check()
                wait([wanted], CHECK_SECONDS)
        return wanted.result()

    def _check(self) -> None:
        if self._work.cancelled() or self._queue.closed:
            raise CancelledError
        if (now := time.monotonic()) - self._checked < CHECK_SECONDS:
            return
        self._checked = now
        if self._process.memory_mb > self._memory_mb:
            problem = f"The solve needs more than its cap of {self._memory_mb:g} MB of memory."
            raise OverCap("", problem, OUT_OF_MEMORY.remedy)
        if now - self._started > self._work.seconds:
            problem = f"The solve needs more than its cap of {self._work.seconds:g} seconds."
            remedy = "Lower `time_limit` or the size of the request. A job has a longer cap."
            raise OverCap("", problem, remedy)
