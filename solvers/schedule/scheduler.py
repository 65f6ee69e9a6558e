"""Runs a plan: a pure function of the plan, a segment, the frozen counts and the coins.

It is batched over runs, and its callers own all state. Each atom's samples are numbered in the
order of issue, history first, and rules read only the first so many of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvers.game import mixture
from solvers.game.mixture import WeightedRule
from solvers.model.instance import Instance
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


def exploit(instance: Instance, successes: np.ndarray, trials: np.ndarray) -> Mask:
    """The best action given these counts."""
    return instance.family.best(instance.posterior_means(successes, trials))


def script(plan: Schedule, stage_index: int, index: int, frozen: Frozen, coins: Coins) -> Script:
    """What each run plays in one segment.

    Pieces up to the end of a run's phase on duty do not depend on the stage's own atoms in
    `frozen.first`, so a live caller asks again at each phase with the samples it then holds.
    """
    instance, stage = plan.instance, plan.stages[stage_index]
    segment, runs = stage.segments[index], len(coins.share)
    informed_depths = depths_read(instance, stage)
    depths = informed_depths * ~instance.mask(stage.learns)
    cast = _Cast(instance, segment, frozen, coins.pick)
    idle = cast.add(exploit(instance, frozen.successes, frozen.trials))
    deeper = informed_depths > frozen.trials
    known = (
        np.where(deeper, frozen.first, frozen.successes),
        np.where(deeper, informed_depths, frozen.trials),
    )
    wise = cast.follow(segment.policy, informed_depths, cast.add(exploit(instance, *known)))
    duties = [
        cast.follow([WeightedRule(weight=1.0, rule=duty.rule)], depths, None)
        for duty in segment.duties
    ]
    turn = np.zeros(runs) if stage.atom is None else _turn(instance, stage, index, frozen, coins)
    serving = (turn >= 0) & (turn < segment.phases)
    lengths, choices = _rotate(segment, duties, wise if stage.atom is None else idle, coins.shift)
    before = np.clip(turn, 0, segment.phases) * segment.length
    after = np.clip(segment.phases - 1 - turn, 0, segment.phases) * segment.length
    return Script(
        np.column_stack([before, lengths * serving[:, None], after]),
        np.column_stack([idle, choices, wise]),
        np.concatenate(cast.actions),
    )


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


def _rotate(segment: Segment, duties: list[Ints], rest: Ints, shift: Floats) -> tuple[Floats, Ints]:
    """One phase: the duties in a row, turned around the phase by a uniform number of rounds.

    Each round then falls to a duty with probability rounds / length, and each duty is done in full.
    """
    rounds = np.array([duty.rounds for duty in segment.duties], dtype=np.float64)
    free = segment.length - rounds.sum()
    cut = np.floor(shift * segment.length)[:, None]  # the phase starts this far along the row
    late = np.clip(cut - (np.cumsum(rounds) - rounds), 0, rounds)
    late_free = np.clip(cut - rounds.sum(), 0, free)
    lengths = np.hstack([rounds - late, free - late_free, late, late_free])
    return lengths, np.column_stack([*duties, rest] * 2)


class _Cast:
    """Collects the actions of a script, and hands out their row numbers."""

    def __init__(self, instance: Instance, segment: Segment, frozen: Frozen, pick: Floats) -> None:
        self.instance, self.frozen, self.pick = instance, frozen, pick
        self.remap = {frozenset(entry.signal): entry.action for entry in segment.remap}
        self.actions: list[Mask] = []

    def add(self, actions: Mask) -> Ints:
        start = sum(map(len, self.actions))
        self.actions.append(actions)
        return np.arange(start, start + len(actions))

    def follow(self, rules: Sequence[WeightedRule], depths: Ints, otherwise: Ints | None) -> Ints:
        """The row that each run draws from the rules; `otherwise` where they pass."""
        readings = {}
        for name in set().union(*(part.rule.reads for part in rules)):
            i = self.instance.index[name]
            count = np.minimum(self.frozen.first[:, i], depths[i])
            readings[name] = reading(self.instance.atoms[i].prior, int(depths[i]), count)
        sent = [self.remap.get(frozenset(signal), signal) for signal in mixture.signals(rules)]
        masks = np.array([self.instance.mask(action) for action in sent], dtype=np.bool_)
        rows = self.add(masks.reshape(len(sent), len(depths)))
        totals = np.cumsum(mixture.decide(rules, readings, len(self.pick)), axis=1)
        if otherwise is None:  # rounding must not turn a duty into a pass
            return np.asarray(rows[(totals / totals[:, -1:] <= self.pick[:, None]).sum(axis=1)])
        drawn = (totals <= self.pick[:, None]).sum(axis=1)
        return np.where(drawn < len(sent), np.append(rows, 0)[drawn], otherwise)
