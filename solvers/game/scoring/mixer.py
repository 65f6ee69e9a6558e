"""The linear program that weighs scorecards against an action's rivals."""

import math

import numpy as np

from solvers.game.scoring.rivals import Rivals
from solvers.lp import LinearProgram, LinearProgramError
from solvers.types import Floats


class Mixer:
    """Column 0 is the value and the rest are cards. Row 0 sums weights and the rest are rivals."""

    def __init__(self, rivals: Rivals, mixture: Floats, conceded: float) -> None:
        """A good mixture of rivals, and about what it concedes, set the units."""
        self.rivals = rivals
        self.margin_unit = conceded / float(mixture.sum())
        self.cost_unit = rivals.price(mixture) / float(mixture.sum())
        self.program: LinearProgram | None = None

    def solve(self, margins: Floats) -> tuple[Floats, Floats] | None:
        """The best weights of the cards, and the mixture of rivals that holds them down.

        `margins` is cards by rivals, and may only have grown since the last call.
        """
        if self.program is None:
            self.program = LinearProgram(tolerance=1e-10)
            self.program.add_columns([1.0], lower=-math.inf)
            self.program.add_rows(np.zeros((1, 1)), upper=1.0)
        program, losses = self.program, -margins / self.margin_unit
        cards, rows = program.columns - 1, program.rows - 1
        costs, ones = self.rivals.costs[rows:] / self.cost_unit, np.ones(len(margins) - cards)
        try:
            program.add_rows(np.column_stack([costs, losses[:cards, rows:].T]), upper=0.0)
            program.add_columns(0 * ones, np.column_stack([ones, losses[cards:]]))
            solution = program.solve()
        except LinearProgramError:
            self.program = None
            return None
        weights = solution.values[1:].clip(0)
        return weights / max(weights.sum(), 1.0), solution.duals[1:].clip(0)
