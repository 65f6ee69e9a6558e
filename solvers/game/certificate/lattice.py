"""A rigorous upper bound on E[S+], for a sum S = <weights, means> + shift of independent terms.

Each term moves onto the two lattice nodes beside it, keeping its mean. The positive part is
convex, so this can only raise its expectation. A term below its lowest node moves up to it, and
whatever a term has above its highest node is added in full.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvers.game.rules.scorecards import EVERYWHERE, Limit, Span, bins_within, convolution_work
from solvers.game.sketch import LOG_SMALLEST, Sketch
from solvers.model.long_signal import held_whole
from solvers.model.signals import Signal, View
from solvers.types import Floats

LATTICE_WORK = 2e9  # multiplications in one pass: a fraction of a second
LATTICE_POINTS = 200_000
LOST = 1e-305  # more than underflow can take from a bound


def lattice_step(tolerance: float, lengths: Floats, depth: float, work: float) -> float:
    """A step at which rounding terms of these lengths costs about `tolerance`, within `work`.

    Lengths are in units in which the Chernoff tilt is 1, and totals are followed up to `depth`.
    """
    lengths = np.minimum(lengths[lengths > 0], depth)
    step = max(math.sqrt(8 * tolerance / max(len(lengths), 1)), depth / LATTICE_POINTS)
    while convolution_work(lengths / step, depth / step) > work:
        step *= 1.2
    return step


def positive_part(
    view: View, weights: Floats, shift: float, tolerance: float, box: Sequence[Limit] = ()
) -> float:
    """At least E[S+; box]. For smooth sums it is within about `tolerance` of it, relatively."""
    sketch = Sketch(view, box)
    if sketch.empty:
        return 0.0
    tops, bottoms, step = _lattice(sketch, weights, shift, tolerance)
    peak = max(math.fsum([*(weights * tops), shift]), 0.0)  # S when every term is at its top
    depth = math.ceil(peak / step)
    counts = np.minimum(np.ceil(weights * (tops - bottoms) / step), depth).astype(np.int64)
    law, excess, inside = np.ones(1), 0.0, 1.0
    for i in np.argsort(counts):
        signal, span = view[sketch.names[i]], sketch.spans[i]
        if weights[i] == 0:
            if span != EVERYWHERE:
                inside *= float(bins_within(signal, np.empty(0), span)[0][0])
            continue
        mass, over = _spread(signal, span, tops[i], step / weights[i], counts[i])
        total = float(mass.sum())
        law = np.convolve(law, mass / total)[: depth + 1]
        excess, inside = excess + abs(weights[i]) * over / total, inside * total
    bound = inside * float(law @ np.maximum(peak - step * np.arange(len(law)), 0) + excess)
    return bound + LOST if peak > 0 else bound


def _lattice(
    sketch: Sketch, weights: Floats, shift: float, tolerance: float
) -> tuple[Floats, Floats, float]:
    """Each atom's mean at its highest and its lowest node, and the step of S between nodes."""
    rising = weights > 0
    tops = np.where(rising, sketch.highest, sketch.lowest)
    if weights @ tops + shift <= 0:
        return tops, tops, 1.0
    tilts = sketch.steepest(weights[None], np.array([shift]))
    t = float(tilts.steepness[0])
    log_rarity = tilts.log_bound[0] + math.log(t) - sketch.plain.log_scale.sum()
    tolerance = tolerance if tilts.log_bound[0] > LOG_SMALLEST else 1.0
    neglect = min(tolerance, 0.1) / (50 * len(weights))
    tops = np.where(rising, *sketch.plain.reach(neglect * math.exp(min(log_rarity - 4, 0)))[::-1])
    bottoms = np.where(rising, *sketch.plain.reach(neglect))
    depth = max(t * float(weights @ tops + shift), 0.0)
    step = lattice_step(tolerance, t * weights * (tops - bottoms), depth, LATTICE_WORK)
    return _aligned(sketch, t * weights, tops, step), bottoms, step / t


def _aligned(sketch: Sketch, weights: Floats, tops: Floats, step: float) -> Floats:
    """Raises the top of an atom that mostly takes one value, so that the value is on a node."""
    atoms = np.flatnonzero(np.abs(weights) > 1e-100)
    laws = sketch.laws(atoms, weights[atoms])
    modes = laws.points[np.arange(len(atoms)), laws.mass.argmax(axis=1)]
    steps = step / weights[atoms]
    lumpy = (laws.variance < steps.clip(-1, 1) ** 2 / 100) | (laws.mass.max(axis=1) > 0.5)
    raised = modes + steps * np.ceil((tops[atoms] - modes) / steps)
    tops = tops.copy()
    tops[atoms[lumpy]] = raised[lumpy]
    return tops


def _spread(
    signal: Signal, span: Span, top: float, step: float, count: int
) -> tuple[Floats, float]:
    """The masses at the nodes top, top - step, ..., and the mean distance beyond the top."""
    nodes = top - step * np.arange(count + 1)
    order = slice(None, None, -1 if step > 0 else 1)
    edges = np.append(np.nextafter(top, math.inf) if step > 0 else top, nodes[1:])  # top is inside
    mass, moment = (part[order] for part in bins_within(signal, edges[order], span))
    down = ((nodes[:-1] * mass[1:-1] - moment[1:-1]) / step).clip(0, mass[1:-1])
    law = np.append(mass[1:-1] - down, mass[-1])
    law[1:] += down
    law[0] += mass[0]
    return law, abs(float(moment[0] - top * mass[0]))


@dataclass(frozen=True, slots=True)
class NodeLaw:
    nodes: Floats  # rising
    mass: Floats  # positive
    excess: float  # the mean distance by which outcomes beyond the ends were moved


def onto_nodes(signal: Signal, low: float, high: float, count: int) -> NodeLaw:
    """The signal spread onto at most `count` nodes from low to high."""
    if held_whole(signal) and len(signal.mean) <= count:
        nodes, mass, excess = signal.mean, signal.mass, 0.0
    else:
        step = max((high - low + 1e-12 * high) / (count - 1), 1e-12 * high, 1e-200)
        law, over = _spread(signal, EVERYWHERE, high, step, count - 1)
        nodes, mass = (high - step * np.arange(count))[::-1], law[::-1]
        excess = over + _spread(signal, EVERYWHERE, nodes[0], -step, 0)[1]
    return NodeLaw(nodes[mass > 0], mass[mass > 0], excess)
