"""The exact audit: every segment's gaps, and the sample counts, from the schedule alone.

Exploitation has margin >= 0 on any event that the planner knows, so it is left out. The margins
found here are therefore lower bounds, and `bic` is a proof.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Literal

import numpy as np
from pydantic import Field

from solvers.budget import Budget, Map
from solvers.game import mixture
from solvers.game.rules.base import Moments
from solvers.model.instance import Instance
from solvers.model.screening import Checks
from solvers.schedule.plan import EVERYWHERE, Schedule, Segment, Stage
from solvers.schedule.regions import Part, Population
from solvers.types import Floats, Mask, Record

GAP_TOLERANCE = 1e-9  # rounding, per unit of the probability of a recommendation
SEGMENTS_PER_TASK = 40

Term = tuple[float, Moments]  # what is signalled, with the logarithm of its scale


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
    """Gaps mean nothing if a stage reads samples that may not exist, so they are then left out."""
    samples, unfounded = held_samples(plan)
    problems = unfounded + _broken_promises(plan, samples)
    tasks, segments = [] if unfounded else list(_tasks(plan)), list[SegmentGap]()
    for done, gaps in enumerate(map(least_gaps, tasks), start=1):
        segments += gaps.segments
        budget.progress("audit", done, len(tasks))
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
    held, unfounded = held_samples(plan)
    return held, unfounded + _broken_promises(plan, held)


def _broken_promises(plan: Schedule, held: dict[str, int]) -> list[str]:
    return _shortfalls("The plan promises", plan.samples, held)


def held_samples(plan: Schedule) -> tuple[dict[str, int], list[str]]:
    """The samples that every run ends with, and each stage that reads more than it holds."""
    held = {name: plan.history.get(name, 0) for name in plan.instance.names}
    screened = dict[str, Checks]()  # the atoms that every run has sampled until a check failed
    problems = []
    for number, stage in enumerate(plan.stages):
        reads, checks = f"Stage {number} reads", stage.checks
        done = {name for name in checks if checks[name] == screened.get(name)}
        problems += _shortfalls(reads, {a: n for a, n in stage.sees.items() if a not in done}, held)
        informs = stage.segments[-1].phases > 1 or stage.atom in checks
        for segment in stage.segments[: None if informs else -1]:
            problems += _shortfalls(reads, *_learned(stage, segment, held))
        if stage.segments[-1].reach == EVERYWHERE:
            screened |= {name: checks[name] for name in stage.learns if name in checks}
            for name, gain in stage.gains.items():
                held[name] += gain
    return held, list(dict.fromkeys(problems))


def _learned(
    stage: Stage, segment: Segment, held: dict[str, int]
) -> tuple[dict[str, int], dict[str, int]]:
    """What informed runs read of the stage's atoms, and what a run holds after its duties."""
    gains = segment.gains
    wanted, own = stage.learns, {name: held[name] + gains[name] for name in stage.learns}
    for name, cover in zip(stage.learns, segment.covers, strict=False):
        if name in stage.checks and name in cover:  # the follow-ups take it from there
            wanted[name] = stage.checks[name][0].samples
    return wanted, own


def _shortfalls(claim: str, wanted: dict[str, int], held: dict[str, int]) -> list[str]:
    return [
        f"{claim} {count} samples of {name!r}, but only {held[name]} are certain."
        for name, count in wanted.items()
        if count > held[name]
    ]


def least_gaps(task: GapTask) -> Gaps:
    instance, found = task.instance, []
    for number, stage in enumerate(task.stages, start=task.first):
        uninformed = Population(instance, stage.sees, stage.checks)
        knowing = Population(instance, stage.sees | stage.learns, stage.checks)
        for index, segment in enumerate(stage.segments):
            informed, on_duty = _runs(stage, index, uninformed, knowing)
            policy = [(p.log_mass, mixture.moments(segment.policy, p.view)) for p in informed]
            duties = [
                [(p.log_mass, d.rule.moments(p.view)) for p in on_duty] for d in segment.duties
            ]
            legs = [_first_leg(stage, segment, policy, duties)] + [
                chain(policy, _follow_up(stage, segment, leg, duties, knowing))
                for leg in range(len(segment.follow_ups))
            ]
            actions, means = zip(
                *(_conditional_means(instance, segment, t) for t in legs), strict=True
            )
            gap, action, rival = _least_gap(instance, np.vstack(actions), np.vstack(means))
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


def _first_leg(
    stage: Stage, segment: Segment, policy: list[Term], duties: list[list[Term]]
) -> Iterator[Term]:
    """What is signalled in each of the first `length` rounds of a phase."""
    busy = sum(duty.rounds for duty in segment.duties) if stage.atom is None else 0
    if free := int(segment.length) - busy:
        yield from ((scale + math.log(free / segment.length), sent) for scale, sent in policy)
    for duty, terms in zip(segment.duties, duties, strict=True):
        yield from ((scale + math.log(duty.rounds / segment.length), sent) for scale, sent in terms)


def _follow_up(
    stage: Stage, segment: Segment, leg: int, duties: list[list[Term]], knowing: Population
) -> Iterator[Term]:
    """The duties in a round of a follow-up. Only its own atom's mean differs from the first leg."""
    log_share = math.log(stage.follow_up_rounds[leg] / segment.follow_ups[leg])
    for name, terms in zip(stage.learns, duties, strict=True):
        passed, column = knowing.screened[name], list(knowing.view).index(name)
        for scale, sent in terms:
            moment = sent.moment.copy()
            moment[:, column] = sent.mass * passed.means[leg]
            yield (
                scale + log_share + passed.log_chances[leg],
                Moments(sent.actions, sent.mass, moment),
            )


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
    instance: Instance, segment: Segment, terms: Iterator[Term]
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
