"""Solves a game on its listed states, or on finer and finer bins of them."""

import math
import time

import numpy as np

from solvers.budget import Budget
from solvers.game import certificate
from solvers.game.certificate import Ceiling, Floor
from solvers.game.cover import Arena
from solvers.game.game import TIE, Game
from solvers.game.listing import grid, limits
from solvers.game.listing.grid import Scale
from solvers.game.listing.newton import Mixtures, Point, Search, States
from solvers.game.mixture import WeightedRule
from solvers.game.replies import ListedAnswer, ListedReply, WeightedAction
from solvers.game.rules.partition import Axis, Choice, Partition
from solvers.game.scoring.rivals import Rivals, chernoff
from solvers.game.sketch import Region, Sketch
from solvers.types import Floats, Mask

FIRST_LINES = 1500
MOST_GROWTH = 40  # of the lines, from one grid to the next


class Listing:
    """The best certified policy and reply so far, over a sequence of grids."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.openings = game.best_rivals(game.corners(game.contenders))
        self.hopeful = game.can_lead(1.0 * game.contenders - self.openings)
        self.actions = game.contenders[self.hopeful]
        self.rows = {x.tobytes(): row for row, x in enumerate(game.rivals[:, game.varying])}
        self.reply = self._opening_reply()
        self.floor = Floor([], [])
        self.ceiling = Ceiling(ListedReply(kind="listed", answers=[], nodes={}), math.inf)

    def _opening_reply(self) -> Mixtures:
        """Each action is answered by its best rival in the state that favours the action most."""
        room = min(len(self.rows), 4 * len(self.game.varying) + 4)
        rivals = np.zeros((len(self.actions), room), dtype=np.int64)
        rivals[:, 0] = self._rows(self.openings[self.hopeful])
        return Mixtures(rivals, np.repeat(np.eye(1, room), len(rivals), axis=0))

    def _rows(self, rivals: Mask) -> list[int]:
        return [self.rows[pattern.tobytes()] for pattern in rivals[:, self.game.varying]]

    def guess(self, sketch: Sketch, budget: Budget) -> None:
        """Answers the likeliest actions by Chernoff's bound, which sees far into the tails."""
        game, bounds = self.game, sketch.steepest(self.leads, np.zeros(len(self.actions))).log_bound
        arena = Arena(game.view, game.instance.family, game.atom)
        for row in np.argsort(-bounds)[: grid.MOST_SCORES]:
            known = Rivals(arena, self.actions[row])
            odds = chernoff(known, Region([sketch]), budget)
            used = np.argsort(-odds)[: min(np.count_nonzero(odds), self.reply.rivals.shape[1])]
            self.reply.rivals[row, : len(used)] = self._rows(self.actions[row] != known.leads[used])
            self.reply.weights[row, : len(used)] = odds[used] / odds[used].sum()

    @property
    def leads(self) -> Floats:
        return np.asarray(self.actions - self.reply.of(self.game.rivals))

    def _features(self, actions: Mask) -> Floats:
        return np.column_stack([actions[:, self.game.varying], actions @ self.game.fixed])

    def solve_on(
        self, scales: list[Scale], tolerance: float, narrowed: float, budget: Budget
    ) -> float:
        """Returns the relative gap that is left on this grid."""
        axes = [scale.axis() for scale in scales]
        pivot, *laws = (axis.law(scale.signal) for axis, scale in zip(axes, scales, strict=True))
        states = States(pivot, laws, self._features(self.actions), self._features(self.game.rivals))
        search = Search(states, self.reply, budget)
        search.run(tolerance, narrowed)
        self.reply = search.agent.reply
        floor = certificate.floor(self.game, self._rules(axes, search.planner))
        if floor.value > max(self.floor.value, certificate.SMALLEST):
            self.floor = floor
        return min(1 - floor.value / max(self.bound(scales).value, certificate.SMALLEST), 1.0)

    def bound(self, scales: list[Scale]) -> Ceiling:
        nodes = {scale.name: scale.nodes.tolist() for scale in scales if scale.nodes is not None}
        reply = ListedReply(kind="listed", answers=self._answers(), nodes=nodes)
        ceiling = certificate.ceiling(self.game, reply)
        if ceiling.value < self.ceiling.value:
            self.ceiling = ceiling
        return ceiling

    def _answers(self) -> list[ListedAnswer]:
        named, rivals = self.game.instance.named, self.game.rivals
        answers = [
            ListedAnswer(action=named(a), rivals=[WeightedAction(action=named(b), probability=1.0)])
            for a, b in zip(
                self.game.contenders[~self.hopeful], self.openings[~self.hopeful], strict=True
            )
        ]
        names = {r: named(rivals[r]) for r in set(self.reply.rivals.ravel().tolist())}
        mixtures = zip(self.reply.rivals.tolist(), self.reply.weights.tolist(), strict=True)
        for action, mixture in zip(self.actions, mixtures, strict=True):
            parts = [
                WeightedAction(action=names[rival], probability=min(weight, 1.0))
                for rival, weight in zip(*mixture, strict=True)
                if weight > 0
            ]
            answers.append(ListedAnswer(action=named(action), rivals=parts))
        return answers

    def _rules(self, axes: list[Axis], point: Point) -> list[WeightedRule]:
        """The rule of this point. It passes where it would recommend without any padding."""
        if point.lower <= 0:
            return []
        used = point.masses > 0
        leads = self._features(self.actions) - point.reply.of(self._features(self.game.rivals))
        leads[:, -1] -= TIE * (np.abs(self.leads) @ self.game.instance.prior_means)  # 0 passes
        padded = point.paddings > 1e-13 * point.lower
        choices = [
            Choice(
                action=self.game.instance.named(action) if sent else None,
                offset=lead[-1],
                weights=lead[:-1],
            )
            for action, lead, sent in zip(
                self.actions[used], leads[used].tolist(), padded[used], strict=True
            )
        ]
        rule = Partition(
            kind="partition", pivot=axes[0], axes=axes[1:], choices=choices, width=point.width
        )
        return [WeightedRule(weight=1.0, rule=rule)]


