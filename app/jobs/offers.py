"""Spreads the tasks of one job over other machines."""

import time
from collections.abc import Iterator

from app.jobs.store import RUNNING, TASK, WAITING, Jobs, failure
from app.pool.queue import Work, WorkQueue

PATIENCE_SECONDS = 0.5  # a shorter job is quicker without the database
OPEN_OFFERS = 4


class Offers:
    """The local pool takes tasks from the front, and this queues a few from the back for anyone."""

    def __init__(self, jobs: Jobs, queue: WorkQueue, job: Work) -> None:
        self._jobs, self._queue, self._job = jobs, queue, job
        self._offered: dict[str, Work] = {}
        self._from = time.monotonic() + PATIENCE_SECONDS

    def exchange(self) -> None:
        """Collects what others have finished, and replaces the offers that were taken."""
        untaken = sum(self._collect())
        while untaken < OPEN_OFFERS and time.monotonic() > self._from:
            if (task := self._queue.claim(reversed(self._job.tasks))) is None:
                return
            function, body = task.call
            self._offered[self._jobs.enqueue(TASK, function, body.decode())] = task
            untaken += 1

    def withdraw(self) -> None:
        self._jobs.delete(list(self._offered))

    def _collect(self) -> Iterator[bool]:
        for row in self._jobs.rows(list(self._offered)):
            if row.status in (WAITING, RUNNING):
                yield row.status == WAITING
            else:
                id = row.workflow_id
                self._offered.pop(id).finish(failure(row) or self._jobs.output(id) or b"")
                self._jobs.delete([id])
