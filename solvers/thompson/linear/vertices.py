"""Proposition B.1 of Sellke (2023): a point of a polytope as plays of its vertices.

If recommending the point is BIC without slack, so is recommending each vertex of positive weight:
all of them are as good as the point. Playing each once gives a Gram matrix at least the point's.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.lp import LinearProgram
from solvers.thompson.linear.vectors import ROUNDING, Vector, Vectors, check_width, norms
from solvers.types import Floats, Record

NEGLIGIBLE = 1e-12  # a weight that is rounding error


class VertexRequest(Record):
    vertices: Vectors = Field(description="Their convex hull is the polytope.")
    point: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_width(self.vertices, len(self.point), "vertices")
        return self


class VertexPlay(Record):
    vertex: int
    weight: float = Field(description="Positive: the chance that its reward is passed on.")


class VertexPlays(Record):
    plays: list[VertexPlay] = Field(description="At most one more than the dimension.")
    error: float = Field(description="The distance from their weighted mean to the point.")

    def feedback(self, rewards: Sequence[float], rng: np.random.Generator) -> float:
        """From one reward of each play, a reward with the law of the point's own.

        That holds only for two-valued rewards, whose mean determines their law.
        """
        if len(rewards) != len(self.plays) or not (
            set(rewards) <= {0, 1} or set(rewards) <= {-1, 1}
        ):
            problem = f"They are not {len(self.plays)} binary rewards."
            raise InputError("rewards", problem, "Give one for each play: 0 or 1, or -1 or 1.")
        return rewards[rng.choice(len(rewards), p=[play.weight for play in self.plays])]


def play_vertices(request: VertexRequest, budget: Budget) -> VertexPlays:
    vertices, point = np.array(request.vertices), np.array(request.point)
    offsets = vertices - point
    scale = np.abs(offsets).max(axis=0)
    noise = ROUNDING * np.abs(vertices).max(axis=0)  # a coordinate that varies less is constant
    system = np.vstack(
        [(offsets / np.where(scale > noise, scale, np.inf)).T, np.ones(len(offsets))]
    )
    weights = _convex_weights(system)
    if weights is None:
        problem = "It lies outside the convex hull of the vertices."
        raise InputError("point", problem, "Give a point of the polytope.")
    # Of all ways to write the point, the most spread out uses only extreme points.
    program = LinearProgram(tolerance=1e-10)
    program.add_columns(norms(system.T) ** 2)
    program.add_rows(system, lower=system @ weights, upper=system @ weights)
    used = np.flatnonzero(program.solve().values > NEGLIGIBLE)
    if (polished := _convex_weights(system[:, used])) is not None:
        weights = np.bincount(used, polished, len(weights)).astype(np.float64)
    plays = [VertexPlay(vertex=i, weight=w) for i, w in enumerate(weights.tolist()) if w > 0]
    return VertexPlays(plays=plays, error=float(norms(weights @ offsets)))


def _convex_weights(system: Floats) -> Floats | None:
    """Weights, on independent columns, that make the last row 1 and the others 0."""
    from scipy.optimize import nnls

    weights, residual = nnls(system, np.eye(len(system))[-1], maxiter=50 * system.shape[1])
    weights[weights <= NEGLIGIBLE] = 0
    return np.asarray(weights / weights.sum()) if residual <= ROUNDING else None
