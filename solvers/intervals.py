"""Simultaneous confidence intervals for sampled means and conditional means."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from solvers.types import Floats, Ints, Record

CONFIDENCE = 0.99
FEWEST_FOR_STUDENT = 30  # with fewer samples the normal approximation is not trusted


class Interval(Record):
    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True, slots=True)
class Intervals:
    """Arrays of one shape. A side that the samples do not bound is infinite."""

    estimate: Floats
    lower: Floats
    upper: Floats

    def clipped(self, low: ArrayLike, high: ArrayLike) -> "Intervals":
        """For means that are known to lie in [low, high]."""
        return Intervals(*(np.clip(a, low, high) for a in (self.estimate, self.lower, self.upper)))

    def at(self, *index: int) -> Interval:
        return Interval(
            estimate=float(self.estimate[index]),
            lower=float(self.lower[index]),
            upper=float(self.upper[index]),
        )


@dataclass(frozen=True, slots=True)
class Tally:
    """Sums over independent samples, as arrays that broadcast. Tallies of batches add."""

    count: Floats
    total: Floats
    squares: Floats

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.count + other.count, self.total + other.total, self.squares + other.squares
        )

    @property
    def mean(self) -> Floats:
        return self.total / np.maximum(self.count, 1)

    @property
    def variance(self) -> Floats:
        return np.maximum(self.squares - self.total * self.mean, 0) / np.maximum(self.count - 1, 1)

    def student(self, confidence: float = CONFIDENCE, comparisons: int | None = None) -> Intervals:
        """Student's intervals, which rest on the normal approximation.

        `comparisons` of them hold together (Bonferroni); by default, all those returned.
        """
        from scipy.special import stdtrit  # slow to import

        risk = (1 - confidence) / (comparisons or max(self.total.size, 1))
        count = np.maximum(self.count, 2)
        radius = -stdtrit(count - 1, risk / 2) * np.sqrt(self.variance / count)
        return self._around(np.where(self.count < FEWEST_FOR_STUDENT, np.inf, radius))

    def bernstein(
        self, width: ArrayLike, confidence: float = CONFIDENCE, comparisons: int | None = None
    ) -> Intervals:
        """Empirical Bernstein intervals, valid at any count for values in a range of this width."""
        risk = (1 - confidence) / (comparisons or max(self.total.size, 1))
        level, count = np.log(4 / risk), np.maximum(self.count, 2)
        spread = np.sqrt(2 * self.variance * level / count)
        radius = spread + 7 * np.asarray(width) * level / (3 * (count - 1))
        return self._around(np.where(self.count < 2, np.inf, radius))

    def _around(self, radius: Floats) -> Intervals:
        return Intervals(self.mean, self.mean - radius, self.mean + radius)


def tally(values: Floats) -> Tally:
    """For the means of `values` along its first axis."""
    return Tally(np.asarray(float(len(values))), values.sum(axis=0), (values**2).sum(axis=0))


def tally_by(groups: Ints, size: int, values: Floats) -> Tally:
    """For the means of (samples, columns) `values` given each group in 0..size-1."""
    columns = values.shape[1]
    cells = (groups[:, None] * columns + np.arange(columns)).ravel()
    total, squares = (
        np.bincount(cells, part.ravel(), size * columns).astype(np.float64).reshape(size, columns)
        for part in (values, values**2)
    )
    return Tally(np.bincount(groups, minlength=size).astype(np.float64)[:, None], total, squares)
