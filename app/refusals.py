"""Every kind of bad input as `InputError`s, which name the field, the problem and the remedy."""

import re

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from solvers.errors import InputError

# Pydantic puts the member of a union that it tried into an error's location.
MEMBER = re.compile(r"(constrained-)?(int|float|str)|(dict|list|literal|function-\w+)\[.*\]")
TAGGED = {"prior", "actions", "rule", "agent"}  # their next part is the `kind`
REMEDIES = {
    "missing": "Add it.",
    "extra_forbidden": "Remove it, or check its spelling.",
    "json_invalid": "Correct the JSON there.",
    "finite_number": "Give a finite number.",
}


def refusals(error: BaseException) -> list[InputError]:
    """Empty if the error is not about input."""
    if isinstance(error, InputError):
        return [error]
    if not isinstance(error, ValidationError):
        return []
    return from_details(error.errors(include_url=False))


def from_details(details: list[ErrorDetails]) -> list[InputError]:
    """Of a union's members, one that has the input's type says more than those that do not."""
    found: dict[str, InputError] = {}
    mistyped: dict[str, list[str]] = {}
    for detail in details:
        field, cause = _field(detail["loc"]), detail.get("ctx", {}).get("error")
        if isinstance(cause, InputError):
            path = ".".join(filter(None, [field, cause.field]))
            found.setdefault(path, InputError(path, cause.problem, cause.remedy))
        elif detail["type"].endswith("_type") or detail["type"] == "literal_error":
            mistyped.setdefault(field, []).append(detail["msg"].removeprefix("Input should be "))
        elif detail["type"] != "default_factory_not_called":
            remedy = REMEDIES.get(detail["type"], "Correct it.")
            found.setdefault(field, InputError(field, detail["msg"] + ".", remedy))
    for field, types in mistyped.items():
        deeper = any(other.startswith(f"{field}.") for other in [*found, *mistyped])
        if not deeper:
            problem = f"Input should be {' or '.join(dict.fromkeys(types))}."
            found.setdefault(field, InputError(field, problem, "Correct it."))
    return list(found.values())


def _field(location: tuple[int | str, ...]) -> str:
    return ".".join(
        str(part)
        for before, part in zip(("", *location), location, strict=False)
        if not (isinstance(part, str) and (MEMBER.fullmatch(part) or before in TAGGED))
    )
