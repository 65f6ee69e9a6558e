"""A mixture follows one of its rules at random, and passes with the weight that is left."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from solvers.errors import InputError
from solvers.game.rules.base import MAX_WORK, Moments, Readings
from solvers.game.rules.lottery import Lottery
from solvers.game.rules.partition import Partition
from solvers.game.rules.ranking import Ranking
from solvers.game.rules.scorecards import Scorecards
from solvers.game.rules.table import Table
from solvers.model.signals import View
from solvers.types import Floats, Probability, Record

Rule = Annotated[Lottery | Partition | Ranking | Scorecards | Table, Field(discriminator="kind")]


class WeightedRule(Record):
    weight: Probability
    rule: Rule


def _check(mixture: list[WeightedRule]) -> list[WeightedRule]:
    if sum(part.weight for part in mixture) > 1 + 1e-12:
        raise InputError("weight", "The weights sum to more than 1.", "Use the policy as returned.")
    if len(mixture) > 1 and sum(part.rule.work for part in mixture) > 2 * MAX_WORK:
        problem = "Together the rules are too large to be checked."
        raise InputError("rule", problem, "Use the policy as returned.")
    return mixture


Mixture = Annotated[list[WeightedRule], Field(max_length=2000), AfterValidator(_check)]


def signals(mixture: Sequence[WeightedRule]) -> list[list[str]]:
    return [action for part in mixture for action in part.rule.signals]


def decide(mixture: Sequence[WeightedRule], readings: Readings, runs: int) -> Floats:
    """The probability of each of `signals` in each run."""
    parts = [part.weight * part.rule.decide(readings, runs) for part in mixture]
    return np.hstack([np.zeros((runs, 0)), *parts])


def moments(mixture: Sequence[WeightedRule], view: View) -> Moments:
    """The moments of the mixture, with one row for each action that it recommends."""
    rows: dict[tuple[str, ...], Floats] = {}
    order = {name: i for i, name in enumerate(view)}
    for part in mixture:
        own = part.rule.moments(view)
        for action, row in zip(own.actions, np.column_stack([own.mass, own.moment]), strict=True):
            if part.weight * row[0] > 0:
                key = tuple(sorted(action, key=order.__getitem__))
                rows[key] = rows.get(key, 0.0) + part.weight * row
    table = np.array(list(rows.values())).reshape(len(rows), len(view) + 1)
    return Moments([list(key) for key in rows], table[:, 0], table[:, 1:])
