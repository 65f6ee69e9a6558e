"""What a planner is asked to cover, and what it hands back."""

from collections.abc import Container
from typing import Self

from pydantic import Field, model_validator

from solvers.game.records import SolvedGame
from solvers.model.instance import Instance
from solvers.schedule.plan import MAX_ROUNDS, LeftOut, Method, Schedule, Stage
from solvers.types import Record


class Goal(Record):
    instance: Instance
    slack: float
    samples: dict[str, int]  # for each target, history included
    history: dict[str, int]
    order: list[str]  # the atoms that the caller wants explored first
    partial: bool  # whether a plan that leaves out some targets is of use

    @model_validator(mode="after")
    def _check(self) -> Self:
        for field in ("samples", "history", "order"):
            self.instance.mask(getattr(self, field), field)
        return self

    @property
    def needed(self) -> dict[str, int]:
        """The samples that each target still lacks."""
        lacking = {name: count - self.history.get(name, 0) for name, count in self.samples.items()}
        return {name: count for name, count in lacking.items() if count > 0}

    def only(self, targets: Container[str]) -> "Goal":
        samples = {name: count for name, count in self.samples.items() if name in targets}
        return self.model_copy(update={"samples": samples})

    def without(self, left_out: list[LeftOut]) -> "Goal":
        """What is still worth planning."""
        if left_out and not self.partial:
            return self.only([])
        return self.only(self.samples.keys() - {entry.atom for entry in left_out})


class Built(Record):
    """What one task adds to a schedule."""

    stages: list[Stage]
    costs: dict[str, float]  # their rounds, by the atom that they are spent on
    failed: list[str] = Field(default_factory=list)  # the atoms that it found no way to pay for

    def __add__(self, other: "Built") -> "Built":
        costs = {
            a: self.costs.get(a, 0.0) + other.costs.get(a, 0.0) for a in self.costs | other.costs
        }
        return Built(
            stages=self.stages + other.stages, costs=costs, failed=self.failed + other.failed
        )

    @staticmethod
    def of(stage: Stage) -> "Built":
        return Built(
            stages=[stage], costs=dict.fromkeys(stage.learns, stage.rounds / len(stage.learns))
        )


class Draft(Record):
    """A schedule that is not yet audited, with what its planner learned."""

    goal: Goal  # without the targets that are left out
    method: Method
    order: list[str]
    depth: int
    stages: list[Stage]
    costs: dict[str, float]  # rounds, by the atom that they are spent on
    relies: dict[str, list[str]]  # the atoms that must be explored before each atom
    games: list[SolvedGame] | None  # None unless the method needed them
    left_out: list[LeftOut]
    hurried: bool = False  # whether time ran short while its stages were built

    @property
    def rounds(self) -> float:
        return sum(stage.rounds for stage in self.stages)

    @property
    def schedule(self) -> Schedule:
        return Schedule(
            format_version=1,
            instance=self.goal.instance,
            slack=self.goal.slack,
            samples=self.goal.samples,
            history=self.goal.history,
            stages=self.stages,
        )


def out_of_reach(atom: str) -> LeftOut:
    reason = f"It looks best so rarely that no schedule within {MAX_ROUNDS:g} rounds was found."
    return LeftOut(atom=atom, rounds=None, reason=reason)


def closure(targets: list[str], relies: dict[str, list[str]]) -> set[str]:
    """The targets, and every atom that they rely on. `relies` is in the order of exploration."""
    needed = set(targets)
    for name in reversed(relies):
        if name in needed:
            needed.update(relies[name])
    return needed
