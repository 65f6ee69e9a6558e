"""Classes of the actions that contain an atom, few enough for the agent to answer each.

A class is named by a part that its actions share. An exchange that leaves the class's `kept`
atoms alone works for every action in the class, and changes each one's reward by the same amount.
"""

import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from solvers.model.actions import MAX_SETS
from solvers.model.families import Family, Paths, Quotas
from solvers.model.signals import View
from solvers.types import Floats, Ints, Mask


@dataclass(frozen=True, slots=True)
class Arena:
    """A game on any view, such as a planner's after some of the states are spent."""

    view: View
    family: Family
    atom: int
    slack: float = 0.0

    def among(self, atoms: Sequence[int]) -> "Arena":
        """For quotas: the game within some of the atom's own group. Its value is no smaller.

        Every action lacks enough of these atoms for the agent to swap the game's atom with one.
        """
        assert isinstance(self.family, Quotas)
        kept, names = sorted({*atoms, self.atom}), list(self.view)
        family = Quotas(len(kept), [range(len(kept))], self.family.take)
        view = {names[i]: self.view[names[i]] for i in kept}
        return Arena(view, family, kept.index(self.atom), self.slack)

    @property
    def group(self) -> list[int]:
        assert isinstance(self.family, Quotas)
        return next(list(group.tolist()) for group in self.family.groups if self.atom in group)

    def named(self, mask: Mask) -> list[str]:
        names = list(self.view)
        return [names[i] for i in np.flatnonzero(mask)]


@dataclass(frozen=True, slots=True)
class Cover:
    arena: Arena
    parts: Mask  # one row for each class
    actions: Mask  # one action of each class
    kept: Mask

    def best_leads(self, weights: Floats, rows: Ints) -> Floats:
        """1_action - 1_rival for the best rival of each of these classes, under its weights."""
        push = 2 * np.abs(weights).sum(axis=-1, keepdims=True) + 1e-100
        pushed = weights + push * self.kept[rows] if self.kept.any() else weights
        rivals = self.arena.family.best(pushed, without=self.arena.atom)
        return np.asarray(self.actions[rows] - rivals.astype(np.float64))


def cover_of(arena: Arena, enough: Callable[[Mask, int], bool]) -> Cover | None:
    """Stretches of paths grow until `enough(part, classes so far)`. Other families are listed.

    None if that takes too many classes.
    """
    family, atom = arena.family, arena.atom
    if isinstance(family, Paths):
        if (parts := _stretches(arena, family, enough)) is None:
            return None
        actions = family.best(parts.astype(np.float64))
        return Cover(arena, parts, actions, actions & ~parts)
    if isinstance(family, Quotas):
        others = Quotas(
            family.size, [np.delete(range(family.size), atom).tolist()], family.take - 1
        )
        if others.count > MAX_SETS:
            return None
        actions = others.listed | (np.arange(family.size) == atom)
        return Cover(arena, actions, actions, others.listed)
    actions = family.listed[family.listed[:, atom]]
    return Cover(arena, actions, actions, np.zeros_like(actions))


@dataclass(frozen=True, slots=True)
class _Stretch:
    part: Mask
    first: int
    last: int
    backwards: bool  # whether it grows at its start next

    def longer(self, family: Paths) -> Iterator["_Stretch"]:
        """One edge longer, in every way at one end. Nothing if it is a whole path."""
        backwards = self.first > 0 and (self.backwards or self.last == family.sink)
        for atom, tail, head in family.edges:
            if head == self.first if backwards else tail == self.last:
                part = self.part.copy()
                part[atom] = True
                yield _Stretch(part, min(tail, self.first), max(head, self.last), not backwards)


def _stretches(arena: Arena, family: Paths, enough: Callable[[Mask, int], bool]) -> Mask | None:
    """Every path through the atom includes exactly one of these, and each has a detour.

    The stretch that leads its best detour by most under the prior grows first.
    """
    means = np.array([signal.expectation for signal in arena.view.values()])
    detour = np.where(np.eye(family.sink + 1), 0.0, -np.inf)
    for edge, tail, head in family.edges:
        if edge == arena.atom:
            growing = [(0.0, 0, _Stretch(np.arange(family.size) == edge, tail, head, True))]
        else:
            detour[:, head] = np.maximum(detour[:, head], detour[:, tail] + means[edge])
    parts: list[Mask] = []
    tickets = itertools.count(1)
    while growing:
        count, stretch = len(parts) + len(growing), heapq.heappop(growing)[2]
        if count > MAX_SETS:
            return None
        ends = stretch.first, stretch.last
        if ends == (0, family.sink) or (detour[ends] > -np.inf and enough(stretch.part, count)):
            parts.append(stretch.part)
            continue
        for longer in stretch.longer(family):
            lag = detour[longer.first, longer.last] - means @ longer.part
            heapq.heappush(growing, (round(lag, 12), next(tickets), longer))
    return np.array(parts)
