"""Restates pydantic's errors as a field, a problem and a remedy, without echoing values."""

import gc
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from solvers.errors import InputError

Parsed = TypeVar("Parsed")
MAX_FAULTS = 20
MAX_EXPLAINED = 200_000  # pydantic can only list all faults or none, and this many take a second

_SENTENCES = {
    "missing": ("It is missing.", "Add it."),
    "extra_forbidden": ("There is no such field.", "Remove it, or correct its spelling."),
    "finite_number": ("It is NaN or infinite.", "Give a finite number."),
    "json_invalid": ("It is not JSON: {error}.", "Send one JSON document in UTF-8."),
    "union_tag_not_found": ("It has no {discriminator}.", "Add that field."),
    "union_tag_invalid": ("Its {discriminator} is unknown.", "Use one of {expected_tags}."),
    "too_long": ("It has too many entries.", "Give at most {max_length}."),
    "too_short": ("It has too few entries.", "Give at least {min_length}."),
    "greater_than": ("It is too small.", "Give a number above {gt:.10g}."),
    "greater_than_equal": ("It is too small.", "Give a number of at least {ge:.10g}."),
    "less_than": ("It is too large.", "Give a number below {lt:.16g}."),
    "less_than_equal": ("It is too large.", "Give a number of at most {le:.10g}."),
}
_WRONG = "It has the wrong type or value."


class InvalidDocument(InputError):
    """The first fault of a document, carrying them all."""

    def __init__(self, faults: Sequence[InputError]) -> None:
        super().__init__(faults[0].field, faults[0].problem, faults[0].remedy)
        self.faults = faults


def parse(adapter: TypeAdapter[Parsed], body: bytes) -> Parsed:
    """The record in a JSON document. Raises `InputError`."""
    gc.disable()  # on a large document, it would take most of the time and find nothing
    try:
        return adapter.validate_json(body)
    except ValidationError as error:
        if (count := error.error_count()) > MAX_EXPLAINED:
            remedy = "Check that it is the right document, or send a small part to see the faults."
            raise InputError("body", f"It has {count:,} faults.", remedy) from None
        errors = error.errors(include_url=False, include_input=False)
        document = None if errors[0]["type"] == "json_invalid" else from_json(body)
        raise explain(errors, document) from None
    finally:
        gc.enable()


def explain(errors: Iterable[Mapping[str, Any]], document: object) -> InvalidDocument:
    """One fault for each field of `document` that pydantic's `errors` blame."""
    by_field: dict[str, list[Mapping[str, Any]]] = {}
    for error in islice(errors, 10 * MAX_FAULTS):
        by_field.setdefault(_path(error, document), []).append(error)
    # When one member of a union fits, the complaints of the others about its parent are noise.
    deepest = [f for f in by_field if not any(other.startswith(f"{f}.") for other in by_field)]
    return InvalidDocument([_fault(field, by_field[field]) for field in deepest[:MAX_FAULTS]])


def _path(error: Mapping[str, Any], node: object) -> str:
    """The error's location, without the labels that pydantic adds for members of unions."""
    path, parts = [], list(error["loc"])
    absent = [parts.pop()] if parts and error["type"] == "missing" else []
    labelled = False
    for part in parts:
        if isinstance(node, dict) and not labelled and node.get("kind") == part:
            labelled = True
        elif (isinstance(node, dict) and part in node) or (
            isinstance(node, list) and isinstance(part, int)
        ):
            path.append(part)
            node, labelled = node[part], False
    return ".".join(str(part)[:200] for part in path + absent)


def _fault(field: str, errors: Sequence[Mapping[str, Any]]) -> InputError:
    for error in errors:
        context = error.get("ctx", {})
        if isinstance(cause := context.get("error"), InputError):
            inner = ".".join(filter(None, [field, cause.field]))
            return InputError(inner or "body", cause.problem, cause.remedy)
        if error["type"] in _SENTENCES:
            problem, remedy = (text.format(**context) for text in _SENTENCES[error["type"]])
            return InputError(field or "body", problem, remedy)
    wanted = dict.fromkeys(error["msg"].replace("Input should", "It should") for error in errors)
    return InputError(field or "body", _WRONG, ", or ".join(wanted).replace("or It ", "or ") + ".")
