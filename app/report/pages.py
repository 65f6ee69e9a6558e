"""The templates. Every value is escaped, except where a template marks our own HTML as safe."""

from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from app import wording

if TYPE_CHECKING:
    from app.report.build import Report

_templates = Environment(
    loader=PackageLoader("app.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    figure=wording.figure,
    percent=wording.percent,
    plural=wording.plural,
    listing=wording.listing,
    printable=wording.printable,
)


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)


def standalone(report: "Report") -> str:
    return render("report.html", report=report)
