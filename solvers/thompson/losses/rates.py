"""Independent atoms with Bernoulli losses.

A posterior table matters only through its totals: the losses seen, plus a binomial number in all
the other rounds, past ones included, at a rate drawn from the posterior.
"""

import numpy as np

from solvers.errors import InputError
from solvers.intervals import tally
from solvers.model.instance import Atom
from solvers.model.priors import BetaPrior, DiscretePrior
from solvers.thompson.losses import entropy, totals
from solvers.thompson.losses.records import IndependentLosses, RegretRequest
from solvers.thompson.losses.thresholds import ExactChances, SampledChances, sample_size
from solvers.thompson.losses.worlds import Target, exactly, surprise
from solvers.thompson.sampling import draw_rates
from solvers.types import Floats, Ints, Mask

CELLS = 2_000_000  # numbers in the largest array of a batch
TARGET_DRAWS = 100_000


class RateWorld:
    def __init__(self, prior: IndependentLosses, request: RegretRequest) -> None:
        flip = prior.kind == "success_rates"
        self.atoms = [_flipped(atom) if flip else atom for atom in prior.atoms]
        self.family, self.threshold = request.family, request.threshold
        self.rounds, self.past = request.horizon, len(request.history)
        self.lost, self.seen = _counts(self.atoms, request)
        self.single = request.largest_action == 1
        size = len(self.atoms)
        support = sum(len(a.prior.values) for a in self.atoms if isinstance(a.prior, DiscretePrior))
        draw = 130 + 40 * support / size
        self.choice = 10 * size + (
            self.family.count * size / 10 if request.actions.kind == "explicit" else 0
        )
        self.cost, width = size * draw + self.choice, size
        seen = size if request.feedback == "full" else request.largest_action
        if self.threshold and self.single:
            width *= self.rounds + 1
            self.cost += self.rounds * (1.5 * size + 12 * seen)
        elif self.threshold:
            width *= sample_size(self.threshold)
            self.cost += sample_size(self.threshold) * (seen * draw + 2 * self.choice)
        if width > CELLS:
            problem = "The posterior chances that it needs take too much memory."
            raise InputError("threshold", problem, "Raise it, or use fewer rounds or atoms.")
        self.batch = min(CELLS // width, max(256, 32_768 // size))

    def start(self, runs: int, rng: np.random.Generator) -> "RateRuns":
        return RateRuns(self, runs, rng)

    def laws(self) -> Floats:
        rows = zip(self.atoms, self.lost.tolist(), self.seen.tolist(), strict=True)
        return np.array([totals.total_law(a.prior, self.rounds, *counts) for a, *counts in rows])

    def draw_past(self, runs: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """True rates, and the true totals of the rounds in the history."""
        shape = runs, len(self.atoms)
        rates = draw_rates(self.atoms, np.broadcast_to(self.lost, shape), self.seen, rng)
        return rates, self.lost + rng.binomial(self.past - self.seen, rates)

    def target(self, risk: float, rng: np.random.Generator) -> Target:
        if self.single and len(self.atoms) * self.rounds <= CELLS:
            return self._exact_target()
        runs = int(np.clip(5e8 / (200 * len(self.atoms) + self.choice), 1000, TARGET_DRAWS))
        rates, past = self.draw_past(runs, rng)
        future = rng.binomial(self.rounds - self.past, rates)
        best = self.family.best(-(past + future).astype(np.float64))
        losses = (future * best).sum(axis=1).astype(np.float64)
        return Target(
            tally(losses).student(1 - risk).clipped(0, np.inf).at(),
            entropy.entropy(best, self.family.count, risk),
            entropy.coordinate_entropy(best, risk),
            best.mean(axis=0),
        )

    def _exact_target(self) -> Target:
        winning = totals.winning_laws(self.laws())
        chances = np.minimum(winning.sum(axis=1), 1)
        unseen = (winning * (np.arange(self.rounds + 1) - self.lost[:, None])).sum(axis=1)
        loss = unseen @ ((self.rounds - self.past) / (self.rounds - self.seen))
        information = exactly(float(surprise(chances).sum()))
        return Target(exactly(float(loss)), information, information, chances)


class RateRuns:
    def __init__(self, world: RateWorld, runs: int, rng: np.random.Generator) -> None:
        self._world, self._rng = world, rng
        self._rates, self._totals = world.draw_past(runs, rng)
        self._lost, self._seen = np.tile(world.lost, (runs, 1)), np.tile(world.seen, (runs, 1))
        self._chances: ExactChances | SampledChances | None = None
        if world.threshold and world.single:
            self._chances = ExactChances(world.laws(), runs, world.threshold)
        elif world.threshold:
            data = self._lost, self._seen, world.threshold
            self._chances = SampledChances(world.family, self._draw_totals, *data)

    def choose(self) -> Mask:
        actions = self._draw(self._lost, self._seen)
        waiting = np.arange(len(actions))
        while self._chances and len(waiting):
            waiting = waiting[~self._chances.allows(waiting, actions[waiting])]
            if len(waiting):
                actions[waiting] = self._draw(self._lost[waiting], self._seen[waiting])
        return actions

    def reveal(self, seen: Mask) -> Floats:
        hits = self._rng.random(self._rates.shape) < self._rates
        losses = hits.astype(np.float64)
        if self._chances:
            self._chances.observe(seen, losses, self._lost, self._seen)
        self._totals += hits
        self._lost += hits & seen
        self._seen += seen
        return losses

    def best(self) -> Mask:
        return self._world.family.best(-self._totals.astype(np.float64))

    def _draw(self, lost: Ints, seen: Ints) -> Mask:
        rates = draw_rates(self._world.atoms, lost, seen, self._rng)
        unseen = self._rng.binomial(self._world.rounds - seen, rates)
        return self._world.family.best(-(lost + unseen).astype(np.float64))

    def _draw_totals(self, atom: int, lost: Ints, seen: Ints) -> Floats:
        rates = self._world.atoms[atom].prior.draw(self._rng, lost, seen)
        return (lost + self._rng.binomial(self._world.rounds - seen, rates)).astype(np.float64)


def _flipped(atom: Atom) -> Atom:
    prior = atom.prior
    if isinstance(prior, BetaPrior):
        return Atom(
            name=atom.name, prior=BetaPrior(kind="beta", alpha=prior.beta, beta=prior.alpha)
        )
    values = [1 - value for value in prior.values]
    flipped = DiscretePrior(kind="discrete", values=values, weights=prior.weights)
    return Atom(name=atom.name, prior=flipped)


def _counts(atoms: list[Atom], request: RegretRequest) -> tuple[Ints, Ints]:
    """Each atom's losses and observations in the history."""
    lost, seen = [0] * len(atoms), [0] * len(atoms)
    for round, losses in enumerate(request.history):
        for name, loss in losses.items():
            i = request.index[name]
            lost[i], seen[i] = lost[i] + int(loss), seen[i] + 1
            if loss not in (0, 1) or not _possible(atoms[i].prior, lost[i], seen[i]):
                problem = (
                    f"The prior rules out a loss of {loss:g} here, given the losses before it."
                )
                remedy = "Correct the history (these losses are 0 or 1), or widen the prior."
                raise InputError(f"history.{round}.{name}", problem, remedy)
    return np.array(lost), np.array(seen)


def _possible(prior: BetaPrior | DiscretePrior, lost: int, seen: int) -> bool:
    if isinstance(prior, BetaPrior):
        return True
    return any((rate > 0 or not lost) and (rate < 1 or lost == seen) for rate in prior.support[0])
