"""Arrays over a product of axes, one axis for each atom. The first axis varies fastest."""

import math
from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from solvers.model.signals import FiniteSignal
from solvers.types import Floats

BLOCK = 1 << 17  # numbers in a working array: small enough for the processor's cache

Block = tuple[slice, ...]

_outcomes: WeakKeyDictionary[FiniteSignal, tuple[Floats, Floats]] = WeakKeyDictionary()


def outcomes(signal: FiniteSignal) -> tuple[Floats, Floats]:
    """The distinct posterior means of positive probability, and their probabilities."""
    if signal not in _outcomes:
        _outcomes[signal] = _distinct(signal)
    return _outcomes[signal]


def _distinct(signal: FiniteSignal) -> tuple[Floats, Floats]:
    possible = signal.mass > 0
    means, masses = signal.mean, signal.mass
    if not possible.all():
        means, masses = means[possible], masses[possible]
    rises = means[1:] > means[:-1]
    if rises.all():
        return means, masses
    starts = np.flatnonzero(np.append(True, rises))
    return means[starts], np.add.reduceat(masses, starts)


def blocks(shape: Sequence[int], size: int) -> Iterator[Block]:
    """Cuts the product into consecutive blocks of at most `size` points, and at least one."""
    if math.prod(shape) <= max(size, 1):
        yield (slice(None),) * len(shape)
        return
    step = max(size // math.prod(shape[:-1]), 1)
    for start in range(0, shape[-1], step):
        for block in blocks(shape[:-1], size):
            yield (*block, slice(start, start + step))


def cut(axes: Sequence[Floats], block: Block) -> list[Floats]:
    return [axis[part] for axis, part in zip(axes, block, strict=True)]


def joint(masses: Sequence[Floats]) -> Floats:
    """The probability of each point."""
    product = np.ones(1)
    for mass in masses:
        product = (mass[:, None] * product).ravel()
    return product


def linear(offsets: Floats, weights: Floats, levels: Sequence[Floats]) -> Floats:
    """offsets[k] + Σ_i weights[k, i] · levels[i] at each point, with one row for each k."""
    total = offsets[:, None]
    for weight, level in zip(weights.T, levels, strict=True):
        terms = weight[:, None] * level
        total = (terms[:, :, None] + total[:, None, :]).reshape(len(offsets), -1)
    return total


def marginals(table: Floats, shape: Sequence[int]) -> list[Floats]:
    """The sums of each row of `table` over all axes but one, for each axis."""
    sums = []
    for size in reversed(shape):
        cube = table.reshape(len(table), size, -1)
        sums.append(cube.sum(axis=2))
        table = cube.sum(axis=1)
    return sums[::-1]


def tails(values: Floats) -> Floats:
    """The sum from each place on, and a last 0."""
    sums = np.zeros(len(values) + 1)
    sums[:-1] = np.cumsum(values[::-1])[::-1]
    return sums
