"""The cheapest way up a ladder, by dynamic programming on its estimates.

A step from one rung to a higher one is direct, or a jump: explore a small random share of the
higher rung, then let that share grow geometrically. Costs are in phases of one duty each.
"""

from dataclasses import dataclass

import numpy as np

from solvers.schedule.optimized.ladder import Ladder
from solvers.types import Floats


@dataclass(frozen=True, slots=True)
class Route:
    phases: float  # to the top, without tolls
    rung: int  # where the first step leads
    jump: bool
    log_ratio: float  # of what the first step spends to what the rung below it earns


def cheapest_route(
    ladder: Ladder, log_earnings: Floats, start: int, last_share: float = 1.0, toll: float = 0.0
) -> Route:
    """`last_share` shortens a direct last step, whose runs never need to be informed.

    Each segment pays `toll`, which keeps plans small where steps hardly matter.
    """
    log_mass, deficit = ladder.log_mass[start:], np.maximum(ladder.deficit[start:], 0)
    earned = log_earnings[start:]
    with np.errstate(all="ignore"):
        kept = np.exp(np.minimum(log_mass[:, None] - log_mass, 0))
        spent = log_mass + np.log(np.maximum(deficit - kept * deficit[:, None], 1e-300))
        log_ratio = spent - earned[:, None]
        direct = np.maximum(np.exp(log_ratio), 1)
        direct[:, -1] *= last_share
        growth = np.log1p(np.exp(earned - log_mass) / deficit)
        jump = np.where(log_ratio > 0, 1 + np.ceil(log_ratio / growth), np.inf)
    jumps = jump + toll < direct
    cost = np.where(jumps, jump, direct)
    tolled = cost + toll * (1 + jumps)
    rest, phases, step = np.zeros(len(cost)), np.zeros(len(cost)), 0
    with np.errstate(over="ignore"):
        for rung in range(len(cost) - 2, -1, -1):
            totals = tolled[rung, rung + 1 :] + rest[rung + 1 :]
            step = len(cost) - 1 - int(totals[::-1].argmin())
            rest[rung], phases[rung] = totals[step - rung - 1], cost[rung, step] + phases[step]
    return Route(float(phases[0]), start + step, bool(jumps[0, step]), float(log_ratio[0, step]))
