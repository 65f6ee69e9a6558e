"""Runs a plan: a pure function of the plan, a segment, the frozen counts and the coins.

It is batched over runs, and its callers own all state. Each atom's samples are numbered in the
order of issue, history first, and rules read only the first so many of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from solvers.game import mixture
from solvers.game.mixture import WeightedRule
from solvers.model.instance import Instance
from solvers.model.screening import MAX_CHECKS, screen
from solvers.model.signals import reading
from solvers.schedule.plan import Region, Schedule, Segment, Stage
from solvers.types import Floats, Ints, Mask


@dataclass(frozen=True, slots=True)
class Coins:
    """Uniform on [0, 1), one row for each run."""

    share: Floats  # the same throughout a stage
    jitter: Floats  # (runs, atoms); the same throughout a stage
    shift: Floats  # where in a phase the duties start
    pick: Floats  # which signal a rule sends


def toss(seed: int, stage: int, segment: int, runs: int, atoms: int) -> Coins:
    lasting = np.random.Generator(np.random.PCG64([stage, 0, seed])).random((runs, atoms + 1))
    fresh = np.random.Generator(np.random.PCG64([stage, segment + 1, seed])).random((runs, 2))
    return Coins(lasting[:, 0], lasting[:, 1:], fresh[:, 0], fresh[:, 1])


@dataclass(frozen=True, slots=True)
class Frozen:
    """Counts of shape (runs, atoms)."""

    # Successes among the first `depths_read` samples. The stage's own atoms are read only by
    # informed runs, which hold that many; elsewhere any count up to the depth will do.
    first: Ints
    # All that was known when the segment began, which includes what `first` reads of other atoms.
    successes: np.ndarray
    trials: np.ndarray
    # Successes at each row of `check_depths`. Any count will do at a check that is not reached.
    checked: Sequence[Ints] = ()


@dataclass(frozen=True, slots=True)
class Script:
    """A segment, as consecutive pieces: each run plays actions[choices] for `lengths` rounds."""

    lengths: Floats  # (runs, pieces); whole numbers, many of them 0
    choices: Ints  # (runs, pieces)
    actions: Mask  # (distinct choices, atoms)

    def at(self, offset: float) -> Mask:
        """Each run's action, `offset` rounds into the segment."""
        piece = (np.cumsum(self.lengths, axis=1) <= offset).sum(axis=1)
        return np.asarray(self.actions[self.choices[np.arange(len(piece)), piece]])


def depths_read(instance: Instance, stage: Stage) -> Ints:
    depths = stage.sees | stage.learns
    return np.array([depths.get(name, 0) for name in instance.names], dtype=np.int64)


def check_depths(instance: Instance, stage: Stage) -> Ints:
    """Row i holds the samples at each atom's i-th check, or 0."""
    depths = np.zeros(
        (max(map(len, stage.checks.values()), default=0), len(instance.atoms)), np.int64
    )
    for name, checks in stage.checks.items():
        depths[: len(checks), instance.index[name]] = [check.samples for check in checks]
    return depths


def all_depths(instance: Instance, stage: Stage) -> Ints:
    """Rows that hold every count of samples at which the stage reads an atom's successes."""
    return np.vstack([depths_read(instance, stage), check_depths(instance, stage)])


def exploit(instance: Instance, successes: np.ndarray, trials: np.ndarray) -> Mask:
    """The best action given these counts."""
    return instance.family.best(instance.posterior_means(successes, trials))


def script(plan: Schedule, stage_index: int, index: int, frozen: Frozen, coins: Coins) -> Script:
    """What each run plays in one segment.

    No piece depends on samples that are taken after its leg begins, so a live caller asks again
    at each leg of each phase, with the samples that it then holds.
    """
    instance, stage = plan.instance, plan.stages[stage_index]
    segment, runs = stage.segments[index], len(coins.share)
    seen, cast = _Seen(instance, stage, frozen), _Cast(instance, segment, coins.pick)
    idle = cast.add(exploit(instance, frozen.successes, frozen.trials))
    wise = cast.follow(segment.policy, seen.mean, cast.add(seen.exploit(MAX_CHECKS)))
    duties = [
        cast.follow([WeightedRule(weight=1.0, rule=duty.rule)], seen.uninformed_mean, None)
        for duty in segment.duties
    ]
    rounds, rest = [duty.rounds for duty in segment.duties], wise if stage.atom is None else idle
    legs = [_rotate(segment.length, rounds, duties, rest, coins.shift)]
    for leg, length in enumerate(segment.follow_ups, start=1):
        rest = cast.add(seen.exploit(leg))
        owed = zip(stage.learns, duties, strict=True)
        own = [np.where(seen.passed[name] >= leg, duty, rest) for name, duty in owed]
        rounds = [stage.follow_up_rounds[leg - 1]] * len(own)
        legs.append(_rotate(length, rounds, own, rest, coins.shift))
    lengths, choices = map(np.hstack, zip(*legs, strict=True))
    turn = np.zeros(runs) if stage.atom is None else _turn(instance, stage, index, frozen, coins)
    serving, phase = (turn >= 0) & (turn < segment.phases), float(sum(segment.legs))
    before = np.clip(turn, 0, segment.phases) * phase
    after = np.clip(segment.phases - 1 - turn, 0, segment.phases) * phase
    return Script(
        np.column_stack([before, lengths * serving[:, None], after]),
        np.column_stack([idle, choices, wise]),
        np.concatenate(cast.actions),
    )


