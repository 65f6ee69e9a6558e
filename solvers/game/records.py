"""The question and the answer of a j-recommendation game."""

from typing import Annotated, Literal

from pydantic import Field

from solvers.game.policy import Policy
from solvers.game.replies import Reply, WeightedAction
from solvers.model.instance import Instance
from solvers.model.signals import Samples
from solvers.types import MAX_ATOMS, Action, Count, Name, Probability, Record

Tolerance = Annotated[float, Field(ge=1e-12, le=1, description="The relative gap to stop at.")]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
GameMethod = Literal["partition", "scorecards", "dense"]


class GameRequest(Record):
    instance: Instance
    atom: Name
    samples: Samples
    order: Annotated[list[Name], Field(max_length=MAX_ATOMS)] | None = Field(
        None, description="Atoms after `atom`, and atoms left out, have no samples."
    )
    samples_by_atom: dict[Name, Samples] = Field(default_factory=dict, max_length=MAX_ATOMS)
    tolerance: Tolerance = 1e-3
    time_limit: Seconds = 10.0
    method: Literal["auto", GameMethod] = "auto"


class Bracket(Record):
    lower: float = Field(description="What the planner's policy guarantees.")
    upper: float = Field(description="The most that the agent's reply concedes.")
    upper_confidence: Probability = Field(description="1 unless `upper` was sampled.")


class Padding(Record):
    action: Action
    probability: float
    padding: float


class SolvedGame(Record):
    """What a plan keeps of a game."""

    atom: Name
    value: Bracket
    padding: list[Padding]
    policy: Policy


class TableRow(Record):
    successes: dict[Name, Count]
    probability: float = Field(description="Of these counts.")
    recommendations: list[WeightedAction]


class GameResult(SolvedGame):
    samples_by_atom: dict[Name, Samples]
    converged: bool = Field(description="Whether upper − lower <= tolerance · upper.")
    method: GameMethod = Field(description="The method that found the policy.")
    agent: Reply = Field(description="The reply that proves `value.upper`.")
    table: list[TableRow] | None = Field(description="The policy in each state, if they are few.")
