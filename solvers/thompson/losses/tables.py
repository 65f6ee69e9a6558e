"""A prior that is a weighted list of loss tables. A posterior is the set of tables still alive."""

from collections import defaultdict

import numpy as np

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.thompson.losses.records import LossTables, RegretRequest
from solvers.thompson.losses.worlds import TIE, Target, exactly, surprise
from solvers.types import Floats, Ints, Mask

CELLS = 400_000  # numbers in the largest array of a batch
EXACT_WORK = 1e9  # nominal nanoseconds, after which the exact sum gives way to simulation


class TableWorld:
    def __init__(self, prior: LossTables, request: RegretRequest) -> None:
        losses = np.array([table.losses for table in prior.tables])
        weights = np.array([table.weight for table in prior.tables])
        alive = _consistent(losses, weights > 0, request)
        totals = losses[alive].sum(axis=1).round(9)  # so that the order of the sum breaks no tie
        self.actions, places = np.unique(request.family.best(-totals), axis=0, return_inverse=True)
        self.winners = places.ravel()  # each table's best action
        self.weights = weights[alive] / weights[alive].sum()
        self.losses = np.ascontiguousarray(losses[alive, len(request.history) :].transpose(1, 2, 0))
        self.holds = self.actions[self.winners].astype(np.float64)  # (tables, atoms)
        self.threshold, self._full = request.threshold, request.feedback == "full"
        tables, size = self.holds.shape
        self.batch = int(np.clip(CELLS // max(tables, size), 32, 8192))
        seen = size if self._full else request.largest_action
        self.cost = 40 + 6 * size + tables * (6 + 2 * seen + (size / 8 if self.threshold else 0))

    def start(self, runs: int, rng: np.random.Generator) -> "TableRuns":
        return TableRuns(self, runs, rng)

    def target(self, risk: float, rng: np.random.Generator) -> Target:
        chances = np.minimum(self.weights @ self.holds, 1)
        entropy = surprise(np.bincount(self.winners, self.weights).astype(np.float64)).sum()
        loss = self.weights @ (self.losses.sum(axis=0).T * self.holds).sum(axis=1)
        figures = (exactly(float(x)) for x in (loss, entropy, surprise(chances).sum()))
        loss, entropy, coordinate_entropy = figures
        return Target(loss, entropy, coordinate_entropy, chances)

    def thresholded(self, masses: Floats, holds: Floats) -> Floats:
        """Of masses (..., tables), keep those whose best action holds no unlikely atom."""
        if not self.threshold:
            return masses
        limit = min(self.threshold + TIE, (1 - TIE) / holds.shape[1])
        unlikely = masses @ holds <= limit * masses.sum(axis=-1, keepdims=True)
        return np.asarray(masses * (unlikely @ holds.T == 0))

    def exact_regret(self, budget: Budget) -> float | None:
        """A sum over all the posteriors that can arise, unless there are too many.

        A posterior's `reach` is the chance that the actions played lead to it, which is the same
        for each of its tables.
        """
        states = {np.arange(len(self.weights)).tobytes(): 1.0}
        regret, work = 0.0, 0.0
        for losses in self.losses:
            following: dict[bytes, float] = defaultdict(float)
            for state, reach in states.items():
                alive = np.frombuffer(state, dtype=np.int64)
                if (self.winners[alive] == self.winners[alive[0]]).all():
                    continue  # the best action is known, and played from now on
                work += 40_000 + 20 * len(alive) * len(losses)
                chances = self._chances(alive)
                leads = (chances @ self.actions - self.holds[alive]) * losses[:, alive].T
                regret += reach * float(self.weights[alive] @ leads.sum(axis=1))
                for seen, chance in self._observations(chances):
                    for group in _groups(alive, losses[seen][:, alive]):
                        following[group.tobytes()] += reach * chance
                        work += 5000 + 100 * len(group) * seen.sum()
                    if (work := work + 30_000) > EXACT_WORK or budget.expired:
                        return None
            states = following
        return regret

    def _chances(self, alive: Ints) -> Floats:
        masses = self.thresholded(self.weights[alive], self.holds[alive])
        return np.asarray(
            np.bincount(self.winners[alive], masses, len(self.actions)) / masses.sum()
        )

    def _observations(self, chances: Floats) -> list[tuple[Mask, float]]:
        if self._full:
            return [(np.ones_like(self.actions[0]), 1.0)]
        return [(self.actions[i], float(chances[i])) for i in np.flatnonzero(chances)]


class TableRuns:
    def __init__(self, world: TableWorld, runs: int, rng: np.random.Generator) -> None:
        self._world, self._rng, self._round = world, rng, 0
        self._truths = rng.choice(len(world.weights), runs, p=world.weights)
        self._masses = np.tile(world.weights, (runs, 1))

    def choose(self) -> Mask:
        sums = self._world.thresholded(self._masses, self._world.holds).cumsum(axis=1)
        marks = (1 - self._rng.random((len(sums), 1))) * sums[:, -1:]
        return np.asarray(self._world.actions[self._world.winners[(sums >= marks).argmax(axis=1)]])

    def reveal(self, seen: Mask) -> Floats:
        losses = self._world.losses[self._round]
        self._round += 1
        for atom in np.flatnonzero(seen.any(axis=0)):
            runs = np.flatnonzero(seen[:, atom])
            self._masses[runs] *= losses[atom] == losses[atom, self._truths[runs], None]
        return np.asarray(losses.T[self._truths])

    def best(self) -> Mask:
        return np.asarray(self._world.actions[self._world.winners[self._truths]])


def _groups(alive: Ints, seen: Floats) -> list[Ints]:
    """The tables, grouped by their columns of seen losses. Each group keeps its order."""
    order = np.lexsort(seen)
    changes = (np.diff(seen[:, order], axis=1) != 0).any(axis=0)
    return np.split(alive[order], np.flatnonzero(changes) + 1)


def _consistent(losses: Floats, alive: Mask, request: RegretRequest) -> Mask:
    for round, seen in enumerate(request.history):
        for name, loss in seen.items():
            alive = alive & (np.abs(losses[:, round, request.index[name]] - loss) <= TIE)
            if not alive.any():
                problem = (
                    f"The prior rules out a loss of {loss:g} here, given the losses before it."
                )
                remedy = "Correct the history, or add a table that agrees with it."
                raise InputError(f"history.{round}.{name}", problem, remedy)
    return alive
