"""The rule that bins a few atoms, scores each action linearly, and recommends the best.

Scores are sums of products of whole numbers below 2^53, so every machine ranks alike.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.errors import InputError
from solvers.game.rules.base import MAX_WORK, BaseRule, Moments, Readings
from solvers.game.rules.lottery import Odds
from solvers.model.signals import View, bin_of
from solvers.types import Action, Floats, Name, Record

MAX_LEVEL = 10**5
MAX_WEIGHT = 10**7
MAX_OFFSET = 2 * 10**13
WORK_PER_SCORE = 40


class Scale(Record):
    """An atom's level is levels[b] when its posterior mean has passed b of the edges."""

    atom: Name
    edges: Annotated[list[float], Field(max_length=1000)]
    levels: list[Annotated[int, Field(ge=-MAX_LEVEL, le=MAX_LEVEL)]]


class Scoring(Record):
    """Action a scores offsets[a] + weights[a] . levels. The first of the best wins."""

    odds: Odds
    weights: list[list[Annotated[int, Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT)]]]
    offsets: list[Annotated[int, Field(ge=-MAX_OFFSET, le=MAX_OFFSET)]]


@dataclass(frozen=True, eq=False)
class _Choices:
    probability: Floats  # (actions, states)


class Ranking(BaseRule):
    """Draws a scoring in proportion to its odds. If it `may_pass`, a winner must score above 0."""

    kind: Literal["ranking"]
    scales: Annotated[list[Scale], Field(min_length=1, max_length=16)]
    actions: Annotated[list[Action], Field(min_length=1, max_length=200)]
    scorings: Annotated[list[Scoring], Field(min_length=1, max_length=1000)]
    may_pass: bool

    @model_validator(mode="after")
    def _check(self) -> Self:
        count, remedy = len(self.actions), "Use the rule as returned."
        rising = all(a < b for scale in self.scales for a, b in pairwise(scale.edges))
        levelled = all(len(scale.levels) == len(scale.edges) + 1 for scale in self.scales)
        if not (rising and levelled and len(self.reads) == len(self.scales)):
            raise InputError("scales", "The atoms, edges and levels do not match.", remedy)
        for scoring in self.scorings:
            lengths = [len(row) for row in scoring.weights]
            if lengths != [len(self.scales)] * count or len(scoring.offsets) != count:
                raise InputError("scorings", "They do not match the actions and scales.", remedy)
        if self.work > MAX_WORK:
            raise InputError("scales", "They have too many states to be checked.", remedy)
        return self

    @property
    def work(self) -> float:
        states = math.prod(len(scale.levels) for scale in self.scales)
        return WORK_PER_SCORE * states * len(self.actions) * max(len(self.scorings), 50)

    @property
    def signals(self) -> list[list[str]]:
        return self.actions

    @property
    def reads(self) -> set[str]:
        return {scale.atom for scale in self.scales}

    @property
    def total(self) -> bool:
        return not self.may_pass

    @cached_property
    def _choices(self) -> _Choices:
        levels = grid_levels(self.scales)
        probability = np.zeros((len(self.actions), levels.shape[1]))
        for scoring in self.scorings:
            scores = np.array(scoring.weights, dtype=np.float64) @ levels
            scores += np.array(scoring.offsets, dtype=np.float64)[:, None]
            probability += scoring.odds * winners(scores, self.may_pass)
        return _Choices(probability / sum(scoring.odds for scoring in self.scorings))

    def decide(self, readings: Readings, runs: int) -> Floats:
        bins = [bin_of(np.array(scale.edges), readings[scale.atom]) for scale in self.scales]
        states = np.ravel_multi_index(bins, [len(scale.levels) for scale in self.scales])
        return np.asarray(self._choices.probability[:, states].T)

    def moments(self, view: View) -> Moments:
        sums = self._choices.probability @ grid_table(self.scales, view).T
        moment = np.outer(sums[:, 0], [signal.expectation for signal in view.values()])
        names = list(view)
        moment[:, [names.index(scale.atom) for scale in self.scales]] = sums[:, 1:]
        return Moments(self.actions, sums[:, 0], moment)


def winners(scores: Floats, may_pass: bool) -> np.ndarray:
    """Marks the first best row in each column of whole-number scores."""
    untied = scores - (np.arange(1, len(scores) + 1) / 256)[:, None]  # exact below 2^45
    return np.asarray(untied == untied.max(axis=0, initial=0 if may_pass else -np.inf))


def grid_levels(scales: Sequence[Scale]) -> Floats:
    """The levels of every state, of shape (scales, states)."""
    axes = np.meshgrid(*(np.array(s.levels, dtype=np.float64) for s in scales), indexing="ij")
    return np.stack([axis.ravel() for axis in axes])


def grid_table(scales: Sequence[Scale], view: View) -> Floats:
    """For every state, its mass and then E[rate; state] for each scale's atom."""
    bins = [view[scale.atom].bins(np.array(scale.edges)) for scale in scales]
    rows = [
        reduce(np.multiply.outer, [pair[i == raised] for i, pair in enumerate(bins)]).ravel()
        for raised in range(-1, len(scales))
    ]
    return np.stack(rows)
