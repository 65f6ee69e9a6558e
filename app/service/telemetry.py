"""JSON logs and Prometheus metrics. Neither holds a body, a token or a query."""

import logging
import time

import structlog
from prometheus_client import Counter, Gauge, Histogram
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.pool.pool import Pool

CLIENT_LEFT = 499
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}

_REQUESTS = Counter("bicplan_requests", "HTTP requests", ["method", "route", "status"])
_SECONDS = Histogram(
    "bicplan_request_seconds",
    "Time to answer",
    ["route"],
    buckets=[0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300],
)
_RUNNING = Gauge("bicplan_workers_busy", "Worker processes that hold a call")
_WAITING = Gauge("bicplan_calls_waiting", "Calls that wait for a worker process")
JOBS = Counter("bicplan_jobs", "Jobs and shared tasks that ended here", ["unit", "status"])

log = structlog.stdlib.get_logger("bicplan")


def configure_logs(level: str) -> None:
    """One JSON object a line on standard error, for the libraries' records too."""
    stamps: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    formatter = structlog.stdlib.ProcessorFormatter
    structlog.configure(
        processors=[*stamps, formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(level),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        formatter(
            foreign_pre_chain=stamps,
            processors=[formatter.remove_processors_meta, structlog.processors.JSONRenderer()],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("dbos").addHandler(handler)
    for name in ("bicplan", "uvicorn"):
        logging.getLogger(name).setLevel(level)


def watch(pool: Pool) -> None:
    _RUNNING.set_function(lambda: pool.running)
    _WAITING.set_function(lambda: len(pool.queue))


class Observe:
    """Counts, times and logs each request."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, noting_status)
        except ClientDisconnect:
            status = CLIENT_LEFT
        finally:
            _record(scope, status, time.perf_counter() - started)


def _record(scope: Scope, status: int, seconds: float) -> None:
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    _REQUESTS.labels(method, route, status).inc()
    _SECONDS.labels(route).observe(seconds)
    write = log.debug if route in ("/health", "/metrics") else log.info
    write("request", method=method, path=scope["path"], status=status, ms=round(1e3 * seconds, 1))
