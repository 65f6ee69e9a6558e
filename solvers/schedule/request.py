"""What a user asks of a plan."""

from typing import Annotated, Literal

from pydantic import Field

from solvers.game.records import Seconds, Tolerance
from solvers.model.instance import Instance
from solvers.schedule.plan import Counts, Method, Slack
from solvers.types import MAX_ATOMS, MAX_SAMPLES, Name, Record

Names = Annotated[list[Name], Field(min_length=1, max_length=MAX_ATOMS)]


class PlanRequest(Record):
    instance: Instance
    samples: Annotated[int, Field(ge=1, le=MAX_SAMPLES)] | Counts | Literal["thompson"] = Field(
        description="The samples wanted of each target, a count for each name, "
        "or as many as make Thompson sampling BIC."
    )
    method: Method = "optimized"
    slack: Slack = Field(0.0, description="How far an agent's expected gain may fall below 0.")
    targets: Names | None = Field(None, description="Only these atoms need samples.")
    horizon: Annotated[float, Field(ge=1)] | None = Field(
        None, description="Cover as many targets as fit in this many rounds."
    )
    history: Counts = Field(
        default_factory=dict, description="Samples that the planner already holds in private."
    )
    order: Names | None = Field(None, description="Explore the atoms in this order.")
    tolerance: Tolerance = 1e-3
    time_limit: Seconds = Field(60.0, description="Seconds after which refinement stops.")
