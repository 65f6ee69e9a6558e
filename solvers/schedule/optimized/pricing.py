"""The estimated rounds of one atom, as a function of its depth."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from pydantic import Field

from solvers.model.priors import Prior
from solvers.model.screening import Check, screen
from solvers.model.signals import count_signal
from solvers.schedule.goal import Goal
from solvers.schedule.optimized.ladder import Ladder
from solvers.schedule.optimized.route import Legs, cheapest_route
from solvers.schedule.optimized.screens import design, legs_of
from solvers.schedule.optimized.twins import share_out
from solvers.schedule.plan import MAX_ROUNDS
from solvers.types import MAX_SAMPLES, Record

RESOLVED = 100  # samples beyond this many times a prior's strength are not worth reading
LEAST_GAIN = 0.03  # of its rounds, that checks must save an atom
DEPTHS = sorted({min(round(2 ** (step / 3)), MAX_SAMPLES) for step in range(72)})


class Choice(Record):
    """How an atom is explored, along with its twins."""

    twins: list[str]
    action: list[str]
    depth: int  # what its informed runs read
    held: int  # what every run holds after its stage; no more than the history if there is none
    checks: list[Check] = Field(default_factory=list)  # if its duties stop early
    counted_from: int = 0  # from this many samples on, a count tells more than the checks do
    read: int = 0  # what later stages must read of that
    stage_rounds: float
    top_up_rounds: float


@dataclass(frozen=True, slots=True)
class Incentives:
    worth: float = 0.0  # the rounds that later stages lose per unit of strength / samples
    late_worth: float = 0.0  # the same for later top-ups, by when it has been topped up too
    overlap: float = 1.0  # how much of its top-up is not hidden behind others
    start: float = 1.0  # the depth to search from
    least: int = 0  # what later atoms need of it
    trifle: float = 0.0  # an atom that costs fewer rounds than this gets no checks


def readable(prior: Prior, held: int, least: int = 0) -> int:
    """How many of `held` samples are worth reading. Tables of all counts take time and memory."""
    return min(held, MAX_SAMPLES, max(least, math.ceil(RESOLVED * (prior.strength + 1))))


class Pricing:
    def __init__(self, goal: Goal, ladder: Ladder, twins: list[str]) -> None:
        atom = goal.instance.atoms[ladder.atom]
        self.ladder, self.twins, self.prior = ladder, twins, atom.prior
        self.action = goal.instance.named(ladder.action)
        self.history, self.wanted = goal.history.get(atom.name, 0), goal.samples.get(atom.name, 0)
        self.log_earnings = cache(self._log_earnings)

    def _log_earnings(self, samples: int) -> np.ndarray:
        signal = count_signal(self.prior, readable(self.prior, samples))
        return share_out(self.ladder, signal, 1 + len(self.twins)).log_earnings

    def choose(self, incentives: Incentives) -> Choice:
        """The best choice without checks."""
        fewest = max(incentives.least, self.history + 1)
        options = sorted(n for n in {*DEPTHS, self.wanted} if n >= fewest)
        found = [self._plain(self.history, self.history)] if self.history else []
        found = [choice for choice in found if choice.held >= incentives.least or not options]
        loss = partial(self._loss, incentives=incentives)

        def at_depth(depth: int) -> Choice:
            """Runs that are reached last need not be explored to the full depth."""
            helds = sorted({depth, min(depth, max(self.wanted, fewest))})
            return min((self._plain(depth, held) for held in helds), key=loss)

        if options:
            found.append(_downhill(at_depth, loss, options, incentives.start))
        return min(found, key=loss)

    def with_checks(self, plain: Choice, incentives: Incentives) -> Choice:
        """A choice whose duties stop early, if that is clearly better than the plain one."""
        trifling = plain.stage_rounds + plain.top_up_rounds <= incentives.trifle
        if self.history or trifling or self.ladder.seed in (None, self.ladder.top):
            return plain
        loss, last = partial(self._loss, incentives=incentives), plain

        def at_depth(depth: int) -> Choice:
            """The checks suit the count that was best at the depth tried before."""
            nonlocal last
            samples = last.held + incentives.overlap * max(self.wanted - last.held, 0)
            if (checks := design(self.prior, self.ladder, depth, samples)) is None:
                return plain.model_copy(update={"stage_rounds": MAX_ROUNDS})
            fewest = max(incentives.least, checks[0].samples)
            helds = sorted(n for n in {*DEPTHS, self.wanted, fewest} if n >= fewest)
            last = _downhill(self._checked(checks), loss, helds, last.held)
            return last

        depths = [n for n in DEPTHS[3::2] if n == readable(self.prior, n)]
        checked = _downhill(at_depth, loss, depths, 2 * plain.depth, strides=(1,), escape=-1)
        gain = loss(plain) - loss(checked)
        return (
            checked
            if gain > LEAST_GAIN * (plain.stage_rounds + plain.top_up_rounds * incentives.overlap)
            else plain
        )

    def _loss(self, choice: Choice, incentives: Incentives) -> float:
        shared = len(self.action) ** 2  # a slate's top-up samples mostly come along with others
        plays = (1 + len(self.twins)) * max(self.wanted - choice.held, 0) / shared
        own = choice.stage_rounds + incentives.overlap * choice.top_up_rounds + plays
        late = max(choice.held, (choice.held + self.wanted) / 2)
        lost = incentives.worth / choice.held + incentives.late_worth / late
        return own + lost * (self.prior.strength + 1)

    def _plain(self, depth: int, held: int) -> Choice:
        size, seed = 1 + len(self.twins), self.ladder.seed
        rounds = float(size * (held - self.history))
        if rounds and seed is None:
            rounds = MAX_ROUNDS
        elif rounds and seed is not None and seed < self.ladder.top:
            duty, earnings = size * (depth - self.history), self.log_earnings(depth)
            route = cheapest_route(self.ladder, earnings, seed, Legs.single(duty), rounds / duty)
            rounds = duty + route.rounds
        return Choice(
            twins=self.twins,
            action=self.action,
            depth=readable(self.prior, depth),
            held=held,
            stage_rounds=min(rounds, MAX_ROUNDS),
            top_up_rounds=self._top_up(held, -math.inf),
        )

    def _checked(self, checks: list[Check]) -> Callable[[int], Choice]:
        """The choice for each count that every run is to hold after the stage."""
        size, depth = 1 + len(self.twins), checks[-1].samples
        earnings = share_out(self.ladder, screen(self.prior, checks).signal, size).log_earnings
        legs, top = legs_of(self.prior, checks, size), float(earnings[-1])
        route = cheapest_route(self.ladder, earnings, self.ladder.seed or 0, legs)
        each = size * (1 + float(self.ladder.deficit[-1]) * math.exp(min(-top, 690)))
        shallower = [n for n in DEPTHS[::2] if n < depth]
        index = bisect_left(shallower, True, key=lambda n: self.log_earnings(n)[-1] >= top)

        def choice(held: int) -> Choice:
            rounds = float(legs.rounds.sum()) + route.rounds + each * (held - checks[0].samples)
            return Choice(
                twins=self.twins,
                action=self.action,
                depth=depth,
                held=held,
                checks=checks,
                counted_from=[*shallower, depth][index],
                stage_rounds=min(rounds, MAX_ROUNDS),
                top_up_rounds=self._top_up(held, top),
            )

        return choice

    def _top_up(self, held: int, least_log_earnings: float) -> float:
        if self.ladder.seed == self.ladder.top or held >= self.wanted:
            return 0.0
        resolved = readable(self.prior, self.wanted)
        levels = [held, *(n for n in DEPTHS[::2] if held < n < resolved), self.wanted]
        log_prices = [-max(self.log_earnings(n)[-1], least_log_earnings) for n in levels[:-1]]
        debts = (1 + len(self.twins)) * self.ladder.deficit[-1] * np.diff(levels)
        with np.errstate(over="ignore"):
            return min(float(np.exp(log_prices) @ debts), MAX_ROUNDS)


def _downhill(
    choose: Callable[[int], Choice],
    loss: Callable[[Choice], float],
    options: Sequence[int],
    start: float,
    strides: Sequence[int] = (3, 1),
    escape: int = 3,
) -> Choice:
    """Walks over rising options, in long strides and then short ones.

    If the start is out of reach, it first moves by `escape` until it is not.
    """
    chosen = cache(choose)

    def at(index: int) -> Choice:
        return chosen(options[min(max(index, 0), len(options) - 1)])

    index = min(bisect_left(options, start), len(options) - 1)
    while 0 <= index < len(options) and loss(at(index)) >= MAX_ROUNDS:
        index += escape
    for stride in strides:
        for step in (-stride, stride):
            while loss(at(index)) > loss(at(index + step)):
                index += step
    return at(index)
