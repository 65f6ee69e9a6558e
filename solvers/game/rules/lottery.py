"""The rule that looks at nothing."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.errors import InputError
from solvers.game.rules.base import BaseRule, Moments, Readings
from solvers.model.signals import View
from solvers.types import Action, Floats

Odds = Annotated[float, Field(gt=0, le=1)]


class Lottery(BaseRule):
    """Recommends each action with a probability in proportion to its odds."""

    kind: Literal["lottery"]
    actions: Annotated[list[Action], Field(min_length=1, max_length=5000)]
    odds: list[Odds]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.odds) != len(self.actions):
            raise InputError("odds", "The lengths differ.", "Give odds for each action.")
        return self

    @property
    def signals(self) -> list[list[str]]:
        return self.actions

    @property
    def reads(self) -> set[str]:
        return set()

    @property
    def total(self) -> bool:
        return True

    def decide(self, readings: Readings, runs: int) -> Floats:
        return np.tile(np.array(self.odds) / sum(self.odds), (runs, 1))

    def moments(self, view: View) -> Moments:
        mass = np.array(self.odds) / sum(self.odds)
        return Moments(self.actions, mass, np.outer(mass, [s.expectation for s in view.values()]))


def always(action: list[str]) -> Lottery:
    return Lottery(kind="lottery", actions=[action], odds=[1.0])
