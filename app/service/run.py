"""The long-running processes: the server and the job worker."""

import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import uvicorn
from pydantic import ValidationError

from app.errors.faults import explain
from app.pool.pool import Pool
from app.service.telemetry import configure_logs, log
from app.settings import Settings
from app.storage.database import check_database, database_url
from solvers.errors import InputError

SPARE_PROCESSES = 2  # so that light calls need not wait while heavy ones fill the cores
GRACE_SECONDS = 5


def serve(host: str = "127.0.0.1", port: int = 8000) -> None:
    with _started() as (settings, pool):
        from app.service.factory import create_app  # loads while the workers warm up

        uvicorn.run(
            create_app(settings, pool),
            host=host,
            port=port,
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )


def work() -> None:
    """Runs jobs until SIGTERM or Ctrl-C. Those it leaves unfinished go back to the queue."""
    with _started() as (settings, pool):
        from app.jobs.queue import job_queue

        pool.wait_until_ready()
        with job_queue(settings.model_copy(update={"run_jobs": True}), pool):
            log.info("worker ready", database=str(database_url(settings.database_url).database))
            threading.Event().wait()


@contextmanager
def _started() -> Iterator[tuple[Settings, Pool]]:
    settings = _read_settings()
    configure_logs(settings.log_level)
    processes = settings.cores + SPARE_PROCESSES
    pool = Pool(settings.cores, processes, settings.memory_mb, ["app.pool.preload"])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), closing(pool):
        if settings.warm_up:
            log.info("starting workers; the first start after an install compiles their kernels")
            pool.start()
        yield settings, pool


def _read_settings() -> Settings:
    try:
        settings = Settings()
    except ValidationError as error:
        fault = explain(error.errors(), dict.fromkeys(Settings.model_fields))
        raise InputError(f"BICPLAN_{fault.field.upper()}", fault.problem, fault.remedy) from None
    check_database(settings.database_url)
    return settings
