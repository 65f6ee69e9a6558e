"""Proposition 3.9 of Sellke (2023): exploring can take a number of rounds exponential in d.

The actions are the vertices of 10|x_d| + 2√d max_{i<d} |x_i| <= 1, and ℓ is uniform on
([−1/2, 1]^(d−1) × [−1, 1]) / √d. Only the apexes ±e_d/10 measure the last coordinate. With A the
prior-best action, a planner with slack ε that is sure to have played an apex by round T has

    T >= 1 + ((d − 1)/(8d) − ε) / E[(|<ℓ, apex>| + ε − <ℓ, A>)₊].
"""

import math
from fractions import Fraction
from typing import Annotated

from pydantic import Field

from solvers.budget import Budget
from solvers.types import Record

MAX_APEX_DIMENSION = 1000
GRID = 2**80  # the two limits of integration are rounded to multiples of its inverse


class ApexRequest(Record):
    dimension: Annotated[int, Field(ge=2, le=MAX_APEX_DIMENSION)]
    slack: Annotated[float, Field(ge=0, le=1)] = 0.0


class ApexBound(Record):
    dimension: int
    slack: float
    rounds_lower_bound: float


def bound_exploration(request: ApexRequest, budget: Budget) -> ApexBound:
    size, slack = request.dimension, Fraction(request.slack)
    lead = Fraction(size - 1, 8 * size) - slack
    rounds = 1 + lead / _temptation(size, slack) if lead > 0 else 1
    return ApexBound(dimension=size, slack=request.slack, rounds_lower_bound=float(rounds))


def _temptation(size: int, slack: Fraction) -> Fraction:
    """The expectation in the bound, in integers, because its alternating sum cancels.

    <ℓ, A> = (3S − n)/(4d), where S is a sum of n = d − 1 uniform variables on [0, 1]. The second
    integral of the distribution function of S is Σ_k (−1)^k C(n, k) (x − k)₊^(n+2) / (n + 2)!.
    """
    n, unit = size - 1, Fraction(3, 4 * size)
    low = round((slack / unit + Fraction(n, 3)) * GRID)
    width = round(GRID / (unit * Fraction(10 * math.sqrt(size))))

    def integral(x: int) -> int:
        steps = range(min(n, x // GRID) + 1)
        return sum((-1) ** k * math.comb(n, k) * pow(x - k * GRID, n + 2) for k in steps)

    scale = width * GRID ** (n + 1) * math.factorial(n + 2)
    return unit * Fraction(integral(low + width) - integral(low), scale)
