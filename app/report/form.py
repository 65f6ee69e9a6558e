"""The page at `/`: a form, and below it the report or the error. It needs no script."""

import re
from collections.abc import Mapping

from pydantic import ConfigDict

from app.fields import build, number
from app.report.build import Report, report_on
from app.report.pages import render
from app.tables import TableOptions, parse
from solvers.budget import Budget, Map
from solvers.schedule.planning import make_plan
from solvers.schedule.request import PlanRequest
from solvers.types import Record

NUMBERS = ("samples", "top_k", "slack", "horizon")
EXAMPLE = {
    "table": "name,successes,trials\nHow-to,4,6\nQuestion,3,6\nList,3,7\nQuote,2,6\n",
    "samples": "100",
}
MORE_FIELDS = [name for name in TableOptions.model_fields if name not in ("top_k", "prior")]
FIELDS = [*NUMBERS, "prior", *MORE_FIELDS]
LABELS = {name: name.replace("_", " ").capitalize() for name in FIELDS} | {"top_k": "Slate size"}


class Submission(Record):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    table: bytes
    fields: dict[str, str]  # those that were filled in


def answer(submission: Submission, map: Map, budget: Budget) -> Report:
    typed = submission.fields.items()
    values = {name: number(text, name) if name in NUMBERS else text for name, text in typed}
    options = {name: values.pop(name, None) for name in TableOptions.model_fields}
    loaded = parse(submission.table, build(TableOptions, options))
    request = build(PlanRequest, {"instance": loaded.instance, **values})
    return report_on(make_plan(request, map, budget), request, loaded.note, map, budget)


def page(
    values: Mapping[str, str],
    *,
    needs_key: bool,
    report: Report | None = None,
    error: str | None = None,
) -> str:
    return render(
        "form.html",
        values=values,
        labels=LABELS,
        more={name: TableOptions.model_fields[name].description for name in MORE_FIELDS},
        needs_key=needs_key,
        report=report,
        error=error,
    )


def worded(field: str, problem: str, remedy: str) -> str:
    """An error that calls the options by their labels."""
    remedy = re.sub(r"`(\w+)`", lambda match: f"“{LABELS.get(match[1], match[1])}”", remedy)
    return f"{LABELS.get(field, field.capitalize())}: {problem} {remedy}".removeprefix(": ")
