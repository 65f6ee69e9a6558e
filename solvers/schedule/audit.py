"""The exact audit: every segment's gaps, and the sample counts, from the schedule alone.

Exploitation has margin >= 0 on any event that the planner knows, so it is left out. The margins
found here are therefore lower bounds, and `bic` is a proof.
"""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from solvers.budget import Budget, Map
from solvers.game import mixture
from solvers.game.rules.base import Moments
from solvers.model.instance import Instance
from solvers.schedule.plan import EVERYWHERE, Schedule, Segment, Stage
from solvers.schedule.regions import Part, Population
from solvers.types import Floats, Mask, Record

GAP_TOLERANCE = 1e-9  # rounding, per unit of the probability of a recommendation
SEGMENTS_PER_TASK = 40


class SegmentGap(Record):
    stage: int
    segment: int
    least_gap: float | None = Field(description="Null if no recommendation has an alternative.")
    recommended: list[str]
    alternative: list[str]


class Audit(Record):
    verdict: Literal["bic", "not_bic"]
    problems: list[str] = Field(description="Why the verdict is not `bic`.")
    segments: list[SegmentGap]
    samples: dict[str, int] = Field(description="Held with probability one, history included.")
    rounds: float


class GapTask(Record):
    instance: Instance
    stages: list[Stage]
    first: int


class Gaps(Record):
    segments: list[SegmentGap]


def audit_plan(plan: Schedule, map: Map = map, budget: Budget = Budget()) -> Audit:
    tasks, segments = list(_tasks(plan)), list[SegmentGap]()
    for done, gaps in enumerate(map(least_gaps, tasks), start=1):
        segments += gaps.segments
        budget.progress("audit", done, len(tasks))
    samples, problems = count_samples(plan)
    problems += [
        f"Stage {gap.stage}, segment {gap.segment}: {gap.recommended} is recommended, but "
        f"{gap.alternative} is better by {-gap.least_gap:.3g}."
        for gap in segments
        if gap.least_gap is not None and not gap.least_gap >= -(plan.slack + GAP_TOLERANCE)
    ]
    return Audit(
        verdict="not_bic" if problems else "bic",
        problems=problems,
        segments=segments,
        samples=samples,
        rounds=float(plan.length),
    )


def _tasks(plan: Schedule) -> Iterator[GapTask]:
    first, size = 0, 0
    for stop, stage in enumerate(plan.stages, start=1):
        size += len(stage.segments)
        if size >= SEGMENTS_PER_TASK or stop == len(plan.stages):
            yield GapTask(instance=plan.instance, stages=plan.stages[first:stop], first=first)
            first, size = stop, 0


def count_samples(plan: Schedule) -> tuple[dict[str, int], list[str]]:
    """The samples that every run ends with, and each place that counts on more than it holds."""
    held = {name: plan.history.get(name, 0) for name in plan.instance.names}
    problems = []
    for number, stage in enumerate(plan.stages):
        problems += _shortfalls(f"Stage {number} reads", stage.sees, held)
        followed = stage.segments[: None if stage.segments[-1].phases > 1 else -1]
        for gains in (segment.gains for segment in followed):  # their runs go on to be informed
            own = {name: held[name] + gains[name] for name in stage.learns}
            problems += _shortfalls(f"Stage {number} reads", stage.learns, own)
        if stage.segments[-1].reach == EVERYWHERE:
            for name, gain in stage.gains.items():
                held[name] += gain
    problems += _shortfalls("The plan promises", plan.samples, held)
    return held, list(dict.fromkeys(problems))


def _shortfalls(claim: str, wanted: dict[str, int], held: dict[str, int]) -> list[str]:
    return [
        f"{claim} {count} samples of {name!r}, but only {held[name]} are certain."
        for name, count in wanted.items()
        if count > held[name]
    ]


