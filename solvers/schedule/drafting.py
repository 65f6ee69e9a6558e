"""Chooses among drafts: the shorter method, and the most targets that fit a horizon."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cache

from solvers.budget import Budget, Map
from solvers.errors import InputError
from solvers.schedule.algorithm1 import draft_algorithm1, fewest_rounds
from solvers.schedule.goal import Draft, Goal, closure
from solvers.schedule.optimized.draft import draft_optimized
from solvers.schedule.plan import LeftOut, Method


def best_draft(goal: Goal, method: Method, tolerance: float, map: Map, budget: Budget) -> Draft:
    """The optimized method gives way to Algorithm 1 if it fails or is longer."""
    if method == "algorithm1":
        return draft_algorithm1(goal, tolerance, map, budget)
    try:
        draft = draft_optimized(goal, map, budget)
    except InputError as error:
        if (fallback := _algorithm1_if_any(goal, tolerance, map, budget)) is None:
            raise error
        return fallback
    if fewest_rounds(draft.goal, draft.rounds, map, budget) >= draft.rounds:
        return draft
    other = _algorithm1_if_any(draft.goal, tolerance, map, budget)
    if other is None or other.rounds >= draft.rounds:
        return draft
    return other.model_copy(update={"left_out": draft.left_out})


def _algorithm1_if_any(goal: Goal, tolerance: float, map: Map, budget: Budget) -> Draft | None:
    try:
        draft = draft_algorithm1(goal, tolerance, map, budget)
    except InputError:
        return None
    return None if draft.left_out else draft


def within_horizon(full: Draft, horizon: float, draft_for: Callable[[Goal], Draft]) -> Draft:
    """Ranks the targets by what each adds to those before it, and keeps as many as fit."""
    if full.rounds <= horizon:
        return full
    ranked = _cheapest_first(full)
    satisfied = [name for name in full.goal.samples if name not in ranked]

    @cache
    def with_first(count: int) -> Draft:
        return draft_for(full.goal.only(satisfied + ranked[:count]))

    count = bisect_left(range(1, len(ranked)), True, key=lambda n: with_first(n).rounds > horizon)
    draft, paid = with_first(count), closure(ranked[:count], full.relies)
    left_out = [
        LeftOut(
            atom=name,
            rounds=_added_cost(full, name, paid - {name}),
            reason="It does not fit in the horizon.",
        )
        for name in ranked[count:]
    ]
    return draft.model_copy(update={"left_out": left_out + full.left_out})


def _added_cost(full: Draft, name: str, paid: set[str]) -> float:
    return math.fsum(full.costs.get(atom, 0.0) for atom in closure([name], full.relies) - paid)


def _cheapest_first(full: Draft) -> list[str]:
    needs = {name: closure([name], full.relies) for name in full.goal.needed}
    costs = {name: _added_cost(full, name, set()) for name in needs}
    ranked = []
    while costs:
        ranked.append(min(costs, key=costs.__getitem__))
        del costs[ranked[-1]]
        for atom in list(needs[ranked[-1]]):
            for name in costs:
                if atom in needs[name]:
                    needs[name].remove(atom)
                    costs[name] -= full.costs.get(atom, 0.0)
    return ranked
