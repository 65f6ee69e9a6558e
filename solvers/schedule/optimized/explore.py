"""One atom's stage: climb its ladder, paying for each step with the runs already informed."""

import math
from dataclasses import dataclass

import numpy as np

from solvers.schedule.funding import Funding, total_log_mass
from solvers.schedule.goal import Built
from solvers.schedule.optimized.proposals import grid_reads
from solvers.schedule.optimized.purse import ExploreTask, Purse, Unaffordable
from solvers.schedule.optimized.route import Route, cheapest_route, growths
from solvers.schedule.optimized.top_up import TopUpTask, top_up
from solvers.schedule.optimized.twins import swapped
from solvers.schedule.plan import MAX_ROUNDS, Region, Segment, Stage
from solvers.types import Floats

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
        checks=task.checked,
        segments=segments,
        rounds=float(sum(segment.rounds for segment in segments)),
    )
    if not task.further:
        return Built.of(stage)
    after = TopUpTask(
        instance=task.instance,
        slack=task.slack,
        sees=task.sees | stage.learns,
        checks=task.checked,
        needs=dict.fromkeys(task.group, task.further),
        actions={name: swapped(task.action, task.atom, name) for name in task.group},
    )
    return Built.of(stage) + top_up(after)


@dataclass(frozen=True, slots=True)
class _Step:
    segments: list[Segment]
    log_spent: float  # as in `Route`, but measured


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
            correction += max(min(route.log_spent - step.log_spent, 2.0), -2.0)
            spare = step.log_spent < SPARE + math.log(self.purse.legs.rounds.sum())
            further = self._route(rung, correction, steps_left) if spare else route
            if further.rung > route.rung:
                route, step = further, self._step(rung, further)
            segments += step.segments
            rung = route.rung
        return segments

    def _route(self, rung: int, correction: float, steps_left: int) -> Route:
        task, earnings = self.task, self.purse.sharing.log_earnings + correction
        toll, last_share = task.grain if steps_left else MAX_ROUNDS, task.last_rounds / task.rounds
        return cheapest_route(self.ladder, earnings, rung, self.purse.legs, last_share, toll)

    def _rounds(self, rung: int) -> int:
        return self.task.last_rounds if rung == self.ladder.top else self.task.rounds

    def _seed(self, rung: int) -> Segment:
        region = self.ladder.region(rung)
        funding = self.purse.fund(rung, self.runs.inside(region), self._rounds(rung), 0.0)
        if funding.prices.any():
            raise Unaffordable
        return self._segment(funding, region, 0.0)

    def _step(self, rung: int, route: Route) -> _Step:
        before, region = self.ladder.region(rung), self.ladder.region(route.rung)
        added = self.runs.inside(region, [before], grid_reads(self.runs.view))
        log_ratio = total_log_mass(added) - total_log_mass(self.runs.inside(before))
        if route.stride is None:
            rounds, log_weight = self._rounds(route.rung), log_ratio
        else:
            rounds, log_weight = (
                self.task.rounds,
                log_ratio + math.log(route.stride) - route.log_spent,
            )
        funding = self.purse.fund(rung, added, rounds, math.exp(min(log_weight, 600)))
        price = float(funding.prices.sum())
        log_spent = log_ratio + math.log(price) if price else -math.inf
        if route.stride is not None and (rise := log_spent - math.log(route.stride)) > 0:
            share = self._segment(
                funding, self.ladder.region(route.rung, -rise), route.stride / price
            )
            return _Step([share, self._grow(route.rung, rise)], log_spent)
        if log_spent > math.log(MAX_ROUNDS):
            raise Unaffordable
        return _Step(
            [self._segment(funding, region, math.exp(log_spent) / (price or 1))], log_spent
        )

    def _grow(self, rung: int, rise: float) -> Segment:
        """Phases that take a share exp(-rise) of a rung to all of it."""
        region = self.ladder.region(rung)
        funding = self.purse.fund(rung, self.runs.inside(region), self.task.rounds, rise)
        if rise * float(funding.prices.sum()) > MAX_ROUNDS / 100:
            raise Unaffordable
        tried = np.outer(growths(self._least(funding), funding.prices), [1, 1.5, 2, 3, 5]).ravel()
        counts = sorted(set(np.ceil(rise / np.log1p(tried)).tolist()))

        def rounds(phases: float) -> int:
            return int(phases) * sum(map(int, self._lengths(funding, math.expm1(rise / phases))))

        phases = min((n for n in counts if rise / n < 300), key=rounds)
        return self._segment(funding, region, math.expm1(rise / phases), phases)

    def _lengths(self, funding: Funding, ratio: float) -> Floats:
        return np.maximum(np.ceil(funding.prices * ratio), self._least(funding))

    def _least(self, funding: Funding) -> Floats:
        return np.append(funding.busy, self.purse.legs.rounds[1:])

    def _segment(self, funding: Funding, reach: Region, ratio: float, phases: float = 1) -> Segment:
        """For `ratio` runs on duty to each that is informed."""
        needed, lengths = funding.prices * ratio, self._lengths(funding, ratio)
        return Segment(
            length=lengths[0],
            follow_ups=lengths[1:].tolist(),
            phases=float(phases),
            reach=reach,
            policy=funding.policy(float((needed / lengths).max())),
            duties=funding.proposal.duties,
            remap=funding.remap,
        )
