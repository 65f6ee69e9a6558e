"""The question and the answer of a j-recommendation game."""

from typing import Annotated

from pydantic import Field

from solvers.game.policy import Policy
from solvers.model.instance import Instance
from solvers.model.signals import Samples
from solvers.types import Action, Name, Probability, Record

Tolerance = Annotated[float, Field(ge=1e-12, le=1, description="The relative gap to stop at.")]
Seconds = Annotated[float, Field(gt=0, le=86_400)]


class GameRequest(Record):
    instance: Instance
    atom: Name
    samples: Samples
    order: list[Name] | None = Field(None, description="Atoms after `atom` have no samples.")
    samples_by_atom: dict[Name, Samples] = Field(default_factory=dict)
    tolerance: Tolerance = 1e-3
    time_limit: Seconds = 10.0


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
