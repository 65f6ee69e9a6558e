"""The one place that maps errors to statuses and RFC 9457 problem documents."""

from collections.abc import Sequence
from http import HTTPStatus

from pydantic import Field

from app import errors
from app.errors.faults import InvalidDocument
from solvers.errors import InputError
from solvers.types import Record

_URN = "urn:bicplan:problem:"
_KINDS: dict[type[Exception], tuple[int, str]] = {
    errors.Unauthorized: (401, "unauthorized"),
    errors.Forbidden: (403, "forbidden"),
    errors.NotFound: (404, "not-found"),
    errors.Conflict: (409, "conflict"),
    errors.TooLarge: (413, "too-large"),
    InputError: (422, "invalid-input"),
    errors.OverCap: (422, "over-cap"),
    errors.Busy: (429, "busy"),
    errors.Unavailable: (503, "unavailable"),
}


class Fault(Record):
    field: str = Field(description="A dotted path into the request, or a header. May be empty.")
    problem: str
    remedy: str


class Problem(Record):
    """An RFC 9457 problem document. `field` and `remedy` are those of the first of `errors`."""

    type: str
    title: str
    status: int
    detail: str
    field: str
    remedy: str
    errors: list[Fault]


class ProblemError(Exception):
    """An error that happened in another process."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.detail)
        self.problem = problem


def problem_of(error: BaseException) -> Problem:
    """Anything unforeseen is a 500 that tells nothing about its cause."""
    if isinstance(error, ProblemError):
        return error.problem
    if isinstance(error, InputError | errors.Refusal):
        status, kind = next(_KINDS[base] for base in type(error).__mro__ if base in _KINDS)
        faults = error.faults if isinstance(error, InvalidDocument) else [error]
        return describe(status, faults, _URN + kind)
    remedy = "Report it, with the request and the service's log."
    return describe(500, [errors.Refusal("", "The service failed.", remedy)])


def error_of(problem: Problem) -> Exception:
    """Bad input becomes an `InputError` again, so that a solver can catch it."""
    if problem.type == _URN + _KINDS[InputError][1]:
        return InvalidDocument([InputError(f.field, f.problem, f.remedy) for f in problem.errors])
    return ProblemError(problem)


def describe(
    status: int, causes: Sequence[InputError | errors.Refusal], type: str = "about:blank"
) -> Problem:
    faults = [
        Fault(field=_text(c.field), problem=_text(c.problem), remedy=_text(c.remedy))
        for c in causes
    ]
    first = faults[0]
    return Problem(
        type=type,
        title=HTTPStatus(status).phrase,
        status=status,
        detail=f"{first.field}: {first.problem} {first.remedy}".removeprefix(": "),
        field=first.field,
        remedy=first.remedy,
        errors=faults,
    )


def _text(text: str) -> str:
    """JSON can spell a lone surrogate, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()
