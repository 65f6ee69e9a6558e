"""Draws from the prior given the best action, for every action that can be best.

An action is best on a cone. Common actions get their draws by sorting draws from the prior. Rare
ones, which that would miss, get Markov chains inside their cones.
"""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from solvers.budget import Budget
from solvers.thompson.linear import polytopes
from solvers.thompson.linear.chain import Chain, Pace, Scores, check_time, fitted_directions
from solvers.thompson.linear.laws import Law, log_ball_volume
from solvers.thompson.linear.vectors import norms
from solvers.types import Floats, Ints

SURVEY_PER_ACTION = 1000  # prior draws that tell common actions from rare ones
SURVEY_COST = 1e9  # and the nominal nanoseconds that they may take
FEWEST_HITS = 20
FEWEST_CHAINS = 48  # in each cone
CELLS = 250_000  # numbers in the largest array of a batch
FLAT = 1e-9  # a cone with no ball of this radius, in standard coordinates, has no mass


class Source(Protocol):
    actions: Ints  # those that it draws for
    spent: float  # nominal nanoseconds

    def draw(self, runs: int, effort: float) -> tuple[Floats, Ints]:
        """Points and their best actions. About `effort` may be spent on each of `runs` points."""


@dataclass(frozen=True, slots=True)
class Foothold:
    """A ball inside an action's cone and the prior's support, near the cone's mass."""

    centre: Floats
    radius: float
    walls: Scores  # of the cone and the support

    def start(self, law: Law) -> tuple[Floats, Floats]:
        """A point and directions for chains: the centre and axes of a Dikin ellipsoid."""
        if law.walls:
            centre, columns = polytopes.dikin_ellipsoid(self.walls, self.centre, 0.1)
            return centre, columns.T
        rates = self.walls.slopes / np.maximum(self.walls.at(self.centre[:, None]), FLAT)
        _, sizes, axes = np.linalg.svd(np.vstack([rates, np.eye(len(self.centre))]), False)
        return self.centre, axes / sizes[:, None]

    def log_mass(self, law: Law) -> float:
        farthest = float(norms(self.centre)) + self.radius
        return log_ball_volume(law.size, self.radius) + law.log_density(farthest)


