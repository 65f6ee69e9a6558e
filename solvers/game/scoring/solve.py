"""Solves a game by scorecards: a policy with exact moments, and a reply that bounds every other."""

import numpy as np

from solvers.budget import Budget
from solvers.game import certificate
from solvers.game.certificate import Ceiling, Floor
from solvers.game.cover import Arena
from solvers.game.game import Game
from solvers.game.replies import Answer, ScoredReply
from solvers.game.rules.scorecards import Card
from solvers.game.scoring.agent import Agent, answer
from solvers.game.scoring.fit import as_rules, fit_boxes
from solvers.game.scoring.rivals import Rivals
from solvers.game.scoring.slates import Effort, agent_for, best_single, better, fit_tree
from solvers.model.families import Quotas
from solvers.types import Mask

TREE_TOLERANCE = 0.004  # a tree loses more than this to its coarse choice of action
SUM_EXCESS = 0.01  # separate bounds are added up if that is at most this much looser than sampling
MOST_REFITTED = 8  # classes


def solve_by_scorecards(game: Game, tolerance: float, budget: Budget) -> tuple[Floor, Ceiling]:
    arena = Arena(game.view, game.instance.family, game.atom)
    if isinstance(arena.family, Quotas):
        arena = arena.among(arena.group)
    if (action := _only_action(arena)) is None:
        return _solve_slates(game, arena, tolerance, budget)
    own = fit_boxes(arena.view, Rivals(arena, action), [[]], tolerance, budget)
    only = answer(arena, action, action - own.rivals.astype(np.int8), own.odds)
    return _floor(game, arena, own.cards), _ceiling(game, [only], own.fineness, 0)


def _only_action(arena: Arena) -> Mask | None:
    """The action with the atom, if there is just one: it is the best under opposite weights."""
    first = arena.family.best(np.zeros(arena.family.size), containing=arena.atom)
    last = arena.family.best(np.where(first, -1.0, 1.0), containing=arena.atom)
    return first if (last == first).all() else None


def _floor(game: Game, arena: Arena, cards: list[Card]) -> Floor:
    """Other groups add nothing: the planner takes their prior best, and the agent copies it."""
    instance = game.instance
    best = instance.family.best(instance.prior_means)
    if others := [name for name in instance.named(best) if name not in arena.view]:
        cards = [card.model_copy(update={"action": card.action + others}) for card in cards]
    return certificate.floor(game, as_rules(cards))


def _ceiling(game: Game, answers: list[Answer], fineness: float, draws: int) -> Ceiling:
    reply = ScoredReply(
        kind="scored", answers=answers, lattice_tolerance=fineness, draws=draws, seed=0
    )
    return certificate.ceiling(game, reply)


def _solve_slates(
    game: Game, arena: Arena, tolerance: float, budget: Budget
) -> tuple[Floor, Ceiling]:
    """Part of the budget is left for judging the policy and the reply."""
    effort, search = Effort.within(budget), budget.within(0.7 * budget.remaining)
    tolerance = max(tolerance, effort.tolerance)
    agent = agent_for(arena, effort, search.within(0.3 * search.remaining))
    single = best_single(arena, agent, None, tolerance, search.within(0.3 * search.remaining))
    if agent is None:
        return _floor(game, arena, single.cards), _ceiling(game, [], 1.0, 0)
    tree = fit_tree(arena, agent, None, max(tolerance / 3, TREE_TOLERANCE), effort, search)
    floor = _floor(game, arena, [card for own in better(single, tree) for card in own.cards])
    ceiling = _ceiling(game, agent.answers(), tolerance / 3, _draws(agent, effort))
    if floor.value < (1 - tolerance) * ceiling.value and budget.remaining > effort.seconds / 4:
        refitted = _refit(game, agent, tolerance, effort, budget.within(budget.remaining / 2))
        ceiling = min(ceiling, refitted or ceiling, key=lambda found: found.value)
    return floor, ceiling


def _refit(
    game: Game, agent: Agent, tolerance: float, effort: Effort, budget: Budget
) -> Ceiling | None:
    """If a few classes outweigh the rest, answers each as if it stood alone, by exact moments.

    Chernoff's bound, which the agent starts from, misleads where signals are coarse.
    """
    rows, tilts = agent.contenders()
    weights = np.exp(tilts.log_bound - tilts.log_bound[:1])
    if not len(rows) or weights[MOST_REFITTED:].sum() > weights[:MOST_REFITTED].sum():
        return None
    cover, fineness = agent.cover, tolerance / 3
    for row in rows[:MOST_REFITTED]:
        rivals = Rivals(cover.arena, cover.actions[row], kept=cover.kept[row])
        own = fit_boxes(cover.arena.view, rivals, [[]], tolerance, budget)
        agent.adopt(row, own.rivals, own.odds)
        fineness = min(fineness, own.fineness)
        if budget.expired:
            break
    return _ceiling(game, agent.answers(), fineness, _draws(agent, effort))


def _draws(agent: Agent, effort: Effort) -> int:
    """As many as fit in about a tenth of the time, or none if one class outweighs the rest."""
    logs = agent.contenders()[1].log_bound
    if np.exp(logs[1:] - logs[:1]).sum() <= SUM_EXCESS:
        return 0
    atoms = np.count_nonzero(agent.scores.any(axis=0))
    cost = len(agent.live) * (1 + atoms / 50) + 20 * atoms
    return int(np.clip(3.5e7 * effort.seconds / cost, 3000, 100_000 * max(effort.seconds, 1)))
