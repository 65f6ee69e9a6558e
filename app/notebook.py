"""The short way from a table or arrays to a plan, for notebooks and scripts.

Everything runs in the calling process. The results are the records that the HTTP calls return,
and input that cannot be used raises `InputError`.
"""

import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, Literal, Protocol, TypedDict, Unpack

import numpy as np

from app.fields import Built, build
from app.report.build import report_on
from app.report.pages import standalone
from app.summaries import plans as summaries
from app.tables import Loaded, TableOptions, load, parse
from solvers.budget import Budget
from solvers.errors import InputError
from solvers.game.records import GameRequest, GameResult
from solvers.game.solve import solve_game
from solvers.model.instance import Instance
from solvers.model.signals import Samples
from solvers.schedule import simulation
from solvers.schedule.audit import Audit, audit_plan
from solvers.schedule.plan import Method, Plan
from solvers.schedule.planning import make_plan
from solvers.schedule.request import PlanRequest
from solvers.types import Record


class Columns(Protocol):
    """A dict of lists or arrays, or a pandas data frame."""

    def items(self) -> Iterable[tuple[Any, Iterable[Any]]]: ...


class PlanOptions(TypedDict, total=False):
    method: Method
    slack: float
    targets: Sequence[str]
    horizon: float
    history: Mapping[str, int]
    order: Sequence[str]
    tolerance: float
    time_limit: float


class GameOptions(TypedDict, total=False):
    method: Literal["auto", "partition", "scorecards", "dense"]
    order: Sequence[str]
    samples_by_atom: Mapping[str, Samples]
    tolerance: float
    time_limit: float


@dataclass(frozen=True, repr=False)
class Planned:
    """A plan, with the request that it answers. It prints as a summary."""

    plan: Plan
    request: PlanRequest
    note: str | None

    def __repr__(self) -> str:
        return "\n".join(filter(None, [summaries.plan(self.plan), self.note]))

    def audit(self) -> Audit:
        return audit_plan(self.plan)

    def simulate(
        self,
        runs: int = 1000,
        seed: int = 0,
        rates: Mapping[str, float] | None = None,
        rounds: float | None = None,
    ) -> simulation.Simulation:
        fields = {"runs": runs, "seed": seed, "rates": rates, "rounds": rounds}
        return simulation.simulate(_build(simulation.SimulationRequest, plan=self.plan, **fields))

    def report(self) -> "Page":
        """It plans again at other slacks and by the other method, so it takes longer."""
        return Page(standalone(report_on(self.plan, self.request, self.note, map, Budget())))

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON, for `bicplan audit`, `bicplan simulate` and campaigns."""
        Path(path).write_text(self.plan.model_dump_json(), encoding="utf-8")


@dataclass(frozen=True, repr=False)
class Page:
    """A report. Jupyter shows it in place."""

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-downloads" style="width: 100%; height: 50rem; border: 0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'


def read(
    table: str | os.PathLike[str] | Columns,
    *,
    top_k: int | None = None,
    prior: tuple[float, float] | Literal["fit"] | None = None,
    **options: str,
) -> Loaded:
    """The items in a file, or in columns. `options` are the other fields of `TableOptions`."""
    chosen = {"top_k": top_k, "prior": prior, **options}
    if isinstance(table, str | os.PathLike):
        return load(Path(table), _build(TableOptions, **chosen))
    plain = {"decimal": "point", "hash_rows": "items"}
    return parse(_as_csv(table), _build(TableOptions, **plain | chosen))


def plan(
    items: Loaded | Instance,
    samples: int | Mapping[str, int] | Literal["thompson"],
    **options: Unpack[PlanOptions],
) -> Planned:
    loaded = items if isinstance(items, Loaded) else Loaded(instance=items)
    request = _build(PlanRequest, instance=loaded.instance, samples=samples, **options)
    return Planned(make_plan(request), request, loaded.note)


def game(
    items: Loaded | Instance, atom: str, samples: Samples, **options: Unpack[GameOptions]
) -> GameResult:
    instance = items.instance if isinstance(items, Loaded) else items
    request = _build(GameRequest, instance=instance, atom=atom, samples=samples, **options)
    return solve_game(request, Budget())


def _as_csv(table: Columns) -> bytes:
    """Columns take the way of a file, so that both are checked alike."""
    columns = [[title, *values] for title, values in table.items()]
    index: Any = getattr(table, "index", [None])
    if all(isinstance(label, str) for label in index):  # a data frame that is indexed by name
        columns.insert(0, [index.name or "", *index])
    if len(set(map(len, columns))) > 1:
        raise InputError("table", "The columns differ in length.", "Give each item every value.")
    csv.writer(text := io.StringIO()).writerows(zip(*columns, strict=True))
    return text.getvalue().encode()


def _plain(value: object) -> object:
    """Numpy's numbers and arrays, tuples and other mappings, as the types that records take."""
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, Record | str):
        return value
    if hasattr(value, "items"):
        return {_plain(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, Iterable):
        return [_plain(entry) for entry in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _build(kind: type[Built], **fields: object) -> Built:
    return build(kind, {name: _plain(value) for name, value in fields.items()})