class Sorter:
    """Sorts prior draws, and keeps those of the actions that have had the fewest."""

    def __init__(self, law: Law, scores: Scores, rng: np.random.Generator, budget: Budget) -> None:
        self._law, self._scores, self._rng, self._budget = law, scores, rng, budget
        self._cost = law.cost + 30 + len(scores) * (1 + law.size / 20)
        self._kept = np.zeros(len(scores), dtype=np.int64)
        self.hits = np.zeros(len(scores), dtype=np.int64)  # over all draws
        self.spent = 0.0
        self._pool(int(min(SURVEY_PER_ACTION * len(scores), 1 + SURVEY_COST / self._cost)))
        self.actions = np.flatnonzero(self.hits >= FEWEST_HITS)

    def _pool(self, runs: int) -> tuple[Floats, Ints]:
        width = min(runs, CELLS // max(len(self._scores), self._law.size))
        blocks, owners = [], []
        for _ in range(runs // width):
            check_time(self._budget)
            blocks.append(self._law.draw(width, self._rng, self._budget))
            owners.append(self._scores.winners(blocks[-1]))
        winners = np.concatenate(owners)
        self.hits += np.bincount(winners, minlength=len(self.hits))
        self.spent += len(winners) * self._cost
        return np.hstack(blocks), winners

    def draw(self, runs: int, effort: float) -> tuple[Floats, Ints]:
        points, owners = self._pool(int(runs * np.clip(effort / self._cost, 1, 64)))
        if len(owners) > runs:
            order = np.argsort(owners.astype(np.int16), kind="stable")
            grouped = owners[order]
            starts = np.searchsorted(grouped, np.arange(len(self._kept)))
            turns = (self._kept - starts)[grouped] + np.arange(len(order))
            chosen = order[np.argpartition(turns, runs)[:runs]]
            points, owners = points.take(chosen, axis=1), owners[chosen]
        self._kept += np.bincount(owners, minlength=len(self._kept))
        return points, owners


class Walkers:
    """Chains in the cones of some rare actions. They first learn the shape of each cone."""

    def __init__(
        self,
        law: Law,
        scores: Scores,
        footholds: dict[int, Foothold],
        rng: np.random.Generator,
        budget: Budget,
    ) -> None:
        self._law, self._scores, self._rng, self._budget = law, scores, rng, budget
        self._footholds = list(footholds.values())
        self.actions = np.array(list(footholds))
        self._each = max(FEWEST_CHAINS, 8192 // (len(footholds) * law.size))
        self._owners = self.actions.repeat(self._each)
        self._state: tuple[Chain, Floats, Pace] | None = None
        self.spent = 0.0

    def draw(self, runs: int, effort: float) -> tuple[Floats, Ints]:
        if self._state is None:
            chain, points, pace = self._settle()
        else:
            chain, points, pace = self._state
            points = chain.walk(points, pace, self._rng, self._budget)
        self._state = chain, points, pace
        self.spent += pace.sweeps * chain.cost * len(self._owners)
        return points, self._owners

    def _chain(self, directions: Floats) -> Chain:
        """For directions of shape (cones, dimension, dimension)."""
        chain = self._law.chain(np.moveaxis(directions, 0, -1).repeat(self._each, axis=-1))
        return replace(chain, cone=(self._scores, self._owners))

    def _settle(self) -> tuple[Chain, Floats, Pace]:
        size, cones = self._law.size, len(self.actions)
        centres, axes = zip(*(ball.start(self._law) for ball in self._footholds), strict=True)
        points = np.stack(centres, axis=1).repeat(self._each, axis=1)
        chain = self._chain(np.stack(axes))
        for _ in range(3):
            trail = []
            for _ in range(4 + size // 5):
                points = chain.walk(points, Pace(), self._rng, self._budget)
                trail.append(points.reshape(size, cones, -1).swapaxes(0, 1))
                self.spent += chain.cost * len(self._owners)
            chain = self._chain(fitted_directions(np.concatenate(trail, axis=-1)))
        return chain, *chain.mix(points, self._rng, self._budget)


def foothold(law: Law, scores: Scores, action: int) -> Foothold | None:
    """None if the action is best with probability 0. The actions are distinct."""
    rivals = np.arange(len(scores)) != action
    slopes = scores.slopes[action] - scores.slopes[rivals]
    lengths = norms(slopes)[:, None]
    walls = Scores((scores.base[action] - scores.base[rivals]) / lengths, slopes / lengths)
    if law.walls:
        base = np.vstack([walls.base, law.walls.base])
        walls = Scores(base, np.vstack([walls.slopes, law.walls.slopes]))
        ball = Foothold(*polytopes.largest_ball(walls), walls)
        return ball if ball.radius > FLAT else None
    return _round_foothold(law, walls)


def _round_foothold(law: Law, walls: Scores) -> Foothold | None:
    """From the cone's nearest point, step along its axis as far as gives the most mass."""
    from scipy.optimize import nnls

    size = law.size
    # The shortest vector with slopes @ axis >= 1, by Lawson and Hanson's least-distance method.
    stacked, last = np.vstack([walls.slopes.T, np.ones(len(walls))]), np.eye(size + 1)[-1]
    axis = (stacked @ nnls(stacked, last, maxiter=50 * len(walls))[0])[:-1]
    if norms(axis) < FLAT or (walls.slopes @ axis).min() <= 0:
        return None
    tip = np.linalg.solve(law.root, -law.centre)  # ℓ = 0
    nearest = walls.slopes.T @ nnls(walls.slopes.T, tip, maxiter=50 * len(walls))[0]
    centres = nearest[:, None] + np.outer(axis / norms(axis), np.geomspace(FLAT, 2 * size, 120))
    radii = np.minimum(walls.at(centres).min(axis=0), law.radius - norms(centres.T))
    balls = [
        Foothold(c, float(r), walls) for c, r in zip(centres.T, radii, strict=True) if r > FLAT
    ]
    return max(balls, key=lambda ball: ball.log_mass(law), default=None)


class Cones:
    """The sources that together cover every action that can be best."""

    def __init__(self, law: Law, actions: Floats, rng: np.random.Generator, budget: Budget) -> None:
        """The actions are distinct."""
        self._law, scores = law, law.scores(actions)
        self.sorter = Sorter(law, scores, rng, budget)
        self.footholds: dict[int, Foothold] = {}
        for action in np.flatnonzero(self.sorter.hits < FEWEST_HITS).tolist():
            check_time(budget)
            if ball := foothold(law, scores, action):
                self.footholds[action] = ball
        rare = list(self.footholds.items())
        group = max(1, CELLS // (FEWEST_CHAINS * max(len(scores), law.size**2)))
        self.sources: list[Source] = [self.sorter]
        for start in range(0, len(rare), group):
            self.sources.append(Walkers(law, scores, dict(rare[start:][:group]), rng, budget))
        self.possible = self.sorter.hits > 0
        self.possible[list(self.footholds)] = True

    def log_chances(self, risk: float) -> Floats:
        """Lower bounds on log P[the action is best], which all hold but with probability `risk`."""
        from scipy.special import betaincinv

        hits = self.sorter.hits
        seen = np.log(betaincinv(np.maximum(hits, 1), hits.sum() - hits + 1, risk / len(hits)))
        bounds = np.where(hits > 0, seen, -math.inf)
        for action, ball in self.footholds.items():
            bounds[action] = max(bounds[action], ball.log_mass(self._law))
        return bounds
