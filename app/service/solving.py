"""Routes that solve. Bodies and results stay bytes here: a worker parses and writes them."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import PlainValidator
from starlette.requests import ClientDisconnect

from app.errors import Busy, TooLarge, Unavailable
from app.examples import example
from app.operations import OPERATIONS, Operation
from app.pool.calls import solver_of
from app.pool.pool import Pool
from app.pool.queue import Work
from app.pool.worker import unwrap
from app.service.access import check_key
from app.service.responses import json_response, problems
from app.service.spec import shown_as
from app.settings import Settings

MAX_PARSED_MB = 4  # of a body that the server parses itself, which holds up other calls


def unparsed(record: Any) -> PlainValidator:
    """`Annotated[bytes, unparsed(record), Body()]` is documented as the record."""
    return PlainValidator(lambda body: body, json_schema_input_type=record)


class _UnparsedRequest(Request):
    async def json(self) -> bytes:
        return await self.body()


class UnparsedRoute(APIRoute):
    """Hands a body that is declared as bytes to its endpoint as it came.

    FastAPI would read and parse any body before it checks the key, however long that takes.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()
        if self.body_field is None:
            return handler
        as_bytes = self.body_field.field_info.annotation is bytes

        async def handle(request: Request) -> Response:
            check_key(request, request.headers.get("X-API-Key"))
            if as_bytes:
                return await handler(_UnparsedRequest(request.scope, request.receive))
            if len(await request.body()) > MAX_PARSED_MB * 2**20:
                problem = f"It is larger than {MAX_PARSED_MB} MB."
                raise TooLarge("body", problem, "Send smaller batches.")
            return await handler(request)

        return handle


async def solve(http: Request, function: Callable[..., Any], request: object) -> bytes:
    """The JSON of `function(request)`, from the pool. `request` is a record or its JSON.

    The work is killed if the client leaves.
    """
    pool: Pool = http.app.state.pool
    settings: Settings = http.app.state.settings
    if pool.load >= settings.call_queue:
        raise Busy("", "Too many calls are waiting for a worker.", "Try again later.")
    work = pool.submit(Work(solver_of(function).call(request), settings.call_seconds))
    outcome, departure = asyncio.wrap_future(work), asyncio.ensure_future(_departure(http))
    try:
        either: list[asyncio.Future[Any]] = [outcome, departure]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    except asyncio.CancelledError:  # the server's grace period is over
        raise Unavailable("", "The service is stopping.", "Send the call again.") from None
    finally:
        departure.cancel()
        work.cancel()
    if work.cancelled():
        raise ClientDisconnect
    return unwrap(work.result())


async def _departure(http: Request) -> None:
    while (await http.receive())["type"] != "http.disconnect":
        pass


def _endpoint(operation: Operation) -> Callable[..., Awaitable[Response]]:
    record, body = operation.solver.request_type, shown_as(example(operation.kind))

    async def endpoint(
        http: Request, request: Annotated[bytes, unparsed(record), body]
    ) -> Response:
        return json_response(await solve(http, operation.function, request))

    return endpoint


router = APIRouter(prefix="/v1", tags=["solving"], route_class=UnparsedRoute)
for _operation in OPERATIONS.values():
    router.add_api_route(
        _operation.path,
        _endpoint(_operation),
        methods=["POST"],
        operation_id=_operation.id,
        summary=_operation.summary,
        response_model=_operation.solver.result_type,
        responses=problems(429),
    )
