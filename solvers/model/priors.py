"""Priors on an atom's success rate, and their posteriors after Bernoulli samples."""

import math
from functools import cached_property, lru_cache
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from solvers.errors import InputError
from solvers.types import Floats, Probability, Record

MAX_SUPPORT = 200
UNDERFLOW = -760.0  # below this logarithm a double is zero

Shape = Annotated[float, Field(ge=1e-6, le=1e12)]


def log_ways(samples: int, last: int) -> np.ndarray:
    """log C(samples, k) for k = 0..last, in extended precision: they reach 1e6, and then cancel."""
    k = np.arange(last, dtype=np.longdouble)
    return np.concatenate([[0], np.cumsum(np.log((samples - k) / (k + 1)))])


class BetaPrior(Record):
    kind: Literal["beta"]
    alpha: Shape
    beta: Shape

    @property
    def mean(self) -> float:
        return self.alpha / (self.alpha + self.beta)

    @property
    def variance(self) -> float:
        return self.mean * (1 - self.mean) / (self.alpha + self.beta + 1)

    @property
    def lowest(self) -> float:
        return 0.0

    @property
    def highest(self) -> float:
        return 1.0

    @property
    def strength(self) -> float:
        """The samples after which half of the variance is resolved."""
        return self.alpha + self.beta

    def posterior_mean(self, successes: ArrayLike, trials: ArrayLike) -> Floats:
        total = self.alpha + self.beta + np.asarray(trials, dtype=np.float64)
        return (self.alpha + np.asarray(successes, dtype=np.float64)) / total

    def draw(self, rng: np.random.Generator, successes: ArrayLike, trials: ArrayLike) -> Floats:
        """One rate from each posterior."""
        hits = np.asarray(successes)
        return np.asarray(rng.beta(self.alpha + hits, self.beta + (np.asarray(trials) - hits)))

    def log_masses(self, samples: int, last: int) -> Floats:
        """log P[k successes] for k = 0..last, up to a constant.

        Ratios of neighbours are summed outwards from the mean, which keeps the bulk accurate
        where differences of log-gammas would cancel.
        """
        k = np.arange(last, dtype=np.float64)
        steps = np.log((samples - k) * (self.alpha + k) / ((k + 1) * (samples - 1 - k + self.beta)))
        centre = min(int(samples * self.mean), last)
        below = -np.cumsum(steps[:centre][::-1])[::-1]
        return np.concatenate([below, [0.0], np.cumsum(steps[centre:])])

    def log_zeros(self, samples: int) -> float:
        """log P[no success]."""
        return float(-np.log1p(self.alpha / (self.beta + np.arange(samples))).sum())

    def last_count(self, samples: int) -> int:
        """A count above which every probability underflows."""
        return samples if self.beta < 1 else _last_count(self.alpha, self.beta, samples)


@lru_cache(maxsize=10_000)
def _last_count(alpha: float, beta: float, samples: int) -> int:
    def log_mass(k: int) -> float:
        successes = math.lgamma(alpha + k) - math.lgamma(k + 1)
        return successes + math.lgamma(beta + samples - k) - math.lgamma(samples - k + 1)

    centre = int(samples * alpha / (alpha + beta))
    count, floor = centre + 64, log_mass(centre) + UNDERFLOW
    while count < samples and log_mass(count) > floor:
        count += (count - centre) // 4
    return min(count, samples)


class DiscretePrior(Record):
    kind: Literal["discrete"]
    values: Annotated[list[Probability], Field(min_length=1, max_length=MAX_SUPPORT)]
    weights: Annotated[list[Probability], Field(min_length=1, max_length=MAX_SUPPORT)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.values) != len(self.weights):
            raise InputError("weights", "The lengths differ.", "Give one weight for each value.")
        if abs(sum(self.weights) - 1) > 1e-6:
            raise InputError(
                "weights", f"They sum to {sum(self.weights):.9g}.", "Make them sum to 1."
            )
        return self

    @cached_property
    def support(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The possible rates in rising order, and their probabilities."""
        total = math.fsum(self.weights)
        pairs = sorted(
            (v, w / total) for v, w in zip(self.values, self.weights, strict=True) if w > 0
        )
        return tuple(v for v, _ in pairs), tuple(w for _, w in pairs)

    @cached_property
    def mean(self) -> float:
        return float(self.posterior_mean(0, 0))

    @property
    def variance(self) -> float:
        values, weights = np.array(self.support)
        return float(weights @ (values - self.mean) ** 2)

    @property
    def lowest(self) -> float:
        return self.support[0][0]

    @property
    def highest(self) -> float:
        return self.support[0][-1]

    @property
    def strength(self) -> float:
        """That of the Beta prior with the same mean and variance; 0 for a known rate."""
        known = self.lowest == self.highest or self.variance == 0
        return 0.0 if known else max(self.mean * (1 - self.mean) / self.variance - 1, 0.0)

    def _log_joint(self, index: int, successes: Floats, trials: Floats) -> Floats:
        value, weight = self.support[0][index], self.support[1][index]
        hit = math.log(value) if value > 0 else -1e200  # finite, so that 0 times it is 0
        miss = math.log1p(-value) if value < 1 else -1e200
        return math.log(weight) + successes * hit + (trials - successes) * miss

    def _posterior(self, successes: ArrayLike, trials: ArrayLike) -> tuple[Floats, Floats]:
        """The log-likelihood of one sequence with these counts, and the posterior mean."""
        hits, total = np.asarray(successes, np.float64), np.asarray(trials, np.float64)
        peak = self._log_joint(0, hits, total)
        for index in range(1, len(self.support[0])):
            peak = np.maximum(peak, self._log_joint(index, hits, total))
        mass, moment = np.zeros_like(peak), np.zeros_like(peak)
        for index, value in enumerate(self.support[0]):
            share = np.exp(self._log_joint(index, hits, total) - peak)
            mass, moment = mass + share, moment + value * share
        return np.where(peak < -1e100, -np.inf, peak + np.log(mass)), moment / mass

    def posterior_mean(self, successes: ArrayLike, trials: ArrayLike) -> Floats:
        """Counts that the prior rules out get the mean of the values nearest to explaining them."""
        return self._posterior(successes, trials)[1]

    def draw(self, rng: np.random.Generator, successes: ArrayLike, trials: ArrayLike) -> Floats:
        """One rate from each posterior."""
        hits, total = np.asarray(successes, np.float64), np.asarray(trials, np.float64)
        joint = np.stack([self._log_joint(i, hits, total) for i in range(len(self.support[0]))])
        winner = np.argmax(joint + rng.gumbel(size=joint.shape), axis=0)
        return np.asarray(np.array(self.support[0])[winner])

    def log_masses(self, samples: int, last: int) -> Floats:
        """log P[k successes] for k = 0..last, up to a constant."""
        sequences = self._posterior(np.arange(last + 1), samples)[0]
        return np.asarray(log_ways(samples, last) + sequences, dtype=np.float64)

    def log_zeros(self, samples: int) -> float:
        """log P[no success]."""
        return min(float(self._posterior(0, samples)[0]), 0.0)

    def last_count(self, samples: int) -> int:
        """A count above which every probability underflows, by Hoeffding's inequality."""
        return min(samples, int(samples * self.highest + math.sqrt(-UNDERFLOW * samples / 2)) + 1)


Prior = Annotated[BetaPrior | DiscretePrior, Field(discriminator="kind")]
