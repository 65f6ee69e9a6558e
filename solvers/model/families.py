"""Action families. An action is a mask over the atoms, and large families are never listed."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from solvers.types import Floats, Ints, Mask


class Family(ABC):
    def __init__(self, size: int) -> None:
        self.size = size

    @abstractmethod
    def _best(self, weights: Floats) -> Mask:
        """The best action for each row of `weights`."""

    @abstractmethod
    def _members(self) -> Iterator[Sequence[int]]: ...

    @property
    @abstractmethod
    def count(self) -> int:
        """How many actions there are."""

    def best(
        self, weights: Floats, *, containing: int | Mask | None = None, without: int | None = None
    ) -> Mask:
        """The action of greatest weight, for weights of shape (..., atoms). Ties break one way.

        The conditions are met wherever an action meets them; `common` says where none is without.
        """
        rows = np.array(weights, dtype=np.float64).reshape(-1, self.size)
        if containing is not None or without is not None:
            decisive = 2 * np.abs(rows).sum(axis=1, keepdims=True) + 1e-300
            push = np.zeros(self.size)
            if containing is not None:
                push[containing] = 1
            if without is not None:
                push[without] = -1
            rows += decisive * push
        return self._best(rows).reshape(np.shape(weights))

    @cached_property
    def roles(self) -> Ints:
        """Swapping two atoms of the same role turns every action into an action."""
        return np.arange(self.size)

    def allows(self, action: Mask) -> bool:
        """Whether this set, or each of these sets, is an action."""
        blocks = np.array_split(action.reshape(-1, self.size), 1 + action.size // 1_000_000)
        return all((self.best(np.where(block, 1.0, -1.0)) == block).all() for block in blocks)

    @cached_property
    def common(self) -> Mask:
        """The atoms that are in every action."""
        return self.best(-np.eye(self.size)).diagonal().copy()

    @cached_property
    def used(self) -> Mask:
        """The atoms that are in some action."""
        return self.best(np.eye(self.size)).diagonal().copy()

    @cached_property
    def listed(self) -> Mask:
        """Every action, one in each row. Look at `count` first."""
        return _masks(list(self._members()), self.size)


def _masks(sets: Sequence[Sequence[int]], size: int) -> Mask:
    masks = np.zeros((len(sets), size), dtype=np.bool_)
    for mask, members in zip(masks, sets, strict=True):
        mask[list(members)] = True
    return masks


class Quotas(Family):
    """`take` atoms from each of some disjoint groups: single atoms, top k, or one per group."""

    def __init__(self, size: int, groups: Sequence[Sequence[int]], take: int) -> None:
        super().__init__(size)
        self.groups = [np.array(group) for group in groups]
        self.take = take

    @property
    def count(self) -> int:
        return math.prod(math.comb(len(group), self.take) for group in self.groups)

    @cached_property
    def roles(self) -> Ints:
        roles = np.zeros(self.size, dtype=np.int64)
        for number, group in enumerate(self.groups):
            roles[group] = number
        return roles

    def _members(self) -> Iterator[Sequence[int]]:
        choices = [itertools.combinations(group.tolist(), self.take) for group in self.groups]
        return (sum(parts, ()) for parts in itertools.product(*choices))

    def _best(self, weights: Floats) -> Mask:
        chosen = np.zeros(weights.shape, dtype=np.bool_)
        rows = np.arange(len(weights))[:, None]
        for group in self.groups:
            if self.take == 1:
                top = weights[:, group].argmax(axis=1, keepdims=True)
            else:
                top = np.argsort(-weights[:, group], axis=1, kind="stable")[:, : self.take]
            chosen[rows, group[top]] = True
        return chosen


class Sets(Family):
    """An explicit list of actions."""

    def __init__(self, size: int, sets: Sequence[Sequence[int]]) -> None:
        super().__init__(size)
        self.sets = sets

    @property
    def count(self) -> int:
        return len(self.sets)

    def _members(self) -> Iterator[Sequence[int]]:
        return iter(self.sets)

    def allows(self, action: Mask) -> bool:
        """A search for each set would take quadratic time."""
        return all(row.tobytes() in self._keys for row in action.reshape(-1, self.size))

    @cached_property
    def _keys(self) -> set[bytes]:
        return {row.tobytes() for row in self.listed}

    @cached_property
    def _columns(self) -> Floats:
        return self.listed.T.astype(np.float64)

    def _best(self, weights: Floats) -> Mask:
        blocks = np.array_split(weights, 1 + len(weights) * self.count // 4_000_000)
        winners = np.concatenate([(block @ self._columns).argmax(axis=1) for block in blocks])
        return np.asarray(self.listed[winners])


class Paths(Family):
    """Paths from node 0 to the last node. Each edge (atom, tail, head) has tail < head."""

    def __init__(self, size: int, edges: Sequence[tuple[int, int, int]]) -> None:
        super().__init__(size)
        self.edges = sorted(edges, key=lambda edge: edge[1])
        self.sink = max(head for _, _, head in edges)

    @cached_property
    def _arrivals(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each node after the source, the atoms and tails of the edges into it."""
        atoms, tails, heads = np.array(self.edges).T
        return [(atoms[heads == node], tails[heads == node]) for node in range(1, self.sink + 1)]

    @cached_property
    def _tails(self) -> np.ndarray:
        tails = np.zeros(self.size, dtype=np.int64)
        for atom, tail, _ in self.edges:
            tails[atom] = tail
        return tails

    @property
    def count(self) -> int:
        ways = [1] + [0] * self.sink
        for _, tail, head in self.edges:
            ways[head] += ways[tail]
        return ways[-1]

    def _members(self) -> Iterator[Sequence[int]]:
        paths: list[list[tuple[int, ...]]] = [[] for _ in range(self.sink + 1)]
        paths[0].append(())
        for atom, tail, head in self.edges:
            paths[head] += [(*path, atom) for path in paths[tail]]
        return iter(paths[-1])

    def _best(self, weights: Floats) -> Mask:
        length = np.zeros((len(weights), self.sink + 1))
        via = np.zeros(length.shape, dtype=np.int64)
        for node, (atoms, tails) in enumerate(self._arrivals, start=1):
            totals = length[:, tails] + weights[:, atoms]
            length[:, node], via[:, node] = totals.max(axis=1), atoms[totals.argmax(axis=1)]
        chosen = np.zeros(weights.shape, dtype=np.bool_)
        rows, at = np.arange(len(weights)), np.full(len(weights), self.sink)
        while len(rows):
            step = via[rows, at]
            chosen[rows, step] = True
            at = self._tails[step]
            rows, at = rows[at > 0], at[at > 0]
        return chosen
