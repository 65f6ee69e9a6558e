"""How users state a prior on the reward vector. Each statement builds a `Law`."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.thompson.linear import polytopes
from solvers.thompson.linear.chain import Scores
from solvers.thompson.linear.laws import Ball, Box, Law, Normal, Polytope
from solvers.thompson.linear.vectors import (
    MAX_VECTORS,
    Number,
    Vector,
    Vectors,
    check_length,
    check_width,
    norms,
    symmetric,
)
from solvers.types import Record

SMALLEST = 1e-9  # the least width of a prior


class GaussianPrior(Record):
    kind: Literal["gaussian"]
    mean: Vector
    covariance: Vectors

    @model_validator(mode="after")
    def _check(self) -> Self:
        spreads = np.linalg.eigvalsh(symmetric(self.covariance, self.dimension, "covariance"))
        if spreads[0] <= max(1e-14 * spreads[-1], SMALLEST**2):
            problem = f"It is not positive definite: its least eigenvalue is {spreads[0]:.3g}."
            raise InputError("covariance", problem, "Give every direction a positive variance.")
        return self

    @property
    def dimension(self) -> int:
        return len(self.mean)

    def law(self, budget: Budget) -> Law:
        spreads, axes = np.linalg.eigh(self.covariance)
        return Normal(np.array(self.mean), axes * np.sqrt(spreads))


class BallPrior(Record):
    """Uniform on a ball."""

    kind: Literal["ball"]
    center: Vector
    radius: Annotated[float, Field(ge=SMALLEST, le=1e9)]

    @property
    def dimension(self) -> int:
        return len(self.center)

    def law(self, budget: Budget) -> Law:
        return Ball(np.array(self.center), self.radius)


class BoxPrior(Record):
    """Uniform between `lower` and `upper` in each coordinate."""

    kind: Literal["box"]
    lower: Vector
    upper: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_length(self.upper, self.dimension, "upper")
        for i, (low, high) in enumerate(zip(self.lower, self.upper, strict=True)):
            if high - low < SMALLEST:
                raise InputError(f"upper.{i}", f"It does not exceed {low:g}.", "Widen the box.")
        return self

    @property
    def dimension(self) -> int:
        return len(self.lower)

    def law(self, budget: Budget) -> Law:
        return Box(np.array(self.lower), np.array(self.upper))


class PolytopePrior(Record):
    """Uniform on the points ℓ with <normal, ℓ> <= offset for each normal."""

    kind: Literal["polytope"]
    normals: Vectors
    offsets: Annotated[list[Number], Field(min_length=1, max_length=MAX_VECTORS)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_width(self.normals, self.dimension, "normals")
        check_length(self.offsets, len(self.normals), "offsets")
        for i in np.flatnonzero(norms(np.array(self.normals)) < SMALLEST):
            raise InputError(f"normals.{i}", "The normal is zero.", "Remove this inequality.")
        return self

    @property
    def dimension(self) -> int:
        return len(self.normals[0])

    def law(self, budget: Budget) -> Law:
        return Polytope(Scores(np.array(self.offsets)[:, None], -np.array(self.normals)), budget)


class HullPrior(Record):
    """Uniform on the convex hull of some points."""

    kind: Literal["hull"]
    vertices: Vectors

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_width(self.vertices, self.dimension, "vertices")
        points = np.array(self.vertices)
        if np.linalg.matrix_rank(points - points[0], rtol=SMALLEST) < self.dimension:
            raise InputError("vertices", "Their hull is flat.", "Give points that span the space.")
        return self

    @property
    def dimension(self) -> int:
        return len(self.vertices[0])

    def law(self, budget: Budget) -> Law:
        points = np.array(self.vertices)
        middle = points.mean(axis=0)
        rounded, sizes, axes = np.linalg.svd(points - middle, full_matrices=False)
        walls = polytopes.hull(rounded)
        if walls is None or len(walls) > MAX_VECTORS:
            problem = f"Their hull may have more than {MAX_VECTORS} facets."
            raise InputError("prior.vertices", problem, "State it by inequalities, as a polytope.")
        slopes = walls.slopes / sizes @ axes
        return Polytope(Scores(walls.base - slopes @ middle[:, None], slopes), budget)


VectorPrior = Annotated[
    GaussianPrior | BallPrior | BoxPrior | PolytopePrior | HullPrior, Field(discriminator="kind")
]
