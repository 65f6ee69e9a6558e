"""The plan type that both methods build. `scheduler.py` says how it runs.

A plan is a list of stages. A stage with an `atom` spreads that atom's samples over a growing
region of runs. A stage without one tops up many atoms in all runs at once.
"""

import operator
from collections import Counter
from functools import reduce
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.errors import InputError
from solvers.game.mixture import Mixture, Rule
from solvers.game.records import SolvedGame
from solvers.model.instance import Instance
from solvers.model.screening import MAX_CHECKS, Checks
from solvers.thompson.records import Handover
from solvers.types import MAX_ATOMS, MAX_SAMPLES, Action, Count, Name, Record

MAX_ROUNDS = 1e300
MAX_SEGMENTS = 10_000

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

    If the stage's atoms have checks, each phase goes on with a follow-up of so many rounds for
    each later check. In it, the i-th duty takes the i-th atom to that check, if it has passed
    those before.
    """

    length: Whole
    phases: Whole
    reach: Region
    bait: Region | None = None
    policy: Mixture
    duties: Annotated[list[Duty], Field(min_length=1, max_length=2 * MAX_ATOMS)]
    remap: Annotated[list[Remap], Field(max_length=5000)]
    follow_ups: list[Whole] = Field(default_factory=list, max_length=MAX_CHECKS)

    @model_validator(mode="after")
    def _check(self) -> Self:
        whole = all(x.is_integer() for x in [self.length, self.phases, *self.follow_ups])
        _require(whole, "length", "The length and the phases must be whole numbers.")
        fit = sum(duty.rounds for duty in self.duties) <= self.length
        _require(fit, "length", "The duties do not fit in a phase.")
        _require(all(duty.rule.total for duty in self.duties), "duties", "A duty's rule may pass.")
        distinct = len({frozenset(entry.signal) for entry in self.remap}) == len(self.remap)
        _require(distinct, "remap", "A signal is remapped twice.")
        return self

    @property
    def legs(self) -> list[int]:
        """The lengths of the parts of a phase."""
        return [int(self.length), *map(int, self.follow_ups)]

    @property
    def rounds(self) -> int:
        return sum(self.legs) * int(self.phases)

    @property
    def rules(self) -> list[Rule]:
        return [part.rule for part in self.policy] + [duty.rule for duty in self.duties]

    @property
    def covers(self) -> list[set[str]]:
        """The atoms that each duty samples, whatever its rule signals."""
        remap = {frozenset(entry.signal): entry.action for entry in self.remap}
        return [
            set.intersection(*(set(remap.get(frozenset(s), s)) for s in duty.rule.signals))
            for duty in self.duties
        ]

    @property
    def gains(self) -> Counter[str]:
        """The samples that every run on duty takes."""
        gains = Counter[str]()
        for duty, cover in zip(self.duties, self.covers, strict=True):
            gains.update(dict.fromkeys(cover, duty.rounds))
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
    checks: dict[Name, Checks] = Field(
        default_factory=dict,
        max_length=MAX_ATOMS,
        description="Atoms whose sampling stops at the first check that they fail.",
    )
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
            counted = windows.keys() <= self.sees.keys() - self.checks.keys()
            _require(counted, "segments", "A window's atom is unseen, or has checks.")
            grows = (
                before is not None
                and segment.bait is None
                and before.reach.windows == segment.reach.windows
                and (segment.reach.log_share - before.reach.log_share) / segment.phases > 0
            )
            _require(segment.phases == 1 or grows, "segments", "Phases must grow the share alone.")
        self._check_follow_ups()
        return self

    def _check_follow_ups(self) -> None:
        depths, own = self.sees | self.learns, [self.checks.get(name) for name in self.learns]
        ends = all(depths.get(name) == checks[-1].samples for name, checks in self.checks.items())
        _require(ends, "checks", "An atom's last check is not at the depth that rules read.")
        _require(own[1:] == own[:-1], "checks", "Twins have different checks.")
        steps = self.follow_up_rounds
        for segment in self.segments:
            fit = len(segment.follow_ups) == len(steps) and all(
                len(segment.duties) == len(own) and len(own) * rounds <= length
                for rounds, length in zip(steps, segment.follow_ups, strict=True)
            )
            _require(fit, "segments", "The follow-ups do not match the checks and the duties.")

    @property
    def follow_up_rounds(self) -> list[int]:
        """How long each duty lasts in each follow-up."""
        checks = [] if self.atom is None else self.checks.get(self.atom, [])
        return [after.samples - before.samples for before, after in pairwise(checks)]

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
        few = sum(len(stage.segments) for stage in self.stages) <= MAX_SEGMENTS
        _require(few, "stages", f"They have more than {MAX_SEGMENTS:,} segments.")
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
    order: Annotated[list[Name], Field(max_length=MAX_ATOMS)]
    depth: Count = Field(description="The samples per atom in `games`.")
    games: Annotated[list[SolvedGame], Field(max_length=MAX_ATOMS)]
    minimax_parameter: float | None
    rounds: float
    rounds_by_atom: Annotated[dict[Name, float], Field(max_length=MAX_ATOMS)]
    rounds_lower_bound: float = Field(description="No BIC plan covers these targets sooner.")
    lower_bound_atom: Name | None = Field(description="Its cause; null if it comes from counting.")
    left_out: Annotated[list[LeftOut], Field(max_length=MAX_ATOMS)]
    converged: bool = Field(
        description="False if more time might have given fewer rounds or tighter games."
    )
    thompson: Handover
