"""The rivals of one action, found as they are needed, and the agent's mixtures of them.

A mixture gives each rival B a weight, and scores a state by the weighted sum of the margins
<means, 1_action - 1_B> + slack. Its price is the weighted sum of the rivals' costs. Whatever the
mixture, no policy's least ratio of margin to cost is above E[score+] / price.
"""

import math
from functools import partial

import numpy as np

from solvers.budget import Budget
from solvers.game.cover import Arena
from solvers.game.scoring.quadratic import descend
from solvers.game.sketch import Region, Tilts
from solvers.model.priors import UNDERFLOW
from solvers.types import Floats, Mask

FLIPS = 40


class Rivals:
    def __init__(
        self, arena: Arena, action: Mask, debt: Floats | None = None, kept: Mask | None = None
    ) -> None:
        """With `kept`, only rivals that have all those atoms count."""
        family, atom = arena.family, arena.atom
        self.action, self.slack, self.debt = action, arena.slack, debt
        self._best = partial(family.best, containing=kept, without=atom)
        self.leads = np.zeros((0, family.size))  # 1_action - 1_B for each rival B
        self.costs = np.zeros(0)
        self._known: set[bytes] = set()
        self._complete = family.count <= 2 * family.size
        if debt is not None:
            self._add(self._best(debt)[None])
        if not self.costs.any():
            self.debt, self.costs = None, np.ones(len(self.costs))
        if self._complete:
            listed = family.listed[~family.listed[:, atom]]
            self._add(listed if kept is None else listed[listed[:, kept].all(axis=1)])

    def _costs(self, leads: Floats) -> Floats:
        if self.debt is None:
            return np.ones(len(leads))
        return np.maximum(-(leads @ self.debt) - self.slack, 0.0)

    def _add(self, rivals: Mask) -> bool:
        fresh = {key: rival for rival in rivals if (key := rival.tobytes()) not in self._known}
        if fresh:
            leads: Floats = self.action - np.array(list(fresh.values()), dtype=np.float64)
            self.leads = np.vstack([self.leads, leads])
            self.costs = np.append(self.costs, self._costs(leads))
            self._known.update(fresh)
        return bool(fresh)

    def admit(self, mean: Floats, ratio: float, flips: int = FLIPS) -> bool:
        """Adds rivals whose margin at this mean is below `ratio` times their cost: the worst, and
        the worst with one of `flips` atoms moved in or out. Says whether there were new ones."""
        if self._complete:
            return False
        added = False
        for weights in [mean] if self.debt is None else [mean, mean + ratio * self.debt]:
            rivals = self._best(weights[None])
            if flips:
                rivals = np.vstack([rivals, self._neighbours(weights, rivals[0], flips)])
            leads: Floats = self.action - rivals.astype(np.float64)
            added |= self._add(rivals[leads @ mean + self.slack < ratio * self._costs(leads)])
        return added

    def _neighbours(self, weights: Floats, rival: Mask, count: int) -> Mask:
        """The best rivals without its lightest atoms, and with the heaviest of the others."""
        order = np.argsort(weights)
        atoms = np.append(order[rival[order]][:count], order[~rival[order]][-count:])
        pushed = np.tile(weights, (len(atoms), 1))
        pushed[range(len(atoms)), atoms] += np.where(rival[atoms], -2, 2) * np.abs(weights).sum()
        return self._best(pushed)

    def margins(self, mean: Floats) -> Floats:
        return self.leads @ mean + self.slack

    def ratio(self, mean: Floats) -> float:
        """The least ratio of margin to cost among the known rivals that have a cost."""
        return float((self.margins(mean)[self.costs > 0] / self.costs[self.costs > 0]).min())

    def least_ratio(self, mean: Floats) -> float:
        """The same among all rivals. Any that decides it becomes known."""
        if not len(self.costs):
            self._add(self._best(mean)[None])
        while self.admit(mean, max(ratio := self.ratio(mean), 0.0), flips=0):
            pass
        return ratio

    def padded(self, mixture: Floats) -> Floats:
        """A mixture of the rivals known earlier, as one of all that are known now."""
        return np.concatenate([mixture, np.zeros(len(self.costs) - len(mixture))])

    def score(self, mixture: Floats) -> tuple[Floats, float]:
        """The weights and the shift of a mixture's score."""
        return mixture @ self.leads[: len(mixture)], self.slack * float(mixture.sum())

    def price(self, mixture: Floats) -> float:
        return float(mixture @ self.costs[: len(mixture)])

    def newton(self, mixture: Floats, gradient: Floats, root: Floats) -> Floats:
        """A Newton step, where the scores have the covariance root @ root.T."""
        live = (mixture > 0) | (gradient < 0)
        price = self.costs[live] / self.price(mixture)
        hessian = root[live] @ root[live].T + np.outer(price, price)
        hessian += np.eye(len(price)) * 1e-6 / mixture.sum() ** 2
        step = np.zeros(len(mixture))
        step[live] = descend(hessian, gradient[live], mixture[live])
        return step


def steepest(rivals: Rivals, region: Region, mixture: Floats, guess: float | None) -> Tilts:
    weights, shift = rivals.score(mixture)
    start = None if guess is None else np.array([guess])
    return region.steepest(weights[None], np.array([shift]), start)


def chernoff(rivals: Rivals, region: Region, budget: Budget) -> Floats:
    """The mixture with the least Chernoff bound, E[exp(score - 1)] / price."""

    def bound(mixture: Floats) -> tuple[float, Tilts]:
        weights, shift = rivals.score(mixture)
        tilts = region.tilts(weights[None], np.array([shift]), np.ones(1))
        price = rivals.price(mixture)
        return tilts.log_bound[0] - math.log(price) if price > 0 else math.inf, tilts

    rivals.least_ratio(region.plain.mean)
    mixture = np.zeros(len(rivals.costs))
    mixture[np.where(rivals.costs > 0, rivals.margins(region.plain.mean), np.inf).argmin()] = 1
    mixture *= steepest(rivals, region, mixture, None).steepness
    level, tilts = bound(mixture)
    for _ in range(60):
        mean, root = tilts.mean[0], np.sqrt(tilts.variance[0])
        rivals.admit(mean, 1 / rivals.price(mixture))
        mixture = rivals.padded(mixture)
        gradient = rivals.margins(mean) - rivals.costs / rivals.price(mixture)
        move = rivals.newton(mixture, gradient, rivals.leads * root) - mixture
        if -gradient @ move < 1e-4 or level < UNDERFLOW or budget.expired:
            break
        for length in 0.4 ** np.arange(25):
            trial_level, trial = bound(mixture + length * move)
            if trial_level <= level + 0.1 * length * (gradient @ move):
                mixture, level, tilts = mixture + length * move, trial_level, trial
                break
        else:
            break
    return mixture
