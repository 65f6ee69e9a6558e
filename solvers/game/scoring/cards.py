"""Rounds a linear score to a scorecard."""

import math

import numpy as np

from solvers.game.rules.scorecards import Card, Term
from solvers.game.scoring.sketch import Sketch, Tilt
from solvers.game.scoring.spread import lattice_step
from solvers.types import Floats

CARD_WORK = 5e8
FREE_POINTS = 1000  # a lattice this fine costs no more than a coarser one


def scorecard(
    sketch: Sketch, tilt: Tilt, action: list[str], weights: Floats, shift: float, tolerance: float
) -> Card:
    """The card that fires about where <weights, means> + shift > 0, in the sketch's box.

    The weights are scaled to their Chernoff tilt, under which the card's windows are placed.
    """
    low, high = tilt.reach(min(tolerance, 0.1) / (300 * len(weights)))
    gain = np.maximum(weights * (high - tilt.mean), weights * (low - tilt.mean))
    lengths = np.abs(weights) * (high - low)
    lead = float(weights @ tilt.mean + shift)
    depth = max(lead + gain.sum(), 0.0)
    step = lattice_step(tolerance, lengths, depth, CARD_WORK)
    step = min(step, max(depth, 1.0) / FREE_POINTS)
    phase = _phase(np.abs(weights) * np.sqrt(tilt.variance) / step)
    first = phase + np.ceil(gain / step - phase) - 1  # the best threshold, in steps from the mean
    last = np.floor(first + (lengths - gain) / step + 1e-6)
    read = np.flatnonzero((last >= 0) & (lengths > 1e-6 * step))
    offsets = (tilt.points[read] - tilt.mean[read, None]) * (weights[read, None] / step)
    expected = (tilt.mass[read] * np.ceil(first[read, None] - offsets).clip(0)).sum()
    cut = max(math.ceil(lead / step + expected) - 1, 0)
    steps = -step / weights[read]
    columns = (
        read,
        tilt.mean[read] - first[read] * steps,
        steps,
        np.minimum(last[read] + 2, cut + 1),
    )
    terms = [
        Term(atom=sketch.names[i], start=start, step=size, count=int(count))
        for i, start, size, count in zip(*(column.tolist() for column in columns), strict=True)
    ]
    return Card(action=action, box=sketch.box, terms=terms, cut=cut)


def _phase(deviation: Floats) -> Floats:
    """Where to put a threshold, in steps from the mean, so that a normal term of this deviation
    has the same covariance with its points as with itself. Narrow terms then still count."""
    narrow = deviation.clip(1e-12, 0.24)
    return np.asarray(-narrow * np.sqrt(-2 * np.log(narrow * math.sqrt(2 * math.pi)))) - 0.008 * (
        deviation >= 0.24
    )
