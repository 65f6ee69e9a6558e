"""Views of more counts than memory holds: 500 atoms at a million samples would take 10 GB.

A long signal keeps one sum for each block of counts, worked out when it is first measured, and
expands only the blocks that a bin's edge falls into.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeGuard

import numpy as np

from solvers.model.instance import Instance
from solvers.model.priors import BetaPrior, Prior
from solvers.model.signals import (
    CACHED_COUNTS,
    FiniteSignal,
    RateSignal,
    Samples,
    Signal,
    View,
    count_signal,
    log_sum,
)
from solvers.types import Floats

BLOCK = 128
LONG = CACHED_COUNTS // 500  # counts that every atom of the largest instance can have in memory


@dataclass(frozen=True, slots=True)
class _Blocks:
    log_first: Floats  # log P[the block's first count]
    mass: Floats
    moment: Floats


class LongSignal(FiniteSignal):
    """The same law as `count_signal`. Its whole arrays are lent by that function's cache."""

    def __init__(self, prior: BetaPrior, samples: int) -> None:
        self.prior, self.samples, self.last = prior, samples, prior.last_count(samples)

    @property
    def log_mass(self) -> Floats:
        return count_signal(self.prior, self.samples).log_mass

    @property
    def mean(self) -> Floats:
        return count_signal(self.prior, self.samples).mean

    @property
    def mass(self) -> Floats:
        return count_signal(self.prior, self.samples).mass

    @property
    def moment(self) -> Floats:
        return count_signal(self.prior, self.samples).moment

    @property
    def expectation(self) -> float:
        return self.prior.mean

    @property
    def lowest(self) -> float:
        return float(self.prior.posterior_mean(0, self.samples))

    @property
    def highest(self) -> float:
        return float(self.prior.posterior_mean(self.last, self.samples))

    @property
    def share(self) -> RateSignal:
        """About the law of the share of successes: the Beta law with its mean and variance."""
        alpha, beta = self.prior.alpha, self.prior.beta
        shrink = (self.samples - 1) / (self.samples + alpha + beta)
        return RateSignal(alpha * shrink, beta * shrink)

    @cached_property
    def _blocks(self) -> _Blocks:
        log_mass = self.prior.log_masses(self.samples, self.last)
        log_mass -= log_sum(log_mass)
        mass, counts = np.exp(log_mass), np.arange(self.last + 1)
        parts = mass, mass * self.prior.posterior_mean(counts, self.samples)
        return _Blocks(
            log_mass[::BLOCK].copy(), *(np.add.reduceat(p, counts[::BLOCK]) for p in parts)
        )

    def bins(self, edges: Floats) -> tuple[Floats, Floats]:
        prior, blocks, size = self.prior, self._blocks, len(edges) + 1
        firsts = prior.posterior_mean(BLOCK * np.arange(len(blocks.mass)), self.samples)
        split = np.unique((firsts.searchsorted(edges) - 1).clip(0))
        whole = np.delete(np.arange(len(firsts)), split)
        counts = BLOCK * split[:, None] + np.arange(BLOCK)
        k = np.minimum(counts[:, :-1], self.last - 1).astype(np.float64)
        odds = (
            (self.samples - k) * (prior.alpha + k) / ((k + 1) * (self.samples - 1 - k + prior.beta))
        )
        logs = np.column_stack([blocks.log_first[split], np.log(odds)]).cumsum(axis=1)
        mass = np.exp(logs[counts <= self.last])
        mean = prior.posterior_mean(counts[counts <= self.last], self.samples)
        where = edges.searchsorted(np.concatenate([firsts[whole], mean]), side="right")
        return (
            np.bincount(where, np.append(blocks.mass[whole], mass), size).astype(float),
            np.bincount(where, np.append(blocks.moment[whole], mass * mean), size).astype(float),
        )


def held_whole(signal: Signal) -> TypeGuard[FiniteSignal]:
    """Whether all its outcomes are in memory."""
    return isinstance(signal, FiniteSignal) and not isinstance(signal, LongSignal)


def lean_view(instance: Instance, samples: Mapping[str, Samples]) -> View:
    """`instance.view`, with lean signals if its counts would not all fit in the cache."""
    long = {
        atom.name: (atom.prior.model_dump_json(), count)
        for atom in instance.atoms
        if (count := samples.get(atom.name, 0)) != "infinite" and count > LONG
    }
    priors = {long[atom.name]: atom.prior for atom in instance.atoms if atom.name in long}
    if sum(prior.last_count(key[1]) for key, prior in priors.items()) <= CACHED_COUNTS / 2:
        return instance.view(samples)
    lean = {key: _lean_signal(prior, key[1]) for key, prior in priors.items()}
    short = instance.view({name: count for name, count in samples.items() if name not in long})
    return {**short, **{name: lean[key] for name, key in long.items()}}


def _lean_signal(prior: Prior, samples: int) -> FiniteSignal:
    """Under a discrete prior, nearly all of many counts lead to the same few posterior means."""
    if isinstance(prior, BetaPrior):
        return LongSignal(prior, samples)
    whole = count_signal(prior, samples)
    means, which = np.unique(whole.mean[whole.mass > 0], return_inverse=True)
    return FiniteSignal(np.log(np.bincount(which, whole.mass[whole.mass > 0])), means)
