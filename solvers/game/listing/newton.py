"""Newton's method on the agent's side of a game with listed states.

The agent minimises E[max(0, max_A ⟨means, 1_A − y_A⟩)] over replies y. Smoothing each maximum
over a `width`, as the rule `Partition` does, makes this piecewise quadratic, and its gradient is
the moments of that rule. So each reply brings a policy, and both bounds. At the smoothed minimum
the rule is optimal once the width is small enough, and the reply moves linearly with the width,
so that the exact reply is one extrapolation away.

States that differ only in the game's atom form a line. Its actions keep their order along a line,
so a whole line costs about as much as one state.
"""

import math
from dataclasses import dataclass

import numpy as np

from solvers.budget import Budget
from solvers.game import product
from solvers.game.listing.descent import descend
from solvers.game.listing.limits import MOST_UNKNOWNS
from solvers.game.listing.sweep import sweep
from solvers.game.rules.partition import Law
from solvers.types import Floats, Ints, Mask

NARROWING = 0.35  # of the width, from one stage to the next
INERTIA = 0.3  # rare actions are damped as if they had this share of the average mass
PATIENCE = 100, 1000  # steps without progress, the least and the most
IDLE_WORK = 2e7  # multiplications that those steps may take
LEAST_WIDTH = 1e-14  # relative to the scores' terms: rounding rules below it
UNDERFLOW = 1e-300


@dataclass(frozen=True, slots=True)
class Mixtures:
    """For each action, a few rivals and their probabilities."""

    rivals: Ints
    weights: Floats

    def of(self, vectors: Floats | Mask) -> Floats:
        return np.asarray((self.weights[:, None, :] @ vectors[self.rivals])[:, 0])


@dataclass(frozen=True, slots=True)
class Point:
    """A reply and a width, with what a sweep over the states says about them."""

    reply: Mixtures
    width: float
    leads: Floats
    smooth: float  # the smoothed concession
    upper: float  # the concession
    moments: Floats  # E[features; the rule recommends each action]
    earned: Floats  # by each action, against this reply
    regret: Floats  # how much more the best rival would take from each action
    working: Ints  # the actions that `hessian` covers
    hessian: Floats
    drift: Floats  # the derivative of `moments` in the width

    @property
    def masses(self) -> Floats:
        return self.moments[:, -1]

    @property
    def paddings(self) -> Floats:
        return self.earned - self.regret

    @property
    def lower(self) -> float:
        return float(np.maximum(self.paddings, 0).sum())


