"""A Markov chain for densities on convex bodies, batched over runs.

Each sweep moves every run along each of its directions in turn. A move is a slice sample: a
window placed at random around the point is cut down to the body and to the slice of the Gaussian
factor, and then shrunk until a point passes the remaining likelihood. Runs are the last axis, and
an array that all runs share has length 1 there.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.thompson.linear.vectors import dot
from solvers.types import Floats, Ints

WINDOW = 8.0  # in lengths of a direction, each of which is about one standard deviation
ATTEMPTS = (  # windows and their lags; the wide one is for directions that prove too short
    (WINDOW, (1, 2, 3, 4, 6)),
    (1e5 * WINDOW, (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)),
)
SETTLED = 1e-7  # a run with shorter directions has nowhere to go
FORGOTTEN = 0.9  # a lag is long enough when it moves this share of what three of them move
TINY = 1e-200
MOST_SHRINKS = 200  # by then the window is narrower than rounding, and the point stays


class OutOfTime(InputError):
    """The budget ended. Callers that have an answer by then catch it."""


def check_time(budget: Budget) -> None:
    if budget.expired:
        problem = "Time ran out before there was an answer."
        raise OutOfTime("time_limit", problem, "Raise it, or use fewer dimensions or actions.")


@dataclass(frozen=True, slots=True)
class Pace:
    sweeps: int = 1
    window: float = WINDOW


@dataclass(frozen=True, slots=True)
class Scores:
    """The affine map from points (dimension, runs) to scores (rows, runs)."""

    base: Floats  # (rows, 1)
    slopes: Floats  # (rows, dimension)

    def __len__(self) -> int:
        return len(self.base)

    def at(self, points: Floats) -> Floats:
        scores = self.slopes @ points
        scores += self.base
        return scores

    def winners(self, points: Floats) -> Ints:
        """The first row of greatest score, for each run."""
        scores = points.T @ self.slopes.T
        scores += self.base.T
        return np.asarray(scores.argmax(axis=1))


@dataclass(frozen=True, slots=True)
class Likelihood:
    """Rewards that are not Gaussian in the scores, as plays and summed rewards of each row."""

    scores: Scores
    counts: Floats
    totals: Floats
    log: Callable[[Floats, Floats, Floats], Floats]  # scores, counts, totals -> one value a run


@dataclass(frozen=True)
class Chain:
    """Its target is exp(shift·z − zᵀ precision z / 2) times the likelihood, on the body."""

    directions: Floats  # (dimension, dimension, runs): directions[k] is the k-th of each run
    radius: float = math.inf  # the body lies in this ball around 0
    walls: Scores | None = None  # all are at least 0 on the body
    cone: tuple[Scores, Ints] | None = None  # on the body, this row wins in each run
    precision: Floats | None = None
    shift: Floats = field(default_factory=lambda: np.zeros((1, 1)))
    likelihood: Likelihood | None = None

    @property
    def cost(self) -> float:
        """Nominal nanoseconds for one sweep of one run."""
        size = len(self.directions)
        walls = len(self.walls or ()) + (len(self.cone[0]) if self.cone else 0)
        rows = 4 + len(self.likelihood.scores) if self.likelihood else 0
        return size * (35 + 3 * size + (3 + size / 20) * walls + 25 * rows)

    def walk(self, points: Floats, pace: Pace, rng: np.random.Generator, budget: Budget) -> Floats:
        for _ in range(pace.sweeps):
            check_time(budget)
            points = self._sweep(points.copy(), pace.window, rng)
        return points

    def mix(self, points: Floats, rng: np.random.Generator, budget: Budget) -> tuple[Floats, Pace]:
        """Walk until the start is forgotten. Returns the points and the pace that does this.

        Its sweeps are four times the lag at which the measured correlation has fallen to 0.1.
        """
        lengths = np.sqrt((self.directions**2).sum(axis=(0, 1)))
        scale = np.where(lengths < SETTLED, np.inf, lengths)
        for window, lags in ATTEMPTS:
            trail = [points / scale]
            for lag in lags:
                while len(trail) <= 4 * lag:
                    points = self.walk(points, Pace(1, window), rng, budget)
                    trail.append(points / scale)
                if _jump(trail, lag) >= FORGOTTEN * _jump(trail, 3 * lag):
                    return points, Pace(4 * lag, window)
        problem = f"The sampler does not mix within {len(trail) - 1} sweeps."
        raise InputError("prior", problem, "Use fewer dimensions, or a narrower or rounder prior.")

    @cached_property
    def _pulls(self) -> Floats:
        assert self.precision is not None
        stacks = (np.moveaxis(part, -1, 0) for part in (self.directions, self.precision))
        return np.ascontiguousarray(np.moveaxis(np.matmul(*stacks), 0, -1))

    def _leads(self, values: Floats) -> Floats:
        """By how much each run's own row exceeds every row."""
        assert self.cone is not None
        return np.subtract(values[self.cone[1], np.arange(values.shape[1])], values, out=values)

    def _sweep(self, points: Floats, window: float, rng: np.random.Generator) -> Floats:
        for k, direction in enumerate(self.directions):
            low, high = self._chord(points, k, window, rng)
            if self.likelihood:
                step = _shrink(self.likelihood, points, direction, low, high, rng)
            else:
                step = low + (high - low) * rng.random(len(low))
            points += step * direction
        return points

    def _chord(
        self, points: Floats, k: int, window: float, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        direction, runs = self.directions[k], points.shape[1]
        high: Floats = window * rng.random(size=(runs,))
        cuts = [(high - window, high)]
        if self.radius < math.inf:
            room = self.radius**2 - dot(points, points)
            cuts.append(_under(dot(direction, direction), dot(points, direction), room))
        if self.walls:
            cuts.append(_inside(self.walls.at(points), self.walls.slopes @ direction))
        if self.cone:
            leads = self._leads(self.cone[0].at(points))
            cuts.append(_inside(leads, self._leads(self.cone[0].slopes @ direction)))
        if self.precision is not None:
            slope = dot(self._pulls[k], points) - dot(self.shift, direction)
            room = 2 * rng.standard_exponential(size=(runs,))
            cuts.append(_under(dot(self._pulls[k], direction), slope, room))
        lows, highs = zip(*cuts, strict=True)
        return np.maximum.reduce(lows), np.minimum.reduce(highs)


def _jump(trail: list[Floats], lag: int) -> float:
    """The mean squared distance between points that are `lag` sweeps apart."""
    return float(np.mean([((a - b) ** 2).sum() for a, b in zip(trail, trail[lag:], strict=False)]))


def _under(curvature: Floats, slope: Floats, room: Floats) -> tuple[Floats, Floats]:
    """The steps t with curvature t² + 2 slope t <= room."""
    room = np.maximum(room, TINY)
    root = np.sqrt(slope**2 + np.maximum(curvature, 0) * room)
    return -room / np.maximum(root - slope, TINY), room / np.maximum(root + slope, TINY)


def _inside(slack: Floats, slope: Floats) -> tuple[Floats, Floats]:
    """The steps t with slack + slope t >= 0 in every row. Overwrites `slack`."""
    rates = np.divide(slope, np.maximum(slack, TINY, out=slack), out=slack)
    return -1 / np.maximum(rates.max(axis=0), TINY), -1 / np.minimum(rates.min(axis=0), -TINY)


def _shrink(
    likelihood: Likelihood,
    points: Floats,
    direction: Floats,
    low: Floats,
    high: Floats,
    rng: np.random.Generator,
) -> Floats:
    scores, slopes = likelihood.scores.at(points), likelihood.scores.slopes @ direction
    counts, totals = likelihood.counts, likelihood.totals
    level = likelihood.log(scores, counts, totals) - rng.standard_exponential(len(low))
    steps, waiting = np.zeros(len(low)), np.arange(len(low))
    for _ in range(MOST_SHRINKS):
        step = low + (high - low) * rng.random(len(low))
        failed = likelihood.log(scores + step * slopes, counts, totals) < level
        steps[waiting[~failed]] = step[~failed]
        if not failed.any():
            break
        low, high = np.where(step < 0, step, low)[failed], np.where(step < 0, high, step)[failed]
        waiting, level = waiting[failed], level[failed]
        scores, slopes, counts, totals = (
            part.compress(failed, axis=1) if part.shape[1] > 1 else part
            for part in (scores, slopes, counts, totals)
        )
    return steps


def fitted_directions(points: Floats) -> Floats:
    """For points (..., dimension, samples): rows that are a square root of their covariance."""
    centred = points - points.mean(axis=-1, keepdims=True)
    spreads, axes = np.linalg.eigh(centred @ centred.swapaxes(-1, -2) / points.shape[-1])
    lengths = np.sqrt(np.maximum(spreads, 1e-14 * spreads[..., -1:]))
    return np.asarray((axes * lengths[..., None, :]).swapaxes(-1, -2))
