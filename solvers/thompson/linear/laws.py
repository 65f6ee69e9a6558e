"""Priors on the reward vector ℓ, in standard coordinates.

ℓ = centre + root z, where z has mean about 0 and covariance about the identity. Samplers work on z.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from solvers.budget import Budget
from solvers.thompson.linear import polytopes
from solvers.thompson.linear.chain import Chain, Pace, Scores, fitted_directions
from solvers.thompson.linear.vectors import norms
from solvers.types import Floats

HALF_SIDE = math.sqrt(3)  # of the cube with unit variance
POPULATION = 1024  # points that learn a polytope's shape


def log_ball_volume(size: int, radius: float) -> float:
    return size * math.log(radius * math.sqrt(math.pi)) - math.lgamma(size / 2 + 1)


class Law(ABC):
    """z is uniform on the part of a ball that lies within the walls, or else standard normal."""

    radius = math.inf
    walls: Scores | None = None
    symmetric = True  # z and −z have the same law

    def __init__(self, centre: Floats, root: Floats) -> None:
        self.centre = centre
        self.root = root
        self.size = len(centre)

    @abstractmethod
    def draw(self, runs: int, rng: np.random.Generator, budget: Budget) -> Floats:
        """Independent points z, of shape (dimension, runs)."""

    @abstractmethod
    def extents(self, slopes: Floats, tail: float = 0.0) -> Floats:
        """For each row, a value that <row, z> exceeds with probability at most `tail`."""

    @abstractmethod
    def log_density(self, distance: float) -> float:
        """A lower bound for the points z of the support that are within `distance` of 0."""

    @property
    @abstractmethod
    def reach(self) -> float:
        """An upper bound on the length of ℓ."""

    @property
    def clearance(self) -> float:
        """The radius of the largest ball of ℓ around the origin in the support; <= 0 if none."""
        assert self.walls is not None
        slopes = np.linalg.solve(self.root.T, self.walls.slopes.T).T
        return float(((self.walls.base[:, 0] - slopes @ self.centre) / norms(slopes)).min())

    @property
    def cost(self) -> float:
        """Nominal nanoseconds for one draw."""
        return 12.0 * self.size

    def scores(self, vectors: Floats) -> Scores:
        """<ℓ, vector> for each vector, as a function of z."""
        return Scores((vectors @ self.centre)[:, None], vectors @ self.root)

    def largest_scores(self, vectors: Floats, tail: float = 0.0) -> Floats:
        """For each vector, a value that |<ℓ, vector>| exceeds with probability at most `tail`."""
        scores = self.scores(np.vstack([vectors, -vectors]))
        highest = scores.base[:, 0] + self.extents(scores.slopes, tail / 2)
        return np.asarray(highest.reshape(2, -1).max(axis=0))

    def chain(self, directions: Floats) -> Chain:
        """A chain whose target is this prior."""
        return Chain(directions, self.radius, self.walls)


class Normal(Law):
    def draw(self, runs: int, rng: np.random.Generator, budget: Budget) -> Floats:
        return rng.standard_normal((self.size, runs))

    def extents(self, slopes: Floats, tail: float = 0.0) -> Floats:
        if tail == 0:
            return np.where(slopes.any(axis=1), math.inf, 0.0)
        return norms(slopes) * math.sqrt(-2 * math.log(2 * tail))

    def log_density(self, distance: float) -> float:
        return -(distance**2 + self.size * math.log(2 * math.pi)) / 2

    @property
    def reach(self) -> float:
        return math.inf

    @property
    def clearance(self) -> float:
        return math.inf

    def chain(self, directions: Floats) -> Chain:
        return Chain(directions, precision=np.eye(self.size)[:, :, None])


class Ball(Law):
    def __init__(self, centre: Floats, radius: float) -> None:
        self.radius = math.sqrt(len(centre) + 2)
        self._own_radius = radius
        super().__init__(centre, np.eye(len(centre)) * radius / self.radius)

    def draw(self, runs: int, rng: np.random.Generator, budget: Budget) -> Floats:
        sphere = rng.standard_normal((self.size + 2, runs))  # two coordinates less fill the ball
        return np.asarray(sphere[2:] * (self.radius / np.linalg.norm(sphere, axis=0)))

    def extents(self, slopes: Floats, tail: float = 0.0) -> Floats:
        return self.radius * norms(slopes)

    def log_density(self, distance: float) -> float:
        return -log_ball_volume(self.size, self.radius)

    @property
    def reach(self) -> float:
        return self._own_radius + float(norms(self.centre))

    @property
    def clearance(self) -> float:
        return self._own_radius - float(norms(self.centre))


class Box(Law):
    def __init__(self, lower: Floats, upper: Floats) -> None:
        super().__init__((lower + upper) / 2, np.diag((upper - lower) / (2 * HALF_SIDE)))
        axes = np.eye(self.size)
        self.walls = Scores(np.full((2 * self.size, 1), HALF_SIDE), np.vstack([axes, -axes]))

    def draw(self, runs: int, rng: np.random.Generator, budget: Budget) -> Floats:
        return rng.uniform(-HALF_SIDE, HALF_SIDE, (self.size, runs))

    def extents(self, slopes: Floats, tail: float = 0.0) -> Floats:
        return np.asarray(HALF_SIDE * np.abs(slopes).sum(axis=1))

    def log_density(self, distance: float) -> float:
        return -self.size * math.log(2 * HALF_SIDE)

    @property
    def reach(self) -> float:
        return float(norms(self.largest_scores(np.eye(self.size))))


class Polytope(Law):
    """A population of chains learns its shape. Each draw walks on from one of them."""

    walls: Scores

    def __init__(self, walls: Scores, budget: Budget) -> None:
        """`walls` are functions of ℓ."""
        super().__init__(*polytopes.rounding(walls))
        self._budget = budget
        rng, points = np.random.default_rng(0), np.zeros((self.size, POPULATION))
        self._stand(walls)
        self.symmetric = _mirrored(self.walls.slopes / self.walls.base)
        for _ in range(3):
            points = self._chain.walk(points, Pace(8), rng, budget)
            middle = points.mean(axis=1) * (not self.symmetric)
            stretch = fitted_directions(points).T
            self.centre, self.root = self.centre + self.root @ middle, self.root @ stretch
            points = np.linalg.solve(stretch, points - middle[:, None])
            self._stand(walls)
        self._points, self._pace = self._chain.mix(points, rng, budget)

    def _stand(self, walls: Scores) -> None:
        self.walls = Scores(walls.at(self.centre[:, None]), walls.slopes @ self.root)
        self._chain = self.chain(np.eye(self.size)[:, :, None])

    def draw(self, runs: int, rng: np.random.Generator, budget: Budget) -> Floats:
        starts = self._points.take(rng.integers(POPULATION, size=runs), axis=1)
        blocks = np.array_split(starts, 1 + runs * len(self.walls) // 200_000, axis=1)
        return np.hstack([self._chain.walk(block, self._pace, rng, budget) for block in blocks])

    def extents(self, slopes: Floats, tail: float = 0.0) -> Floats:
        return polytopes.extents(self.walls, slopes, self._budget)

    @cached_property
    def _log_volume(self) -> float:
        """Of a box around the polytope."""
        axes = np.eye(self.size)
        return float(np.log(self.extents(axes) + self.extents(-axes)).sum())

    def log_density(self, distance: float) -> float:
        return -self._log_volume

    @cached_property
    def reach(self) -> float:
        """Exact if the vertices can be listed, and else that of the bounding box."""
        corners = polytopes.corners(self.walls)
        if corners is None:
            return float(norms(self.largest_scores(np.eye(self.size))))
        return float(norms(self.centre + corners @ self.root.T).max())

    @property
    def cost(self) -> float:
        return self._pace.sweeps * self._chain.cost


def _mirrored(rows: Floats) -> bool:
    """Whether the negative of each row is a row."""
    return all(np.abs(rows + row).max(axis=1).min() < 1e-11 for row in rows)
