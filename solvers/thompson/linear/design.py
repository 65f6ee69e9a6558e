"""The cheapest whole numbers of plays whose Gram matrix is at least γI.

The semidefinite relaxation is rounded by local search. Small problems are then solved exactly, by
integer programs that gain a cut for each eigenvector that falls short.
"""

import math

import numpy as np
from pydantic import Field

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.thompson.linear.relaxation import gram, least_eigenvalue, priced, relax, solved_quietly
from solvers.thompson.linear.vectors import norms
from solvers.types import Floats, Ints, Record

MAX_PLAYS = 1e15  # counts stay exact in JSON
ROUNDOFF = 1e-12  # relative, in an eigenvalue
SPANNING = 1e-6  # the least ratio of the actions' extreme singular values
SEARCH_STEPS = 1200
TRIFLING = 0.01  # of a usual price: plays as cheap as this are simply rounded up
EXACT_ACTIONS, EXACT_DIMENSION = 60, 5
CUT_ROUNDS, NODES, EXACT_SECONDS = 40, 300, 3.0


class Design(Record):
    gamma: float = Field(description="The least eigenvalue that was asked for.")
    counts: list[int] = Field(description="Plays of each action.")
    plays: int
    least_eigenvalue: float = Field(description="Of the Gram matrix of these counts.")
    cost: float
    cost_lower_bound: float = Field(description="No design that reaches gamma costs less.")
    optimal: bool = Field(description="Whether the cost meets that bound.")


def check_span(actions: Floats) -> None:
    size = actions.shape[1]
    _, sizes, axes = np.linalg.svd(actions, full_matrices=len(actions) < size)
    if (rank := int((sizes > max(SPANNING * sizes[0], 1e-12)).sum())) < size:
        unseen = (axes[-1].round(3) + 0.0).tolist()
        problem = f"They span {rank} of {size} dimensions: no play measures the direction {unseen}."
        raise InputError("actions", problem, "Add an action along it, or drop that dimension.")


def spanning_design(actions: Floats, costs: Floats) -> Design:
    """The cheapest design with a positive least eigenvalue, all that noiseless rewards need."""
    counts = _cheapest_basis(actions, costs)
    return certified(actions, costs, 0.0, counts, float(costs @ counts))


def cheapest_design(actions: Floats, costs: Floats, gamma: float, budget: Budget) -> Design | None:
    """None if it takes more than MAX_PLAYS. The actions span the space."""
    if gamma == 0:
        return certified(actions, costs, gamma, np.zeros(len(actions), dtype=np.int64), 0.0)
    basis = _cheapest_basis(actions, costs)
    if _reaches(actions, basis, gamma):
        return certified(actions, costs, gamma, basis, float(costs @ basis))
    relaxed = relax(actions, costs, budget.within(0.7 * budget.remaining))
    if gamma * relaxed.plays.sum() > MAX_PLAYS:
        return None
    bound = max(gamma * relaxed.lower_bound, float(costs @ basis))
    if (costs == costs.round()).all():
        bound = float(math.ceil(bound * (1 - 1e-9)))
    counts = _search(actions, priced(costs), gamma, gamma * relaxed.plays, budget)
    small = len(actions) <= EXACT_ACTIONS and actions.shape[1] <= EXACT_DIMENSION
    if small and costs @ counts > bound * (1 + 1e-5):
        counts, proved = _exact(actions, costs, gamma, counts, budget.within(EXACT_SECONDS))
        bound = max(bound, proved)
    return certified(actions, costs, gamma, counts, bound)


def certified(actions: Floats, costs: Floats, gamma: float, counts: Ints, bound: float) -> Design:
    """Recomputes the eigenvalue and the cost from the whole numbers alone."""
    if not _reaches(actions, counts, gamma):
        raise ArithmeticError(f"The design does not reach the eigenvalue {gamma}.")
    cost = float(costs @ counts)
    return Design(
        gamma=gamma,
        counts=counts.tolist(),
        plays=int(counts.sum()),
        least_eigenvalue=least_eigenvalue(actions, counts),
        cost=cost,
        cost_lower_bound=min(bound, cost),
        optimal=cost <= bound * (1 + 1e-9),
    )


def _reaches(actions: Floats, counts: np.ndarray, gamma: float) -> bool:
    return least_eigenvalue(actions, counts) >= gamma * (1 - ROUNDOFF)


