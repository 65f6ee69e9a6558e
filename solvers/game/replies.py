"""The agent's replies: a mixture of rivals for each action, or of exchanges for each class."""

from typing import Annotated, Literal

from pydantic import Field

from solvers.model.actions import MAX_SETS
from solvers.types import MAX_ATOMS, Action, Name, Probability, Record, Seed

MAX_DRAWS = 4_000_000


class WeightedAction(Record):
    action: Action
    probability: Probability


class ListedAnswer(Record):
    action: Action
    rivals: list[WeightedAction]


class ListedReply(Record):
    """An action that is not listed gets the answer to the one with the same sampled atoms."""

    kind: Literal["listed"]
    answers: list[ListedAnswer]
    nodes: dict[Name, list[Probability]] = Field(
        description="The upper bound spreads these atoms' posterior means onto these points."
    )


class Exchange(Record):
    """Turns a recommended action into one without the game's atom."""

    drop: Action
    add: Annotated[list[Name], Field(max_length=MAX_ATOMS)]
    probability: Probability


class Answer(Record):
    """What the agent does when the recommendation includes `part`."""

    part: Action
    exchanges: Annotated[list[Exchange], Field(min_length=1)]


class ScoredReply(Record):
    """With top k, a part also answers actions that have only some of its companions and
    otherwise atoms that the reply does not name. With paths, a part is a stretch of road."""

    kind: Literal["scored"]
    answers: Annotated[list[Answer], Field(max_length=MAX_SETS)]
    lattice_tolerance: Annotated[float, Field(gt=0, le=1)]
    draws: Annotated[int, Field(ge=0, le=MAX_DRAWS, description="0 for a bound without sampling.")]
    seed: Seed


Reply = Annotated[ListedReply | ScoredReply, Field(discriminator="kind")]
