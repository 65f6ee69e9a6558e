"""Tables and paragraphs in plain text."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Protocol

from app.wording import figure, printable

MOST_ROWS = 15
WIDEST_CELL = 60
VERDICTS = {"bic": "BIC", "not_bic": "Not BIC", "undecided": "Undecided"}


class Estimate(Protocol):
    @property
    def estimate(self) -> float: ...
    @property
    def lower(self) -> float: ...
    @property
    def upper(self) -> float: ...


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.combining(letter) > 0 for letter in text)


def table(
    titles: Sequence[str], rows: Iterable[Sequence[str]], most: int = MOST_ROWS, left: int = 1
) -> str:
    """Aligned columns, of which the first `left` hold text and the others numbers."""
    body = list(rows)
    lines = [[printable(cell) for cell in row] for row in [titles, *body[:most]]]
    widths = [min(max(map(_width, column)), WIDEST_CELL) for column in zip(*lines, strict=True)]

    def padded(cell: str, column: int) -> str:
        space = " " * (widths[column] - _width(cell))
        return cell + space if column < left else space + cell

    text = ["  ".join(map(padded, line, range(len(line)))).rstrip() for line in lines]
    if len(body) > most:
        text.append(f"... and {figure(len(body) - most)} more")
    return "\n".join(text) if body else ""


def paragraphs(*parts: str | Sequence[str | None]) -> str:
    """Joins the parts that are not empty. A part may be a list of lines."""
    texts = (part if isinstance(part, str) else "\n".join(filter(None, part)) for part in parts)
    return "\n\n".join(filter(None, texts))


def interval(value: Estimate) -> str:
    if value.lower == value.upper:
        return figure(value.estimate, 4)
    return f"{figure(value.estimate, 4)} ({figure(value.lower, 4)} to {figure(value.upper, 4)})"
