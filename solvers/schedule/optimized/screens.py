"""Designs the checks that stop an atom's duty early.

A hard atom earns its margin on the few runs in which it turns out well, so samples spent on the
others are wasted. The rounds are linearised in what the runs earn and what their duties cost,
which leaves an optimal stopping problem. It is solved backwards, and linearised again.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from solvers.model import screening
from solvers.model.priors import Prior
from solvers.model.screening import Check, counts_within, look_back, screen
from solvers.model.signals import count_signal
from solvers.schedule.optimized.ladder import Ladder
from solvers.schedule.optimized.route import Legs
from solvers.types import Floats

RATIOS = (3, 6, 15)  # of the samples at neighbouring checks; higher ones are less work
PASSES = 4
POOR = 0.1  # no check passes a count below this quantile
REACH = 14.0  # counts this much less likely, in logarithms, than a winning one are dropped
MAX_WORK = screening.MAX_WORK // 4


def legs_of(prior: Prior, checks: Sequence[Check], atoms: int) -> Legs:
    found = screen(prior, checks)
    return Legs(
        rounds=atoms * np.diff([0.0, *(check.samples for check in checks)]),
        chances=np.exp(np.append(0.0, found.log_chances[:-1])),
        rises=np.append(0.0, found.means[:-1] - prior.mean),
    )


@dataclass(frozen=True, slots=True)
class _Level:
    check: Check  # the widest that is considered
    mass: Floats
    rise: Floats


def design(prior: Prior, ladder: Ladder, depth: int, samples: float) -> list[Check] | None:
    """Checks for climbing the ladder, and then paying for so many samples in every run."""
    checks = _widest(prior, depth, prior.mean + float(ladder.deficit[-1]))
    if checks is None or ladder.seed is None:
        return None
    laws = (counts_within(prior, check) for check in checks)
    levels = [_Level(c, np.exp(m), x - prior.mean) for c, (m, x) in zip(checks, laws, strict=True)]
    backs = [look_back(*pair) for pair in pairwise(checks)]
    earnings = _earnings(ladder, levels[-1].rise)[ladder.seed :]
    deficits, climbed = ladder.deficit[ladder.seed :].clip(0), ladder.log_mass[ladder.seed :]
    widths = np.gradient(climbed) if len(climbed) > 1 else np.zeros(1)
    steps = np.diff([check.samples for check in checks])
    goes = [np.ones(check.width, dtype=np.bool_) for check in checks[:-1]]
    for _ in range(PASSES):
        survival, spent = np.ones(checks[0].width), checks[0].samples * deficits
        for level, back, go, step in zip(levels, backs, goes, steps, strict=False):
            mass = level.mass * survival * go
            spent = spent + step * np.maximum(mass.sum() * deficits - mass @ level.rise, 0)
            survival = back @ (survival * go)
        earned = earnings @ (levels[-1].mass * survival)
        if not earned[-1] > 1e-140:
            return None
        earned = np.maximum(earned, 1e-140)
        # Where a phase costs less than its own duties, earning faster saves nothing.
        weights = widths * (spent > earned * depth) / earned
        rounds = weights * spent + np.eye(len(spent))[-1] * samples * deficits[-1] / earned[-1]
        worth = levels[-1].mass * (rounds / earned @ earnings)
        for number in reversed(range(len(goes))):
            level = levels[number]
            cost = steps[number] * (weights @ deficits - weights.sum() * level.rise).clip(0)
            gain = worth @ backs[number] - level.mass * cost
            goes[number] = np.logical_or.accumulate(gain > 0)
            worth = gain * goes[number]
        if not all(go.any() for go in goes):
            return None
    return _chosen(levels, goes)


def _chosen(levels: Sequence[_Level], goes: Sequence[np.ndarray]) -> list[Check] | None:
    """Leaves out the checks that would stop few runs."""
    checks = [
        level.check.model_copy(update={"low": level.check.low + int(go.argmax())})
        for level, go in zip(levels, goes, strict=False)
        if level.mass[go].sum() < 0.85
    ]
    return [*checks, levels[-1].check] if checks else None


def _earnings(ladder: Ladder, rises: Floats) -> Floats:
    """For each rung and rise of the atom's mean, the margin per unit of the rung's mass."""
    log_mass, deficits = ladder.shells()
    shares = np.tril(np.exp(np.minimum(log_mass - ladder.log_mass[:, None], 0)))
    return np.asarray(shares @ (rises - deficits[:, None]).clip(0))


def _widest(prior: Prior, depth: int, winning: float) -> list[Check] | None:
    """The ranges that hold all but a negligible part of what the atom can earn."""
    last = count_signal(prior, depth)
    low, first = np.searchsorted(last.mean, [prior.mean, winning], side="right").tolist()
    if first == len(last.mean) or depth < 2:
        return None
    tail = last.log_mass[first:]
    high = first + int(np.flatnonzero(tail >= tail.max() - REACH)[-1])
    final, share = Check(samples=depth, low=min(low, high), high=high), high / depth

    def earlier(samples: int) -> Check:
        spread = math.sqrt(samples * share * (1 - share))
        most = min(math.ceil(samples * share + 3 * spread + 2), samples)
        least = int(np.searchsorted(np.cumsum(count_signal(prior, samples).mass), POOR))
        return Check(samples=samples, low=min(least, most), high=most)

    for ratio in RATIOS:
        counts = {max(round(depth / ratio**i), 1) for i in range(1, screening.MAX_CHECKS)}
        checks = [*map(earlier, sorted(counts)), final]
        if screening.work(checks) <= MAX_WORK:
            return checks
    return None
