"""Records from values that people type or pass in Python, with the errors of the HTTP calls."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeVar

from solvers.errors import InputError

if TYPE_CHECKING:
    from solvers.types import Record

Built = TypeVar("Built", bound="Record")
WORDS = {"inf": "infinite", "infinite": "infinite", "thompson": "thompson"}


def build(kind: type[Built], fields: Mapping[str, object]) -> Built:
    """A field that is None keeps the record's default. Raises `InputError`."""
    from pydantic import ValidationError  # `bicplan --help` loads this module

    from app.errors.faults import explain

    given = {name: value for name, value in fields.items() if value is not None}
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise explain(error.errors(), given) from None


def number(text: str, option: str) -> int | float | str:
    """A number such as 100, 1e6 or 0.5, or one of `WORDS`. The request checks the rest."""
    if (word := text.strip().casefold()) in WORDS:
        return WORDS[word]
    try:
        value = float(text)
    except ValueError as error:
        raise InputError(
            option, f"{text!r} is not a number.", "Write it like 1000, 1e6 or 0.5."
        ) from error
    return int(value) if value.is_integer() else value