def least_gaps(task: GapTask) -> Gaps:
    found = []
    for number, stage in enumerate(task.stages, start=task.first):
        uninformed = Population(task.instance, stage.sees)
        knowing = Population(task.instance, stage.sees | stage.learns)
        for index, segment in enumerate(stage.segments):
            terms = _terms(stage, segment, *_runs(stage, index, uninformed, knowing))
            actions, means = _conditional_means(task.instance, segment, terms)
            gap, action, rival = _least_gap(task.instance, actions, means)
            found.append(
                SegmentGap(
                    stage=number,
                    segment=index,
                    least_gap=gap,
                    recommended=action,
                    alternative=rival,
                )
            )
    return Gaps(segments=found)


def _terms(
    stage: Stage, segment: Segment, informed: list[Part], on_duty: list[Part]
) -> Iterator[tuple[float, Moments]]:
    """What is signalled in a round of the segment, as moments with the logarithm of their scale."""
    busy = sum(duty.rounds for duty in segment.duties) if stage.atom is None else 0
    if free := int(segment.length) - busy:
        for part in informed:
            scale = part.log_mass + math.log(free / segment.length)
            yield scale, mixture.moments(segment.policy, part.view)
    for duty in segment.duties:
        for part in on_duty:
            scale = part.log_mass + math.log(duty.rounds / segment.length)
            yield scale, duty.rule.moments(part.view)


def _runs(
    stage: Stage, index: int, uninformed: Population, knowing: Population
) -> tuple[list[Part], list[Part]]:
    """The informed runs and those on duty, in the first phase. Later phases only scale both."""
    segment = stage.segments[index]
    if stage.atom is None:
        return uninformed.inside(EVERYWHERE), uninformed.inside(EVERYWHERE)
    before = [previous.reach for previous in stage.segments[max(index - 1, 0) : index]]
    informed = [part for region in before for part in knowing.inside(region)]
    if segment.phases > 1:
        growth = (segment.reach.log_share - before[0].log_share) / segment.phases
        log_ratio = growth + math.log(-math.expm1(-growth))
        parts = uninformed.inside(before[0])
        return informed, [Part(part.log_mass + log_ratio, part.view) for part in parts]
    reads = set[str]().union(*(duty.rule.reads for duty in segment.duties))
    on_duty = uninformed.inside(segment.reach, before, reads)
    if segment.bait is not None:
        on_duty += uninformed.inside(segment.bait, [segment.reach, *before], reads)
    return informed, on_duty


def _conditional_means(
    instance: Instance, segment: Segment, terms: Iterator[tuple[float, Moments]]
) -> tuple[Mask, Floats]:
    """Each recommended action, and the mean rates given that it is recommended."""
    remap = {frozenset(entry.signal): frozenset(entry.action) for entry in segment.remap}
    sums: dict[frozenset[str], tuple[float, Floats]] = {}  # a log scale, and [mass, *moment]
    for scale, sent in terms:
        for signal, mass, moment in zip(sent.actions, sent.mass, sent.moment, strict=True):
            if mass > 0:
                action = remap.get(frozenset(signal), frozenset(signal))
                log_mass, row = scale + math.log(mass), np.append(1.0, moment / mass)
                old_scale, old = sums.get(action, (-math.inf, row))
                top = max(old_scale, log_mass)
                sums[action] = top, old * math.exp(old_scale - top) + row * math.exp(log_mass - top)
    shape = len(sums), len(instance.atoms)
    actions = np.array([instance.mask(action) for action in sums], dtype=np.bool_).reshape(shape)
    return actions, np.array([row[1:] / row[0] for _, row in sums.values()]).reshape(shape)


def _least_gap(
    instance: Instance, actions: Mask, means: Floats
) -> tuple[float | None, list[str], list[str]]:
    """The closest rival of any action is the best one, or the best without one of its atoms."""
    least: tuple[float | None, list[str], list[str]] = (None, [], [])
    for atom in [None, *np.flatnonzero(actions.any(axis=0)).tolist()]:
        rows = slice(None) if atom is None else actions[:, atom]
        own, rivals = actions[rows], instance.family.best(means[rows], without=atom)
        gaps = (means[rows] * (own.astype(np.float64) - rivals)).sum(axis=1)
        for row in np.flatnonzero((own != rivals).any(axis=1)):
            if least[0] is None or not gaps[row] >= least[0]:
                least = float(gaps[row]), instance.named(own[row]), instance.named(rivals[row])
    return least