class States:
    """A game in features: the varying atoms' means less their averages, and then a constant 1."""

    def __init__(self, pivot: Law, laws: list[Law], actions: Floats, rivals: Floats) -> None:
        """A row of `actions` or `rivals` holds the weights of the uncentred features."""
        centres = np.array([law.masses @ law.levels for law in [*laws, pivot]])
        levels = [law.levels - centre for law, centre in zip(laws, centres, strict=False)]
        self.actions, self.rivals = actions.copy(), rivals.copy()
        self.actions[:, -1] += actions[:, :-1] @ centres[:-1] + centres[-1]
        self.rivals[:, -1] += rivals[:, :-1] @ centres[:-1]
        self.masses = product.joint([law.masses for law in laws])
        self.features = np.ones((len(laws) + 1, len(self.masses)))
        stride = 1
        for i, level in enumerate(levels):
            self.features[i].reshape(-1, len(level), stride)[:] = level[:, None]
            stride *= len(level)
        own = pivot.levels - centres[-1]
        self.pivot = np.zeros((4, len(own) + 1))
        self.pivot[:2, :-1] = own, pivot.masses
        self.pivot[2:] = product.tails(pivot.masses), product.tails(pivot.masses * own)
        variances = [law.masses @ level**2 for law, level in zip(laws, levels, strict=True)]
        self.covariance = np.diag([*variances, 0.0])
        self.least_width = max(LEAST_WIDTH * (centres.sum() + actions[:, -1].max()), 1e-99)

    def measure(self, reply: Mixtures, width: float, working: Ints) -> Point:
        answers = reply.of(self.rivals)
        leads = self.actions - answers
        count, features = leads.shape
        slots = np.full(count, -1)
        slots[working] = np.arange(len(working))
        totals, drift = np.zeros((count, features + 1)), np.zeros((count, features))
        hessian = np.zeros((len(working), len(working), features**2))
        given = self.features, self.masses, self.pivot, leads, width, slots
        smooth, upper = sweep(*given, totals, drift, hessian)
        moments = totals[:, :-1]
        earned = (moments * leads).sum(axis=1) + totals[:, -1]
        regret = self._best_answers(moments) - (moments * answers).sum(axis=1)
        return Point(
            reply, width, leads, smooth, upper, moments, earned, regret, working, hessian, drift
        )

    def _best_answers(self, moments: Floats) -> Floats:
        if len(moments) * len(self.rivals) <= product.BLOCK:
            return np.asarray((moments @ self.rivals.T).max(axis=1))
        best, used = np.zeros(len(moments)), np.flatnonzero(moments[:, -1])
        for rows in np.array_split(used, 1 + len(used) * len(self.rivals) // product.BLOCK):
            best[rows] = (moments[rows] @ self.rivals.T).max(axis=1)
        return best

    def step(self, point: Point, damping: float, widening: float = 0.0) -> Mixtures:
        """The minimum of the quadratic model, for a width that is greater by `widening`."""
        scale, features = point.masses.sum(), point.leads.shape[1]
        live = np.flatnonzero(point.masses[point.working] > 1e-100 * scale)
        working, count = point.working[live], len(live)
        moments = point.moments[working] / scale
        masses = moments[:, -1, None, None]
        means = moments / masses[:, 0]
        squares = means[:, :, None] * means[:, None, :] + self.covariance
        curvature = squares * (masses + INERTIA / max(count, 1))
        blocks = point.hessian if count == len(point.working) else point.hessian[np.ix_(live, live)]
        hessian = blocks.reshape(count, count, features, features) / scale
        slope = -(moments + widening / scale * point.drift[working]).ravel()
        rivals, weights = point.reply.rivals.copy(), point.reply.weights.copy()
        chosen, shares = rivals[working], weights[working]
        descend(hessian, damping * curvature, slope, self.rivals, chosen, shares)
        rivals[working], weights[working] = chosen, shares / shares.sum(axis=1, keepdims=True)
        return Mixtures(rivals, weights)


class Search:
    """Follows the smoothed minimum as the width shrinks, and keeps the best of each bound."""

    def __init__(self, states: States, reply: Mixtures, budget: Budget) -> None:
        self.states, self.budget = states, budget
        count, features = states.actions.shape
        self.room = MOST_UNKNOWNS // features
        self.working = np.arange(count if count <= self.room else 0)
        self.damping = 0.3
        sharp = max(1e-5 * math.sqrt(states.covariance.trace()), 1e4 * states.least_width)
        self.point = states.measure(reply, sharp, self.working[:0])
        self.planner = self.agent = self.point

    @property
    def gap(self) -> float:
        return 1 - self.planner.lower / self.agent.upper if self.agent.upper > UNDERFLOW else 0.0

    def run(self, tolerance: float, narrowed: float) -> None:
        """Starts at `narrowed` times the natural width. Ends early when progress stalls."""
        if self.gap <= tolerance:
            return
        self.point = self._visit(self.point.reply, narrowed * self._natural_width())
        mark, idle = (math.inf, math.inf), 0
        patience = np.clip(
            IDLE_WORK / (self.states.masses.size * self.states.actions.size), *PATIENCE
        )
        while self.gap > tolerance and idle < patience and not self.budget.expired:
            if self.point.width < self.states.least_width or self.point.masses.sum() < UNDERFLOW:
                return
            self._advance(tolerance)
            idle += 1
            if self.gap < 0.9 * mark[0] or self.agent.upper < 0.9 * mark[1]:
                mark, idle = (self.gap, self.agent.upper), 0

    def _natural_width(self) -> float:
        """The mean score of a recommendation."""
        return max(self.point.smooth / self.point.masses.sum(), self.point.width)

    def _visit(self, reply: Mixtures, width: float) -> Point:
        point = self.states.measure(reply, width, self.working)
        if point.lower > self.planner.lower:
            self.planner = point
        if point.upper < self.agent.upper:
            self.agent = point
        return point

    def _advance(self, tolerance: float) -> None:
        """The gap is the loss to smoothing plus the agent's regret. Works on the greater part."""
        if len(self.point.masses) > self.room:
            self._choose_working()
        point, upper = self.point, self.agent.upper
        earned = point.earned.sum()
        damping = self.damping / self._natural_width()
        if point.regret.sum() > 3 * (point.upper - earned):
            self._improve(self.states.step(point, damping))
            return
        if earned - self.planner.lower < tolerance * upper or point.upper - earned < 1e-3 * upper:
            reply = self.states.step(point, damping / 100, -point.width)
            sharp = self.states.measure(reply, self.states.least_width, self.working[:0])
            self.agent = min(self.agent, sharp, key=lambda found: found.upper)
        if self.gap > tolerance:
            reply = self.states.step(point, damping, (NARROWING - 1) * point.width)
            self.point = self._visit(reply, NARROWING * point.width)

    def _choose_working(self) -> None:
        used = np.flatnonzero(self.point.masses)
        self.working = np.sort(used[np.argsort(-self.point.regret[used])[: self.room]])
        if not np.isin(self.working, self.point.working).all():
            self.point = self._visit(self.point.reply, self.point.width)

    def _improve(self, goal: Mixtures) -> None:
        """Moves towards `goal`, and adapts the damping to how far that could go."""
        start = self.point
        trial, share = self._visit(goal, start.width), 1.0
        direction = trial.leads - start.leads
        descent = (start.moments * direction).sum()
        for _ in range(20):
            slope = (trial.moments * direction).sum()
            if slope <= 0 or trial.smooth <= start.smooth * (1 + 1e-14) + 1e-4 * share * descent:
                break
            if self.budget.expired:
                return
            share *= min(max(descent / (descent - slope), 0.1), 0.7) if descent < 0 else 0.1
            weights = (1 - share) * start.reply.weights + share * goal.weights
            trial = self._visit(Mixtures(goal.rivals, weights), start.width)
        if share < 1:
            self.damping = min(self.damping * min(3, 1 / share), 1e12)
        elif slope < -0.1 * descent:
            self.damping = max(self.damping / 3, 1e-9)
        self.point = trial
