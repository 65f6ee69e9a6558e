"""Numbers with either decimal mark and any thousands mark. A table keeps to one convention."""

import re
from collections.abc import Sequence

from app.tables.grids import Cell, Row
from app.tables.header import Header

MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, then the thousands mark
SPACERS = " \u00a0\u202f\u2009'’_"


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands}{SPACERS}][0-9]{{2,3}})*[{thousands}{SPACERS}]"
    digits = rf"(?:{grouped}[0-9]{{3}}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return re.compile(rf"[+-]?(?:{digits})(?:[eE][+-]?[0-9]+)?")


PATTERNS = {convention: _pattern(*marks) for convention, marks in MARKS.items()}


def number(cell: Cell, convention: str) -> float | None:
    """The cell's value, or None if it is no number under this convention."""
    if not isinstance(cell, str):
        return cell
    if not PATTERNS[convention].fullmatch(cell):
        return None
    decimal, thousands = MARKS[convention]
    return float(cell.translate(str.maketrans(decimal, ".", thousands + SPACERS)))


def is_number(cell: Cell) -> bool:
    return any(number(cell, convention) is not None for convention in MARKS)


def find_convention(header: Header, rows: Sequence[Row]) -> str:
    """The convention that the table's numbers keep to. Where that is open, the user must say."""
    cells = [(row, row[c]) for row in rows for c in header.values.values() if is_number(row[c])]
    if header.grid.separator == "," and not any("," in str(cell) for _, cell in cells):
        return "point"
    counts = "alpha" not in header.values

    def fits(cell: Cell, convention: str) -> bool:
        value = number(cell, convention)
        return value is not None and (value.is_integer() or not counts)

    for _, cell in cells:
        if len(fitting := [c for c in MARKS if fits(cell, c)]) == 1:
            return fitting[0]
    for row, cell in cells:
        point, comma = number(cell, "point"), number(cell, "comma")
        if point is not None and comma is not None and point != comma:
            problem = f"{cell!r} is {point:g} with a decimal point, and {comma:g} with a comma."
            raise row.error(problem, "Say which the table uses, with `decimal`.")
    return "point"
