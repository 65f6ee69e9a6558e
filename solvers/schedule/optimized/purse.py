"""What the informed runs on each rung of a stage's ladder can pay for."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from solvers.game.rules.scorecards import Card, Limit
from solvers.model.instance import Instance
from solvers.model.screening import Check
from solvers.model.signals import FiniteSignal
from solvers.schedule.funding import FollowUp, Funding, Proposal
from solvers.schedule.optimized import proposals, twins
from solvers.schedule.optimized.ladder import build_ladder
from solvers.schedule.optimized.route import Legs
from solvers.schedule.optimized.screens import legs_of
from solvers.schedule.regions import Part, Population
from solvers.types import Record

RUNGS = 80


class Unaffordable(Exception):
    """No policy was found that pays for a step within the most rounds that a plan may have."""


class ExploreTask(Record):
    instance: Instance
    slack: float
    atom: str
    twins: list[str]
    action: list[str]
    sees: dict[str, int]
    depth: int
    checks: list[Check]  # none if every duty goes to the full depth
    rounds: int  # of each atom's duty, for runs that go on to be informed
    last_rounds: int  # for the others
    further: int  # samples that every run takes after a stage with checks
    grain: float  # rounds that are not worth a segment, or a better policy
    hurry_at: float  # after this time of day, the first policy that pays is good enough

    @property
    def group(self) -> list[str]:
        return [self.atom, *self.twins]

    @property
    def checked(self) -> dict[str, list[Check]]:
        return dict.fromkeys(self.group if self.checks else [], self.checks)


class Purse:
    def __init__(self, task: ExploreTask) -> None:
        instance, self.task = task.instance, task
        self.atom, action = instance.index[task.atom], instance.mask(task.action)
        self.ladder = build_ladder(instance, task.sees, self.atom, task.slack, RUNGS, action)
        self.uninformed = Population(instance, task.sees)
        depths = task.sees | dict.fromkeys(task.group, task.depth)
        self.knowing = Population(instance, depths, task.checked)
        signal, size = self.knowing.view[task.atom], len(task.group)
        assert isinstance(signal, FiniteSignal)
        self.signal, self.sharing = signal, twins.share_out(self.ladder, signal, size)
        self.legs, prior = Legs.single(size * task.rounds), instance.prior(task.atom)
        if task.checks:
            self.legs = legs_of(prior, task.checks, size)
        rounds, means = self.legs.rounds * self.legs.chances / size, prior.mean + self.legs.rises
        self.follow_ups = [FollowUp(*leg) for leg in zip(rounds[1:], means[1:], strict=True)]

    def fund(self, rung: int, on_duty: Sequence[Part], rounds: int, weight: float) -> Funding:
        """Tries better policies while the price, times `weight`, leaves rounds worth saving."""
        task = self.task
        (informed,) = self.knowing.inside(self.ladder.region(rung))
        setting = proposals.Setting(
            task.instance,
            task.slack,
            informed,
            on_duty,
            self.knowing.view,
            self.uninformed.view,
            self.follow_ups,
        )
        best, trifle = None, max(task.grain, self.legs.rounds[1:].sum() + rounds * len(task.group))
        for proposal in self._proposals(setting, rung, rounds, weight):
            best = setting.cheapest(proposal, than=best)
            if best and (best.prices.sum() * weight <= trifle or time.time() > task.hurry_at):
                break
        if best is None:
            raise Unaffordable
        return best

    def _proposals(
        self, setting: proposals.Setting, rung: int, rounds: int, weight: float
    ) -> Iterator[Proposal | None]:
        task, instance, action = self.task, self.task.instance, self.ladder.action
        deficit, cut = float(self.ladder.deficit[rung]), float(self.sharing.cuts[rung])
        box = [Limit(atom=task.atom, at_least=max(self.signal.expectation + deficit, cut))]
        threshold = Card(action=instance.named(action), box=box, terms=[])
        yield self._with_cards([threshold], rung, rounds)
        log_price = min(self.ladder.log_mass[rung] - self.sharing.log_earnings[rung], 600)
        price = float(self.ladder.deficit[rung : rung + 2].max()) * math.exp(log_price)
        needs = {instance.index[name]: rounds for name in task.group}
        joint = None  # follow-ups need one duty for each twin
        if not (task.checks and task.twins):
            guess = price * rounds * len(needs)
            tolerance = task.grain / max(guess * weight, 1.0)
            yield (joint := proposals.on_grid(setting, needs, guess, tolerance))
        if joint is None or task.checks or price > proposals.SLOW:
            unseen = {name: self.uninformed.view[name] for name in task.twins}
            alone = replace(setting, informed=Part(0.0, {**setting.informed.view, **unseen}))
            box = [Limit(atom=task.atom, at_least=cut)] if task.twins else []
            debt = proposals.mean_rates(setting.on_duty)
            cards = proposals.fitted_cards(alone, self.atom, action, debt, box)
            yield self._with_cards(cards, rung, rounds)
            stake = price * weight * (self.legs.rounds @ self.legs.chances)
            if not task.twins and action.sum() > 1 and stake > 10 * task.grain:
                yield proposals.over_actions(setting, self.atom, debt, rounds)

    def _with_cards(self, cards: list[Card], rung: int, rounds: int) -> Proposal:
        task, instance = self.task, self.task.instance
        cut, length = float(self.sharing.cuts[rung]), int(self.sharing.queue_lengths[rung])
        action = instance.named(self.ladder.action)
        duties = [
            proposals.fixed_duty(twins.swapped(action, task.atom, name), rounds)
            for name in task.group
        ]
        covers = [instance.mask([name]) for name in task.group]
        return Proposal(twins.for_all(cards, task.group, cut, length), duties, covers)
