"""A sketch of a view: about a hundred points for each atom, reaching far into both tails.

Sketches steer searches and place lattices. No bound depends on their accuracy.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from solvers.game.rules.scorecards import EVERYWHERE, Limit, Span, bins_within
from solvers.model.signals import FiniteSignal, RateSignal, Signal, View
from solvers.types import Floats

_SCORES = np.concatenate([np.arange(0.125, 4, 0.25), np.arange(4.2, 10, 0.4), np.arange(10.5, 38)])
TAILS = np.array([math.erfc(z / math.sqrt(2)) / 2 for z in _SCORES])  # where bins end
WIDTH = 2 * len(TAILS) + 5
SPANS_KEPT = 64

_points: WeakKeyDictionary[Signal, dict[Span, Floats]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Tilt:
    """The law of the means, reweighted by exp(<weights, means>)."""

    log_scale: float  # log E[exp(<weights, means>); box]
    mass: Floats  # atoms by points
    points: Floats

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(np.einsum("ik,ik->i", self.mass, self.points))

    @cached_property
    def variance(self) -> Floats:
        offsets = self.points - self.mean[:, None]
        return np.asarray(np.einsum("ik,ik,ik->i", self.mass, offsets, offsets))

    def reach(self, neglect: float) -> tuple[Floats, Floats]:
        """For each atom, a low and a high mean with at most `neglect` of the mass beyond."""
        rows = np.arange(len(self.mass))
        low = (self.mass.cumsum(axis=1) <= neglect).sum(axis=1) - 1
        high = (self.mass[:, ::-1].cumsum(axis=1) <= neglect).sum(axis=1)
        return self.points[rows, low], self.points[rows, -high]


class Sketch:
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

    def tilt(self, weights: Floats) -> Tilt:
        logs = self.log_mass + weights[:, None] * self.points
        peaks = logs.max(axis=1, keepdims=True)
        mass = np.exp(logs - peaks)
        sums = mass.sum(axis=1, keepdims=True)
        return Tilt(float((peaks + np.log(sums)).sum()), mass / sums, self.points)

    @cached_property
    def plain(self) -> Tilt:
        return self.tilt(np.zeros(len(self.names)))

    def steepness(self, weights: Floats, shift: float, guess: float | None = None) -> float:
        """The t that minimises the bound E[S+] <= E[exp(t S - 1)] / t, S = <weights, means> + shift."""
        if guess is None:
            spread = math.sqrt(weights**2 @ self.plain.variance)
            guess = 1 / max(spread, abs(weights @ self.plain.mean + shift), 1e-30)
        t, low, high = guess, 0.0, math.inf
        for _ in range(40):
            tilt = self.tilt(t * weights)
            slope = t * (weights @ tilt.mean + shift) - 1
            curvature = t * t * (weights**2 @ tilt.variance) + 1
            if slope**2 < 1e-3 * curvature:
                break
            low, high = (t, high) if slope < 0 else (low, t)
            t *= min(max(1 - slope / curvature, 0.25), 4)
            t = t if low < t < high else math.sqrt(low * high)
        return float(t)


def _row(signal: Signal, span: Span) -> Floats:
    """Log masses and means, between two massless points at the ends of the support."""
    known = _points.setdefault(signal, {})
    if (row := known.get(span)) is None:
        finite = isinstance(signal, FiniteSignal)
        mass, mean = _count_points(signal, span) if finite else _rate_points(signal, span)  # type: ignore[arg-type]
        row = np.zeros((2, WIDTH))
        row[0] = -math.inf
        if len(mass):
            row[1, 0] = mean[0] if finite else max(span[0], 0)
            row[1, 1:] = mean[-1] if finite else min(span[1], 1)
            row[:, 1 : len(mass) + 1] = np.log(mass), mean
        if len(known) >= SPANS_KEPT:
            known.clear()
        known[span] = row
    return row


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
