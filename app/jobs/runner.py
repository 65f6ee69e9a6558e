"""The two workflows: a job, and a task that another job has offered. Both run in the pool."""

from concurrent.futures import wait
from contextvars import Context

from dbos import DBOS

from app.errors.problems import Problem
from app.jobs.offers import Offers
from app.jobs.records import JobProgress, run_job
from app.jobs.store import JOB, RUNNING, TASK, Jobs
from app.pool.calls import Call, solver_of
from app.pool.pool import Pool
from app.pool.queue import Work
from app.service.telemetry import JOBS, log
from app.settings import Settings

POLL_SECONDS = 0.1
MAX_RESTARTS = 10


class Runner:
    def __init__(self, jobs: Jobs, pool: Pool, settings: Settings, *, shared: bool) -> None:
        self._jobs, self._pool, self._settings, self._shared = jobs, pool, settings, shared

    def register(self) -> None:
        # DBOS would checkpoint each call made in a workflow's own context, and expect a restart
        # to repeat them. A restart here begins the solve anew, so it runs in an empty context.
        @DBOS.workflow(name=JOB, max_recovery_attempts=MAX_RESTARTS)
        def job(body: str) -> str | None:
            call = solver_of(run_job).call(body.encode())
            return Context().run(self._run, JOB, str(DBOS.workflow_id), call)

        @DBOS.workflow(name=TASK, max_recovery_attempts=MAX_RESTARTS)
        def task(function: str, body: str) -> str | None:
            call = Call(function, body.encode())
            return Context().run(self._run, TASK, str(DBOS.workflow_id), call)

    def _run(self, name: str, id: str, call: Call) -> str | None:
        """The result's JSON. An error goes into the workflow's attributes."""
        log.info(f"{name} started", id=id)
        work = self._pool.submit(Work(call, self._settings.job_seconds), task=name == TASK)
        offers = Offers(self._jobs, self._pool.queue, work)
        try:
            self._watch(id, work, offers)
        finally:
            work.cancel()
            offers.withdraw()
        if work.cancelled():
            _ended(name, id, "stopped")
            raise SystemExit  # DBOS records no outcome, so a job that was not cancelled restarts
        outcome = work.result()
        self._jobs.note(id, error=outcome if isinstance(outcome, Problem) else None)
        _ended(name, id, "failed" if isinstance(outcome, Problem) else "succeeded")
        return outcome.decode() if isinstance(outcome, bytes) else None

    def _watch(self, id: str, work: Work, offers: Offers) -> None:
        """Until the work ends, or is no longer this process's to do."""
        noted = None
        while not (wait([work], POLL_SECONDS).done or work.cancelled()):
            owners = [(row.status, row.executor_id) for row in self._jobs.rows([id])]
            if owners != [(RUNNING, DBOS.executor_id)]:
                return
            if work.progress and work.progress != noted:
                step, done, total = noted = work.progress
                self._jobs.note(id, progress=JobProgress(step=step, done=done, total=total))
            if self._shared:
                offers.exchange()


def _ended(name: str, id: str, status: str) -> None:
    JOBS.labels(name, status).inc()
    log.info(f"{name} {status}", id=id)
