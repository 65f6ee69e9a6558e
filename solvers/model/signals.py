"""Signals: the law of an atom's posterior mean once its samples are seen.

Atoms are independent, so one signal for each atom (a `View`) describes all that a planner knows.
"""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from cachetools import LRUCache, cached

from solvers.model.priors import BetaPrior, DiscretePrior, Prior
from solvers.types import Count, Floats

Samples = Count | Literal["infinite"]

CACHED_COUNTS = 12_000_000  # about 400 MB when full


def log_sum(logs: Floats) -> float:
    peak = float(logs.max(initial=-math.inf))
    return peak if peak == -math.inf else peak + math.log(np.exp(logs - peak).sum())


@dataclass(frozen=True, eq=False)
class FiniteSignal:
    """Finitely many outcomes. For a sampled atom, outcome k is k successes."""

    log_mass: Floats  # normalised
    mean: Floats  # non-decreasing

    @cached_property
    def mass(self) -> Floats:
        return np.exp(self.log_mass)

    @cached_property
    def moment(self) -> Floats:
        return self.mass * self.mean

    @cached_property
    def expectation(self) -> float:
        return float(self.moment.sum() / self.mass.sum())

    @property
    def lowest(self) -> float:
        return float(self.mean[0])

    @property
    def highest(self) -> float:
        return float(self.mean[-1])

    def bins(self, edges: Floats) -> tuple[Floats, Floats]:
        """P[bin] and E[mean; bin] for the len(edges) + 1 bins that `bin_of` defines."""
        starts = np.concatenate([[0], np.searchsorted(self.mean, edges), [len(self.mean)]])
        filled = np.flatnonzero(np.diff(starts))
        mass, moment = np.zeros((2, len(edges) + 1))
        mass[filled] = np.add.reduceat(self.mass, starts[filled])
        moment[filled] = np.add.reduceat(self.moment, starts[filled])
        return mass, moment


@dataclass(frozen=True, eq=False)
class RateSignal:
    """A Beta atom with infinitely many samples: the rate itself is seen."""

    alpha: float
    beta: float
    lowest: float = 0.0
    highest: float = 1.0

    @property
    def expectation(self) -> float:
        return self.alpha / (self.alpha + self.beta)

    def bins(self, edges: Floats) -> tuple[Floats, Floats]:
        """P[bin] and E[rate; bin] for the len(edges) + 1 bins that `bin_of` defines."""
        limits = np.concatenate([[0.0], np.clip(edges, 0, 1), [1.0]])
        moment = self.expectation * _beta_masses(self.alpha + 1, self.beta, limits)
        return _beta_masses(self.alpha, self.beta, limits), moment


def _beta_masses(alpha: float, beta: float, limits: Floats) -> Floats:
    """Each interval is measured from its nearer tail, which keeps relative accuracy."""
    from scipy.special import betainc, betaincc  # slow to import, and finite samples never need it

    below, above = betainc(alpha, beta, limits), betainc(beta, alpha, 1 - limits)
    small = limits < 1e-4  # 1 - limit loses their digits; elsewhere it is the quicker way
    above[small] = betaincc(alpha, beta, limits[small])
    return np.maximum(np.where(below[1:] <= 0.5, np.diff(below), -np.diff(above)), 0.0)


Signal = FiniteSignal | RateSignal
View = Mapping[str, Signal]  # every atom of the instance, in its order


def bin_of(edges: Floats, means: Floats) -> np.ndarray:
    """Bin b holds the means with edges[b - 1] <= mean < edges[b]."""
    return np.searchsorted(edges, means, side="right")


@cached(
    LRUCache(CACHED_COUNTS, getsizeof=lambda signal: len(signal.mean) + 100),
    key=lambda prior, samples, whole=False: (prior.model_dump_json(), samples, whole),
    lock=threading.Lock(),
)
def count_signal(prior: Prior, samples: int, whole: bool = False) -> FiniteSignal:
    """The signal of `samples` samples. Unless `whole`, it ends where the masses underflow."""
    last = samples if whole else prior.last_count(samples)
    log_mass = prior.log_masses(samples, last)
    mean = np.maximum.accumulate(prior.posterior_mean(np.arange(last + 1), samples))
    return FiniteSignal(log_mass - log_sum(log_mass), mean)


def signal_of(prior: Prior, samples: Samples) -> Signal:
    if samples != "infinite":
        return count_signal(prior, samples)
    if isinstance(prior, BetaPrior):
        return RateSignal(prior.alpha, prior.beta)
    values, weights = np.array(prior.support)
    return FiniteSignal(np.log(weights), values)


def reading(prior: Prior, samples: int, successes: np.ndarray) -> Floats:
    """The posterior means that rules read: bit for bit those of `count_signal`."""
    if isinstance(prior, DiscretePrior):
        return np.asarray(count_signal(prior, samples, True).mean[successes])
    return prior.posterior_mean(successes, samples)
