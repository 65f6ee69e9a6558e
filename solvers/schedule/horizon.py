"""Covers as many targets as fit in a horizon.

The full draft says roughly what each target adds to the others. Fewer targets cost less than
that, since their atoms need not be known as deeply, so each guess is drafted and measured.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import accumulate

from solvers.budget import Budget
from solvers.schedule.goal import Draft, Goal, closure
from solvers.schedule.plan import LeftOut

MAX_EXTRA_DRAFTS = 8


def within_horizon(
    full: Draft, horizon: float, draft_for: Callable[[Goal], Draft], budget: Budget
) -> Draft:
    if full.rounds <= horizon:
        return full
    search = _Search(full, horizon, draft_for)
    ranked = _cheapest_first(full)
    search.take_first(ranked, budget)
    search.take_any([name for name in ranked if name not in search.kept], budget)
    reason = "It does not fit in the horizon."
    left_out = [
        LeftOut(atom=name, rounds=search.added_cost(name), reason=reason)
        for name in ranked
        if name not in search.kept
    ]
    return search.best.model_copy(update={"left_out": left_out + full.left_out})


class _Search:
    def __init__(self, full: Draft, horizon: float, draft_for: Callable[[Goal], Draft]) -> None:
        self.full, self.horizon, self.draft_for = full, horizon, draft_for
        self.kept = frozenset(full.goal.samples.keys() - full.goal.needed.keys())
        self.best = draft_for(full.goal.only(self.kept))
        self.measured = {frozenset(full.goal.samples): full.rounds}

    def attempt(self, names: Iterable[str]) -> float:
        """The rounds with these targets too. They are kept if they fit."""
        targets = self.kept.union(names)
        if targets not in self.measured:
            draft = self.draft_for(self.full.goal.only(targets))
            self.measured[targets] = self.full.rounds if draft.left_out else draft.rounds
            if self.measured[targets] <= self.horizon:
                self.kept, self.best = targets, draft
        return self.measured[targets]

    def take_first(self, ranked: dict[str, float], budget: Budget) -> None:
        """Finds the longest head of the ranking that fits, rescaling the costs by each draft."""
        totals = list(accumulate(ranked.values(), initial=0.0))
        fits, too_many, scale, tries = 0, len(ranked), 1.0, 0
        while too_many - fits > 1 and not (fits and budget.expired):
            guess = bisect_right(totals, self.horizon / scale) - 1
            count = min(max(guess, fits + 1), too_many - 1) if tries < 4 else (fits + too_many) // 2
            rounds, tries = self.attempt(list(ranked)[:count]), tries + 1
            fits, too_many = (count, too_many) if rounds <= self.horizon else (fits, count)
            scale = max(rounds, 1) / max(totals[count], 1)

    def take_any(self, others: list[str], budget: Budget) -> None:
        """Tries the others one by one: all of a few, and of many those that might still fit."""
        few = self.full.method == "optimized" and len(self.full.order) <= MAX_EXTRA_DRAFTS
        for name in sorted(others, key=self.added_cost)[:MAX_EXTRA_DRAFTS]:
            if budget.expired or not (few or self.added_cost(name) < 4 * self.horizon):
                return
            self.attempt([name])

    def added_cost(self, name: str) -> float:
        """As measured if it was drafted with the kept targets, and else as in the full draft."""
        if (rounds := self.measured.get(self.kept | {name})) is not None:
            return rounds - self.best.rounds
        paid = closure([kept for kept in self.kept if kept in self.full.costs], self.full.relies)
        return _cost(self.full, closure([name], self.full.relies) - paid | {name})


def _cost(full: Draft, atoms: Iterable[str]) -> float:
    return math.fsum(full.costs.get(atom, 0.0) for atom in atoms)


def _cheapest_first(full: Draft) -> dict[str, float]:
    """Each next target is the one that adds least, with the atoms that it relies on."""
    needs = {name: closure([name], full.relies) for name in full.goal.needed}
    ranked = dict[str, float]()
    costs = {name: _cost(full, atoms) for name, atoms in needs.items()}
    while costs:
        cheapest = min(costs, key=costs.__getitem__)
        ranked[cheapest], paid = costs.pop(cheapest), needs.pop(cheapest)
        for name in costs:
            if needs[name] & paid:
                needs[name] -= paid
                costs[name] = _cost(full, needs[name])
    return ranked
