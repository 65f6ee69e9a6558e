"""One atom's stage: climb its ladder, paying for each step with the runs already informed."""

import math
from dataclasses import dataclass

from solvers.errors import InputError
from solvers.model.instance import Instance
from solvers.model.signals import count_signal
from solvers.schedule.funding import Funding, total_log_mass
from solvers.schedule.goal import Built
from solvers.schedule.optimized import proposals
from solvers.schedule.optimized.ladder import build_ladder
from solvers.schedule.optimized.route import Route, cheapest_route
from solvers.schedule.plan import MAX_ROUNDS, Region, Segment, Stage
from solvers.schedule.regions import Part, Population
from solvers.types import Record

RUNGS = 80
MAX_STEPS = 200


class ExploreTask(Record):
    instance: Instance
    slack: float
    atom: str
    sees: dict[str, int]
    depth: int
    rounds: int  # of duty, for runs that go on to be informed
    last_rounds: int  # of duty, for the others
    grain: float  # rounds that are not worth a segment, or a better policy


def explore(task: ExploreTask) -> Built:
    segments = _Climb(task).segments()
    stage = Stage(
        atom=task.atom,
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
        instance = task.instance
        self.task, self.atom = task, instance.index[task.atom]
        self.ladder = build_ladder(instance, task.sees, self.atom, task.slack, RUNGS)
        self.uninformed = Population(instance, task.sees)
        self.knowing = Population(instance, {**task.sees, task.atom: task.depth})
        self.signal = count_signal(instance.atoms[self.atom].prior, task.depth)
        self.log_earnings = self.ladder.log_earnings(self.signal)

    def segments(self) -> list[Segment]:
        """Plans the route afresh at each rung, with the estimates corrected by the last step."""
        rung = self.ladder.seed
        if rung is None:
            raise self._failure()
        segments, correction = [self._seed(rung)], 0.0
        for count in range(MAX_STEPS, -1, -1):
            if rung == self.ladder.top:
                break
            route = self._route(rung, correction, count)
            step = self._step(rung, route)
            correction += max(min(route.log_ratio - step.log_ratio, 2.0), -2.0)
            if (
                step.log_ratio < -0.2
                and (further := self._route(rung, correction, count)).rung > route.rung
            ):
                route, step = further, self._step(rung, further)
            segments += step.segments
            rung = route.rung
        return segments

    def _route(self, rung: int, correction: float, steps_left: int) -> Route:
        task, earnings = self.task, self.log_earnings + correction
        toll = task.grain / task.rounds if steps_left else MAX_ROUNDS
        return cheapest_route(self.ladder, earnings, rung, task.last_rounds / task.rounds, toll)

    def _rounds(self, rung: int) -> int:
        return self.task.last_rounds if rung == self.ladder.top else self.task.rounds

    def _seed(self, rung: int) -> Segment:
        region, rounds = self.ladder.region(rung), self._rounds(rung)
        funding = self._fund(rung, self.uninformed.inside(region), rounds, 0.0)
        if funding.price > 0:
            raise self._failure()
        return _segment(funding, region, rounds, 0.0)

    def _step(self, rung: int, route: Route) -> _Step:
        before, region = self.ladder.region(rung), self.ladder.region(route.rung)
        added = self.uninformed.inside(region, [before])
        log_ratio = total_log_mass(added) - float(self.ladder.log_mass[rung])
        rounds = self.task.rounds if route.jump else self._rounds(route.rung)
        weight = 0.0 if route.jump else math.exp(min(log_ratio, 690))
        funding = self._fund(rung, added, rounds, weight)
        log_ratio = total_log_mass(added) - total_log_mass(self.uninformed.inside(before))
        log_ratio += math.log(funding.price / rounds) if funding.price else -math.inf
        if route.jump and log_ratio > 0:
            share = self.ladder.region(route.rung, -log_ratio)
            segments = [_segment(funding, share, rounds, 1.0), self._grow(route.rung, log_ratio)]
            return _Step(segments, log_ratio)
        if log_ratio + math.log(rounds) > math.log(MAX_ROUNDS):
            raise self._failure()
        needed = rounds * math.exp(log_ratio)
        length = max(rounds, math.ceil(needed))
        return _Step([_segment(funding, region, length, needed / length)], log_ratio)

    def _grow(self, rung: int, rise: float) -> Segment:
        """Phases that take a share exp(-rise) of a rung to all of it."""
        region, rounds = self.ladder.region(rung), self.task.rounds
        funding = self._fund(rung, self.uninformed.inside(region), rounds, rise)
        ratio = max(funding.price / rounds, 1e-100)
        if rise * ratio * rounds > MAX_ROUNDS:
            raise self._failure()
        phases = float(math.ceil(rise / math.log1p(1 / ratio)))
        return _segment(funding, region, rounds, ratio * math.expm1(rise / phases), phases)

    def _fund(self, rung: int, on_duty: list[Part], rounds: int, weight: float) -> Funding:
        """Tries better policies while the price, times `weight`, leaves rounds worth saving."""
        task, action, needs = self.task, self.ladder.action, {self.atom: rounds}
        (informed,) = self.knowing.inside(self.ladder.region(rung))
        setting = proposals.Setting(
            task.instance, task.slack, informed, on_duty, self.knowing.view, self.uninformed.view
        )
        level = self.signal.expectation + float(self.ladder.deficit[rung])
        cards = [proposals.threshold_card(task.instance, self.atom, action, level)]
        best = setting.cheapest(
            proposals.with_cards(task.instance, cards, {self.atom: action}, needs)
        )

        def worth_more() -> bool:
            return best is None or best.price * weight > max(task.grain, rounds)

        if worth_more():
            guess = self._guess(rung, rounds) if best is None else best.price / 3
            joint = setting.cheapest(proposals.on_grid(setting, needs, guess))
            best = min(filter(None, [best, joint]), key=setting.rounds, default=None)
            if worth_more() and (joint is None or joint.price > 20 * rounds):
                cards = proposals.fitted_cards(
                    setting, self.atom, action, proposals.mean_rates(on_duty)
                )
                fitted = proposals.with_cards(task.instance, cards, {self.atom: action}, needs)
                best = setting.cheapest(fitted, than=best)
        if best is None:
            raise self._failure()
        return best

    def _guess(self, rung: int, rounds: int) -> float:
        log_price = self.ladder.log_mass[rung] - self.log_earnings[rung]
        return rounds * float(self.ladder.deficit[rung] + 1e-9) * math.exp(min(log_price, 600))

    def _failure(self) -> InputError:
        problem = f"No schedule of at most {MAX_ROUNDS:g} rounds was found for {self.task.atom!r}."
        return InputError("instance", problem, "Leave it out of the targets, or allow some slack.")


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
