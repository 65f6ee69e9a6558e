"""Sampling that stops early: an atom goes on only while its successes pass a series of checks.

A run that passes them all reads the posterior mean. All the others read one common mean.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np
from cachetools import LRUCache, cached
from pydantic import AfterValidator, Field

from solvers.errors import InputError
from solvers.model.priors import Prior, log_ways
from solvers.model.signals import FiniteSignal, count_signal, log_sum
from solvers.types import MAX_SAMPLES, Count, Floats, Record

MAX_CHECKS = 6
MAX_WORK = 4_000_000  # pairs of counts that pass neighbouring checks
LEAST_DROPPED = 1e-3  # the dropped runs' mean is found by difference, so they may not be too few
DIGITS = 11  # of that mean, so that every machine reads the same


class Check(Record):
    """Passes when the atom's first `samples` samples have from `low` to `high` successes."""

    samples: Annotated[int, Field(ge=1, le=MAX_SAMPLES)]
    low: Count
    high: Count

    @property
    def width(self) -> int:
        return self.high - self.low + 1


def work(checks: Sequence[Check]) -> int:
    return sum(before.width * after.width for before, after in pairwise(checks))


def _validate(checks: list[Check]) -> list[Check]:
    rising = all(before.samples < after.samples for before, after in pairwise(checks))
    if (
        not (rising and all(c.low <= c.high <= c.samples for c in checks))
        or work(checks) > MAX_WORK
    ):
        problem = "The checks do not rise, or their ranges are empty or too wide."
        raise InputError("checks", problem, "Use the plan as it was returned.")
    return checks


Checks = Annotated[
    list[Check], Field(min_length=2, max_length=MAX_CHECKS), AfterValidator(_validate)
]


@dataclass(frozen=True, slots=True)
class Screened:
    log_chances: Floats  # of passing the first check, the first two, and so on
    means: Floats  # of the rate, given that
    dropped_mean: float
    signal: FiniteSignal


def look_back(before: Check, after: Check) -> Floats:
    """P[each count that passes `before` | each count that passes `after`], under any prior."""
    early, late = (np.arange(check.low, check.high + 1) for check in (before, after))
    gained = np.arange(after.low - before.high, after.high - before.low + 1)
    between = _log_ways(after.samples - before.samples, gained)
    ways, all_ways = _log_ways(before.samples, early), _log_ways(after.samples, late)
    a, b = ways.max(), all_ways.max()  # they reach 1e6, and cancel in extended precision
    between, ways, all_ways = (
        x.astype(np.float64) for x in (between + a - b, ways - a, all_ways - b)
    )
    steps = between[late[:, None] - early - gained[0]]
    return np.asarray(np.exp(steps + ways - all_ways[:, None]))


def _log_ways(samples: int, counts: np.ndarray) -> np.ndarray:
    last = int(np.clip(counts[-1], 0, samples))
    ways = log_ways(samples, last)[counts.clip(0, last)]
    return np.where((counts >= 0) & (counts <= samples), ways, -np.inf)


def counts_within(prior: Prior, check: Check) -> tuple[Floats, Floats]:
    """The log probability and the posterior mean of each count that passes the check."""
    table = count_signal(prior, check.samples)
    if check.high >= len(table.mean):
        table = count_signal(prior, check.samples, True)
    return table.log_mass[check.low : check.high + 1], table.mean[check.low : check.high + 1]


@cached(
    LRUCache(2000),
    key=lambda prior, checks: (prior.model_dump_json(), *checks),
    lock=threading.Lock(),
)
def screen(prior: Prior, checks: Sequence[Check]) -> Screened:
    survival, log_chances, means = np.ones(checks[0].width), [], []
    for number, check in enumerate(checks):
        if number:
            survival = look_back(checks[number - 1], check) @ survival
        log_mass, mean = counts_within(prior, check)
        with np.errstate(divide="ignore"):
            log_mass = log_mass + np.log(survival)
        log_chances.append(log_sum(log_mass))
        if log_chances[-1] == -math.inf or (
            check is checks[-1] and log_chances[-1] > math.log1p(-LEAST_DROPPED)
        ):
            problem = "The checks drop every run, or next to none."
            raise InputError("checks", problem, "Use the plan as it was returned.")
        means.append(float(np.exp(log_mass - log_chances[-1]) @ mean))
    passed = math.exp(log_chances[-1])
    dropped_mean = float(f"{(prior.mean - passed * means[-1]) / (1 - passed):.{DIGITS}e}")
    place = int(np.searchsorted(mean, dropped_mean))
    signal = FiniteSignal(
        np.insert(log_mass, place, math.log1p(-passed)), np.insert(mean, place, dropped_mean)
    )
    return Screened(np.array(log_chances), np.array(means), dropped_mean, signal)
