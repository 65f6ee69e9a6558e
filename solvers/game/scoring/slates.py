"""Policies that choose among the actions with the atom: a tree picks one, a scorecard decides.

The agent's replies give every sampled state a gain for each action. The tree is grown on those
gains, and the leaves that pick the same action are then fitted together, exactly.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvers.budget import Budget
from solvers.game.certificate.sampling import DRAWN_AT_ONCE
from solvers.game.cover import Arena, cover_of
from solvers.game.rules.base import MAX_WORK
from solvers.game.rules.scorecards import MAX_CARDS, Limit
from solvers.game.scoring.agent import Agent
from solvers.game.scoring.fit import Fit, fit_boxes
from solvers.game.scoring.rivals import Rivals
from solvers.game.scoring.tree import Node, grow
from solvers.game.sketch import Sketch
from solvers.model.families import Family, Quotas
from solvers.model.signals import View
from solvers.types import Floats, Mask

MAX_CHOICES = 64
MAX_SPLIT_ATOMS = 24
FEW_SPARE = 6  # an agent with fewer atoms to swap in concedes too much, so it gets more classes
TRAINING_SEED = 1  # replies are judged on other draws than they were trained on

Box = list[Limit]


@dataclass(frozen=True, slots=True)
class Effort:
    """How much to do. It depends on the time only through powers of 2, so that runs repeat."""

    seconds: float

    @classmethod
    def within(cls, budget: Budget) -> "Effort":
        return cls(2.0 ** math.floor(math.log2(min(max(budget.remaining, 1 / 16), 32))))

    @property
    def classes(self) -> int:
        return int(max(24, 64 * self.seconds))

    @property
    def rounds(self) -> int:
        return int(max(2, math.log2(16 * self.seconds)))

    def states(self, agent: Agent) -> int:
        """How many to draw for the tree."""
        return int(min(16_000 * self.seconds**0.6, DRAWN_AT_ONCE / len(agent.arena.view)))

    @property
    def tolerance(self) -> float:
        """The least that a single scorecard or a lattice should aim for."""
        return 0.002 / self.seconds

    def leaves(self, terms: float) -> int:
        """How many boxes can be fitted, if each costs as much as so many terms."""
        return int(min(3 + 60 * self.seconds / max(terms / 15, 1), 600))


def agent_for(arena: Arena, effort: Effort, budget: Budget) -> Agent | None:
    """The agent after its first steps. None if the actions fall into too many classes."""
    if isinstance(arena.family, Quotas):
        arena = arena.among(_threats(arena, arena.family.take, effort.classes))
    if (cover := cover_of(arena, lambda _, count: count >= effort.classes)) is None:
        return None
    agent = Agent(cover)
    agent.start(budget)
    return agent


def _threats(arena: Arena, take: int, classes: int) -> list[int]:
    """The atoms of its group that the atom beats least often, as many as `classes` allows."""
    others = np.array([i for i in arena.group if i != arena.atom])
    units = np.eye(arena.family.size)
    duels = Sketch(arena.view).steepest(units[arena.atom] - units[others], np.zeros(len(others)))
    count = take
    while count < len(others):
        allowance = classes * (4 if count - take < FEW_SPARE else 1)
        if math.comb(count + 1, take - 1) > allowance:
            break
        count += 1
    return list(others[np.argsort(duels.log_bound, kind="stable")[:count]].tolist())


def greedy(arena: Arena, agent: Agent, means: Floats, read: Sequence[int]) -> Mask:
    """The best action with the atom, given the means of some of the agent's atoms."""
    names = list(agent.arena.view)
    known = {names[i]: means[i] for i in read}
    weights = [known.get(name, signal.expectation) for name, signal in arena.view.items()]
    return arena.family.best(np.array(weights), containing=arena.atom)


def leading_actions(arena: Arena, agent: Agent | None, count: int) -> list[Mask]:
    """The most promising actions for a single scorecard: at least one, and at most `count`."""
    means = np.array([signal.expectation for signal in arena.view.values()])
    actions = []
    if agent is not None:
        tilted = agent.contenders()[1].mean[: 4 * count]
        actions = [greedy(arena, agent, mean, range(len(mean))) for mean in tilted]
    actions.append(arena.family.best(means, containing=arena.atom))
    return list({action.tobytes(): action for action in actions}.values())[:count]


