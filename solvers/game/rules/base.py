"""A rule maps posterior means to a recommendation, or passes.

Certificates, audits and planners know a rule only by `decide` and its exact `moments`.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from solvers.model.signals import View
from solvers.types import Floats, Record

MAX_WORK = 2e10  # multiplications in one pass over a rule: a few seconds

Readings = Mapping[str, Floats]  # the posterior mean of every atom, in each run


@dataclass(frozen=True, slots=True)
class Moments:
    """One row for each signal that is sent, with the atoms in the order of the view."""

    actions: list[list[str]]  # an action may occur more than once
    mass: Floats  # P[the signal is sent]
    moment: Floats  # E[rates; the signal is sent]


class BaseRule(Record):
    @property
    @abstractmethod
    def signals(self) -> list[list[str]]:
        """The actions that it may recommend, in the order of `decide` and `moments`."""

    @property
    @abstractmethod
    def reads(self) -> set[str]:
        """The atoms whose posterior means it looks at."""

    @property
    def total(self) -> bool:
        """Whether its form alone shows that it never passes."""
        return False

    @property
    def work(self) -> float:
        """Multiplications, or their like, beyond what the rule's length shows, before any use."""
        return 0.0

    @property
    def steps(self) -> int:
        """About how many numbers one decision works out."""
        return len(self.signals)

    @abstractmethod
    def decide(self, readings: Readings, runs: int) -> Floats:
        """The probability of each signal in each run. What is left of 1 is a pass."""

    @abstractmethod
    def moments(self, view: View) -> Moments:
        """Exact, up to rounding, for any independent signals: not only those it was made for."""
