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
from solvers.game.mixture import WeightedRule
from solvers.game.rules.scorecards import Card, Limit, Scorecards
from solvers.game.scoring.cards import scorecard
from solvers.game.scoring.rivals import Rivals, chernoff
from solvers.game.scoring.sketch import Sketch, Tilt
from solvers.game.scoring.spread import positive_part
from solvers.lp import LinearProgram, LinearProgramError
from solvers.model.families import Family
from solvers.model.signals import View
from solvers.types import Floats, Mask

MAX_TRIALS = 400
MAX_REFINEMENTS = 8
SMALLEST = 1e-290  # values below this have lost their relative accuracy


@dataclass(frozen=True, slots=True)
class Fit:
    cards: list[Card]  # none if nothing can be earned
    value: float  # their least margin, or least ratio of margin to debt
    mass: float
    moment: Floats
    upper: float  # no policy for this action in this box has a greater value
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


@dataclass(frozen=True, slots=True)
class Trial:
    """A mixture of rivals, and the card that answers it."""

    mixture: Floats
    tilt: Tilt
    card: Card
    mass: float
    mean: Floats  # given that the card fires
    estimate: float  # what the card earns against the mixture: nearly all that it concedes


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
    search = Search(Sketch(view, box), Rivals(family, atom, action, slack, debt), tolerance)
    if search.hopeful():
        search.run(budget)
    return search.result()


class Search:
    def __init__(self, sketch: Sketch, rivals: Rivals, tolerance: float) -> None:
        self.sketch, self.rivals, self.tolerance = sketch, rivals, tolerance
        self.action = [sketch.names[i] for i in np.flatnonzero(rivals.action)]
        self.fineness = tolerance / 3
        self.trials: list[Trial] = []
        self.value, self.weights = 0.0, np.zeros(0)  # of the best mixture of the trials' cards
        self.upper, self.reply, self.reply_fineness = math.inf, np.zeros(0), self.fineness

    def hopeful(self) -> bool:
        """One state is best against every rival at once. If it earns nothing, nothing does."""
        rivals = self.rivals
        ideal = np.where(rivals.action, self.sketch.highest, self.sketch.lowest)
        rivals.least_ratio(ideal)
        margins = rivals.margins(ideal)
        fatal = np.where(rivals.costs > 0, margins <= 0, margins < 0) | self.sketch.empty
        if fatal.any():
            self.upper, self.reply = 0.0, np.zeros(len(margins))
            self.reply[np.where(fatal, margins, np.inf).argmin()] = 1
        return not fatal.any()

    def run(self, budget: Budget) -> None:
        centre = latest = self.answer(chernoff(self.rivals, self.sketch, budget))
        scale = math.exp(centre.tilt.log_scale + self.rivals.score(centre.mixture)[1] - 3)
        mixer = Mixer(self.rivals, scale, centre.mixture)
        shortfall, patience, refinements = math.inf, 2, 0
        while scale > SMALLEST and len(self.trials) < MAX_TRIALS:
            own = self.consider(np.eye(1, len(self.trials), len(self.trials) - 1)[0])
            centre = latest if latest.estimate <= centre.estimate else centre
            goal = centre.estimate * (1 - self.tolerance + self.fineness)
            patience -= latest.estimate - own > 0.8 * shortfall
            shortfall = min(shortfall, latest.estimate - own)
            duals = None
            if self.value < goal and len(self.trials) > 1 and (mixed := mixer.solve(self.trials)):
                self.consider(mixed[0])
                duals = mixed[1]
            if self.value >= goal:
                self.bound(centre.mixture)
                refinements += 1
                if self.value >= self.upper * (1 - self.tolerance) or budget.expired:
                    return
                if refinements > MAX_REFINEMENTS:
                    return
                self.fineness /= 6
                centre = latest = self.answer(centre.mixture)
                shortfall, patience = math.inf, 2
            elif budget.expired and (self.value > 0 or len(self.trials) >= 30):
                break
            elif latest.mass > 0 and (patience > 0 or duals is None):
                latest = self.answer(self.newton(latest))
            else:
                latest = self.answer(self.blend(centre, duals))
        self.bound(centre.mixture)

    def answer(self, mixture: Floats) -> Trial:
        mixture = mixture * self.sketch.steepness(*self.rivals.score(mixture), 1.0)
        weights, shift = self.rivals.score(mixture)
        tilt = self.sketch.tilt(weights)
        card = scorecard(self.sketch, tilt, self.action, weights, shift, self.fineness)
        mass, mean = card.outcome(self.sketch.view)
        estimate = mass * float(weights @ mean + shift) / self.rivals.price(mixture)
        self.trials.append(Trial(mixture, tilt, card, mass, mean, estimate))
        return self.trials[-1]

    def pooled(self, weights: Floats) -> tuple[float, Floats]:
        """The mass and the moment of a mixture of the first trials' cards."""
        trials = self.trials[: len(weights)]
        masses = weights * [trial.mass for trial in trials]
        means = np.array([trial.mean for trial in trials]).reshape(-1, len(self.sketch.names))
        return float(masses.sum()), masses @ means

    def consider(self, weights: Floats) -> float:
        """Keeps this mixture of cards if it is the best so far. Returns its worst margin's worth."""
        mass, moment = self.pooled(weights)
        if mass == 0:
            return 0.0
        value = mass * self.rivals.least_ratio(moment / mass)
        breach = min(float(self.rivals.margins(moment / mass).min()), 0.0)
        if value > self.value and breach > -1e-11:
            self.value, self.weights = value, weights
        return value + mass * breach / float(self.rivals.costs.max())

    def bound(self, mixture: Floats) -> None:
        sketch, odds = self.sketch, mixture / mixture.sum()
        conceded = positive_part(sketch.view, *self.rivals.score(odds), self.fineness, sketch.box)
        if (upper := conceded / self.rivals.price(odds)) < self.upper:
            self.upper, self.reply, self.reply_fineness = upper, odds, self.fineness

    def newton(self, trial: Trial) -> Floats:
        """The curvature is the scores' covariance where the score is 0, taken as normal."""
        rivals = self.rivals
        ratio = trial.estimate / trial.mass
        rivals.admit(trial.mean, ratio)
        mixture = rivals.padded(trial.mixture)
        root = rivals.leads * np.sqrt(trial.tilt.variance)
        along = mixture @ root
        root -= np.outer(root @ along, along / max(along @ along, 1e-300))
        overshoot = max(ratio * rivals.price(mixture), 0.3)
        gradient = rivals.margins(trial.mean) - ratio * rivals.costs
        step = rivals.newton(mixture, gradient, root / math.sqrt(overshoot))
        return self.blend(trial, step, 1.0)

    def blend(self, centre: Trial, target: Floats | None, radius: float | None = None) -> Floats:
        """Moves towards `target` until the score has changed by about `radius`."""
        rivals = self.rivals
        start = rivals.padded(centre.mixture)
        if target is None or rivals.price(target) <= 0:
            return start
        move = rivals.padded(target) * rivals.price(start) / rivals.price(target) - start
        distance = math.sqrt((move @ rivals.leads) ** 2 @ centre.tilt.variance) + 1e-300
        if radius is not None:
            return start + move * min(1.0, radius / distance)
        gap = 1 - self.value / centre.estimate
        return start + move * min(max(math.sqrt(gap) / distance, 0.05), 0.5)

    def result(self) -> Fit:
        cards = [
            trial.card.model_copy(update={"weight": float(weight)})
            for trial, weight in zip(self.trials, self.weights, strict=False)
            if weight > 0
        ]
        used = np.flatnonzero(self.reply)
        rivals = self.rivals.action - self.rivals.leads[used] > 0
        mass, moment = self.pooled(self.weights)
        odds = self.reply[used]
        return Fit(cards, self.value, mass, moment, self.upper, rivals, odds, self.reply_fineness)


