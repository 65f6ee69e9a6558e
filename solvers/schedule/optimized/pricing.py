"""The estimated rounds of one atom, as a function of its depth."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from solvers.model.priors import Prior
from solvers.model.signals import count_signal
from solvers.schedule.goal import Goal
from solvers.schedule.optimized.ladder import Ladder
from solvers.schedule.optimized.route import cheapest_route
from solvers.schedule.optimized.twins import share_out
from solvers.schedule.plan import MAX_ROUNDS
from solvers.types import MAX_SAMPLES, Record

RESOLVED = 100  # samples beyond this many times a prior's strength are not worth reading
DEPTHS = sorted({min(round(2 ** (step / 3)), MAX_SAMPLES) for step in range(72)})


class Choice(Record):
    """How an atom is explored, along with its twins."""

    twins: list[str]
    action: list[str]
    depth: int  # what its informed runs read
    held: int  # what every run holds after its stage; no more than the history if there is none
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
        """Walks downhill over the depths, in long strides and then short ones."""
        fewest = max(incentives.least, self.history + 1)
        options = sorted(n for n in {*DEPTHS, self.wanted} if n >= fewest)
        found = [self._choice(self.history, self.history)] if self.history else []
        found = [choice for choice in found if choice.held >= incentives.least or not options]

        def loss(choice: Choice) -> float:
            return self._loss(choice, incentives)

        @cache
        def best(index: int) -> Choice:
            """Runs that are reached last need not be explored to the full depth."""
            depth = options[min(max(index, 0), len(options) - 1)]
            helds = sorted({depth, min(depth, max(self.wanted, fewest))})
            return min((self._choice(depth, held) for held in helds), key=loss)

        if options:
            at = bisect_left(options, incentives.start)
            while at < len(options) and loss(best(at)) >= MAX_ROUNDS:
                at += 3
            for stride in (3, 1):
                for step in (-stride, stride):
                    while loss(best(at + step)) < loss(best(at)):
                        at += step
            found.append(best(at))
        return min(found, key=loss)

    def _loss(self, choice: Choice, incentives: Incentives) -> float:
        shared = len(self.action) ** 2  # a slate's top-up samples mostly come along with others
        plays = (1 + len(self.twins)) * max(self.wanted - choice.held, 0) / shared
        own = choice.stage_rounds + incentives.overlap * choice.top_up_rounds + plays
        late = max(choice.held, (choice.held + self.wanted) / 2)
        lost = incentives.worth / choice.held + incentives.late_worth / late
        return own + lost * (self.prior.strength + 1)

    def _choice(self, depth: int, held: int) -> Choice:
        size, seed = 1 + len(self.twins), self.ladder.seed
        rounds = float(size * (held - self.history))
        if rounds and seed is None:
            rounds = MAX_ROUNDS
        elif rounds and seed is not None and seed < self.ladder.top:
            duty = size * (depth - self.history)
            route = cheapest_route(self.ladder, self.log_earnings(depth), seed, rounds / duty)
            rounds = duty * (1 + route.phases)
        return Choice(
            twins=self.twins,
            action=self.action,
            depth=readable(self.prior, depth),
            held=held,
            stage_rounds=min(rounds, MAX_ROUNDS),
            top_up_rounds=min(size * self._top_up(held), MAX_ROUNDS),
        )

    def _top_up(self, held: int) -> float:
        if self.ladder.seed == self.ladder.top or held >= self.wanted:
            return 0.0
        resolved = readable(self.prior, self.wanted)
        levels = [held, *(n for n in DEPTHS[::2] if held < n < resolved), self.wanted]
        log_prices = [-self.log_earnings(n)[-1] for n in levels[:-1]]
        steps = [high - low for low, high in pairwise(levels)]
        with np.errstate(over="ignore"):
            return float(self.ladder.deficit[-1] * (np.exp(log_prices) @ steps))
