"""The arguments that several commands share, and the small syntaxes of their values."""

import csv
import functools
import json
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import click

from app.fields import build, number
from solvers.errors import InputError

if TYPE_CHECKING:
    from app.tables import Loaded
    from solvers.model.instance import Instance
    from solvers.types import Record

Command = Callable[..., None]
Read = TypeVar("Read", bound="Record")

file = click.argument("file", type=click.File("rb"))
as_json = click.option("--json", "as_json", is_flag=True, help="Print what the HTTP call returns.")
order = click.option("--order", metavar="A,B", help="The order in which items are explored.")
tolerance = click.option("--tolerance", type=float, help="The relative gap to stop at [1e-3].")
time_limit = click.option("--time-limit", type=float, metavar="SECONDS", help="Stop refining then.")
run_limit = click.option(
    "--time-limit", type=float, metavar="SECONDS", help="Add no more runs after that [60]."
)
output = click.Path(dir_okay=False, writable=True, path_type=Path)
seed = click.option("--seed", type=int, help="The seed of the simulation [0].")

ACTION_OPTIONS: dict[str, dict[str, Any]] = {
    "top_k": {"type": int, "metavar": "K", "help": "Recommend slates of K items."},
    "group_column": {"help": "Recommend one item from each group."},
    "tail_column": {"help": "Recommend paths: where each edge starts."},
    "head_column": {"help": "Where each edge ends."},
    "source": {"metavar": "NODE", "help": "Where paths start."},
    "sink": {"metavar": "NODE", "help": "Where paths end."},
}
ITEM_OPTIONS: dict[str, dict[str, Any]] = {
    "prior": {"metavar": "A,B|fit", "help": "The Beta prior that counts are added to [1,1]."},
    "name_column": {"help": "The names. Join columns with +."},
    "successes_column": {"help": "The successes, under another title."},
    "failures_column": {"help": "Failures, in place of successes or trials."},
    "trials_column": {"help": "The trials, under another title."},
    "alpha_column": {"help": "Each prior's alpha, under another title."},
    "beta_column": {"help": "Each prior's beta, under another title."},
    "decimal": {"metavar": "point|comma", "help": "The table's decimal mark."},
    "hash_rows": {"metavar": "items|comments", "help": "What rows like '#1,3,10' are."},
    "sheet": {"help": "The sheet of a workbook."},
}
TABLE_OPTIONS = ACTION_OPTIONS | ITEM_OPTIONS


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def table_flags(options: dict[str, dict[str, Any]]) -> Callable[[Command], Command]:
    def adding(command: Command) -> Command:
        for name, settings in reversed(options.items()):
            command = click.option(flag(name), **{"metavar": "TITLE", **settings})(command)
        return command

    return adding


def read_table(file: BinaryIO, values: dict[str, Any]) -> "Loaded":
    """Takes the table's options out of `values`."""
    from app.tables import TableOptions, parse

    table = {name: values.pop(name, None) for name in TABLE_OPTIONS}
    return parse(file.read(), build(TableOptions, table))


def instance_file(command: Command) -> Command:
    """Adds FILE and the table options, and passes what they state as `loaded`."""

    @functools.wraps(command)
    def reading(file: BinaryIO, **values: Any) -> None:
        outputs = {name: value for name, value in values.items() if isinstance(value, Path)}
        _check_outputs(outputs, Path(getattr(file, "name", "-")))
        loaded = read_table(file, values)
        command(loaded=loaded, **values)

    return file(table_flags(TABLE_OPTIONS)(reading))


def _check_outputs(outputs: dict[str, Path], source: Path) -> None:
    """Refuses, before the work, a file that could not be written or that is in other use."""
    taken = {source.resolve()}
    for option, path in outputs.items():
        if not path.parent.is_dir():
            problem = f"There is no folder {str(path.parent)!r}."
            raise InputError(option, problem, "Create it first.")
        if path.resolve() in taken:
            raise InputError(option, f"It would overwrite {str(path)!r}.", "Choose another name.")
        taken.add(path.resolve())


def names(text: str | None, instance: "Instance") -> list[str] | None:
    """'a,b' as a list. A name that holds a comma goes in quotation marks, unless it is alone."""
    if text is None:
        return None
    return [text] if text in instance.index else _entries(text)


def _entries(text: str) -> list[str]:
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [entry.strip() for row in rows for entry in row if entry.strip()]


def by_name(text: str | None, option: str, others: Collection[str]) -> dict[str, Any] | None:
    """'a=1,b=2' as a mapping. A first value without a name goes to each of `others` not named.

    The path of a JSON file that holds the mapping will also do.
    """
    if text is None:
        return None
    if text.endswith(".json"):
        return _mapping_in(Path(text), option)
    pairs = [entry.rpartition("=") for entry in _entries(text)]
    found = {name.strip(): number(value, option) for name, _, value in pairs}
    if any(not name for name, _, _ in pairs[1:]):
        problem = f"In {text!r}, a number has no name."
        raise InputError(option, problem, "Write numbers without commas. A bare one goes first.")
    if len(found) < len(pairs):
        problem = f"{text!r} gives an item two values."
        raise InputError(option, problem, "Give each once.")
    return (dict.fromkeys(others, found.pop("")) if "" in found else {}) | found


def one_or_by_name(text: str, option: str, others: Collection[str]) -> Any:
    listed = "=" in text or text.endswith(".json")
    return by_name(text, option, others) if listed else number(text, option)


def read_record(file: BinaryIO, kind: type[Read], remedy: str, mark: str = "") -> Read:
    """A file without `mark` is of another kind, and listing its missing fields would not help."""
    from pydantic import TypeAdapter

    from app.errors.faults import parse
    from app.tables.grids import decode

    if not (text := decode(file.read())).lstrip().startswith("{") or mark not in text:
        raise InputError("file", f"It holds no {kind.__name__} in JSON.", remedy)
    return parse(TypeAdapter(kind), text.encode())


def _mapping_in(path: Path, option: str) -> dict[str, Any]:
    remedy = 'Give an object such as {"a": 100}.'
    try:
        return {**json.loads(path.read_bytes())}
    except (TypeError, ValueError) as error:
        raise InputError(option, f"{path} holds no JSON object.", remedy) from error
