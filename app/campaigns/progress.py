"""How far a campaign has come, and what it serves next. Nothing here touches the database.

A campaign is one run of the scheduler. Events close strictly in the order of issue, and only closed
events are used. After each phase the run waits until all events up to the phase's last have closed.
The scheduler sees the history and the plan's own events only: rounds served during a wait would
otherwise sit, still open, among the first samples that the next phase reads.
"""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from app.campaigns.course import Course, Marks
from app.campaigns.records import AfterPlan, CampaignMode
from solvers.schedule import scheduler
from solvers.schedule.plan import Segment
from solvers.thompson.sampling import thompson
from solvers.types import Ints, Mask

Atoms = list[int]  # an action, as positions in the instance


class SampleCounts(BaseModel):
    successes: list[int]
    trials: list[int]

    def add(self, atom: int, reward: int) -> None:
        self.successes[atom] += reward
        self.trials[atom] += 1

    def rows(self, runs: int = 1) -> tuple[Ints, Ints]:
        return np.tile(self.successes, (runs, 1)), np.tile(self.trials, (runs, 1))


class Progress(BaseModel):
    """Stored as JSON beside the events, and written in the same transaction as they are."""

    format_version: Literal[1] = 1
    after: AfterPlan
    issued: int = 0  # events so far; their rounds count from 1
    closed: int = 0  # the events up to this round have closed
    answered: int = 0  # events that were rewarded or cancelled; kept only without a window
    stage: int = 0
    segment: int = 0
    phase: int = 0  # of this segment; each follow-up counts as a phase of its own
    slots: int = 0  # of this phase, served at least once
    owed: int = 0  # slots that were cancelled, and are still to be served again
    barrier: int = 0  # the round of the plan's latest event
    samples: list[int]  # accepted rewards, and those that a window closed as 0
    known: SampleCounts  # history and all closed events
    planned: SampleCounts  # history and the plan's closed events
    marks: Marks  # of `planned`
    frozen: SampleCounts  # `planned` when the segment began
    first: list[int]  # successes at the stage's depths when the phase began

    @classmethod
    def start(cls, course: Course, successes: list[int], after: AfterPlan) -> Self:
        trials = [course.schedule.history.get(name, 0) for name in course.schedule.instance.names]
        known, planned, frozen = (
            SampleCounts(successes=list(successes), trials=list(trials)) for _ in range(3)
        )
        progress = cls(
            after=after,
            samples=[0] * len(trials),
            known=known,
            planned=planned,
            marks=course.history_marks(successes, trials),
            frozen=frozen,
            first=[],
        )
        progress._read_first(course)
        return progress

    def finished(self, course: Course) -> bool:
        return self.stage == len(course.schedule.stages)

    def slots_left(self, course: Course) -> int:
        if self.finished(course):
            return 0
        legs = self._segment(course).legs
        return legs[self.phase % len(legs)] - self.slots

    def plan_rounds(self, course: Course) -> int:
        """How many of the plan's slots have been served."""
        stages = course.schedule.stages
        done = sum(segment.rounds for stage in stages[: self.stage] for segment in stage.segments)
        if not self.finished(course):
            done += sum(segment.rounds for segment in stages[self.stage].segments[: self.segment])
            done += self._phase_start(course)
        return done + self.slots - self.owed

    def mode(self, course: Course) -> CampaignMode:
        """What the next round is served by."""
        if not self.finished(course):
            return "plan" if self.owed or self.slots_left(course) else "wait"
        if self.after != "exploit" and course.thompson_certified:
            return "thompson"
        return "uncertified_thompson" if self.after == "thompson" else "exploit"

    def close(self, course: Course, atoms: Atoms, rewards: Sequence[int], planned: bool) -> None:
        """Takes in the next event in the order of issue. A cancelled one has no atoms."""
        self.closed += 1
        for atom, reward in zip(atoms, rewards, strict=True):
            self.known.add(atom, reward)
            if planned:
                self.planned.add(atom, reward)
                if (depth := self.planned.trials[atom]) in course.last_read[atom]:
                    self.marks[atom][depth] = self.planned.successes[atom]

    def advance(self, course: Course) -> None:
        """Begins the next phase if the wait for this one is over."""
        if self.mode(course) != "wait" or self.closed < self.barrier:
            return
        self.slots, self.phase = 0, self.phase + 1
        if self._phase_start(course) == self._segment(course).rounds:
            self.phase, self.segment = 0, self.segment + 1
            self.frozen = self.planned.model_copy(deep=True)
        if self.segment == len(course.schedule.stages[self.stage].segments):
            self.segment, self.stage = 0, self.stage + 1
            self.marks = [
                {depth: hits for depth, hits in marks.items() if last[depth] >= self.stage}
                for marks, last in zip(self.marks, course.last_read, strict=True)
            ]
        self._read_first(course)

    def take_slots(self, course: Course, script: scheduler.Script, count: int) -> list[Atoms]:
        start = self._phase_start(course) + self.slots
        self.slots += count
        return [_atoms(script.at(offset)[0]) for offset in range(start, start + count)]

    def script(self, course: Course) -> scheduler.Script:
        coins = scheduler.toss(course.secret, self.stage, self.segment, 1, len(self.first))
        depths = scheduler.check_depths(
            course.schedule.instance, course.schedule.stages[self.stage]
        )
        checked = [
            np.array([[marks.get(depth, 0) for marks, depth in zip(self.marks, row, strict=True)]])
            for row in depths.tolist()
        ]
        frozen = scheduler.Frozen(np.array([self.first]), *self.frozen.rows(), checked)
        return scheduler.script(course.schedule, self.stage, self.segment, frozen, coins)

    def outside_plan(self, course: Course, count: int) -> list[Atoms]:
        """Actions for rounds during a wait, or after the plan."""
        instance = course.schedule.instance
        if self.mode(course) in ("wait", "exploit"):
            return [_atoms(scheduler.exploit(instance, *self.known.rows())[0])] * count
        rng = course.thompson_coins(self.issued)
        return [_atoms(action) for action in thompson(instance, *self.known.rows(count), rng)]

    def _segment(self, course: Course) -> Segment:
        return course.schedule.stages[self.stage].segments[self.segment]

    def _phase_start(self, course: Course) -> int:
        legs = self._segment(course).legs
        whole, leg = divmod(self.phase, len(legs))
        return whole * sum(legs) + sum(legs[:leg])

    def _read_first(self, course: Course) -> None:
        if self.finished(course):
            self.first = []
            return
        plan, held = course.schedule, self.planned
        depths = scheduler.depths_read(plan.instance, plan.stages[self.stage]).tolist()
        self.first = [
            (self.marks[atom][depth] if depth else 0)
            if depth <= held.trials[atom]
            else held.successes[atom]
            for atom, depth in enumerate(depths)
        ]


def _atoms(action: Mask) -> Atoms:
    return np.flatnonzero(action).tolist()