def solve_by_listing(game: Game, tolerance: float, budget: Budget) -> tuple[Floor, Ceiling]:
    listing, exact = Listing(game), limits.exact_lines(game)
    if not listing.hopeful.any():
        listing.bound([])
    elif exact <= limits.quick_lines(game, tolerance) / 2:
        listing.solve_on(grid.unbinned(game), 0.9 * tolerance, 1.0, budget)
    else:
        _solve_in_bins(listing, exact, tolerance, budget)
    return listing.floor, listing.ceiling


def _solve_in_bins(listing: Listing, exact: float, tolerance: float, budget: Budget) -> None:
    """Each grid is as fine as the last one's gap calls for, and as time and memory allow."""
    game, sketch = listing.game, Sketch(listing.game.view)
    listing.guess(sketch, budget)
    dimension, most = max(len(game.varying), 1), limits.most_lines(game)
    lines, gap = min(max(FIRST_LINES, limits.least_lines(game)), 48.0**dimension, most), 1.0
    sizes: list[int] = []
    while True:
        started, aim = time.monotonic(), max(0.2 * tolerance, min(gap, 0.1) / 200)
        scales = grid.binned(game, sketch, listing.leads, lines)
        if sizes == (sizes := [scale.size for scale in scales]) and math.isinf(exact):
            return
        gap = listing.solve_on(scales, aim, min(math.sqrt(gap), 0.3), budget)
        if gap <= tolerance or listing.ceiling.value <= 2 * certificate.SMALLEST:
            return
        wanted = lines * (gap / (0.7 * tolerance)) ** (dimension / 2)
        affordable = lines * budget.remaining / (time.monotonic() - started)
        grown = min(max(wanted, 2 * lines), MOST_GROWTH * lines, affordable / 2, most)
        if exact <= min(2 * wanted, 10 * grown, affordable / 2):
            listing.solve_on(grid.unbinned(game), 0.9 * tolerance, min(math.sqrt(gap), 0.3), budget)
            return
        if grown < 1.5 * lines:
            return
        lines = grown
