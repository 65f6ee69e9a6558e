"""The plan type that both methods build. `scheduler.py` says how it runs.

A plan is a list of stages. A stage with an `atom` spreads that atom's samples over a growing
region of runs. A stage without one tops up many atoms in all runs at once.
"""

from typing import Annotated, Literal

from pydantic import Field

from solvers.game.mixture import Mixture, Rule
from solvers.game.records import SolvedGame
from solvers.model.instance import Instance
from solvers.types import MAX_ATOMS, MAX_SAMPLES, Action, Count, Name, Record

Method = Literal["optimized", "algorithm1"]
Slack = Annotated[float, Field(ge=0, le=MAX_ATOMS)]
Whole = Annotated[float, Field(ge=1, le=1e300, description="A whole number, held in a double.")]
Counts = Annotated[dict[Name, Count], Field(max_length=MAX_ATOMS)]


class Window(Record):
    """Holds when low <= successes + u < high, for the atom's uniform coin u of the stage."""

    low: Annotated[float, Field(ge=0, le=MAX_SAMPLES + 1)]
    high: Annotated[float, Field(ge=0, le=MAX_SAMPLES + 1)]


class Region(Record):
    """The runs that lie in every window, and whose coin of the stage is below exp(log_share)."""

    log_share: Annotated[float, Field(ge=-1e15, le=0)]
    windows: Annotated[dict[Name, Window], Field(max_length=MAX_ATOMS)]


EVERYWHERE = Region(log_share=0.0, windows={})


class Duty(Record):
    """Rounds that a run on duty must give to a rule that never passes."""

    rounds: Annotated[int, Field(ge=1, le=MAX_SAMPLES)]
    rule: Rule


class Remap(Record):
    """When a rule signals `signal`, the recommendation is `action`."""

    signal: Action
    action: Action


class Segment(Record):
    """`phases` phases of `length` rounds.

    Runs in the previous segment's `reach` are informed, and follow `policy`. The other runs in
    `reach` or `bait` do the `duties`. All else is exploitation. With several phases, the windows
    stay as they were and the share grows by the same factor in each. In a top-up every run does
    the duties, and follows `policy` in the other rounds.
    """

    length: Whole
    phases: Whole
    reach: Region
    bait: Region | None = None
    policy: Mixture
    duties: Annotated[list[Duty], Field(min_length=1, max_length=2 * MAX_ATOMS)]
    remap: Annotated[list[Remap], Field(max_length=5000)]

    @property
    def rounds(self) -> int:
        return int(self.length) * int(self.phases)


class SeedPhase(Record):
    """Algorithm 1's first phase for an atom. The logarithms hold what the doubles cannot."""

    epsilon: float = Field(description="The probability of ZEROS, the paper's ε_j.")
    log10_epsilon: float
    seed_probability: float
    log10_seed_probability: float


class Stage(Record):
    atom: Name | None = Field(description="The atom that is explored; null for a top-up.")
    method: Method = Field(description="The method that set this stage's pace.")
    depth: Count = Field(description="How many of the atom's first samples informed runs read.")
    sees: Counts = Field(description="How many of each other atom's first samples rules read.")
    segments: Annotated[list[Segment], Field(min_length=1, max_length=500)]
    rounds: float = Field(description="For the reader. Audits and runs count the segments.")
    seed: SeedPhase | None = None


class LeftOut(Record):
    atom: Name
    rounds: float | None = Field(
        description="What it costs without a horizon; null if no plan can."
    )
    reason: str


class Schedule(Record):
    """All that the audit and the scheduler read."""

    format_version: Literal[1]
    instance: Instance
    slack: Slack
    samples: Counts = Field(description="The samples promised for each target, history included.")
    history: Counts
    stages: Annotated[list[Stage], Field(max_length=4 * MAX_ATOMS)]

    @property
    def length(self) -> int:
        return sum(segment.rounds for stage in self.stages for segment in stage.segments)


class Plan(Schedule):
    """A schedule, with its games and the figures that explain it."""

    method: Method
    order: list[Name]
    depth: Count = Field(description="The samples per atom in `games`.")
    games: Annotated[list[SolvedGame], Field(max_length=MAX_ATOMS)]
    minimax_parameter: float | None
    rounds: float
    rounds_by_atom: dict[Name, float]
    rounds_lower_bound: float = Field(description="No BIC plan covers these targets sooner.")
    lower_bound_atom: Name | None = Field(description="Its cause; null if it comes from counting.")
    left_out: list[LeftOut]
