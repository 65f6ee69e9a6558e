"""The items in the rows below a header. Nothing that could be an item is dropped in silence."""

import math
import re
import unicodedata
from dataclasses import dataclass

from app.tables.grids import Row
from app.tables.header import Header, key
from app.tables.numbers import find_convention, is_number, number
from app.tables.options import TableOptions
from solvers.types import MAX_ATOMS

TOTALS = {"", "total", "totals", "grandtotal", "sum", "all"}
SHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
LONGEST_NAME = 200
SMALLEST_SHAPE, LARGEST_VALUE = 1e-6, 1e12


@dataclass(frozen=True, slots=True)
class Item:
    row: Row
    name: str
    labels: dict[str, str]
    up: float  # α, or the successes
    down: float  # β, or the failures


def read_items(header: Header, options: TableOptions) -> list[Item]:
    rows = _without_footer(header, [r for r in header.body if not _is_comment(header, r, options)])
    if not rows:
        raise header.row.error("No items follow the header.", "Add one row for each item.")
    if len(rows) > MAX_ATOMS + 1:  # one may be a total
        raise _too_many(rows)
    for row in rows:
        _check_width(header, row)
    convention = options.decimal or find_convention(header, rows)
    values = [_values(header, row, convention) for row in rows]
    for end in (-1, 0):
        if _is_total(_name(header, rows[end], len(rows)), values, end):
            del rows[end], values[end]
    if len(rows) > MAX_ATOMS:
        raise _too_many(rows)
    items = [
        Item(row, _name(header, row, position), _labels(header, row), *pair)
        for position, (row, pair) in enumerate(zip(rows, values, strict=True), start=1)
    ]
    _check_names(items)
    _check_spellings(items)
    return items


def _too_many(rows: list[Row]) -> ValueError:
    problem = f"The table has {len(rows):,} rows of items, and the limit is {MAX_ATOMS}."
    return rows[MAX_ATOMS].error(problem, "Give one row for each item, with its totals.")


def _has_numbers(header: Header, row: Row) -> bool:
    return any(is_number(row[column]) for column in header.values.values())


def _is_comment(header: Header, row: Row, options: TableOptions) -> bool:
    first = row.text(0)
    if first.startswith("```") and len(row.cells) == 1:  # pasted with its Markdown fence
        return True
    if not first.startswith("#") or SHEET_ERROR.fullmatch(first):
        return False
    if 0 in header.values.values() or not _has_numbers(header, row):
        return True
    if options.hash_rows is not None:
        return options.hash_rows == "comments"
    problem = f"{first!r} may start an item, or a row that was commented out."
    raise row.error(problem, "Say which, with `hash_rows`.")


def _without_footer(header: Header, rows: list[Row]) -> list[Row]:
    """Drops closing lines of prose that an empty row sets apart from the table."""
    end = len(rows)
    while end and not _has_numbers(header, rows[end - 1]):
        end -= 1
    for i in range(max(end, 1), len(rows)):
        if rows[i].number > rows[i - 1].number + 1:
            for row in rows[i:]:
                if len(row.cells) >= len(header.row.cells):
                    remedy = "Start a note with #, or give an item its numbers."
                    raise row.error(f"{row.text(0)!r} may be a note or an item.", remedy)
            return rows[:i]
    return rows


def _check_width(header: Header, row: Row) -> None:
    width = len(header.row.cells)
    extra = [text for text in row.texts[width:] if text]
    if extra and not extra[0].startswith("#"):
        problem = f"It has {len(row.cells)} cells, and the header has {width}."
        remedy = f"Put quotation marks around a cell that holds {header.grid.separator!r}."
        raise row.error(problem, remedy)
    if len(row.cells) <= max(header.values.values()):
        problem = f"It has only {len(row.cells)} of the header's {width} cells."
        raise row.error(problem, "Fill them in, or start the row with # if it is a note.")
    separator = header.grid.separator
    if separator and any("\n" in t and t.count(separator) >= width - 1 for t in row.texts):
        problem = "One of its cells runs on over what looks like other rows."
        raise row.error(problem, "Close its quotation mark, or remove its line breaks.")


def _values(header: Header, row: Row, convention: str) -> tuple[float, float]:
    if "alpha" not in header.values and not any(row.text(c) for c in header.values.values()):
        return 0.0, 0.0
    found = {role: _value(header, row, role, convention) for role in header.values}
    if "alpha" in found:
        return found["alpha"], found["beta"]
    if "trials" not in found:
        return found["successes"], found["failures"]
    trials = found.pop("trials")
    [(role, count)] = found.items()
    if count > trials:
        problem = f"It has {count:,.0f} {role} in only {trials:,.0f} trials."
        raise row.error(problem, "Check the row, and that the columns are not swapped.")
    return (count, trials - count) if role == "successes" else (trials - count, count)


def _value(header: Header, row: Row, role: str, convention: str) -> float:
    column = header.values[role]
    value = number(row[column], convention)
    where = f"{row.text(column)[:40]!r} under {header.row.text(column)!r}"
    if row[column] == "":
        raise row.error(f"The cell under {header.row.text(column)!r} is empty.", "Fill it in.")
    if value is None:
        remedy = f"Write it in digits, with a decimal {convention} like the rest of the table."
        raise row.error(f"{where} is not a number.", remedy)
    if role in ("alpha", "beta"):
        if not SMALLEST_SHAPE <= value <= LARGEST_VALUE:
            raise row.error(f"{where} is out of range.", "Give a number from 1e-6 to 1e12.")
    elif not (0 <= value < LARGEST_VALUE and value.is_integer()):
        raise row.error(f"{where} is not a count.", "Give a whole number from 0, below 1e12.")
    return value


def _is_total(name: str, values: list[tuple[float, float]], place: int) -> bool:
    """Whether the row at this place, which has this name, sums the others."""
    halves = [math.fsum(column) / 2 for column in zip(*values, strict=True)]
    return len(values) > 2 and key(name) in TOTALS and all(map(math.isclose, halves, values[place]))


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _name(header: Header, row: Row, position: int) -> str:
    if header.names:
        return _tidy(" ".join(row.text(column) for column in header.names))
    if "tail" in header.labels and "head" in header.labels:
        return _tidy(f"{row.text(header.labels['tail'])}-{row.text(header.labels['head'])}")
    return f"item_{position}"


def _labels(header: Header, row: Row) -> dict[str, str]:
    labels = {role: _tidy(row.text(column)) for role, column in header.labels.items()}
    for role, label in labels.items():
        if not label:
            title = header.row.text(header.labels[role])
            raise row.error(f"The cell under {title!r} is empty.", f"Give the item a {role}.")
    return labels


def _check_names(items: list[Item]) -> None:
    seen: dict[str, int] = {}
    for item in items:
        if not item.name:
            raise item.row.error("The item has no name.", "Name it, or remove the row.")
        if any(len(text) > LONGEST_NAME for text in (item.name, *item.labels.values())):
            raise item.row.error(f"A name has over {LONGEST_NAME} characters.", "Shorten it.")
        if seen.setdefault(item.name, item.row.number) != item.row.number:
            problem = f"{item.name!r} is a duplicate of the name in row {seen[item.name]}."
            raise item.row.error(problem, "Rename one, or add the two rows up.")


def _check_spellings(items: list[Item]) -> None:
    seen: dict[str, str] = {}
    for item in items:
        for label in item.labels.values():
            if (other := seen.setdefault(label.casefold(), label)) != label:
                problem = f"{label!r} and {other!r} differ only in letter case."
                raise item.row.error(problem, "Spell them alike, or tell them further apart.")