class _Seen:
    """What the runs read of each atom, and what they know when they exploit."""

    def __init__(self, instance: Instance, stage: Stage, frozen: Frozen) -> None:
        self.instance, self.stage, self.frozen = instance, stage, frozen
        self.depths = depths_read(instance, stage)
        self.passed = {name: self._passed(name) for name in stage.checks}

    def _passed(self, name: str) -> Ints:
        """How many checks in a row each run passes."""
        i, checks = self.instance.index[name], self.stage.checks[name]
        rows = zip(checks, self.frozen.checked, strict=False)
        passes = [(check.low <= row[:, i]) & (row[:, i] <= check.high) for check, row in rows]
        return np.asarray(np.logical_and.accumulate(passes).sum(axis=0))

    def mean(self, name: str) -> Floats:
        i, prior = self.instance.index[name], self.instance.prior(name)
        depth = int(self.depths[i])
        means = reading(prior, depth, np.minimum(self.frozen.first[:, i], depth))
        if checks := self.stage.checks.get(name):
            return np.where(
                self.passed[name] == len(checks), means, screen(prior, checks).dropped_mean
            )
        return means

    def uninformed_mean(self, name: str) -> Floats:
        if name in self.stage.learns:
            return reading(self.instance.prior(name), 0, 0 * self.frozen.first[:, 0])
        return self.mean(name)

    def exploit(self, legs: int) -> Mask:
        """The best action for a run that has been on duty for so many legs.

        It must use all that the run's role depends on, or it would not be BIC.
        """
        frozen = self.frozen
        successes, trials = frozen.first.copy(), np.tile(self.depths, (len(frozen.first), 1))
        for name, checks in self.stage.checks.items():
            i, most = self.instance.index[name], legs if name in self.stage.learns else MAX_CHECKS
            last = np.minimum(self.passed[name], min(most, len(checks)) - 1)
            successes[:, i] = np.choose(last, [row[:, i] for row in frozen.checked])
            trials[:, i] = np.array([check.samples for check in checks])[last]
        deeper = trials > frozen.trials
        known = (
            np.where(deeper, successes, frozen.successes),
            np.where(deeper, trials, frozen.trials),
        )
        return exploit(self.instance, *known)


def _turn(instance: Instance, stage: Stage, index: int, frozen: Frozen, coins: Coins) -> Floats:
    """Each run's phase on duty: -1 if it is informed, and `phases` if it is not reached."""
    segment = stage.segments[index]
    with np.errstate(divide="ignore"):
        log_coin = np.log(coins.share)

    def inside(region: Region | None) -> Mask:
        if region is None:
            return np.zeros(len(log_coin), dtype=np.bool_)
        holds = log_coin < region.log_share
        for name, window in region.windows.items():
            count, coin = (
                frozen.first[:, instance.index[name]],
                coins.jitter[:, instance.index[name]],
            )
            holds &= (coin >= window.low - count) & (coin < window.high - count)
        return holds

    informed = stage.segments[index - 1].reach if index else None
    turn = np.zeros(len(log_coin))
    if informed is not None and segment.phases > 1:
        growth = (segment.reach.log_share - informed.log_share) / segment.phases
        turn = np.clip(np.floor((log_coin - informed.log_share) / growth), 0, segment.phases - 1)
    reached = inside(segment.reach) | inside(segment.bait)
    return np.where(inside(informed), -1.0, np.where(reached, turn, segment.phases))


def _rotate(
    length: float, spans: list[int], duties: list[Ints], rest: Ints, shift: Floats
) -> tuple[Floats, Ints]:
    """One leg: the duties in a row, turned around the leg by a uniform number of rounds.

    Each round then falls to a duty with probability rounds / length, and each duty is done in full.
    """
    rounds = np.array(spans, dtype=np.float64)
    free = length - rounds.sum()
    cut = np.floor(shift * length)[:, None]  # the leg starts this far along the row
    late = np.clip(cut - (np.cumsum(rounds) - rounds), 0, rounds)
    late_free = np.clip(cut - rounds.sum(), 0, free)
    lengths = np.hstack([rounds - late, free - late_free, late, late_free])
    return lengths, np.column_stack([*duties, rest] * 2)


class _Cast:
    """Collects the actions of a script, and hands out their row numbers."""

    def __init__(self, instance: Instance, segment: Segment, pick: Floats) -> None:
        self.instance, self.pick = instance, pick
        self.remap = {frozenset(entry.signal): entry.action for entry in segment.remap}
        self.actions: list[Mask] = []

    def add(self, actions: Mask) -> Ints:
        start = sum(map(len, self.actions))
        self.actions.append(actions)
        return np.arange(start, start + len(actions))

    def follow(
        self, rules: Sequence[WeightedRule], read: Callable[[str], Floats], otherwise: Ints | None
    ) -> Ints:
        """The row that each run draws from the rules; `otherwise` where they pass."""
        readings = {name: read(name) for name in set().union(*(part.rule.reads for part in rules))}
        sent = [self.remap.get(frozenset(signal), signal) for signal in mixture.signals(rules)]
        masks = np.array([self.instance.mask(action) for action in sent], dtype=np.bool_)
        rows = self.add(masks.reshape(len(sent), len(self.instance.atoms)))
        totals = np.cumsum(mixture.decide(rules, readings, len(self.pick)), axis=1)
        if otherwise is None:  # rounding must not turn a duty into a pass
            return np.asarray(rows[(totals / totals[:, -1:] <= self.pick[:, None]).sum(axis=1)])
        drawn = (totals <= self.pick[:, None]).sum(axis=1)
        return np.where(drawn < len(sent), np.append(rows, 0)[drawn], otherwise)
