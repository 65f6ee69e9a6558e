"""Finds the header among titles and comments, and the column that plays each role."""

from dataclasses import dataclass

from app.tables.grids import Grid, Row
from app.tables.options import TableOptions
from solvers.errors import InputError

PAIRS = [
    ("alpha", "beta"),
    ("successes", "trials"),
    ("successes", "failures"),
    ("failures", "trials"),
]
ROLES = ["alpha", "beta", "successes", "failures", "trials"]
GREEK = {"α": "alpha", "β": "beta"}
SEARCHED_ROWS = 200


@dataclass(frozen=True, slots=True)
class Header:
    grid: Grid
    row: Row
    values: dict[str, int]  # the two roles that hold numbers, and their columns
    names: list[int]  # empty if the table has nothing that could be a name
    labels: dict[str, int]  # those of group, tail and head that were asked for

    @property
    def body(self) -> list[Row]:
        """The rows below the header, without repeats of it."""
        below = (row for row in self.grid.rows if row.number > self.row.number)
        titles = _keys(self.row)
        return [row for row in below if _keys(row) != titles]


def key(title: str) -> str:
    """A title without its case, spaces and punctuation."""
    plain = "".join(filter(str.isalnum, title.casefold()))
    return GREEK.get(plain, plain) or title.strip()


def find_header(grids: list[Grid], options: TableOptions) -> Header:
    given = {role: title for role in ROLES if (title := getattr(options, f"{role}_column"))}
    wanted = [
        {role: given.get(role, role) for role in pair} for pair in PAIRS if set(given) <= set(pair)
    ]
    if not wanted:
        problem = f"Columns are named for {', '.join(given)}, which is not one pair."
        remedy = "Name alpha and beta, or two of successes, failures and trials."
        raise InputError("columns", problem, remedy)
    found = [(grid, row) for grid in grids if (row := _header_row(grid, wanted))]
    if not found:
        raise _no_header(grids, wanted)
    if len(sheets := [grid.sheet for grid, _ in found if grid.sheet]) > 1:
        raise InputError("file", f"The sheets {sheets} each hold a table.", "Choose with `sheet`.")
    grid, row = found[0]
    pairs = _pairs_in(row, wanted)
    if "alpha" in pairs[0] and len(pairs) > 1:
        remedy = "Say which to read, with `alpha_column` or with `successes_column`."
        raise row.error("The table has both priors and counts.", remedy)
    values = {role: _column(row, title, role) for role, title in pairs[0].items()}
    if len(set(values.values())) == 1:
        raise row.error(f"One column is named as both {' and '.join(values)}.", "Name two.")
    labels = {
        role: _column(row, title, role)
        for role in ("group", "tail", "head")
        if (title := getattr(options, f"{role}_column"))
    }
    used = {*values.values(), *labels.values()}
    return Header(grid, row, values, _name_columns(row, options.name_column, used), labels)


def _keys(row: Row) -> list[str]:
    return [key(text) for text in row.texts]


def _pairs_in(row: Row, wanted: list[dict[str, str]]) -> list[dict[str, str]]:
    keys = set(_keys(row))
    return [pair for pair in wanted if keys.issuperset(map(key, pair.values()))]


def _header_row(grid: Grid, wanted: list[dict[str, str]]) -> Row | None:
    """The first row with the titles. One behind a # counts only if there is no other."""
    rows = [row for row in grid.rows[:SEARCHED_ROWS] if _pairs_in(row, wanted)]
    return min(rows, key=lambda row: row.text(0).startswith("#"), default=None)


def _column(row: Row, title: str, role: str) -> int:
    exact = [i for i, text in enumerate(row.texts) if text == title]
    matches = [i for i, found in enumerate(_keys(row)) if found == key(title)]
    if title != role and len(exact) == 1:
        return exact[0]
    if len(matches) > 1:
        raise row.error(f"{len(matches)} columns are titled {title!r}.", "Rename all but one.")
    if not matches:
        problem = f"No column is titled {title!r}. The titles are {_listing(row)}."
        raise row.error(problem, f"Name the right one with `{role}_column`.")
    return matches[0]


def _name_columns(row: Row, titles: str | None, used: set[int]) -> list[int]:
    if titles is not None:
        parts = [titles] if key(titles) in _keys(row) else titles.split("+")
        return [_column(row, title, "name") for title in parts]
    if any(text for i, text in enumerate(row.texts) if i not in used):
        return [_column(row, "name", "name")]
    return [] if 0 in used else [0]  # pandas and R write their row names under no title


def _listing(row: Row) -> str:
    return ", ".join(repr(text[:40]) for text in row.texts[:30] if text)


def _no_header(grids: list[Grid], wanted: list[dict[str, str]]) -> InputError:
    rows = [row for grid in grids for row in grid.rows[:SEARCHED_ROWS]]
    if not rows:
        return InputError("file", "It is empty.", "Give a header and one row for each item.")
    if any(row.text(0) == "{" for row in rows):
        problem = "It seems to hold JSON, after other text."
        return rows[0].error(problem, "Remove all that is outside the braces.")
    likeliest = max(rows, key=lambda row: (row.text(0)[:1] != "#", sum(map(bool, row.texts))))
    pairs = ", or ".join(" and ".join(map(repr, pair.values())) for pair in wanted[:2])
    problem = f"No header has {pairs}. Row {likeliest.number} has {_listing(likeliest)}."
    remedy = (
        "Add a header, or name the columns with `successes_column` (or `failures_column`) and "
        "`trials_column`, or with `alpha_column` and `beta_column`."
    )
    return InputError("columns", problem, remedy)
