"""Solves a game on its listed states, or on finer and finer bins of them."""

import math
import time

import numpy as np

from solvers.budget import Budget
from solvers.game import certificate
from solvers.game.certificate import Ceiling, Floor
from solvers.game.game import TIE, Game
from solvers.game.listing import grid, limits
from solvers.game.listing.grid import Scale
from solvers.game.listing.newton import Mixtures, Point, Search, States
from solvers.game.mixture import WeightedRule
from solvers.game.reply import ListedAnswer, ListedReply, WeightedAction
from solvers.game.rules.partition import Axis, Choice, Partition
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
        self.reply = self._opening_reply()
        self.floor = Floor([], [])
        self.ceiling: Ceiling | None = None

    def _opening_reply(self) -> Mixtures:
        """Each action is answered by its best rival in the state that favours the action most."""
        game = self.game
        rows = {rival.tobytes(): row for row, rival in enumerate(game.rivals[:, game.varying])}
        room = min(len(rows), 4 * len(game.varying) + 4)
        rivals = np.zeros((len(self.actions), room), dtype=np.int64)
        rivals[:, 0] = [rows[x.tobytes()] for x in self.openings[self.hopeful][:, game.varying]]
        return Mixtures(rivals, np.repeat(np.eye(1, room), len(rivals), axis=0))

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
        search = Search(states, self.reply)
        search.run(tolerance, narrowed, budget)
        self.reply = search.agent.reply
        floor = certificate.floor(self.game, self._rules(axes, search.planner))
        if floor.value > max(self.floor.value, certificate.SMALLEST):
            self.floor = floor
        return 1 - floor.value / self.bound(scales).value

    def bound(self, scales: list[Scale]) -> Ceiling:
        nodes = {scale.name: scale.nodes.tolist() for scale in scales if scale.nodes is not None}
        reply = ListedReply(kind="listed", answers=self._answers(), nodes=nodes)
        ceiling = certificate.ceiling(self.game, reply)
        if self.ceiling is None or ceiling.value < self.ceiling.value:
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
    listing, whole = Listing(game), grid.scales_of(game)
    if not listing.hopeful.any():
        return listing.floor, listing.bound([])
    exact, most = limits.exact_lines(game), limits.most_lines(game)
    dimension = max(len(game.varying), 1)
    lines, gap, scales = float(min(FIRST_LINES, most)), 1.0, whole
    cheap = FIRST_LINES * (8 if tolerance > 1e-5 else 50)
    if exact * max(whole[0].outcomes / 64, 1) <= cheap:
        lines = exact
    else:
        scales = grid.seed(whole, lines)
    while True:
        started, last = time.monotonic(), lines >= exact
        scales = whole if last else grid.refine(game, scales, listing.leads, lines)
        aim = 0.9 * tolerance if last else max(0.2 * tolerance, min(gap, 0.1) / 200)
        before, gap = gap, listing.solve_on(scales, aim, min(math.sqrt(gap), 1.0), budget)
        assert listing.ceiling is not None
        if last or listing.floor.value >= (1 - tolerance) * listing.ceiling.value:
            break
        wanted = lines * (gap / (0.6 * tolerance)) ** (dimension / 2)
        affordable = lines * budget.remaining / (time.monotonic() - started) / 2
        grown = min(max(wanted, 2 * lines), (MOST_GROWTH if gap < 0.5 else 2) * lines)
        if exact <= min(3 * wanted, affordable, 10 * grown):
            lines = exact
        elif min(affordable, most) < 1.5 * lines or 0.9 * before < gap < 0.01:
            break
        else:
            lines = min(grown, affordable, most)
    return listing.floor, listing.ceiling
