"""Observed gaps: the mean rates of the runs that are told to play an action in some round."""

from dataclasses import dataclass, field

import numpy as np
from pydantic import Field

from solvers.intervals import CONFIDENCE, Interval, Tally, tally_by
from solvers.model.families import Family
from solvers.model.instance import Instance
from solvers.types import Floats, Mask


class ObservedGap(Interval):
    """Of a round's recommendations, the one whose gap has the lowest upper limit."""

    round: float
    stage: int | None
    segment: int | None
    recommended: list[str]
    alternative: list[str]
    runs: int = Field(description="How many runs got this recommendation.")


@dataclass(slots=True)
class Watch:
    """The recommendations of one round. Only `actions` are told apart."""

    round: int
    stage: int | None
    segment: int | None
    actions: Mask
    sums: Tally = field(default_factory=lambda: Tally(*np.zeros((3, 1, 1))))
    others: int = 0

    def add(self, played: Mask, rates: Floats) -> None:
        matches = played @ (2.0 * self.actions.T - 1) == self.actions.sum(axis=1)
        known = matches.any(axis=1)
        self.sums += tally_by(matches.argmax(axis=1)[known], len(self.actions), rates[known])
        self.others += int((~known).sum())

    @property
    def seen(self) -> Mask:
        return np.asarray(self.sums.count[:, 0] > 0)


def commonest(family: Family, played: Mask, most: int) -> Mask:
    """Every action if they are few, and otherwise those that were played most."""
    if family.count <= most:
        return family.listed
    packed = np.packbits(played, axis=1)
    codes = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, rows, counts = np.unique(codes, return_index=True, return_counts=True)
    return played[rows[np.argsort(-counts)[:most]]]


@dataclass(frozen=True, slots=True)
class Finding:
    watch: Watch
    gap: ObservedGap
    least: float  # a lower limit on the gaps of all the actions that were told apart


def judge(instance: Instance, watch: Watch, ranges: Floats, watches: int) -> Finding | None:
    """Intervals for each atom's mean given each action bound the gaps to all alternatives at once.

    `ranges` holds the lowest and the highest rates. With a single action there is no gap.
    """
    if instance.family.count == 1 or not watch.seen.any():
        return None
    comparisons = watches * watch.sums.total.size
    means = watch.sums.bernstein(ranges[1] - ranges[0], CONFIDENCE, comparisons).clipped(*ranges)
    actions, low, high = watch.actions[watch.seen], means.lower[watch.seen], means.upper[watch.seen]
    worst, best = np.where(actions, low, high), np.where(actions, high, low)
    swaps = actions * 1.0 - closest_rivals(instance.family, actions, best)
    row = int((swaps * best).sum(axis=1).argmin())
    gap = ObservedGap(
        estimate=float(swaps[row] @ means.estimate[watch.seen][row]),
        lower=float(swaps[row] @ worst[row]),
        upper=float(swaps[row] @ best[row]),
        round=float(watch.round),
        stage=watch.stage,
        segment=watch.segment,
        recommended=instance.named(actions[row]),
        alternative=instance.named(actions[row] - swaps[row] > 0),
        runs=int(watch.sums.count[watch.seen][row, 0]),
    )
    lows = (actions * 1.0 - closest_rivals(instance.family, actions, worst)) * worst
    return Finding(watch, gap, float(lows.sum(axis=1).min()))


def closest_rivals(family: Family, actions: Mask, means: Floats) -> Mask:
    """The best other action under each row of means: it lacks one of the atoms, or has more."""
    owners, atoms = np.nonzero(actions)
    lacking = means[owners]
    lacking[np.arange(len(atoms)), atoms] = -family.size
    owners = np.append(owners, np.arange(len(actions)))
    rivals = family.best(np.vstack([lacking, means + 1e-12]))
    values = (rivals * means[owners]).sum(axis=1)
    order = np.lexsort((-values, (rivals == actions[owners]).all(axis=1), owners))
    return rivals[order[np.searchsorted(owners[order], np.arange(len(actions)))]]