def territories(
    arena: Arena, agent: Agent, effort: Effort, budget: Budget
) -> list[tuple[Mask, list[Box]]]:
    """Actions, each with the boxes in which it is the one to consider. The richest come first."""
    rows, _ = agent.contenders()
    if len(rows) < 2:
        return []
    sampler = agent.sampler(rows)
    drawn = sampler.draw(effort.states(agent), np.random.default_rng([TRAINING_SEED, 1]))
    wins = [(rests.argmax(axis=1), rests.max(axis=1)) for rests in sampler.blocks(drawn.means)]
    winner, best = (np.concatenate(column) for column in zip(*wins, strict=True))
    stakes = np.bincount(winner, drawn.weight * sampler.gain(best))
    choices = np.argsort(-stakes)[: min(MAX_CHOICES, (stakes > 1e-4 * stakes.sum()).sum())]
    if len(choices) < 2:
        return []
    rests = drawn.means @ sampler.rests[choices].T
    gains = drawn.weight[:, None] * sampler.gain(rests)
    sway = sampler.rests[choices].std(axis=0) * drawn.means.std(axis=0)
    most = effort.leaves(np.count_nonzero(sampler.rests[choices[0]]) + len(arena.view) / 20)
    leaves = grow(drawn.means, np.argsort(-sway)[:MAX_SPLIT_ATOMS], gains, most, budget)
    found: dict[bytes, tuple[Mask, list[Box]]] = {}
    for choice in range(len(choices)):
        if own := [leaf for leaf in leaves if leaf.choice == choice]:
            states = np.concatenate([leaf.states for leaf in own])
            weight = drawn.weight[states] * sampler.chance(rests[states, choice]) + 1e-100
            means = weight @ drawn.means[states] / weight.sum()
            action = greedy(arena, agent, means, sampler.read)
            boxes = found.setdefault(action.tobytes(), (action, []))[1]
            boxes += [_box(leaf, list(agent.arena.view)) for leaf in own]
    return list(found.values())


def _box(leaf: Node, names: list[str]) -> Box:
    return [
        Limit(
            atom=names[i],
            at_least=low if math.isfinite(low) else None,
            below=high if math.isfinite(high) else None,
        )
        for i, (low, high) in sorted(leaf.spans.items())
    ]


def best_single(
    arena: Arena, agent: Agent | None, debt: Floats | None, tolerance: float, budget: Budget
) -> Fit:
    fits: list[Fit] = []
    for action in leading_actions(arena, agent, 3):
        rivals = Rivals(arena, action, debt)
        fits.append(fit_boxes(arena.view, rivals, [[]], tolerance, budget))
        if fits[-1].value > 0 and budget.remaining < 0.1:
            break
    return max(fits, key=lambda fit: fit.value)


def fit_tree(
    arena: Arena,
    agent: Agent,
    debt: Floats | None,
    tolerance: float,
    effort: Effort,
    budget: Budget,
) -> list[Fit]:
    """Trains the agent, grows the tree, and fits its actions while time and room last."""
    rng = np.random.default_rng(TRAINING_SEED)
    agent.compete(
        effort.rounds, effort.states(agent) // 2, rng, budget.within(0.4 * budget.remaining)
    )
    fits: list[Fit] = []
    for action, boxes in territories(arena, agent, effort, budget.within(0.3 * budget.remaining)):
        if budget.expired:
            break
        rivals = Rivals(arena, action, debt)
        fit = fit_boxes(arena.view, rivals, boxes, tolerance, budget)
        cards = [card for kept in [*fits, fit] for card in kept.cards]
        if fit.cards and len(cards) <= MAX_CARDS and sum(card.work for card in cards) <= MAX_WORK:
            fits.append(fit)
    return fits


def better(single: Fit, tree: list[Fit]) -> list[Fit]:
    if sum(fit.value for fit in tree) > single.value:
        return tree
    return [single] if single.cards else []


def fit_actions(
    view: View,
    family: Family,
    atom: int,
    *,
    slack: float = 0.0,
    debt: Floats | None = None,
    several: bool = True,
    tolerance: float,
    budget: Budget,
) -> list[Fit]:
    """Like `fit`, but it chooses the action, or with `several` a few on disjoint boxes.

    All the fits' cards together form one rule. The choice does not look at the debt.
    """
    arena, effort = Arena(view, family, atom, slack), Effort.within(budget)
    agent = agent_for(arena, effort, budget.within(0.3 * budget.remaining))
    single = best_single(arena, agent, debt, tolerance, budget)
    if agent is None or not several:
        return better(single, [])
    return better(single, fit_tree(arena, agent, debt, tolerance, effort, budget))
