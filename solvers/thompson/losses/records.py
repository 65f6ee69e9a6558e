"""What is asked and answered about Thompson sampling's regret."""

from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.errors import InputError
from solvers.intervals import Interval
from solvers.model.actions import Actions, Single, positions, refuse_repeats
from solvers.model.families import Family
from solvers.model.instance import Atoms
from solvers.types import MAX_ATOMS, Name, Probability, Record, Seed

MAX_ROUNDS = 1_000_000
MAX_RUNS = 10_000_000
MAX_TABLES = 100_000
MAX_LOSSES = 5_000_000  # in all tables together

Feedback = Literal["full", "bandit", "semi_bandit"]
Row = Annotated[list[Probability], Field(min_length=1, max_length=MAX_ATOMS)]


class IndependentLosses(Record):
    """Each atom has a rate, drawn from its prior, and loses 0 or 1 in each round.

    Under `loss_rates` it is the chance of losing 1. Under `success_rates` it is that of losing 0.
    """

    kind: Literal["loss_rates", "success_rates"]
    atoms: Atoms

    @property
    def names(self) -> list[str]:
        return [atom.name for atom in self.atoms]


class LossTable(Record):
    weight: Annotated[float, Field(ge=0, le=1e15, description="Relative to the other tables.")]
    losses: Annotated[list[Row], Field(min_length=1, max_length=MAX_ROUNDS)] = Field(
        description="A row for each round, with a loss in [0, 1] for each atom."
    )


class LossTables(Record):
    """One of the tables is drawn, so losses may be correlated across atoms and rounds."""

    kind: Literal["tables"]
    names: Annotated[list[Name], Field(min_length=1, max_length=MAX_ATOMS)]
    tables: Annotated[list[LossTable], Field(min_length=1, max_length=MAX_TABLES)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        rounds, size = len(self.tables[0].losses), len(self.names)
        if len(self.tables) * rounds * size > MAX_LOSSES:
            raise InputError("tables", "They are too large.", f"Give at most {MAX_LOSSES} losses.")
        for i, table in enumerate(self.tables):
            if len(table.losses) != rounds or any(len(row) != size for row in table.losses):
                remedy = f"Give every table {rounds} rows of {size} losses, one for each name."
                raise InputError(f"tables.{i}.losses", "The table has another shape.", remedy)
        if not any(table.weight for table in self.tables):
            raise InputError("tables", "Every weight is 0.", "Give a table a positive weight.")
        return self


class RegretRequest(Record):
    prior: Annotated[IndependentLosses | LossTables, Field(discriminator="kind")]
    actions: Actions = Field(default_factory=lambda: Single(kind="single"))
    feedback: Feedback
    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] | None = Field(
        None, description="T, which counts the history. Tables have their own."
    )
    threshold: Annotated[float, Field(ge=0, lt=1)] = Field(
        0.0, description="γ: an atom whose chance of being in the best action is no more is unused."
    )
    history: Annotated[list[dict[Name, Probability]], Field(max_length=MAX_ROUNDS)] = Field(
        default_factory=list, description="The losses seen so far: {name: loss} for each round."
    )
    runs: Annotated[int, Field(ge=30, le=MAX_RUNS)] | None = Field(
        None, description="By default none if the exact value is cheap, else a few seconds' worth."
    )
    confidence: Annotated[float, Field(ge=0.5, le=1 - 1e-9)] = 0.99
    seed: Seed = 0
    time_limit: Annotated[float, Field(gt=0, le=3600)] = 60.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = self.prior.names
        refuse_repeats(names, "prior")
        for unused in (
            name for name, used in zip(names, self.family.used, strict=True) if not used
        ):
            problem = f"The atom {unused!r} is in no action."
            raise InputError("actions", problem, "Add it to an action, or remove it.")
        if self.feedback == "bandit" and self.largest_action > 1:
            problem = "Bandit feedback is for actions of one atom."
            raise InputError("feedback", problem, "Use semi_bandit.")
        if self.threshold * len(names) >= 1:
            problem = "It could rule out every action."
            raise InputError("threshold", problem, f"Keep it below 1/{len(names)}.")
        self._check_rounds()
        for i, seen in enumerate(self.history):
            positions(self.index, seen, f"history.{i}")
        return self

    def _check_rounds(self) -> None:
        if self.rounds is None and isinstance(self.prior, IndependentLosses):
            raise InputError("rounds", "It is missing.", "Give the number of rounds.")
        if self.rounds not in (None, self.horizon):
            raise InputError("rounds", f"The tables have {self.horizon} rounds.", "Leave it out.")
        if len(self.history) >= self.horizon:
            remedy = f"Give fewer than {self.horizon} rounds of history."
            raise InputError("history", "No round is left to play.", remedy)

    @property
    def horizon(self) -> int:
        if isinstance(self.prior, LossTables):
            return len(self.prior.tables[0].losses)
        return self.rounds or 0

    @property
    def rounds_left(self) -> int:
        return self.horizon - len(self.history)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.prior.names)}

    @cached_property
    def family(self) -> Family:
        family = self.actions.family(self.index)
        if family.used.all() and family.best(np.ones(family.size)).sum() == 1:
            return Single(kind="single").family(self.index)  # one tie rule, however they are stated
        return family

    @cached_property
    def largest_action(self) -> int:
        return int(self.family.best(np.ones(len(self.index))).sum())


class RegretBound(Record):
    name: str
    formula: str
    value: float = Field(description="At the upper ends of the intervals that it uses.")


class Regret(Record):
    """Over the rounds after the history, against the action that is best over all rounds."""

    regret: Interval
    best_loss: Interval = Field(description="E[L*], the expected loss of the best action.")
    entropy: Interval = Field(description="H, of the best action, in nats.")
    coordinate_entropy: Interval = Field(description="Hc = −Σ p ln p over `best_chances`.")
    bounds: list[RegretBound] = Field(description="None are known for a positive threshold.")
    best_chances: dict[Name, float] = Field(description="That the best action holds each atom.")
    rounds: int
    runs: int
    method: Literal["exact", "simulation"]
    confidence: float = Field(description="With which the four intervals hold together.")
    converged: bool = Field(description="False if time ran out before all the runs were made.")
