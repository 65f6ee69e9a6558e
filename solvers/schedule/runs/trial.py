"""Plays many runs in batches, and keeps their regret, samples and gaps."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.intervals import Interval, Tally, tally
from solvers.model.instance import Atom
from solvers.schedule.plan import Schedule
from solvers.schedule.replies.tails import quantile_nodes
from solvers.schedule.runs.gaps import Finding, ObservedGap, Watch, commonest, judge
from solvers.schedule.runs.players import Stretch
from solvers.schedule.runs.tape import Tape, distinct_marks
from solvers.schedule.scheduler import Script, all_depths
from solvers.thompson.sampling import prior_rates
from solvers.types import Floats, Mask, Name, Record

CURVE_POINTS = 30  # on a logarithmic scale, and as many on a linear one
BATCH_NUMBERS = 4_000_000  # held at once for a batch of runs, and again for all the gaps
MOST_ACTIONS = 100  # told apart in one round
TALLIED_ROUNDS = 1e140  # longer totals are scaled down, so that their squares do not overflow
RANGE_SCORE = 7.5  # a rate lies further out with probability 1e-13

Player = Callable[[Tape], Iterator[Stretch]]


class RegretPoint(Interval):
    """The expected reward lost to the best action, up to and including this round."""

    round: float


class SampleCount(Interval):
    """The mean count at the end, history included."""

    least: int


class Outcome(Record):
    runs: int
    batched: bool = Field(description="Whether learners read their data only between batches.")
    regret: list[RegretPoint]
    samples: dict[Name, SampleCount]
    gaps: list[ObservedGap] = Field(description="Empty when the true rates are fixed.")


@dataclass(frozen=True, slots=True)
class World:
    """Where the true rates come from: these priors, unless they are fixed."""

    atoms: Sequence[Atom]
    fixed: Floats | None = None

    def rates(self, runs: int, rng: np.random.Generator) -> Floats:
        if self.fixed is not None:
            return np.tile(self.fixed, (runs, 1))
        return prior_rates(self.atoms, runs, rng)

    @property
    def ranges(self) -> Floats:
        nodes = [quantile_nodes(atom.prior, np.array([RANGE_SCORE])) for atom in self.atoms]
        return np.array([(values[0], values[-1]) for values in nodes]).T


class Trial:
    """The first `rounds` rounds of a player, in the plan's instance and from its history."""

    def __init__(self, plan: Schedule, world: World, player: Player, rounds: int) -> None:
        self.plan, self.world, self.player, self.rounds = plan, world, player, rounds
        instance = plan.instance
        shares = np.linspace(0, 1, CURVE_POINTS + 1)[:-1]
        points = np.append(float(rounds) ** shares, rounds * shares)
        self.points = sorted({min(max(round(p), 1), rounds) for p in [*points.tolist(), rounds]})
        self.units = np.maximum(np.array(self.points, dtype=np.float64) / TALLIED_ROUNDS, 1)
        self.marks = [row for stage in plan.stages for row in all_depths(instance, stage)]
        self.history = np.array([float(plan.history.get(name, 0)) for name in instance.names])
        self.largest = int(instance.family.best(np.ones(len(instance.atoms))).sum())
        self.segments = [segment for stage in plan.stages for segment in stage.segments]
        self.legs = sum(len(segment.legs) for segment in self.segments)
        self.watches: dict[int, Watch] = {}
        self.regret, self.samples = Tally(*np.zeros((3, 1))), Tally(*np.zeros((3, 1)))
        self.least = np.full(len(instance.atoms), np.inf)
        self.runs = 0

    def play(self, runs: int, rng: np.random.Generator, budget: Budget) -> "Trial":
        """Plays batches until `runs` are done, or the time is up and at least one batch is."""
        size = self._batch_size()
        while self.runs < runs and not (self.runs and budget.expired):
            tape = Tape(self.world.rates(min(size, runs - self.runs), rng), self.marks, rng)
            if not self._play_batch(tape, budget):
                break
            budget.progress("simulation", self.runs, runs)
        if not self.runs:
            problem = f"The time ran out before the first {min(size, runs)} runs had ended."
            raise InputError("time_limit", problem, "Raise it, or ask for fewer runs or rounds.")
        return self

    def _batch_size(self) -> int:
        atoms = len(self.history)
        signals = (
            sum(len(rule.signals) + 4 * len(s.legs) for rule in s.rules) for s in self.segments
        )
        each = atoms * (distinct_marks(self.marks, atoms).shape[1] + 4) + max(signals, default=0)
        return max(BATCH_NUMBERS // (each + 2 * CURVE_POINTS + MOST_ACTIONS), 1)

    def _play_batch(self, tape: Tape, budget: Budget) -> bool:
        """Gaps take each round as it comes, so a batch that is cut short still adds to them."""
        tape.take(np.broadcast_to(self.history, tape.rates.shape))
        best = (self.plan.instance.family.best(tape.rates) * tape.rates).sum(axis=1)
        curve, lost = np.zeros((len(best), len(self.points))), np.zeros(len(best))
        start = 0
        for stretch in self.player(tape):
            if start >= self.rounds:
                break
            if budget.expired:
                return False
            lengths, end = stretch.script.lengths, start + stretch.rounds
            if end > self.rounds:
                lengths = _first_rounds(lengths, self.rounds - start)
            samples, regrets = _spend(stretch.script, lengths, tape.rates, best)
            for i in range(bisect_right(self.points, start), bisect_right(self.points, end)):
                so_far = _first_rounds(lengths, self.points[i] - start)
                curve[:, i] = lost + (so_far * regrets).sum(axis=1)
            self._watch(stretch, start, tape.rates)
            tape.take(samples)
            lost, start = lost + (lengths * regrets).sum(axis=1), end
        self.regret += tally(curve / self.units)
        self.samples += tally((tape.trials - self.history) / self.units[-1])
        self.least = np.minimum(self.least, tape.trials.min(axis=0))
        self.runs += len(best)
        return True

    def _watch(self, stretch: Stretch, start: int, rates: Floats) -> None:
        family = self.plan.instance.family
        for offset in stretch.watched if self.world.fixed is None else []:
            if (number := start + offset + 1) > self.rounds:
                return
            played = _played(stretch, offset)
            if number not in self.watches:
                room = BATCH_NUMBERS // ((self.legs + 8) * family.size * self.largest)
                actions = commonest(family, played, min(max(room, 4), MOST_ACTIONS))
                self.watches[number] = Watch(number, stretch.stage, stretch.segment, actions)
            self.watches[number].add(played, rates)

    def findings(self) -> list[Finding]:
        instance, ranges, count = self.plan.instance, self.world.ranges, len(self.watches)
        judged = (judge(instance, watch, ranges, count) for watch in self.watches.values())
        return [finding for finding in judged if finding is not None]

    def outcome(self, batched: bool) -> Outcome:
        most = np.array(self.points, dtype=np.float64) / self.units
        regret = self.regret.student().clipped(0, self.largest * most)
        samples = self.samples.student().clipped(0, most[-1])
        curve = [
            RegretPoint(round=float(point), **_scaled(regret.at(i), self.units[i], 0))
            for i, point in enumerate(self.points)
        ]
        counts = {
            name: SampleCount(
                least=int(self.least[i]), **_scaled(samples.at(i), self.units[-1], self.history[i])
            )
            for i, name in enumerate(self.plan.instance.names)
        }
        return Outcome(
            runs=self.runs,
            batched=batched,
            regret=curve,
            samples=counts,
            gaps=[finding.gap for finding in self.findings()],
        )


def _scaled(interval: Interval, factor: float, start: float) -> dict[str, float]:
    return {side: float(start + value * factor) for side, value in interval}


def _first_rounds(lengths: Floats, rounds: int) -> Floats:
    """What is left of each piece when a stretch ends after `rounds`."""
    before = np.cumsum(np.pad(lengths[:, :-1], ((0, 0), (1, 0))), axis=1)
    return np.asarray(np.clip(float(rounds) - before, 0, lengths))


def _played(stretch: Stretch, offset: int) -> Mask:
    """Each run's action. Late rounds are counted from the end, where a double can resolve them."""
    script, remaining = stretch.script, stretch.rounds - 1 - offset
    if offset <= remaining:
        return script.at(float(offset))
    backwards = Script(script.lengths[:, ::-1], script.choices[:, ::-1], script.actions)
    return backwards.at(float(remaining))


def _spend(script: Script, lengths: Floats, rates: Floats, best: Floats) -> tuple[Floats, Floats]:
    """The samples that each run takes, and its regret per round in each piece."""
    samples, regrets = np.zeros(rates.shape), np.zeros(lengths.shape)
    for piece in np.flatnonzero(lengths.any(axis=0)):
        actions = script.actions[script.choices[:, piece]]
        samples += lengths[:, piece, None] * actions
        regrets[:, piece] = best - (actions * rates).sum(axis=1)
    return samples, regrets
