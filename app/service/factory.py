"""Puts the service together."""

import asyncio
import gc
import warnings
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from importlib.metadata import version
from typing import Literal

from fastapi import APIRouter, Depends, FastAPI, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic.warnings import UnsupportedFieldAttributeWarning

from app.campaigns import routes as campaigns
from app.campaigns import serving
from app.jobs import routes as jobs
from app.jobs.queue import job_queue
from app.pool.pool import Pool
from app.report import routes as report
from app.service import solving, spec, telemetry
from app.service.access import require_key
from app.service.limits import LimitBody
from app.service.responses import handle_errors, problems
from app.settings import Settings
from app.storage import migrations
from app.storage.database import open_engine
from solvers.types import Record

_operation = APIRouter(tags=["operation"])


class Health(Record):
    status: Literal["ok"]


@_operation.get("/health", operation_id="health", summary="Answers when the service is ready")
async def _health() -> Health:
    return Health(status="ok")


@_operation.get("/metrics", include_in_schema=False, dependencies=[Depends(require_key)])
async def _metrics() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


def create_app(settings: Settings, pool: Pool) -> FastAPI:
    """While it runs, `app.state` holds `settings`, `pool`, `engine` and `jobs`."""
    # FastAPI silences this about its own aliases, but records are built later than it expects.
    warnings.filterwarnings("ignore", "The 'alias'", UnsupportedFieldAttributeWarning)
    app = FastAPIOffline(
        title="bicplan",
        version=version("bicplan"),
        summary="Certified games and schedules for incentivized exploration",
        redoc_url=None,
        separate_input_output_schemas=False,
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        lifespan=_lifespan,
    )
    app.state.settings, app.state.pool = settings, pool
    for router in (solving.router, jobs.router, campaigns.router, serving.router, report.router):
        app.include_router(
            router, dependencies=[Depends(require_key)], responses=problems(401, 403, 413, 422, 503)
        )
    app.include_router(_operation)
    app.include_router(report.page_router)
    handle_errors(app)
    app.add_middleware(LimitBody, settings.max_body_mb)
    app.add_middleware(telemetry.Observe)
    spec.install(app)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    settings: Settings = app.state.settings
    with ExitStack() as stack:
        app.state.engine = open_engine(settings.database_url)
        stack.callback(app.state.engine.dispose)
        migrations.upgrade(app.state.engine)
        queue = job_queue(settings, app.state.pool)  # DBOS must not start on the event loop
        app.state.jobs = await asyncio.to_thread(stack.enter_context, queue)
        telemetry.watch(app.state.pool)
        if settings.warm_up:
            app.state.pool.wait_until_ready()
        gc.freeze()  # a full collection over the libraries would hold up every call
        yield
