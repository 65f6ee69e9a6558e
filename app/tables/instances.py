"""Builds the instance that a table or a JSON file states."""

import codecs
from collections import defaultdict
from pathlib import Path

import numpy as np
from pydantic import Field, TypeAdapter

from app.errors import faults
from app.fields import build
from app.tables.grids import decode, grids
from app.tables.header import find_header
from app.tables.items import LARGEST_VALUE, Item, read_items
from app.tables.options import TableOptions
from solvers.errors import InputError
from solvers.model.actions import Actions, Edge, Graph, OnePerGroup, Single, TopK
from solvers.model.instance import Atom, Instance
from solvers.model.priors import BetaPrior
from solvers.types import Record

MAX_TABLE_BYTES = 5_000_000


class Loaded(Record):
    instance: Instance
    note: str | None = Field(default=None, description="The prior that counts were added to.")


def load(path: str | Path, options: TableOptions | None = None) -> Loaded:
    """The instance in a file: JSON, delimited text or a workbook."""
    return parse(Path(path).read_bytes(), options)


def parse(content: bytes, options: TableOptions | None = None) -> Loaded:
    options = options or TableOptions()
    if content.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
        return Loaded(instance=_from_json(decode(content), options))
    if len(content) > MAX_TABLE_BYTES:
        problem = f"The table is larger than {MAX_TABLE_BYTES // 10**6} MB."
        raise InputError("file", problem, "Give one row for each item, with its totals.")
    header = find_header(grids(content, options.sheet), options)
    items = read_items(header, options)
    if "alpha" not in header.values:
        base, note = _base_prior(items, options)
        alpha, beta = base.alpha, base.beta
    elif options.prior is None:
        alpha, beta, note = 0.0, 0.0, None
    else:
        raise InputError("prior", "The table holds priors, not counts.", "Leave out `prior`.")
    atoms = [_atom(item, alpha + item.up, beta + item.down) for item in items]
    instance = build(Instance, {"atoms": atoms, "actions": _actions(items, options)})
    return Loaded(instance=instance, note=note)


def _atom(item: Item, alpha: float, beta: float) -> Atom:
    if max(alpha, beta) > LARGEST_VALUE:
        raise item.row.error("With the prior, a count passes 1e12.", "Use a weaker `prior`.")
    return Atom(name=item.name, prior=BetaPrior(kind="beta", alpha=alpha, beta=beta))


def _from_json(text: str, options: TableOptions) -> Instance:
    for option in options.model_dump(exclude_none=True, exclude={"top_k"}):
        raise InputError(option, "The file is JSON, not a table.", f"Leave out `{option}`.")
    try:
        instance = faults.parse(TypeAdapter(Instance), text.encode())
    except faults.InvalidDocument as error:
        if any(fault.field == "instance" for fault in error.faults):
            remedy = "Give only what it has under 'instance'."
            raise InputError("file", "It holds a request or a plan.", remedy) from error
        raise
    if options.top_k is None:
        return instance
    if not isinstance(instance.actions, Single | TopK):
        raise InputError("top_k", "The instance has actions of its own.", "Leave out `top_k`.")
    return Instance(atoms=instance.atoms, actions=_slates(options.top_k, len(instance.atoms)))


def _base_prior(items: list[Item], options: TableOptions) -> tuple[BetaPrior, str]:
    if options.prior == "fit":
        from app.tables.fitting import fit_prior

        prior = fit_prior(np.array([i.up for i in items]), np.array([i.down for i in items]))
        origin = "fitted to the table"
    elif options.prior is not None:
        prior, origin = options.prior, "as given"
    else:
        for item in items:
            if item.up + item.down == 0:
                problem = f"{item.name!r} has no trials, and Beta(1, 1) would rate it at 50%."
                remedy = "Set `prior` to fit, or to the α and β that a new item deserves."
                raise item.row.error(problem, remedy)
        prior, origin = BetaPrior(kind="beta", alpha=1, beta=1), "the default"
    return (
        prior,
        f"Counts were added to the prior Beta({prior.alpha:.12g}, {prior.beta:.12g}), {origin}.",
    )


def _actions(items: list[Item], options: TableOptions) -> Actions:
    paths = options.tail_column or options.head_column or options.source or options.sink
    if sum(map(bool, (options.top_k, options.group_column, paths))) > 1:
        remedy = "Use only one of `top_k`, `group_column` and `tail_column`."
        raise InputError("actions", "The options ask for two kinds of action.", remedy)
    if paths:
        return _graph(items, options)
    if options.group_column:
        groups = defaultdict(list)
        for item in items:
            groups[item.labels["group"]].append(item.name)
        return OnePerGroup(kind="one_per_group", groups=list(groups.values()))
    return _slates(options.top_k, len(items)) if options.top_k else Single(kind="single")


def _slates(k: int, atoms: int) -> TopK:
    if k > atoms:
        raise InputError("top_k", f"There are only {atoms} items.", "Use a smaller slate.")
    return TopK(kind="top_k", k=k)


def _graph(items: list[Item], options: TableOptions) -> Graph:
    if not (options.tail_column and options.head_column):
        raise InputError("actions", "An edge has two ends.", "Set `tail_column` and `head_column`.")
    edges = [Edge(atom=i.name, tail=i.labels["tail"], head=i.labels["head"]) for i in items]
    tails, heads = {edge.tail for edge in edges}, {edge.head for edge in edges}
    source = options.source or _only(tails - heads, "source")
    sink = options.sink or _only(heads - tails, "sink")
    return Graph(kind="paths", edges=edges, source=source, sink=sink)


def _only(nodes: set[str], role: str) -> str:
    if len(nodes) != 1:
        problem = f"{len(nodes)} nodes could be the {role}: {sorted(nodes)[:10]}."
        raise InputError(role, problem, f"Name it with `{role}`.")
    return nodes.pop()