class Mixer:
    """The linear program that weighs cards: row 0 sums the weights, and the rest are rivals."""

    def __init__(self, rivals: Rivals, scale: float, mixture: Floats) -> None:
        self.rivals = rivals
        self.margin_unit = scale / float(mixture.sum())
        self.cost_unit = rivals.price(mixture) / float(mixture.sum())
        self.program: LinearProgram | None = None

    def solve(self, trials: Sequence[Trial]) -> tuple[Floats, Floats] | None:
        """The best weights of the cards, and the mixture of rivals that holds them down."""
        if self.program is None:
            self.program = LinearProgram()
            self.program.add_columns([1.0], lower=-math.inf)
            self.program.add_rows(np.zeros((1, 1)), upper=1.0)
        program = self.program
        margins = (
            np.array([t.mass * self.rivals.margins(t.mean) for t in trials]) / self.margin_unit
        )
        cards, rows = program.columns - 1, program.rows - 1
        try:
            costs = self.rivals.costs[rows:] / self.cost_unit
            program.add_rows(np.column_stack([costs, -margins[:cards, rows:].T]), upper=0.0)
            ones = np.ones(len(trials) - cards)
            program.add_columns(0 * ones, np.column_stack([ones, -margins[cards:]]))
            solution = program.solve()
        except LinearProgramError:
            self.program = None
            return None
        weights = solution.values[1:].clip(0)
        return weights / max(weights.sum(), 1.0), solution.duals[1:].clip(0)
