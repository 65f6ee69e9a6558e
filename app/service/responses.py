"""Turns every error into a problem document, and says so in the OpenAPI document."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from app.errors import Refusal, Unavailable
from app.errors.faults import explain
from app.errors.problems import Problem, ProblemError, describe, problem_of
from app.service.telemetry import log
from solvers.errors import InputError

PROBLEM_JSON = "application/problem+json"
RETRY_SECONDS = 2

_MEANINGS = {
    401: "A key or token is missing or wrong",
    403: "The caller may not do this",
    404: "There is no such thing",
    409: "The call contradicts what is stored",
    413: "The body is too large",
    422: "The input cannot be used, or the solve reached a cap",
    429: "The queue is full; see Retry-After",
    503: "The service is stopping, or its database does not answer",
}
_RETRY = {"Retry-After": str(RETRY_SECONDS)}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: _RETRY, 503: _RETRY}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`. Every /v1 route already has 401, 403, 413, 422 and 503."""
    return {status: {"model": Problem, "description": _MEANINGS[status]} for status in statuses}


def json_response(body: bytes, status: int = 200) -> Response:
    return Response(body, status, media_type="application/json")


def handle_errors(app: FastAPI) -> None:
    foreseen = (InputError, Refusal, ProblemError, RequestValidationError, HTTPException)
    for kind in (*foreseen, OperationalError, Exception):
        app.add_exception_handler(kind, _respond)


async def _respond(request: Request, error: Exception) -> Response:
    problem = _problem(error)
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(problem.status)
    return Response(problem.model_dump_json(), problem.status, headers, PROBLEM_JSON)


def _problem(error: Exception) -> Problem:
    if isinstance(error, RequestValidationError):
        return problem_of(_explain(error))
    if isinstance(error, OperationalError):
        log.error("the database failed", cause=str(error.orig))
        return problem_of(Unavailable("", "The database does not answer.", "Send the call again."))
    if not isinstance(error, HTTPException):
        return problem_of(error)
    if isinstance(error.__cause__, RecursionError | ValueError):
        remedy = "Send one JSON document in UTF-8."
        return problem_of(InputError("body", "It cannot be read.", remedy))
    if isinstance(error.__cause__, Refusal):
        return problem_of(error.__cause__)
    cause = Refusal("", f"{error.detail.rstrip('.')}.", "See /docs for the calls and their forms.")
    return describe(error.status_code, [cause])


def _explain(error: RequestValidationError) -> InputError:
    """FastAPI starts each location with the part of the request."""
    first = error.errors()[0]
    if first["loc"][0] != "body":
        return explain([{**first, "loc": first["loc"][1:2]}], {first["loc"][1]: None})
    if isinstance(error.body, bytes):
        problem = "The body is not marked as JSON."
        return InputError("Content-Type", problem, "Send `Content-Type: application/json`.")
    in_body = [{**e, "loc": e["loc"][1:]} for e in error.errors() if e["loc"][0] == "body"]
    return explain(in_body, error.body)
