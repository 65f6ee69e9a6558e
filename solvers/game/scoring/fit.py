"""The best mixture of scorecards for one action.

The search starts from the agent's mixture with the least Chernoff bound, and answers each mixture
with a scorecard. Newton steps then equalise the rivals' margins. Where signals are too coarse for
that, a linear program mixes the cards, and its duals lead to the next one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvers.budget import Budget
from solvers.game.certificate.lattice import positive_part
from solvers.game.cover import Arena
from solvers.game.game import TIE
from solvers.game.mixture import WeightedRule
from solvers.game.rules.base import MAX_WORK
from solvers.game.rules.scorecards import MAX_CARDS, Card, Limit, Scorecards
from solvers.game.scoring.cards import scorecard
from solvers.game.scoring.mixer import Mixer
from solvers.game.scoring.rivals import Rivals, chernoff, steepest
from solvers.game.sketch import LOG_SMALLEST, Region, Sketch
from solvers.model.families import Family
from solvers.model.signals import View
from solvers.types import Floats, Mask

MAX_TRIALS = 400
OVERTIME_TRIALS = 30  # a search that has earned nothing yet may pass its deadline
REFINEMENTS = 8
ROUNDING = 1e-11  # a margin per unit of mass that counts as zero


@dataclass(frozen=True, slots=True)
class Fit:
    action: Mask
    cards: list[Card]  # none if nothing can be earned
    value: float  # their least margin, or least ratio of margin to debt
    mass: float
    moment: Floats
    upper: float  # no policy for this action in these boxes has a greater value
    rivals: Mask  # the reply that shows it: these actions, one in each row,
    odds: Floats  # with these probabilities
    fineness: float  # the tolerance of the lattice that measured it

    @property
    def rules(self) -> list[WeightedRule]:
        return as_rules(self.cards)


def as_rules(cards: list[Card]) -> list[WeightedRule]:
    if not cards:
        return []
    return [WeightedRule(weight=1.0, rule=Scorecards(kind="scorecards", cards=cards))]


def fit(
    view: View,
    family: Family,
    atom: int,
    action: Mask,
    *,
    slack: float = 0.0,
    debt: Floats | None = None,
    box: Sequence[Limit] = (),
    tolerance: float,
    budget: Budget,
) -> Fit:
    """Maximises the least margin of `action`, slack included, over the actions B without `atom`.

    With `debt`, it maximises the least ratio of margin to D_B = <debt, 1_B - 1_action> - slack
    where that is positive, and keeps the other margins non-negative. If no D_B is positive, the
    debt is ignored. The cards fire only inside `box`. Some action must lack the atom.
    """
    rivals = Rivals(Arena(view, family, atom, slack), action, debt)
    return fit_boxes(view, rivals, [box], tolerance, budget)


def fit_boxes(
    view: View, rivals: Rivals, boxes: Sequence[Sequence[Limit]], tolerance: float, budget: Budget
) -> Fit:
    """The same on a union of disjoint boxes. They share one score, so their margins pool.

    With several boxes no upper bound is worked out.
    """
    sketches = [sketch for box in boxes if not (sketch := Sketch(view, box)).empty]
    search = Search(view, rivals, tolerance)
    if sketches and search.hopeful(region := Region(sketches)):
        search.run(region, budget)
    return search.result()


@dataclass(frozen=True, slots=True)
class Trial:
    """A mixture of rivals, and the card in each box that answers it."""

    mixture: Floats
    log_bound: float  # Chernoff's, on what its score concedes
    variance: Floats  # of each atom under its tilt
    cards: list[Card]
    mass: float
    mean: Floats  # given that a card fires
    estimate: float  # what the cards earn against the mixture: nearly all that it concedes


class Search:
    def __init__(self, view: View, rivals: Rivals, tolerance: float) -> None:
        self.view, self.rivals, self.tolerance = view, rivals, tolerance
        self.action = [name for name, held in zip(view, rivals.action, strict=True) if held]
        self.fineness = tolerance / 3
        self.trials: list[Trial] = []
        self.cards, self.work = 0, 0.0
        self.value, self.weights = 0.0, np.zeros(0)  # of the best mixture of the trials
        self.upper, self.reply, self.reply_fineness = 0.0, np.zeros(0), self.fineness

    def hopeful(self, region: Region) -> bool:
        """One state is best against every rival at once. If it earns nothing, nothing does."""
        rivals = self.rivals
        ideal = np.where(rivals.action, region.highest, region.lowest)
        rivals.least_ratio(ideal)
        margins = rivals.margins(ideal)
        rounding = TIE * np.abs(rivals.leads) @ ideal + 5e-324
        fatal = margins < np.where(rivals.costs > 0, rounding, -rounding)
        self.reply = np.zeros(len(margins))
        self.reply[np.where(fatal, margins, np.inf).argmin()] = 1
        self.upper = 0.0 if fatal.any() else math.inf
        return not fatal.any()

    def run(self, region: Region, budget: Budget) -> None:
        mixture = chernoff(self.rivals, region, budget)
        centre = self.answer(region, mixture)
        if centre.log_bound < LOG_SMALLEST:
            self.bound(region, centre.mixture)
            return
        mixer = Mixer(self.rivals, centre.mixture, math.exp(centre.log_bound - 2))
        for _ in range(REFINEMENTS):
            centre = self.descend(region, mixer, budget)
            if len(region.sketches) > 1:
                return
            self.bound(region, centre.mixture)
            if self.value >= self.upper * (1 - self.tolerance) or self.spent(budget):
                return
            self.fineness /= 6
            self.answer(region, centre.mixture)

    def descend(self, region: Region, mixer: Mixer, budget: Budget) -> Trial:
        """Goes on from the last trial until the gap on this lattice closes. Returns the best."""
        centre, least_gap, patience = self.trials[-1], math.inf, 2
        while True:
            latest = self.trials[-1]
            centre = latest if latest.estimate <= centre.estimate else centre
            goal = centre.estimate * (1 - self.tolerance + self.fineness)
            alone = np.eye(1, len(self.trials), len(self.trials) - 1)[0]
            gap = latest.estimate - self.consider(alone)
            least_gap, patience = min(least_gap, gap), patience - (gap > 0.8 * least_gap)
            duals = self.mix(mixer) if self.value < goal and len(self.trials) > 1 else None
            if self.value >= goal or self.spent(budget):
                return centre
            if duals is None or (patience > 0 and latest.mass > 0):
                self.answer(region, self.newton(latest if latest.mass > 0 else centre))
            else:
                reach = math.sqrt(1 - self.value / centre.estimate)
                self.answer(region, self.blend(centre, duals, reach, 0.05, 0.5))

    def spent(self, budget: Budget) -> bool:
        if len(self.trials) >= MAX_TRIALS or 2 * self.cards > MAX_CARDS or 2 * self.work > MAX_WORK:
            return True
        return budget.expired and (self.value > 0 or len(self.trials) >= OVERTIME_TRIALS)

    def answer(self, region: Region, mixture: Floats) -> Trial:
        tilts = steepest(self.rivals, region, mixture, 1.0)
        mixture = mixture * tilts.steepness
        weights, shift = self.rivals.score(mixture)
        cards, mass, moment = [], 0.0, np.zeros(len(self.view))
        for sketch in region.sketches:
            card = scorecard(sketch, self.action, weights, shift, self.fineness)
            chance, mean = card.outcome(self.view)
            if chance > 0:
                cards.append(card)
                mass, moment = mass + chance, moment + chance * mean
        self.cards, self.work = self.cards + len(cards), self.work + sum(c.work for c in cards)
        estimate = float(weights @ moment + shift * mass) / self.rivals.price(mixture)
        log_bound = float(tilts.log_bound[0] + np.log(tilts.steepness[0]))
        mean = moment / (mass or 1.0)
        self.trials.append(
            Trial(mixture, log_bound, tilts.variance[0], cards, mass, mean, estimate)
        )
        return self.trials[-1]

    def pooled(self, weights: Floats) -> tuple[float, Floats]:
        """The mass and the moment of a mixture of the first trials."""
        trials = self.trials[: len(weights)]
        masses = weights * [trial.mass for trial in trials]
        means = np.array([trial.mean for trial in trials]).reshape(-1, len(self.view))
        return float(masses.sum()), masses @ means

    def consider(self, weights: Floats) -> float:
        """Keeps this mixture of trials if it is the best yet. Returns its value less breaches."""
        mass, moment = self.pooled(weights)
        if mass == 0:
            return 0.0
        value = mass * self.rivals.least_ratio(moment / mass)
        breach = min(float(self.rivals.margins(moment / mass).min()), 0.0)
        if value > self.value and breach > -ROUNDING:
            self.value, self.weights = value, weights
        return value + mass * breach / float(self.rivals.costs.max())

    def mix(self, mixer: Mixer) -> Floats | None:
        """Considers the best mixture of all trials. Returns the rivals that hold it down."""
        margins = np.array([trial.mass * self.rivals.margins(trial.mean) for trial in self.trials])
        if (solution := mixer.solve(margins)) is None:
            return None
        self.consider(solution[0])
        return solution[1]

    def bound(self, region: Region, mixture: Floats) -> None:
        odds = mixture / mixture.sum()
        score = self.rivals.score(odds)
        parts = [positive_part(self.view, *score, self.fineness, s.box) for s in region.sketches]
        if (upper := sum(parts) / self.rivals.price(odds)) < self.upper:
            self.upper, self.reply, self.reply_fineness = upper, odds, self.fineness

    def newton(self, trial: Trial) -> Floats:
        """The curvature is the margins' covariance where the score is 0, taken as normal."""
        rivals = self.rivals
        ratio = trial.estimate / trial.mass
        rivals.admit(trial.mean, ratio)
        mixture = rivals.padded(trial.mixture)
        root = rivals.leads * np.sqrt(trial.variance)
        along = mixture @ root
        root -= np.outer(root @ along, along / (along @ along + 1e-300))
        overshoot = max(ratio * rivals.price(mixture), 0.3)
        gradient = rivals.margins(trial.mean) - ratio * rivals.costs
        target = rivals.newton(mixture, gradient, root / math.sqrt(overshoot))
        return self.blend(trial, target, 1.0, 0.0, 1.0)

    def blend(
        self, trial: Trial, target: Floats, reach: float, least: float, most: float
    ) -> Floats:
        """Goes a share of the way to `target` that changes the score by about `reach`."""
        rivals = self.rivals
        start = rivals.padded(trial.mixture)
        if rivals.price(target) <= 0:
            return start
        move = rivals.padded(target) * rivals.price(start) / rivals.price(target) - start
        distance = math.sqrt((move @ rivals.leads) ** 2 @ trial.variance) + 1e-300
        return (start + move * min(max(reach / distance, least), most)).clip(0)

    def result(self) -> Fit:
        cards = [
            card.model_copy(update={"weight": float(weight)})
            for trial, weight in zip(self.trials, self.weights, strict=False)
            if weight > 0
            for card in trial.cards
        ]
        action, used = self.rivals.action, np.flatnonzero(self.reply)
        mass, moment = self.pooled(self.weights)
        reply = action - self.rivals.leads[used] > 0, self.reply[used], self.reply_fineness
        return Fit(action, cards, self.value, mass, moment, self.upper, *reply)
