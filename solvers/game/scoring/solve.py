"""Solves a game by scorecards: a policy with exact moments, and a reply that bounds every other."""

from dataclasses import dataclass

import numpy as np

from solvers.budget import Budget
from solvers.game.mixture import WeightedRule
from solvers.game.rules.scorecards import Card
from solvers.game.scoring.agent import Agent, answer
from solvers.game.scoring.cover import Game
from solvers.game.scoring.fit import as_rules, fit
from solvers.game.scoring.reply import Answer, ScoredReply
from solvers.game.scoring.slates import Effort, agent_for, best_single, better, fit_tree
from solvers.model.families import Family, Quotas
from solvers.model.signals import View
from solvers.types import Mask

TREE_TOLERANCE = 0.004  # a tree loses more than this to its coarse choice of action
SUM_EXCESS = 0.01  # separate bounds are added up if that is at most this much looser than sampling


@dataclass(frozen=True, slots=True)
class Scored:
    cards: list[Card]
    reply: ScoredReply

    @property
    def rules(self) -> list[WeightedRule]:
        return as_rules(self.cards)


def solve_by_scorecards(
    view: View, family: Family, atom: int, *, slack: float = 0.0, tolerance: float, budget: Budget
) -> Scored:
    """Some action must lack the atom. Part of the budget is left for judging the reply."""
    game = Game(view, family, atom, slack)
    if isinstance(family, Quotas) and len(family.groups) > 1:
        return _solve_own_group(game, tolerance, budget)
    if (action := _only_action(game)) is not None:
        return _solve_one_action(game, action, tolerance, budget)
    return _solve_slates(game, tolerance, budget)


def _solve_own_group(game: Game, tolerance: float, budget: Budget) -> Scored:
    """The other groups add nothing: the planner takes their prior best, and the agent copies it."""
    own = game.among(game.group)
    scored = solve_by_scorecards(
        own.view, own.family, own.atom, slack=own.slack, tolerance=tolerance, budget=budget
    )
    best = game.family.best(np.array([signal.expectation for signal in game.view.values()]))
    others = {name for name in game.named(best) if name not in own.view}
    cards = [
        card.model_copy(
            update={"action": [n for n in game.view if n in others or n in card.action]}
        )
        for card in scored.cards
    ]
    return Scored(cards, scored.reply)


def _only_action(game: Game) -> Mask | None:
    """The action with the atom, if there is just one: it is the best under opposite weights."""
    first = game.family.best(np.zeros(game.family.size), containing=game.atom)
    extremes = np.array([np.where(first, -1.0, 1.0)])
    return first if (game.family.best(extremes, containing=game.atom) == first).all() else None


def _solve_one_action(game: Game, action: Mask, tolerance: float, budget: Budget) -> Scored:
    own = fit(
        game.view,
        game.family,
        game.atom,
        action,
        slack=game.slack,
        tolerance=tolerance,
        budget=budget,
    )
    only = answer(game, action, action - own.rivals.astype(np.int8), own.odds)
    return Scored(own.cards, _reply([only], own.fineness, 0))


def _solve_slates(game: Game, tolerance: float, budget: Budget) -> Scored:
    effort, budget = Effort.within(budget), budget.within(0.75 * budget.remaining)
    tolerance = max(tolerance, effort.tolerance)
    agent = agent_for(game, effort, budget.within(0.3 * budget.remaining))
    single = best_single(game, agent, None, tolerance, budget.within(0.3 * budget.remaining))
    if agent is None:
        return Scored(single.cards, _reply([], 1.0, 0))
    fits = better(
        single, fit_tree(game, agent, None, max(tolerance / 3, TREE_TOLERANCE), effort, budget)
    )
    cards = [card for own in fits for card in own.cards]
    return Scored(cards, _reply(agent.answers(), tolerance / 3, _draws(agent, effort)))


def _draws(agent: Agent, effort: Effort) -> int:
    """As many as fit in about a tenth of the time, or none if one class outweighs the rest."""
    logs = agent.contenders()[1].log_bound
    if np.exp(logs[1:] - logs[:1]).sum() <= SUM_EXCESS:
        return 0
    atoms = np.count_nonzero(agent.scores.any(axis=0))
    cost = len(agent.live) * (1 + atoms / 50) + 20 * atoms
    return int(np.clip(3.5e7 * effort.seconds / cost, 3000, 100_000 * max(effort.seconds, 1)))


def _reply(answers: list[Answer], lattice_tolerance: float, draws: int) -> ScoredReply:
    return ScoredReply(
        kind="scored", answers=answers, lattice_tolerance=lattice_tolerance, draws=draws, seed=0
    )
