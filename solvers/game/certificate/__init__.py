"""Bounds on a game's value from a pair of strategies, without a solver.

A policy's padding for action A is min_B ⟨m_A, 1_A − 1_B⟩, where m_A is the mass-weighted mean of
the rates over the states in which it recommends A. The paddings add up to a lower bound. What the
agent's reply concedes is an upper bound. Nothing here imports a solver.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from solvers.errors import InputError
from solvers.game import mixture
from solvers.game.certificate import listed, scored
from solvers.game.cover import Arena
from solvers.game.game import Game
from solvers.game.mixture import WeightedRule
from solvers.game.records import Bracket, Padding
from solvers.game.replies import Reply, ScoredReply

SMALLEST = 1e-300  # all that underflow can hide
ROUNDING = 1e-14


@dataclass(frozen=True, slots=True)
class Floor:
    """A policy and what it guarantees."""

    rules: list[WeightedRule]
    padding: list[Padding]

    @property
    def value(self) -> float:
        return math.fsum(entry.padding for entry in self.padding)


@dataclass(frozen=True, slots=True)
class Ceiling:
    """A reply and the most that it concedes."""

    reply: Reply
    value: float
    confidence: float = 1.0


def floor(game: Game, rules: Sequence[WeightedRule]) -> Floor:
    moments = mixture.moments(rules, game.view)
    if not moments.actions:
        return Floor([], [])
    actions = game.masks(moments.actions)
    if not (actions[:, game.atom].all() and game.instance.family.allows(actions)):
        problem = f"It recommends something other than an action with {game.name!r}."
        raise InputError("policy", problem, "Solve again.")
    rivals = game.best_rivals(moments.moment / moments.mass[:, None])
    paddings = (moments.moment * (1.0 * actions - rivals)).sum(axis=1)
    rows = zip(moments.actions, moments.mass.tolist(), paddings.tolist(), strict=True)
    return Floor(list(rules), [Padding(action=a, probability=p, padding=x) for a, p, x in rows])


def ceiling(game: Game, reply: Reply) -> Ceiling:
    if isinstance(reply, ScoredReply):
        found = scored.concession(Arena(game.view, game.instance.family, game.atom), reply)
        nothing = found.upper == 0 and game.favourite is None
        return Ceiling(reply, 0.0 if nothing else found.upper + SMALLEST, found.confidence)
    value = listed.concession(game, reply)
    return Ceiling(reply, 0.0 if value is None else value * (1 + ROUNDING) + SMALLEST)


def bracket(low: Floor, high: Ceiling) -> Bracket:
    """The two bounds. They may cross by rounding alone."""
    rounding = ROUNDING * sum(entry.probability * len(entry.action) for entry in low.padding)
    if high.confidence == 1 and low.value > high.value * (1 + 1e-9) + rounding:
        raise ArithmeticError(f"The bounds {low.value!r} and {high.value!r} cross.")
    upper = max(low.value, high.value)
    return Bracket(lower=low.value, upper=upper, upper_confidence=high.confidence)
