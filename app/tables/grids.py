"""The ways to see a file as rows of cells: one for each separator, or one for each sheet."""

import csv
import io
from dataclasses import dataclass

from solvers.errors import InputError

SEPARATORS = ",;\t|"
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods; xls

Cell = str | float  # only a workbook holds numbers


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # as an editor shows it
    cells: list[Cell]

    def __getitem__(self, column: int) -> Cell:
        return self.cells[column] if column < len(self.cells) else ""

    def text(self, column: int) -> str:
        cell = self[column]
        return cell if isinstance(cell, str) else f"{cell:.15g}"

    @property
    def texts(self) -> list[str]:
        return [self.text(column) for column in range(len(self.cells))]

    def error(self, problem: str, remedy: str) -> InputError:
        return InputError(f"row {self.number}", problem, remedy)


@dataclass(frozen=True, slots=True)
class Grid:
    rows: list[Row]  # without the empty ones
    separator: str | None = None
    sheet: str | None = None


def grids(content: bytes, sheet: str | None) -> list[Grid]:
    if content.startswith(WORKBOOK_SIGNATURES):
        return _sheets(content, sheet)
    text = decode(content)
    return [_split(text, mark) for mark in SEPARATORS if mark in text] or [_split(text, ",")]


def decode(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        remedy = "Save it as UTF-8 (in Excel, 'CSV UTF-8') or as xlsx."
        raise InputError(f"row {line}", "The file is not UTF-8 text.", remedy) from error


def _split(text: str, separator: str) -> Grid:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows, start = [], 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                rows.append(Row(start, [cell.strip() for cell in cells]))
            start = reader.line_num + 1
    except csv.Error as error:
        remedy = "Look for a quotation mark that is never closed."
        raise InputError(f"row {start}", f"It cannot be read: {error}.", remedy) from error
    return Grid(rows, separator=separator)


def _sheets(content: bytes, wanted: str | None) -> list[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [n for n in book.sheet_names if wanted is None or n.casefold() == wanted.casefold()]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except CalamineError as error:
        problem = f"It cannot be read as a workbook: {error}."
        raise InputError("file", problem, "Save it again as xlsx or CSV.") from error
    if not sheets:
        problem = f"No sheet is named {wanted!r}. The workbook has {book.sheet_names}."
        raise InputError("sheet", problem, "Name one of those.")
    found = []
    for name, sheet in sheets.items():
        lines = sheet.to_python(skip_empty_area=False)
        rows = (Row(i, [_cell(value) for value in line]) for i, line in enumerate(lines, start=1))
        found.append(Grid([row for row in rows if any(row.texts)], sheet=name))
    return found


def _cell(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return str(value).strip()
