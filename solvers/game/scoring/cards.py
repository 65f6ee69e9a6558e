"""Rounds a linear score to a scorecard."""

import math

import numpy as np

from solvers.game.certificate.lattice import lattice_step
from solvers.game.rules.scorecards import MAX_POINTS, Card, Term
from solvers.game.sketch import Sketch
from solvers.types import Floats

CARD_WORK = 5e8
FREE_POINTS = 1000  # a lattice this fine costs no more than a coarser one


def scorecard(
    sketch: Sketch, action: list[str], weights: Floats, shift: float, tolerance: float
) -> Card:
    """The card that fires about where <weights, means> + shift > 0, in the sketch's box.

    The weights are scaled to their Chernoff tilt, under which the card's windows are placed.
    """
    atoms = np.flatnonzero(weights)
    weights = weights[atoms]
    laws = sketch.laws(atoms, weights)
    low, high = laws.reach(min(tolerance, 0.1) / (300 * len(atoms)))
    lengths = np.abs(weights) * (high - low)
    room = np.maximum(weights * (high - laws.mean), weights * (low - laws.mean))
    lead = float(weights @ laws.mean + shift)
    depth = max(lead + room.sum(), 0.0)
    step = min(lattice_step(tolerance, lengths, depth, CARD_WORK), max(depth, 1.0) / FREE_POINTS)

    phase = _phase(np.abs(weights) * np.sqrt(laws.variance) / step)
    first = phase + np.ceil(room / step - phase) - 1  # the best threshold, in steps from the mean
    counts = np.floor(first + (lengths - room) / step + 1e-6) + 2
    read = (counts > 1) & (lengths > 1e-6 * step) & (np.abs(weights) > 1e-25 * step)
    offsets = (laws.points - laws.mean[:, None]) * (weights[:, None] / step)
    expected = (laws.mass * np.ceil(first[:, None] - offsets).clip(0))[read].sum()
    cut = min(max(math.ceil(lead / step + expected) - 1, 0), MAX_POINTS - 1)

    steps = -step / weights[read]
    columns = (
        atoms[read],
        laws.mean[read] - first[read] * steps,
        steps,
        counts[read].clip(max=cut + 1),
    )
    terms = [
        Term(atom=sketch.names[i], start=start, step=size, count=int(count))
        for i, start, size, count in zip(*(column.tolist() for column in columns), strict=True)
    ]
    return Card(action=action, box=sketch.box, terms=terms, cut=cut)


def _phase(deviation: Floats) -> Floats:
    """Where a threshold goes, in steps from the mean, for a normal term of this deviation.

    There the term has the same covariance with its points as with itself, so that narrow terms
    still count. For wide terms a quarter step cancels the leading error.
    """
    narrow = deviation.clip(1e-12, 0.24)
    exact = narrow * np.sqrt(-2 * np.log(narrow * math.sqrt(2 * math.pi)))
    return -np.where(deviation < 0.24, exact, 0.25)
