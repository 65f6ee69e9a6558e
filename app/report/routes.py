"""The report over HTTP: a call, and a page for people. Workers do the parsing and the drawing."""

from typing import Annotated

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from starlette.datastructures import FormData

from app.errors import Refusal
from app.errors.problems import ProblemError, problem_of
from app.examples import example
from app.report import form
from app.report.build import Report, plan_and_report
from app.report.pages import standalone
from app.service.access import check_key
from app.service.responses import problems
from app.service.solving import UnparsedRoute, solve, unparsed
from app.service.spec import shown_as
from solvers.errors import InputError
from solvers.schedule.request import PlanRequest

HEADERS = {"Cache-Control": "no-store", "Content-Security-Policy": "frame-ancestors 'none'"}
ATTACHMENT = {"Content-Disposition": 'attachment; filename="plan.html"'}
LONGEST_ECHO = 200_000  # bytes of an upload that come back in the text box

router = APIRouter(prefix="/v1", tags=["solving"], route_class=UnparsedRoute)
page_router = APIRouter(include_in_schema=False)


@router.post(
    "/reports",
    operation_id="make_report",
    summary="Plan, and explain the plan in HTML",
    response_class=HTMLResponse,
    responses=problems(429),
)
async def _report(
    http: Request,
    request: Annotated[bytes, unparsed(PlanRequest), shown_as(example("plan"))],
) -> HTMLResponse:
    report = Report.model_validate_json(await solve(http, plan_and_report, request))
    return HTMLResponse(standalone(report), headers=HEADERS)


@page_router.get("/")
async def _blank(http: Request) -> HTMLResponse:
    return HTMLResponse(form.page(form.EXAMPLE, needs_key=_needs_key(http)), headers=HEADERS)


@page_router.post("/")
async def _submit(http: Request) -> HTMLResponse:
    async with http.form(max_files=1) as data:
        fields = {name: text for name in form.FIELDS if (text := _text(data, name).strip())}
        table, key, download = await _table(data), _text(data, "key"), "download" in data
    values, needs_key = {**fields, "table": _echo(table)}, _needs_key(http)
    try:
        check_key(http, key, "key")
        answer = await solve(http, form.answer, form.Submission(table=table, fields=fields))
    except (InputError, Refusal, ProblemError) as error:
        problem = problem_of(error)
        message = form.worded(problem.field, problem.errors[0].problem, problem.remedy)
        page = form.page(values, needs_key=needs_key, error=message)
        return HTMLResponse(page, problem.status, HEADERS)
    report = Report.model_validate_json(answer)
    if download:
        return HTMLResponse(standalone(report), headers=HEADERS | ATTACHMENT)
    return HTMLResponse(form.page(values, needs_key=needs_key, report=report), headers=HEADERS)


def _needs_key(http: Request) -> bool:
    return http.app.state.settings.api_key is not None


def _text(data: FormData, name: str) -> str:
    value = data.get(name)
    return value if isinstance(value, str) else ""


async def _table(data: FormData) -> bytes:
    """An upload wins over the text box."""
    upload = data.get("file")
    if upload is None or isinstance(upload, str) or not upload.filename:
        return _text(data, "table").encode()
    return await upload.read()


def _echo(table: bytes) -> str:
    """A browser forgets an upload. One that is text can be sent again from the text box."""
    try:
        return table.decode("utf-8-sig") if len(table) <= LONGEST_ECHO else ""
    except UnicodeDecodeError:
        return ""
