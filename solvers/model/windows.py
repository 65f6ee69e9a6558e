"""An atom's signal, given that successes + u lies in a span, for a uniform coin u."""

import math
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from solvers.model.priors import UNDERFLOW, Prior
from solvers.model.signals import FiniteSignal, count_signal, log_sum
from solvers.types import Floats

Span = tuple[float, float]

BLOCK = 256
NEAR_TABLE_END = -600.0  # a window this unlikely may feel the counts that a table leaves out


class WindowSignal(FiniteSignal):
    """Its probability and expectation come from sums over blocks. Most uses need no more."""

    def __init__(self, whole: FiniteSignal, span: Span) -> None:
        self._whole, self._low, self._high = whole, span[0], min(span[1], len(whole.mean))
        self._first, self._stop = math.floor(self._low), math.ceil(self._high)
        self.log_probability, self._expectation = -math.inf, 0.0
        if self._low < self._high:
            log_mass, mean = self._coarse()
            self.log_probability = log_sum(log_mass)
            if self.log_probability > -math.inf:
                mass = np.exp(log_mass - self.log_probability)
                self._expectation = float(mass @ mean / mass.sum())

    def _coarse(self) -> tuple[Floats, Floats]:
        """The same outcomes, with each whole block inside the window as one."""
        whole, first, stop = self._whole, self._first, self._stop
        start, end = first // BLOCK + 1, (stop - 1) // BLOCK
        if end - start < 4:
            return self._trimmed(whole.log_mass[first:stop].copy()), whole.mean[first:stop]
        log_mass, mean = (
            np.concatenate([fine[first : start * BLOCK], sums[start:end], fine[end * BLOCK : stop]])
            for fine, sums in zip((whole.log_mass, whole.mean), _blocks(whole), strict=True)
        )
        return self._trimmed(log_mass), mean

    def _trimmed(self, log_mass: Floats) -> Floats:
        """The coin keeps only a part of the first count and of the last."""
        log_mass[0] += math.log(min(self._high, self._first + 1) - self._low)
        if len(log_mass) > 1:
            log_mass[-1] += math.log(self._high - (self._stop - 1))
        return log_mass

    @cached_property
    def _outcomes(self) -> tuple[Floats, Floats]:
        """Without the counts at either end whose masses underflow."""
        counts = slice(self._first, self._stop)
        log_mass = self._trimmed(self._whole.log_mass[counts] - self.log_probability)
        possible = log_mass > UNDERFLOW
        kept = slice(possible.argmax(), len(possible) - possible[::-1].argmax())
        return log_mass[kept].copy(), self._whole.mean[counts][kept]

    @property
    def log_mass(self) -> Floats:
        return self._outcomes[0]

    @property
    def mean(self) -> Floats:
        return self._outcomes[1]

    @property
    def expectation(self) -> float:
        return self._expectation


def window(prior: Prior, samples: int, span: Span) -> WindowSignal:
    whole = count_signal(prior, samples)
    signal = WindowSignal(whole, span)
    if signal.log_probability < NEAR_TABLE_END and span[1] > len(whole.mean) <= samples:
        return WindowSignal(count_signal(prior, samples, True), span)
    return signal


_BLOCKS: WeakKeyDictionary[FiniteSignal, tuple[Floats, Floats]] = WeakKeyDictionary()


def _blocks(signal: FiniteSignal) -> tuple[Floats, Floats]:
    """The log mass and the mean of each whole block."""
    if signal not in _BLOCKS:
        size = len(signal.mean) // BLOCK * BLOCK
        log_mass, mean = (row[:size].reshape(-1, BLOCK) for row in (signal.log_mass, signal.mean))
        peak = log_mass.max(axis=1)
        mass = np.exp(log_mass - np.maximum(peak, -1e300)[:, None])
        total = np.maximum(mass.sum(axis=1), 1.0)  # an impossible block has no mass
        _BLOCKS[signal] = peak + np.log(total), (mass * mean).sum(axis=1) / total
    return _BLOCKS[signal]