def _cheapest_basis(actions: Floats, costs: Floats) -> Ints:
    """Greedy is exact for bases. Among equal costs it takes the action that adds the most."""
    counts, rest = np.zeros(len(actions), dtype=np.int64), actions.copy()
    for _ in range(actions.shape[1]):
        new = norms(rest)
        pick = np.lexsort((-new, np.where(new > 1e-10 * norms(actions), costs, np.inf)))[0]
        counts[pick] = 1
        rest -= np.outer(rest @ rest[pick], rest[pick] / new[pick] ** 2)
    return counts


def _search(actions: Floats, prices: Floats, gamma: float, plays: Floats, budget: Budget) -> Ints:
    """Add the most useful play while short of γ, and drop the least useful while too dear.

    Use is the change in trace (Gram − uI)⁻¹ for its price, with u a little below the least
    eigenvalue. How far below varies from step to step, which breaks cycles.
    """
    rng = np.random.default_rng(0)
    best = np.ceil(plays * (1 + 1e-10) - 1e-6)
    if not _reaches(actions, best, gamma):
        best = np.ceil(plays * (1 + 1e-7))
    used = prices[plays > 0.01 * min(plays.max(), 1)]
    fixed = prices < TRIFLING * (used @ used) / used.sum()
    counts, last = np.where(fixed, best, np.floor(plays + 0.5)), -1
    stride = float(plays @ norms(actions) ** 2 / plays.sum()) / math.sqrt(actions.shape[1])
    for _ in range(SEARCH_STEPS):
        sizes, axes = np.linalg.eigh(gram(actions, counts))
        cheaper = bool(prices @ counts < prices @ best * (1 - ROUNDOFF))
        if cheaper and sizes[0] > gamma * (1 - 1e-6) and _reaches(actions, counts, gamma):
            best, cheaper = counts.copy(), False
        if budget.expired:
            break
        inverse = 1 / (sizes - sizes[0] + min(stride, gamma) * 10 ** rng.uniform(-0.7, 0.7))
        squares = (actions @ axes) ** 2
        pull, share = squares @ inverse**2 / prices, squares @ inverse
        if cheaper:
            merit = pull / (1 + share)
        else:
            merit = np.where(counts > 0, 1 / (1e-300 + pull / np.maximum(1 - share, 0.05)), -1)
        merit[fixed] = -1
        if last >= 0 and rng.random() < 0.9:
            merit[last] = min(merit[last], 0)
        if merit[last := int(merit.argmax())] < 0:
            break
        counts[last] += 1 if cheaper else -1
    return best.astype(np.int64)


def _exact(
    actions: Floats, costs: Floats, gamma: float, best: Ints, budget: Budget
) -> tuple[Ints, float]:
    """The best design found and a lower bound. The variables are changes to `best`."""
    cuts, bound, unit = np.linalg.eigh(gram(actions, best))[1], 0.0, float(costs.max())
    for _ in range(CUT_ROUNDS):
        rows = np.minimum((actions @ cuts).T ** 2, gamma)  # a play can do no more than meet a cut
        scale = rows.max(axis=1)
        needs = (gamma - rows @ best) / scale
        if not (
            solved := _integer_program(costs / unit, rows / scale[:, None], needs, best, budget)
        ):
            break
        counts, bound = best + solved[0], max(bound, float(costs @ best) + unit * solved[1])
        if _reaches(actions, counts, gamma):
            return min(best, counts, key=lambda design: float(costs @ design)), bound
        if bound >= costs @ best * (1 - 1e-9):
            break
        sizes, axes = np.linalg.eigh(gram(actions, counts))
        cuts = np.hstack([cuts, axes[:, sizes < gamma]])
    return best, bound


def _integer_program(
    costs: Floats, rows: Floats, needs: Floats, best: Ints, budget: Budget
) -> tuple[Ints, float] | None:
    """Whole x >= −best with rows @ x >= needs, and a lower bound on costs · x."""
    import cvxpy as cp

    if budget.expired:
        return None
    changes = cp.Variable(len(costs), integer=True)
    problem = cp.Problem(cp.Minimize(costs @ changes), [rows @ changes >= needs, changes >= -best])
    options = {"mip_max_nodes": NODES, "mip_rel_gap": 0.0, "time_limit": budget.remaining}
    if not solved_quietly(problem, {"solver": "HIGHS", **options}) or changes.value is None:
        return None
    if not np.abs(changes.value).max() < MAX_PLAYS:  # free actions can run away
        return None
    found = np.maximum(changes.value.round().astype(np.int64), -best)
    return found, float(problem.solver_stats.extra_stats.mip_dual_bound)
