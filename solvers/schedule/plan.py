"""The plan type that both methods build. `scheduler.py` says how it runs.

A plan is a list of stages. A stage with an `atom` spreads that atom's samples over a growing
region of runs. A stage without one tops up many atoms in all runs at once.
"""

import operator
from collections import Counter
from functools import reduce
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.errors import InputError
from solvers.game.mixture import Mixture, Rule
from solvers.game.records import SolvedGame
from solvers.model.instance import Instance
from solvers.thompson.records import Handover
from solvers.types import MAX_ATOMS, MAX_SAMPLES, Action, Count, Name, Record

MAX_ROUNDS = 1e300

Method = Literal["optimized", "algorithm1"]
Slack = Annotated[float, Field(ge=0, le=MAX_ATOMS)]
Whole = Annotated[
    float, Field(ge=1, le=MAX_ROUNDS, description="A whole number, held in a double.")
]
Counts = Annotated[dict[Name, Count], Field(max_length=MAX_ATOMS)]


def _require(holds: bool, field: str, problem: str) -> None:
    if not holds:
        raise InputError(field, problem, "Use the plan as it was returned.")


class Window(Record):
    """Holds when low <= successes + u < high, for the atom's uniform coin u of the stage."""

    low: Annotated[float, Field(ge=0, le=MAX_SAMPLES + 1)]
    high: Annotated[float, Field(ge=0, le=MAX_SAMPLES + 1)]


class Region(Record):
    """The runs that lie in every window, and whose coin of the stage is below exp(log_share)."""

    log_share: Annotated[float, Field(ge=-1e9, le=0)]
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

    @model_validator(mode="after")
    def _check(self) -> Self:
        whole = self.length.is_integer() and self.phases.is_integer()
        _require(whole, "length", "The length and the phases must be whole numbers.")
        fit = sum(duty.rounds for duty in self.duties) <= self.length
        _require(fit, "length", "The duties do not fit in a phase.")
        _require(all(duty.rule.total for duty in self.duties), "duties", "A duty's rule may pass.")
        distinct = len({frozenset(entry.signal) for entry in self.remap}) == len(self.remap)
        _require(distinct, "remap", "A signal is remapped twice.")
        return self

    @property
    def rounds(self) -> int:
        return int(self.length) * int(self.phases)

    @property
    def rules(self) -> list[Rule]:
        return [part.rule for part in self.policy] + [duty.rule for duty in self.duties]

    @property
    def gains(self) -> Counter[str]:
        """The samples that a run on duty takes, whatever its rules signal."""
        remap = {frozenset(entry.signal): entry.action for entry in self.remap}
        gains = Counter[str]()
        for duty in self.duties:
            actions = [set(remap.get(frozenset(signal), signal)) for signal in duty.rule.signals]
            gains.update(dict.fromkeys(set.intersection(*actions), duty.rounds))
        return gains


class SeedPhase(Record):
    """Algorithm 1's first phase for an atom. The logarithms hold what the doubles cannot."""

    epsilon: float = Field(description="The probability of ZEROS, the paper's ε_j.")
    log10_epsilon: float
    seed_probability: float
    log10_seed_probability: float


class Stage(Record):
    atom: Name | None = Field(description="The atom that is explored; null for a top-up.")
    twins: list[Name] = Field(
        default_factory=list,
        max_length=MAX_ATOMS,
        description="Atoms explored along with it, to the same depth.",
    )
    method: Method = Field(description="The method that set this stage's pace.")
    depth: Count = Field(description="How many of the atom's first samples informed runs read.")
    sees: Counts = Field(description="How many of each other atom's first samples rules read.")
    segments: Annotated[list[Segment], Field(min_length=1, max_length=500)]
    rounds: float = Field(description="For the reader. Audits and runs count the segments.")
    seed: SeedPhase | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require(
            self.sees.keys().isdisjoint(self.learns),
            "sees",
            "Only informed runs may read the stage's atom.",
        )
        if self.atom is None:
            plain = [(s.reach, s.bait) for s in self.segments] == [(EVERYWHERE, None)]
            _require(plain, "segments", "A top-up is one segment that reaches every run.")
        for before, segment in zip([None, *self.segments], self.segments, strict=False):
            windows = {**segment.reach.windows, **(segment.bait or EVERYWHERE).windows}
            _require(windows.keys() <= self.sees.keys(), "segments", "A window's atom is unseen.")
            grows = (
                before is not None
                and segment.bait is None
                and before.reach.windows == segment.reach.windows
                and (segment.reach.log_share - before.reach.log_share) / segment.phases > 0
            )
            _require(segment.phases == 1 or grows, "segments", "Phases must grow the share alone.")
        return self

    @property
    def learns(self) -> dict[str, int]:
        """The samples that only informed runs read."""
        return {} if self.atom is None else dict.fromkeys([self.atom, *self.twins], self.depth)

    @property
    def gains(self) -> Counter[str]:
        """The samples that every run reached takes, in whichever segment it is on duty."""
        return reduce(operator.and_, (segment.gains for segment in self.segments))


class LeftOut(Record):
    atom: Name
    rounds: float | None = Field(
        description="About how many rounds it would add; null if no plan can cover it."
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

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require(self.length <= MAX_ROUNDS, "stages", f"They exceed {MAX_ROUNDS:g} rounds.")
        self.instance.mask(self.samples, "samples")
        self.instance.mask(self.history, "history")
        for number, stage in enumerate(self.stages):
            self._check_names(stage, f"stages.{number}")
        return self

    def _check_names(self, stage: Stage, field: str) -> None:
        rules = [rule for segment in stage.segments for rule in segment.rules]
        self.instance.mask(
            set(stage.sees).union(stage.learns, *(rule.reads for rule in rules)), field
        )
        sent = {tuple(signal) for rule in rules for signal in rule.signals}
        sent |= {tuple(entry.action) for segment in stage.segments for entry in segment.remap}
        masks = np.array([self.instance.mask(action, field) for action in sent])
        _require(
            self.instance.family.allows(masks), field, "It uses an action that is not allowed."
        )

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
    converged: bool = Field(
        description="False if more time might have given fewer rounds or tighter games."
    )
    thompson: Handover
