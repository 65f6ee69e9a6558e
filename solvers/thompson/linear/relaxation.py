"""The cheapest fractional design with Gram matrix at least I, as a semidefinite program.

    minimise costs · x   subject to   Σ x_i a_i a_iᵀ ⪰ I,   x >= 0

Any Z ⪰ 0 with a_iᵀ Z a_i <= cost_i proves that every such design costs at least trace Z.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from solvers.budget import Budget
from solvers.types import Floats

INTERIOR_POINT_SIZE = 20  # in more dimensions a first-order method is much faster
ROUGH_STEPS = 200
DEAREST = 1e4  # caps the scaled price of an action that no good design uses
NEARLY_FREE = 1e-4  # of the least positive cost: what the solver is told that a free action costs


@dataclass(frozen=True, slots=True)
class Relaxation:
    plays: Floats  # with least eigenvalue 1
    lower_bound: float


def gram(actions: Floats, plays: np.ndarray) -> Floats:
    return np.asarray((actions.T * plays) @ actions)


def least_eigenvalue(actions: Floats, plays: np.ndarray) -> float:
    """Of the Gram matrix. Singular values keep it accurate when the matrix is ill-conditioned."""
    return float(np.linalg.svd(np.sqrt(plays)[:, None] * actions, compute_uv=False)[-1] ** 2)


def priced(costs: Floats) -> Floats:
    """Positive costs of size about 1, which rank designs as the true ones do."""
    paid = costs[costs > 0] if costs.any() else np.ones(1)
    return np.asarray(
        np.maximum(costs, max(NEARLY_FREE * paid.min(), 1e-12 * paid.max())) / np.median(paid)
    )


def relax(actions: Floats, costs: Floats, budget: Budget) -> Relaxation:
    """The actions span the space. Whatever the solver returns is rescaled and checked here."""
    prices = priced(costs)
    rough, rough_dual = _rough(actions, prices)
    plays, dual = _solve(actions, prices, rough, budget) or (rough, rough_dual)
    mixed = [np.maximum(plays, 0) + share * rough for share in (0, 1e-4, 1e-2)]
    feasible = [x / least for x in mixed if (least := least_eigenvalue(actions, x)) > 1e-3]
    best = min([*feasible, rough], key=lambda x: float(prices @ x))
    return Relaxation(best, max(dual_bound(actions, costs, z) for z in (dual, rough_dual)))


def dual_bound(actions: Floats, costs: Floats, dual: Floats) -> float:
    """The bound that any symmetric matrix proves, once it is repaired to a feasible Z."""
    sizes, axes = np.linalg.eigh(dual)
    root = axes * np.sqrt(np.maximum(sizes, 0))
    if (free := costs == 0).any():
        unseen = np.linalg.svd(actions[free])[2][np.linalg.matrix_rank(actions[free]) :]
        root = unseen.T @ unseen @ root
    load = (((actions[~free] @ root) ** 2).sum(axis=1) / costs[~free]).max(initial=0)
    return float((root**2).sum() / load) if load > 0 else 0.0


def _rough(actions: Floats, prices: Floats) -> tuple[Floats, Floats]:
    """A design and a dual, by multiplicative steps that lower trace Gram^(−p) for rising p.

    They scale the program, and stand in if the solver fails.
    """
    plays = 1 / prices
    for power in np.geomspace(1, 30, ROUGH_STEPS):
        sizes, axes = np.linalg.eigh(gram(actions, plays))
        root = axes * np.maximum(sizes / max(sizes[0], 1e-15 * sizes[-1]), 1) ** (-(power + 1) / 2)
        loads = ((actions @ root) ** 2).sum(axis=1) / prices
        plays *= np.maximum(loads / loads.max(), 1e-9) ** (1 / (power + 1))
        plays = np.maximum(plays / (prices @ plays), 1e-12 / prices)
    return plays / least_eigenvalue(actions, plays), root @ root.T


def _solve(
    actions: Floats, prices: Floats, rough: Floats, budget: Budget
) -> tuple[Floats, Floats] | None:
    """In coordinates where the rough design's Gram matrix is I, and with columns of unit length."""
    count, size = actions.shape
    setup = 4e-10 * (count * size) ** 2  # nominal seconds that the solver's own limit leaves out
    if budget.remaining < 3 * setup:
        return None
    import cvxpy as cp

    _, sizes, axes = np.linalg.svd(np.sqrt(rough)[:, None] * actions, full_matrices=False)
    whiten = axes.T / sizes
    rounded = actions @ whiten
    lengths = np.maximum((rounded**2).sum(axis=1), 1e-30)
    outer = np.einsum("ki,kj->ijk", rounded, rounded / lengths[:, None]).reshape(size**2, count)
    weights = cp.Variable(count, nonneg=True)
    enough = cp.reshape(outer @ weights, (size, size), order="C") >> np.diag(sizes**-2)
    rates = prices / lengths
    rates = np.minimum(rates * size / (prices @ rough), DEAREST)
    problem = cp.Problem(cp.Minimize(rates @ weights), [enough])
    seconds = min(max(budget.remaining - setup, 1e-3), 1e6)
    options = {"solver": "SCS", "eps": 1e-4, "max_iters": 1500, "time_limit_secs": seconds}
    if size <= INTERIOR_POINT_SIZE:
        options = {"solver": "CLARABEL", "time_limit": seconds}
    if not solved_quietly(problem, options) or weights.value is None or enough.dual_value is None:
        return None
    return weights.value / lengths, whiten @ np.atleast_2d(enough.dual_value) @ whiten.T


def solved_quietly(problem: Any, options: dict[str, Any]) -> bool:
    """Solve a cvxpy problem without its warnings about accuracy, which the caller measures."""
    import cvxpy as cp

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            problem.solve(canon_backend="SCIPY", **options)  # less memory than the default
        except cp.SolverError:
            return False
    return True
