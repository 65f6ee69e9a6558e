"""Polytopes given by walls: their centres, extents and corners."""

import math

import numpy as np

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.lp import LinearProgram
from solvers.thompson.linear.chain import Scores, check_time
from solvers.thompson.linear.vectors import norms
from solvers.types import Floats

MAX_FACES = 100_000  # a hull that could have more facets than this is not computed
NEWTON_STEPS = 200


def _program(walls: Scores, extra: Floats) -> LinearProgram:
    """Free variables z and t with walls(z) >= extra t. The walls are scaled to unit slopes."""
    lengths = norms(walls.slopes)[:, None]
    program = LinearProgram()
    program.add_columns(np.zeros(walls.slopes.shape[1] + extra.shape[1]), lower=-math.inf)
    program.add_rows(
        np.hstack([-walls.slopes / lengths, extra]), upper=(walls.base / lengths)[:, 0]
    )
    return program


def largest_ball(walls: Scores) -> tuple[Floats, float]:
    """The centre and radius of the largest ball inside. The radius is negative if it is empty."""
    program = _program(walls, np.ones((len(walls), 1)))
    program.set_costs([program.columns - 1], 1.0)
    values = program.solve().values
    return values[:-1], float(values[-1])


def extents(walls: Scores, directions: Floats, budget: Budget) -> Floats:
    """The greatest inner product of each direction with a point inside."""
    program = _program(walls, np.zeros((len(walls), 0)))
    lengths = norms(directions)
    reach = np.zeros(len(directions))
    for i in np.flatnonzero(lengths):
        check_time(budget)
        program.set_costs(range(program.columns), directions[i] / lengths[i])
        reach[i] = lengths[i] * program.solve().objective
    return reach


def _bounded(normals: Floats) -> bool:
    """Whether the normals span the space, and some positive weights make them cancel."""
    from scipy.optimize import nnls

    spanning, sizes, _ = np.linalg.svd(normals, full_matrices=False)
    if len(normals) <= normals.shape[1] or sizes[-1] < 1e-12:
        return False
    return bool(nnls(spanning.T, -spanning.sum(axis=0), maxiter=50 * len(normals))[1] < 1e-6)


def rounding(walls: Scores) -> tuple[Floats, Floats]:
    """The centre and axes (columns) of an inscribed ellipsoid that has the polytope's shape."""
    if not _bounded(walls.slopes / norms(walls.slopes)[:, None]):
        problem = "The polytope is unbounded."
        raise InputError("prior.normals", problem, "Add inequalities that close it.")
    unit = float(np.abs(walls.base[:, 0] / norms(walls.slopes)).max()) or 1.0
    centre, radius = largest_ball(Scores(walls.base / unit, walls.slopes))
    if radius <= 1e-12:
        problem = "The polytope is empty or flat."
        raise InputError("prior.offsets", problem, "Give inequalities that leave a volume.")
    return dikin_ellipsoid(walls, unit * centre, 1e-12)


def dikin_ellipsoid(walls: Scores, centre: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """At the analytic centre, which damped Newton steps reach from any point inside."""
    for _ in range(NEWTON_STEPS):
        rates = walls.slopes / walls.at(centre[:, None])
        left, sizes, right = np.linalg.svd(rates, full_matrices=False)
        axes, step = right.T / sizes, left.sum(axis=0)
        if norms(step) < tolerance:
            break
        centre = centre + axes @ step / (1 + norms(step))
    return centre, axes


def hull(points: Floats) -> Scores | None:
    """The walls of the convex hull of points that span the space, unless there may be too many."""
    from scipy.spatial import ConvexHull

    count, size = points.shape
    if size == 1:
        return Scores(np.array([[points.max()], [-points.min()]]), np.array([[-1.0], [1.0]]))
    if 2 * math.comb(count - (size + 1) // 2, size // 2) > MAX_FACES:  # the upper bound theorem
        return None
    facets = np.unique(ConvexHull(points).equations, axis=0)
    return Scores(-facets[:, -1:], -facets[:, :-1])


def corners(walls: Scores) -> Floats | None:
    """The vertices of a polytope around 0, as the facets of its polar, unless too many."""
    polar = hull(-walls.slopes / walls.base)
    return None if polar is None else -polar.slopes / polar.base
