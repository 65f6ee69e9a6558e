"""Audits: exact under the plan's own prior, and by simulation when agents hold another."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from solvers.budget import Budget, Map
from solvers.game.records import Seconds
from solvers.intervals import CONFIDENCE
from solvers.model.instance import Atoms
from solvers.schedule.audit import GAP_TOLERANCE, Audit, audit_plan, count_samples
from solvers.schedule.plan import Plan, Schedule
from solvers.schedule.runs.gaps import Finding, ObservedGap
from solvers.schedule.runs.players import follow
from solvers.schedule.runs.trial import Trial, World
from solvers.schedule.simulation import Runs, refuse_unsound
from solvers.types import Record, Seed

DEFAULT_WORK = 30_000_000  # runs times atoms times segments


class AuditRequest(Record):
    plan: Plan
    beliefs: Atoms | None = Field(
        None, description="The agents' priors. Atoms that are left out keep the plan's."
    )
    runs: Runs | None = Field(None, description="Under `beliefs`. By default, up to 100,000.")
    seed: Seed = 0
    time_limit: Seconds = Field(60.0, description="Seconds after which no more runs are added.")


class BeliefGap(ObservedGap):
    least_gap: float = Field(description="The estimate, under its name in an exact audit.")


class BeliefAudit(Record):
    verdict: Literal["bic", "not_bic", "undecided"]
    problems: list[str] = Field(description="Why the verdict is not `bic`.")
    segments: list[BeliefGap]
    runs: int
    confidence: float


class BeliefTask(Record):
    plan: Schedule
    atoms: Atoms
    runs: Runs
    seed: Seed
    time_limit: float


def audit(request: AuditRequest, map: Map = map, budget: Budget = Budget()) -> Audit | BeliefAudit:
    plan, beliefs = request.plan, request.beliefs or []
    plan.instance.mask([atom.name for atom in beliefs], "beliefs")
    believed = {atom.name: atom for atom in [*plan.instance.atoms, *beliefs]}
    atoms = list(believed.values())
    if atoms == plan.instance.atoms:
        return audit_plan(plan, map, budget)
    work = len(atoms) * max(sum(len(stage.segments) for stage in plan.stages), 1)
    task = BeliefTask(
        plan=plan,
        atoms=atoms,
        runs=request.runs or min(max(DEFAULT_WORK // work, 500), 100_000),
        seed=request.seed,
        time_limit=min(request.time_limit, budget.remaining),
    )
    (result,) = map(audit_beliefs, [task])
    return result


def audit_beliefs(task: BeliefTask) -> BeliefAudit:
    """The rates come from the agents' prior, while the scheduler goes on using the plan's."""
    plan, floor = task.plan, -(task.plan.slack + GAP_TOLERANCE)
    refuse_unsound(plan)
    trial = Trial(plan, World(task.atoms), partial(follow, plan), plan.length)
    trial.play(task.runs, np.random.default_rng(task.seed), Budget().within(task.time_limit))
    findings = trial.findings()
    worst = {
        (finding.gap.stage, finding.gap.segment): finding.gap
        for finding in sorted(findings, key=lambda finding: -finding.gap.upper)
    }
    gaps = [BeliefGap(least_gap=gap.estimate, **dict(gap)) for _, gap in sorted(worst.items())]
    problems = count_samples(plan)[1] + [
        f"Stage {gap.stage}, segment {gap.segment}: {gap.recommended} is recommended, but "
        f"{gap.alternative} is better by {-gap.upper:.3g} to {-gap.lower:.3g}."
        for gap in gaps
        if gap.upper < floor
    ]
    unsettled = {(f.gap.stage, f.gap.segment) for f in findings if not _settled(plan, f, floor)}
    doubt = f"{trial.runs:,} runs do not settle {len(unsettled)} of the {len(gaps)} segments."
    return BeliefAudit(
        verdict="not_bic" if problems else "undecided" if unsettled else "bic",
        problems=problems or ([doubt] if unsettled else []),
        segments=gaps,
        runs=trial.runs,
        confidence=CONFIDENCE,
    )


def _settled(plan: Schedule, finding: Finding, floor: float) -> bool:
    """Every action that was seen clears the floor, and all that the rules can send was seen."""
    watch = finding.watch
    assert watch.stage is not None
    assert watch.segment is not None
    segment = plan.stages[watch.stage].segments[watch.segment]
    remap = {frozenset(entry.signal): entry.action for entry in segment.remap}
    sent = (remap.get(frozenset(s), s) for rule in segment.rules for s in rule.signals)
    seen = {frozenset(plan.instance.named(action)) for action in watch.actions[watch.seen]}
    return finding.least >= floor and not watch.others and all(frozenset(a) in seen for a in sent)
