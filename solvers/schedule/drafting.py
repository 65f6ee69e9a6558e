"""Chooses between the methods' drafts."""

from solvers.budget import Budget, Map
from solvers.errors import InputError
from solvers.schedule.algorithm1 import draft_algorithm1, fewest_rounds
from solvers.schedule.goal import Draft, Goal
from solvers.schedule.optimized.draft import draft_optimized
from solvers.schedule.plan import MAX_ROUNDS, Method


def best_draft(goal: Goal, method: Method, tolerance: float, map: Map, budget: Budget) -> Draft:
    """The optimized method gives way to Algorithm 1 if that covers more, or is shorter."""
    if method == "algorithm1":
        return draft_algorithm1(goal, tolerance, map, budget)
    draft = draft_optimized(goal, map, budget)
    if draft.left_out and (other := _algorithm1_under(MAX_ROUNDS, goal, tolerance, map, budget)):
        return other
    other = _algorithm1_under(draft.rounds, draft.goal, tolerance, map, budget)
    if other is None or other.rounds >= draft.rounds:
        return draft
    return other.model_copy(update={"left_out": draft.left_out})


def _algorithm1_under(
    rounds: float, goal: Goal, tolerance: float, map: Map, budget: Budget
) -> Draft | None:
    """Its draft, unless it fails or surely takes at least so many rounds."""
    try:
        if fewest_rounds(goal, rounds, map, budget) < rounds:
            return draft_algorithm1(goal, tolerance, map, budget)
    except InputError:  # a game is worth too little, or it cannot follow the caller's order
        pass
    return None
