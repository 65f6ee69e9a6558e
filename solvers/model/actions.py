"""How users state the allowed actions. Each statement builds a `Family`."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

from pydantic import Field

from solvers.errors import InputError
from solvers.model.families import Family, Paths, Quotas, Sets
from solvers.types import MAX_ATOMS, Action, Name, Record

MAX_SETS = 50_000

Index = Mapping[str, int]


def positions(index: Index, names: Iterable[str], field: str) -> list[int]:
    """The atoms with these names, which must be known and distinct."""
    listed = list(names)
    refuse_repeats(listed, field)
    for name in listed:
        if name not in index:
            raise InputError(field, f"No atom is named {name!r}.", "Use the names of the atoms.")
    return [index[name] for name in listed]


def refuse_repeats(items: Iterable[Hashable], field: str) -> None:
    for item, times in Counter(items).items():
        if times > 1:
            raise InputError(field, f"{item!r} is a duplicate.", "List each one once.")


class Single(Record):
    """An action is one atom."""

    kind: Literal["single"]

    def family(self, index: Index) -> Family:
        return Quotas(len(index), [range(len(index))], 1)


class TopK(Record):
    """An action is any k atoms."""

    kind: Literal["top_k"]
    k: Annotated[int, Field(ge=1, le=MAX_ATOMS)]

    def family(self, index: Index) -> Family:
        if self.k > len(index):
            raise InputError("actions.k", f"There are only {len(index)} atoms.", "Lower k.")
        return Quotas(len(index), [range(len(index))], self.k)


class Explicit(Record):
    """An action is one of the sets."""

    kind: Literal["explicit"]
    sets: Annotated[list[Action], Field(min_length=1, max_length=MAX_SETS)]

    def family(self, index: Index) -> Family:
        sets = [positions(index, names, f"actions.sets.{i}") for i, names in enumerate(self.sets)]
        refuse_repeats((tuple(sorted(names)) for names in self.sets), "actions.sets")
        return Sets(len(index), sets)


class OnePerGroup(Record):
    """An action is one atom from each group."""

    kind: Literal["one_per_group"]
    groups: Annotated[list[Action], Field(min_length=1, max_length=MAX_ATOMS)]

    def family(self, index: Index) -> Family:
        positions(index, (name for group in self.groups for name in group), "actions.groups")
        return Quotas(len(index), [[index[name] for name in group] for group in self.groups], 1)


class Edge(Record):
    atom: Name
    tail: Name
    head: Name


class Graph(Record):
    """An action is a path from the source to the sink of an acyclic graph."""

    kind: Literal["paths"]
    edges: Annotated[list[Edge], Field(min_length=1, max_length=MAX_ATOMS)]
    source: Name
    sink: Name

    def family(self, index: Index) -> Family:
        positions(index, (edge.atom for edge in self.edges), "actions.edges")
        nodes = self._sorted_nodes()
        ahead, behind = {self.source}, {self.sink}
        ordered = sorted(self.edges, key=lambda edge: nodes[edge.tail])
        for forward, backward in zip(ordered, reversed(ordered), strict=True):
            if forward.tail in ahead:
                ahead.add(forward.head)
            if backward.head in behind:
                behind.add(backward.tail)
        if self.sink not in ahead or self.sink == self.source:
            problem = f"No path leads from {self.source!r} to {self.sink!r}."
            raise InputError("actions.sink", problem, "Check the source, the sink and the edges.")
        rank = {node: i for i, node in enumerate(sorted(ahead & behind, key=nodes.__getitem__))}
        live = [edge for edge in self.edges if edge.tail in rank and edge.head in rank]
        return Paths(len(index), [(index[e.atom], rank[e.tail], rank[e.head]) for e in live])

    def _sorted_nodes(self) -> dict[str, int]:
        sorter: TopologicalSorter[str] = TopologicalSorter()
        for edge in self.edges:
            sorter.add(edge.head, edge.tail)
        try:
            return {node: i for i, node in enumerate(sorter.static_order())}
        except CycleError as error:
            problem = f"The nodes {error.args[1]} form a cycle."
            raise InputError("actions.edges", problem, "Remove one of its edges.") from error


Actions = Annotated[Single | TopK | Explicit | OnePerGroup | Graph, Field(discriminator="kind")]
