"""Starts and stops the queue. DBOS allows one for each process, and the process ends with it."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from dbos import DBOS, DBOSClient, DBOSConfig, DBOSPortableJSONSerializer
from sqlalchemy import URL

from app.jobs.presence import Presence
from app.jobs.runner import POLL_SECONDS, Runner
from app.jobs.store import JOB, TASK, VERSION, Jobs
from app.pool.pool import Pool
from app.service.telemetry import log
from app.settings import Settings
from app.storage.database import database_url, open_engine

SWEEP_SECONDS = 2
STOP_SECONDS = 20


@contextmanager
def job_queue(settings: Settings, pool: Pool) -> Iterator[Jobs]:
    url = database_url(settings.database_url)
    with ExitStack() as stack:
        if url.get_backend_name() == "postgresql":
            presence = stack.enter_context(closing(Presence(url)))
        else:
            presence, url = None, _own_file(url)
        config = _config(url, presence.id if presence else "local", settings)
        DBOS(config=config)
        # While the database is away, a call is refused at once, but a running job waits for it.
        jobs = Jobs(stack.enter_context(_client(config, patient=False)), settings)
        patient = Jobs(stack.enter_context(_client(config, patient=True)), settings)
        stack.callback(DBOS.destroy, destroy_registry=True)
        stack.callback(pool.close)
        Runner(patient, pool, settings, shared=presence is not None).register()
        _launch(settings, [JOB, TASK] if presence else [JOB])
        stack.enter_context(_repeating(lambda: _sweep(jobs, presence)))
        stack.callback(_limit_the_stop)
        yield jobs


@contextmanager
def _client(config: DBOSConfig, *, patient: bool) -> Iterator[DBOSClient]:
    client = DBOSClient(
        system_database_url=config["system_database_url"],
        serializer=DBOSPortableJSONSerializer(),
        retry_connection_errors=patient,
        lazy=True,
    )
    try:
        yield client
    finally:
        client.destroy()


def _limit_the_stop() -> None:
    """DBOS would wait for a database that is away for ever. An abrupt end loses nothing."""
    timer = threading.Timer(STOP_SECONDS, os._exit, [1])
    timer.daemon = True
    timer.start()


def _own_file(url: URL) -> URL:
    """SQLite has one writer at a time, and campaigns should not wait for the queue."""
    url = url.set(database=f"{url.database}-jobs")
    engine = open_engine(url.render_as_string())
    engine.connect().close()  # puts the file in write-ahead mode, for good
    engine.dispose()
    return url


def _config(url: URL, executor: str, settings: Settings) -> DBOSConfig:
    return DBOSConfig(
        name="bicplan",
        system_database_url=url.render_as_string(hide_password=False),
        application_version=VERSION,
        executor_id=executor,
        serializer=DBOSPortableJSONSerializer(),
        log_level="DEBUG" if settings.log_level == "DEBUG" else "WARNING",
        sys_db_pool_size=5,
        use_listen_notify=False,
    )


def _launch(settings: Settings, queues: list[str]) -> None:
    DBOS.listen_queues(queues if settings.run_jobs else [])
    DBOS.launch()
    for queue in queues if settings.run_jobs else []:
        DBOS.register_queue(
            queue, worker_concurrency=settings.cores, polling_interval_sec=POLL_SECONDS
        )


def _sweep(jobs: Jobs, presence: Presence | None) -> None:
    jobs.expire()
    if presence and (dead := presence.absent(jobs.executors())):
        log.warning("taking over from lost workers", workers=dead)
        DBOS.recover_workflows(dead)


@contextmanager
def _repeating(chore: Callable[[], None]) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(SWEEP_SECONDS):
            try:
                chore()
            except Exception:
                log.exception("the sweep of jobs failed")

    threading.Thread(target=repeat, name="sweep", daemon=True).start()
    try:
        yield
    finally:
        stop.set()
