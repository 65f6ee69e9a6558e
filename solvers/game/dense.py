"""The game as one plain linear program: its readable statement, and the reference for tests.

    maximise Σ_A l_A  subject to  l_A <= Σ_s P(s) x(s, A) ⟨μ(s), 1_A − 1_B⟩  for all A and B,
                                  x >= 0,  Σ_A x(s, A) <= 1.

A ranges over the actions with the atom and B over those without. The duals are the agent's reply.
"""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.game import certificate, product
from solvers.game.certificate import Ceiling, Floor
from solvers.game.game import Game
from solvers.game.mixture import WeightedRule
from solvers.game.replies import ListedAnswer, ListedReply, WeightedAction
from solvers.game.rules.table import MAX_CELLS, Table, TableAxis, TableColumn
from solvers.model.actions import MAX_SETS
from solvers.model.signals import FiniteSignal
from solvers.types import Floats

MAX_ENTRIES = 50_000_000
NEGLIGIBLE = 1e-9  # a probability below the solvers' tolerances

Backend = Literal["highs", "clarabel"]


@dataclass(frozen=True, slots=True)
class DenseSolution:
    value: float
    policy: Floats  # for each action and state
    reply: Floats  # for each action and rival


def list_outcomes(game: Game) -> dict[str, tuple[Floats, Floats]]:
    """The posterior means and probabilities of the game's atom and of those that vary."""
    remedy = 'Use fewer samples, or leave `method` at "auto".'
    limit = f"The dense program is limited to {MAX_CELLS:,} columns and {MAX_ENTRIES:,} entries."
    laws, states = {}, 1
    for name in (game.instance.names[i] for i in [game.atom, *game.varying]):
        signal = game.view[name]
        if not isinstance(signal, FiniteSignal):
            raise InputError("method", "The dense program needs finite samples.", remedy)
        laws[name] = product.outcomes(signal)
        states *= len(laws[name][0])
        if states > MAX_CELLS or game.candidates > 2 * MAX_SETS:
            raise InputError("method", limit, remedy)
    columns = states * len(game.contenders)
    if columns > MAX_CELLS or columns * len(game.rivals) > MAX_ENTRIES:
        raise InputError("method", limit, remedy)
    return laws


def solve_program(game: Game, backend: Backend, seconds: float) -> DenseSolution | None:
    """None if the solver does not reach an optimum in time."""
    import cvxpy as cp

    levels, masses = zip(*list_outcomes(game).values(), strict=True)
    atoms = np.append(game.atom, game.varying)
    gains = []
    for action in game.contenders:
        leads = 1.0 * action - game.rivals
        scores = product.linear(leads @ game.fixed, leads[:, atoms], levels)
        gains.append(scores * product.joint(masses))
    # Values reach 1e-13 and tolerances are absolute, so the unit is an upper bound on the value.
    unit = sum(np.maximum(gain, 0).sum(axis=1).min() for gain in gains) or 1.0

    policy = cp.Variable((len(gains), gains[0].shape[1]), nonneg=True)
    padding = cp.Variable(len(gains))
    margins = [padding[a] <= gain / unit @ policy[a] for a, gain in enumerate(gains)]
    problem = cp.Problem(cp.Maximize(cp.sum(padding)), [*margins, cp.sum(policy, axis=0) <= 1])
    options = {"highs_options": {"solver": "ipm"}} if backend == "highs" else {}
    with warnings.catch_warnings(action="ignore"):  # the status says all that they do
        try:
            problem.solve(solver=backend.upper(), time_limit=seconds, **options)
        except cp.SolverError:
            return None
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        return None
    reply = np.array([margin.dual_value for margin in margins]).reshape(len(gains), -1)
    return DenseSolution(problem.value * unit, policy.value, reply)


def solve_densely(game: Game, tolerance: float, budget: Budget) -> tuple[Floor, Ceiling]:
    """Without an optimum, the policy passes and the reply is uniform."""
    solution = solve_program(game, "highs", min(budget.remaining, 1e6))
    if solution is None:
        uniform = np.ones((len(game.contenders), len(game.rivals)))
        return Floor([], []), certificate.ceiling(game, _reply(game, uniform))
    floor = certificate.floor(game, _rules(game, solution.policy))
    return floor, certificate.ceiling(game, _reply(game, solution.reply))


def _reply(game: Game, weights: Floats) -> ListedReply:
    named, answers = game.instance.named, []
    for action, row in zip(game.contenders, weights, strict=True):
        used = np.flatnonzero(row > NEGLIGIBLE)
        rivals = [
            WeightedAction(action=named(game.rivals[r]), probability=row[r] / row[used].sum())
            for r in used
        ]
        answers.append(ListedAnswer(action=named(action), rivals=rivals))
    return ListedReply(kind="listed", answers=answers, nodes={})


def _rules(game: Game, policy: Floats) -> list[WeightedRule]:
    chances = np.where(policy > NEGLIGIBLE, policy, 0.0)
    chances /= np.maximum(chances.sum(axis=0), 1)
    axes = [TableAxis(atom=n, edges=law[0][1:].tolist()) for n, law in list_outcomes(game).items()]
    columns = [
        TableColumn(action=game.instance.named(action), probabilities=row.tolist())
        for action, row in zip(game.contenders, chances, strict=True)
    ]
    return [WeightedRule(weight=1.0, rule=Table(kind="table", axes=axes, columns=columns))]
