"""What a simulation needs of a prior over loss tables, and the play of Thompson sampling."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from solvers.budget import Budget
from solvers.intervals import Interval
from solvers.types import Floats, Mask

TIE = 1e-12  # a chance this close to the threshold is at the threshold


@dataclass(frozen=True, slots=True)
class Target:
    """The prior's best action A*."""

    loss: Interval
    entropy: Interval
    coordinate_entropy: Interval
    chances: Floats  # that it holds each atom


class Runs(Protocol):
    """A batch of runs. Each has a true table, and a posterior over tables."""

    def choose(self) -> Mask:
        """This round's action in each run: the best action of a table from the posterior."""

    def reveal(self, seen: Mask) -> Floats:
        """Every atom's loss in this round. The posterior learns those that are seen."""

    def best(self) -> Mask:
        """After the last round: the best action of the true table."""


class World(Protocol):
    @property
    def batch(self) -> int:
        """How many runs to play at once."""

    @property
    def cost(self) -> float:
        """Nominal nanoseconds for one round of one run."""

    def start(self, runs: int, rng: np.random.Generator) -> Runs: ...

    def target(self, risk: float, rng: np.random.Generator) -> Target:
        """Each of its intervals fails with probability at most `risk`."""


def play(runs: Runs, rounds: int, full: bool, budget: Budget) -> Floats | None:
    """The regret of each run, or None if time runs out."""
    paid: Floats | float = 0.0
    totals: Floats | float = 0.0
    for _ in range(rounds):
        if budget.expired:
            return None
        actions = runs.choose()
        losses = runs.reveal(actions | full)
        paid += losses * actions
        totals += losses
    return np.asarray((paid - totals * runs.best()).sum(axis=1))


def exactly(value: float) -> Interval:
    return Interval(estimate=value, lower=value, upper=value)


def surprise(chances: Floats) -> Floats:
    """−p ln p."""
    return np.asarray(-chances * np.log(np.clip(chances, 1e-300, 1)) + 0.0)
