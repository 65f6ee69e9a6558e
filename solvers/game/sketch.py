"""A sketch of a view: about a hundred points for each atom, reaching far into both tails.

Sketches steer searches and place lattices. Only their end points, which are exact, enter a bound.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from solvers.game.game import TIE
from solvers.game.rules.scorecards import EVERYWHERE, Limit, Span, bins_within
from solvers.model.long_signal import LongSignal, held_whole
from solvers.model.priors import UNDERFLOW
from solvers.model.signals import FiniteSignal, RateSignal, Signal, View
from solvers.types import Floats, Ints, Mask

_SCORES = np.concatenate([np.arange(0.125, 4, 0.25), np.arange(4.2, 10, 0.4), np.arange(10.5, 38)])
TAILS = np.array([math.erfc(z / math.sqrt(2)) / 2 for z in _SCORES])  # where bins end
WIDTH = 2 * len(TAILS) + 5
SPANS_KEPT = 256
ROWS_AT_ONCE = 512
LOG_SMALLEST = -670.0  # values below this have lost their relative accuracy

_points: WeakKeyDictionary[Signal, dict[Span, Floats]] = WeakKeyDictionary()


def tilted(log_mass: Floats, points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """For each weight, log E[exp(weight * point)] and the masses reweighted by that exponential."""
    logs = log_mass + weights[:, None] * points
    peaks = logs.max(axis=1, keepdims=True)
    mass = np.exp(logs - peaks)
    sums = mass.sum(axis=1, keepdims=True)
    return (peaks + np.log(sums))[:, 0], mass / sums


@dataclass(frozen=True)
class Laws:
    """Tilted laws of means, one in each row."""

    log_scale: Floats
    mass: Floats
    points: Floats

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(np.einsum("ik,ik->i", self.mass, self.points))

    @cached_property
    def variance(self) -> Floats:
        offsets = self.points - self.mean[:, None]
        return np.asarray(np.einsum("ik,ik,ik->i", self.mass, offsets, offsets))

    def reach(self, neglect: float) -> tuple[Floats, Floats]:
        """A low and a high mean with at most `neglect` of the mass beyond each."""
        rows = np.arange(len(self.mass))
        low = (self.mass.cumsum(axis=1) <= neglect).sum(axis=1) - 1
        high = (self.mass[:, ::-1].cumsum(axis=1) <= neglect).sum(axis=1)
        return self.points[rows, low], self.points[rows, -high]


@dataclass(frozen=True, slots=True)
class Tilts:
    """The means reweighted by exp(t S), for each of several scores S = <weights, means> + shift."""

    steepness: Floats  # t
    log_bound: Floats  # of Chernoff's bound E[S+] <= E[exp(t S - 1)] / t
    mean: Floats  # scores by atoms
    variance: Floats

    def of(self, rows: Ints) -> "Tilts":
        return Tilts(
            self.steepness[rows], self.log_bound[rows], self.mean[rows], self.variance[rows]
        )


class Tiltable(ABC):
    plain: Laws

    @abstractmethod
    def tilts(self, weights: Floats, shifts: Floats, steepness: Floats) -> Tilts: ...

    def steepest(self, weights: Floats, shifts: Floats, guess: Floats | None = None) -> Tilts:
        """The tilts with the least bounds, by Newton steps within a bracket."""
        if guess is None:
            spread = np.sqrt(weights**2 @ self.plain.variance)
            guess = 1 / np.maximum(spread, np.abs(weights @ self.plain.mean + shifts)).clip(1e-20)
        t, low, high = guess, 1e-20 * guess, 1e20 * guess
        for _ in range(30):
            tilts = self.tilts(weights, shifts, t)
            slope = t * ((weights * tilts.mean).sum(axis=1) + shifts) - 1
            curvature = t * t * (weights**2 * tilts.variance).sum(axis=1) + 1
            moving = (slope**2 > 1e-3 * curvature) & (tilts.log_bound > UNDERFLOW)
            if not moving.any():
                break
            low, high = np.where(slope < 0, t, low), np.where(slope < 0, high, t)
            trial = t * (1 - slope / curvature).clip(0.25, 4)
            trial = np.where((low < trial) & (trial < high), trial, np.sqrt(low * high))
            t = np.where(moving, trial, t)
        return tilts


class Sketch(Tiltable):
    def __init__(self, view: View, box: Sequence[Limit] = ()) -> None:
        self.view = view
        self.box = list(box)
        self.names = list(view)
        spans = {limit.atom: limit.span for limit in box}
        self.spans = [spans.get(name, EVERYWHERE) for name in view]
        rows = np.array([_row(*pair) for pair in zip(view.values(), self.spans, strict=True)])
        filled = (rows[:, 0] > -math.inf).sum(axis=1)
        self.empty = not filled.all()
        self.log_mass, self.points = rows[:, :, : filled.max() + 2].transpose(1, 0, 2).copy()
        self.lowest, self.highest = self.points[:, 0], self.points[:, -1]

    def laws(self, atoms: Ints, weights: Floats) -> Laws:
        points = self.points[atoms]
        return Laws(*tilted(self.log_mass[atoms], points, weights), points)

    @cached_property
    def plain(self) -> Laws:  # type: ignore[override]
        return self.laws(np.arange(len(self.names)), np.zeros(len(self.names)))

    def can_win(self, weights: Floats, shift: float) -> Mask:
        """For each row, whether <weights, means> + shift is positive in some state."""
        terms = weights * np.where(weights > 0, self.highest, self.lowest)
        return np.asarray(terms.sum(axis=-1) + shift > TIE * np.abs(terms).sum(axis=-1))

    def tilts(self, weights: Floats, shifts: Floats, steepness: Floats) -> Tilts:
        plain, log_bound = self.plain, steepness * shifts - 1 - np.log(steepness)
        mean, variance = np.empty((2, *weights.shape))
        mean[:], variance[:] = plain.mean, plain.variance
        pairs = np.array(weights.nonzero())
        for start in range(0, pairs.shape[1], ROWS_AT_ONCE):
            rows, atoms = pairs[:, start : start + ROWS_AT_ONCE]
            laws = self.laws(atoms, steepness[rows] * weights[rows, atoms])
            log_bound += np.bincount(rows, laws.log_scale - plain.log_scale[atoms], len(weights))
            mean[rows, atoms], variance[rows, atoms] = laws.mean, laws.variance
        return Tilts(steepness, log_bound + plain.log_scale.sum(), mean, variance)


class Region(Tiltable):
    """Disjoint boxes, none of them empty."""

    def __init__(self, sketches: Sequence[Sketch]) -> None:
        self.sketches = sketches
        self.plain = sketches[0].plain
        self.lowest = np.min([sketch.lowest for sketch in sketches], axis=0)
        self.highest = np.max([sketch.highest for sketch in sketches], axis=0)

    def tilts(self, weights: Floats, shifts: Floats, steepness: Floats) -> Tilts:
        parts = [sketch.tilts(weights, shifts, steepness) for sketch in self.sketches]
        if len(parts) == 1:
            return parts[0]
        logs = np.array([part.log_bound for part in parts])
        log_bound = np.logaddexp.reduce(logs)
        shares, means = np.exp(logs - log_bound)[..., None], np.array([p.mean for p in parts])
        mean = (shares * means).sum(axis=0)
        variance = (shares * ((means - mean) ** 2 + [p.variance for p in parts])).sum(axis=0)
        return Tilts(steepness, log_bound, mean, variance)


def _row(signal: Signal, span: Span) -> Floats:
    """Log masses and means, between two massless points at the ends of the support."""
    known = _points.setdefault(signal, {})
    if (row := known.get(span)) is None:
        mass, mean = _points_of(signal, span)
        row = np.zeros((2, WIDTH))
        row[0] = -math.inf
        if len(mass):
            exact = held_whole(signal)
            row[1, 0] = mean[0] if exact else max(span[0], signal.lowest)
            row[1, 1:] = mean[-1] if exact else min(span[1], signal.highest)
            row[:, 1 : len(mass) + 1] = np.log(mass), mean
        if len(known) >= SPANS_KEPT:
            known.clear()
        known[span] = row
    return row


def _points_of(signal: Signal, span: Span) -> tuple[Floats, Floats]:
    if isinstance(signal, RateSignal):
        return _rate_points(signal, span)
    if not isinstance(signal, LongSignal):
        return _count_points(signal, span)
    # An approximate law saves working out a million masses.
    unit = signal.samples / (signal.prior.strength + signal.samples)
    low, high = ((end - signal.lowest) / unit for end in span)
    mass, shares = _rate_points(signal.share, (low, high))
    return mass, (signal.lowest + unit * shares).clip(signal.lowest, signal.highest)


def _count_points(signal: FiniteSignal, span: Span) -> tuple[Floats, Floats]:
    start, stop = signal.mean.searchsorted(span)
    possible = signal.mass[start:stop] > 0
    if not possible.any():
        return np.empty(0), np.empty(0)
    kept = slice(start + possible.argmax(), stop - possible[::-1].argmax())
    mass, mean = signal.mass[kept], signal.mean[kept]
    if len(mass) > WIDTH - 2:
        below, above = mass.cumsum(), mass[::-1].cumsum()
        levels = TAILS * below[-1]
        ends = below.searchsorted(levels), len(mass) - above.searchsorted(levels)
        starts = np.unique(np.concatenate([[0, 1, len(mass) - 1], *ends]).clip(0, len(mass) - 1))
        mass, moment = np.add.reduceat(mass, starts), np.add.reduceat(signal.moment[kept], starts)
        lasts = np.append(starts[1:], len(mean)) - 1
        mean = (moment / np.maximum(mass, 5e-324)).clip(mean[starts], mean[lasts])
    return mass[mass > 0], mean[mass > 0]


def _rate_points(signal: RateSignal, span: Span) -> tuple[Floats, Floats]:
    from scipy.special import betainccinv, betaincinv

    shape = signal.alpha, signal.beta
    edges = np.concatenate([betaincinv(*shape, TAILS), betainccinv(*shape, TAILS)])
    edges = np.unique(edges[(edges > max(span[0], 0)) & (edges < min(span[1], 1))])
    mass, moment = bins_within(signal, edges, span)
    limits = np.concatenate([[max(span[0], 0)], edges, [min(span[1], 1)]])
    mean = (moment / np.maximum(mass, 5e-324)).clip(limits[:-1], limits[1:])
    return mass[mass > 0], mean[mass > 0]
