"""A linear program that grows and is solved again from its last basis. The only user of HiGHS.

    maximise costs · x   subject to   row lower <= matrix @ x <= row upper,   lower <= x <= upper

HiGHS drops coefficients below 1e-12 and its tolerances are absolute, so callers scale their
programs to entries and answers near 1, and recheck whatever they take from a solution.
"""

import math
from dataclasses import dataclass

import highspy
import numpy as np
from numpy.typing import ArrayLike

from solvers.types import Floats

PRIMAL_SIMPLEX, DUAL_SIMPLEX = 4, 1


class LinearProgramError(ArithmeticError):
    """The program was refused or has no optimum, or time ran out."""


@dataclass(frozen=True, slots=True)
class Solution:
    objective: float
    values: Floats
    duals: Floats  # d objective / d bound: >= 0 at a row's upper bound, <= 0 at its lower bound


class LinearProgram:
    def __init__(self, *, tolerance: float = 1e-9, primal: bool = False) -> None:
        """`primal` picks the primal simplex method, which suits adding columns only."""
        self.rows = 0
        self.columns = 0
        self._highs = highspy.Highs()
        options = {
            "output_flag": False,
            "presolve": "off",
            "solver": "simplex",
            "simplex_strategy": PRIMAL_SIMPLEX if primal else DUAL_SIMPLEX,
            "small_matrix_value": 1e-12,
            "primal_feasibility_tolerance": tolerance,
            "dual_feasibility_tolerance": tolerance,
        }
        for name, value in options.items():
            _check(self._highs.setOptionValue(name, value), f"the option {name}")
        _check(self._highs.changeObjectiveSense(highspy.ObjSense.kMaximize), "the sense")

    def add_columns(
        self,
        costs: ArrayLike,
        entries: Floats | None = None,
        *,
        lower: ArrayLike = 0.0,
        upper: ArrayLike = math.inf,
    ) -> range:
        """`entries` has shape (new columns, leading rows); the rest are 0. Returns the indices."""
        prices = _finite(costs)
        count = len(prices)
        bounds = _filled(lower, count), _filled(upper, count)
        _check(self._highs.addCols(count, prices, *bounds, *_packed(entries, count)), "the columns")
        self.columns += count
        return range(self.columns - count, self.columns)

    def add_rows(
        self, entries: Floats, *, lower: ArrayLike = -math.inf, upper: ArrayLike = math.inf
    ) -> range:
        """`entries` has shape (new rows, leading columns); the rest are 0. Returns the indices."""
        count = len(entries)
        bounds = _filled(lower, count), _filled(upper, count)
        _check(self._highs.addRows(count, *bounds, *_packed(entries, count)), "the rows")
        self.rows += count
        return range(self.rows - count, self.rows)

    def set_costs(self, columns: ArrayLike, costs: ArrayLike) -> None:
        where = np.asarray(columns, dtype=np.int32)
        prices = _finite(_filled(costs, len(where)))
        _check(self._highs.changeColsCost(len(where), where, prices), "the costs")

    def solve(self, seconds: float = math.inf) -> Solution:
        """An optimum. A warm start that fails is followed by one cold start."""
        limit = self._highs.getRunTime() + seconds  # HiGHS counts the time of all runs
        _check(self._highs.setOptionValue("time_limit", limit), "the time limit")
        if not self._run():
            _check(self._highs.clearSolver(), "a fresh start")
            if not self._run():
                status = self._highs.modelStatusToString(self._highs.getModelStatus())
                raise LinearProgramError(f"HiGHS ended with the status {status!r}.")
        solution = self._highs.getSolution()
        values, duals = np.array(solution.col_value), np.array(solution.row_dual)
        return Solution(self._highs.getObjectiveValue(), values, duals)

    def _run(self) -> bool:
        failed = self._highs.run() == highspy.HighsStatus.kError
        return not failed and self._highs.getModelStatus() == highspy.HighsModelStatus.kOptimal


def _check(status: object, what: str) -> None:
    if status == highspy.HighsStatus.kError:  # a warning means that tiny entries were dropped
        raise LinearProgramError(f"HiGHS refused {what}.")


def _filled(values: ArrayLike, count: int) -> Floats:
    filled = np.empty(count)
    filled[:] = values
    return filled


def _finite(values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if not np.isfinite(array).all():  # HiGHS would accept them
        raise LinearProgramError("A coefficient is not finite.")
    return array


def _packed(entries: Floats | None, count: int) -> tuple[int, np.ndarray, np.ndarray, Floats]:
    """The number of non-zeros, and the starts, indices and values of the compressed lines."""
    matrix = np.zeros((count, 0)) if entries is None else entries
    if len(matrix) != count:
        raise LinearProgramError("The costs and the entries differ in length.")
    lines, indices = matrix.nonzero()
    starts = lines.searchsorted(np.arange(count)).astype(np.int32)
    return len(indices), starts, indices.astype(np.int32), _finite(matrix[lines, indices])
