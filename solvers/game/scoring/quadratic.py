"""Small convex quadratic programs over non-negative variables."""

import numpy as np

from solvers.types import Floats

RIDGE = 1e-7  # relative to the diagonal, since rivals need not be linearly independent


def descend(hessian: Floats, gradient: Floats, start: Floats) -> Floats:
    """The x >= 0 that minimises <gradient, x - start> + (x - start)' hessian (x - start) / 2."""
    unit = 1 / np.sqrt(hessian.diagonal())
    matrix = hessian * unit * unit[:, None] + RIDGE * np.eye(len(unit))
    x = start / unit
    target = matrix @ x - gradient * unit
    free = (x > 0) | (gradient < 0)
    for _ in range(20):
        x = _settle(matrix, target, x, free)
        entering = (x == 0) & (matrix @ x - target < -1e-7)
        if not entering.any():
            break
        free = (x > 0) | entering
    return np.asarray(x * unit)


def _settle(matrix: Floats, target: Floats, x: Floats, free: np.ndarray) -> Floats:
    """The minimum on a face within `free`, no worse than x.

    Dropping every negative variable at once nearly always works. If not, they go one at a time.
    """
    kept = free.copy()
    while (trial := _minimum(matrix, target, kept)).min() < 0:
        kept &= trial > 0
    if trial @ (matrix @ trial / 2 - target) < x @ (matrix @ x / 2 - target):
        return trial
    while (trial := _minimum(matrix, target, free)).min() < 0:
        room = np.where(trial < 0, x / np.maximum(x - trial, 1e-300), np.inf)
        x = np.maximum(x + room.min() * (trial - x), 0)
        free = free & (room > room.min())
    return trial


def _minimum(matrix: Floats, target: Floats, free: np.ndarray) -> Floats:
    x = np.zeros(len(target))
    x[free] = np.linalg.solve(matrix[free][:, free], target[free])
    return x
