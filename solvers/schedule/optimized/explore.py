"""One atom's stage: climb its ladder, paying for each step with the runs already informed."""

import math
from dataclasses import dataclass

from solvers.schedule.funding import Funding, total_log_mass
from solvers.schedule.goal import Built
from solvers.schedule.optimized.proposals import grid_reads
from solvers.schedule.optimized.purse import ExploreTask, Purse, Unaffordable
from solvers.schedule.optimized.route import Route, cheapest_route
from solvers.schedule.plan import MAX_ROUNDS, Region, Segment, Stage

MAX_STEPS = 200
SPARE = -0.2  # a step that needs a smaller log share of its phase than this may go further


def explore(task: ExploreTask) -> Built:
    try:
        segments = _Climb(task).segments()
    except Unaffordable:
        return Built(stages=[], costs={}, failed=task.group)
    stage = Stage(
        atom=task.atom,
        twins=task.twins,
        method="optimized",
        depth=task.depth,
        sees=task.sees,
        segments=segments,
        rounds=float(sum(segment.rounds for segment in segments)),
    )
    return Built.of(stage)


@dataclass(frozen=True, slots=True)
class _Step:
    segments: list[Segment]
    log_ratio: float  # as in `Route`, but measured


class _Climb:
    def __init__(self, task: ExploreTask) -> None:
        self.task, self.purse = task, Purse(task)
        self.ladder, self.runs = self.purse.ladder, self.purse.uninformed

    def segments(self) -> list[Segment]:
        """Plans the route afresh at each rung, with the estimates corrected by the last step."""
        rung = self.ladder.seed
        if rung is None:
            raise Unaffordable
        segments, correction = [self._seed(rung)], 0.0
        for steps_left in range(MAX_STEPS, -1, -1):
            if rung == self.ladder.top:
                break
            route = self._route(rung, correction, steps_left)
            step = self._step(rung, route)
            correction += max(min(route.log_ratio - step.log_ratio, 2.0), -2.0)
            further = self._route(rung, correction, steps_left) if step.log_ratio < SPARE else route
            if further.rung > route.rung:
                route, step = further, self._step(rung, further)
            segments += step.segments
            rung = route.rung
        return segments

    def _route(self, rung: int, correction: float, steps_left: int) -> Route:
        task, earnings = self.task, self.purse.sharing.log_earnings + correction
        toll = task.grain / (task.rounds * len(task.group)) if steps_left else MAX_ROUNDS
        return cheapest_route(self.ladder, earnings, rung, task.last_rounds / task.rounds, toll)

    def _rounds(self, rung: int) -> int:
        return self.task.last_rounds if rung == self.ladder.top else self.task.rounds

    def _seed(self, rung: int) -> Segment:
        region = self.ladder.region(rung)
        funding = self.purse.fund(rung, self.runs.inside(region), self._rounds(rung), 0.0)
        if funding.price > 0:
            raise Unaffordable
        return _segment(funding, region, funding.busy, 0.0)

    def _step(self, rung: int, route: Route) -> _Step:
        before, region = self.ladder.region(rung), self.ladder.region(route.rung)
        added = self.runs.inside(region, [before], grid_reads(self.runs.view))
        log_ratio = total_log_mass(added) - total_log_mass(self.runs.inside(before))
        if route.jump:
            funding = self.purse.fund(rung, added, self.task.rounds, 0.0)
        else:
            weight = math.exp(min(log_ratio, 690))
            funding = self.purse.fund(rung, added, self._rounds(route.rung), weight)
        log_ratio += math.log(funding.price / funding.busy) if funding.price else -math.inf
        if route.jump and log_ratio > 0:
            share = _segment(funding, self.ladder.region(route.rung, -log_ratio), funding.busy, 1.0)
            return _Step([share, self._grow(route.rung, log_ratio)], log_ratio)
        if log_ratio + math.log(funding.busy) > math.log(MAX_ROUNDS):
            raise Unaffordable
        needed = funding.busy * math.exp(log_ratio)
        length = max(funding.busy, math.ceil(needed))
        return _Step([_segment(funding, region, length, needed / length)], log_ratio)

    def _grow(self, rung: int, rise: float) -> Segment:
        """Phases that take a share exp(-rise) of a rung to all of it."""
        region = self.ladder.region(rung)
        funding = self.purse.fund(rung, self.runs.inside(region), self.task.rounds, rise)
        if rise * funding.price > MAX_ROUNDS:
            raise Unaffordable
        ratio = max(funding.price / funding.busy, 1e-100)
        phases = float(math.ceil(rise / math.log1p(1 / ratio)))
        return _segment(funding, region, funding.busy, ratio * math.expm1(rise / phases), phases)


def _segment(
    funding: Funding, reach: Region, length: int, share: float, phases: float = 1.0
) -> Segment:
    return Segment(
        length=float(length),
        phases=phases,
        reach=reach,
        policy=funding.policy(share),
        duties=funding.proposal.duties,
        remap=funding.remap,
    )
