"""The cheapest way up a ladder, by dynamic programming on its estimates.

A step from one rung to a higher one is direct, or a jump: explore a small random share of the
higher rung, then let that share grow geometrically.
"""

from dataclasses import dataclass

import numpy as np

from solvers.schedule.optimized.ladder import Ladder
from solvers.types import Floats


@dataclass(frozen=True, slots=True)
class Legs:
    """The parts of a phase: the first duties, and the follow-up after each check."""

    rounds: Floats  # of the duties
    chances: Floats  # that a run gets this far
    rises: Floats  # of the atom's mean in those runs

    @staticmethod
    def single(rounds: float) -> "Legs":
        return Legs(np.array([float(rounds)]), np.ones(1), np.zeros(1))


@dataclass(frozen=True, slots=True)
class Route:
    rounds: float  # to the top, without tolls
    rung: int  # where the first step leads
    stride: float | None  # if it is a jump, the rounds to spend on its first share
    log_spent: float  # the rounds in which the rung below would pay for all of the first step


def growths(rounds: Floats, prices: Floats) -> Floats:
    """Growths per phase worth trying, along the first axis, for legs at these prices.

    Short phases compound sooner, but no leg is shorter than its duties.
    """
    prices = np.maximum(prices, 1e-100)
    balanced = np.sqrt(2 * rounds.sum(axis=0) / prices.sum(axis=0))
    return np.concatenate([rounds / prices, [balanced / 2, balanced]])


def cheapest_route(
    ladder: Ladder,
    log_earnings: Floats,
    start: int,
    legs: Legs,
    last_share: float = 1.0,
    toll: float = 0.0,
) -> Route:
    """`last_share` shortens a direct last step, whose runs never need to be informed.

    Each segment pays `toll`, which keeps plans small where steps hardly matter.
    """
    log_mass, deficit = ladder.log_mass[start:], np.maximum(ladder.deficit[start:], 0)
    earned, least = log_earnings[start:], legs.rounds.sum()
    rounds, chances, rises = (x[:, None, None] for x in (legs.rounds, legs.chances, legs.rises))
    with np.errstate(all="ignore"):
        kept = np.exp(np.minimum(log_mass[:, None] - log_mass, 0))
        debts = np.maximum(deficit - kept * deficit[:, None] - (1 - kept) * rises, 1e-200)
        debts, log_ratio = debts * rounds * chances, log_mass - earned[:, None]
        direct = np.maximum(debts * np.exp(log_ratio), rounds).sum(axis=0)
        direct[:, -1] *= last_share
        prices = (rounds * chances * np.maximum(deficit - rises, 1e-200))[:, 0]
        prices = np.minimum(prices * np.exp(log_mass - earned), 1e305)
        tried = growths(rounds[:, 0], prices)[:, None]
        paces = np.maximum(tried * prices, rounds[:, 0]).sum(axis=1) / np.log1p(tried[:, 0])
        pace = np.fmin.reduce(paces)  # the rounds in which a share grows by the factor e
        stride, log_spent = np.maximum(pace, least), np.log(debts.sum(axis=0)) + log_ratio
        rise = log_spent - np.log(stride)
        jump = np.where(rise > 0, stride + least / 2 + np.maximum(pace * rise, least), np.inf)
        jumps = jump + toll < direct
        cost = np.where(jumps, jump, direct)
        tolled = cost + toll * (1 + jumps)
        rest, total, step = np.zeros(len(cost)), np.zeros(len(cost)), 0
        for rung in range(len(cost) - 2, -1, -1):
            totals = tolled[rung, rung + 1 :] + rest[rung + 1 :]
            step = len(cost) - 1 - int(totals[::-1].argmin())
            rest[rung], total[rung] = totals[step - rung - 1], cost[rung, step] + total[step]
    first = float(stride[step]) if jumps[0, step] else None
    return Route(float(total[0]), start + step, first, float(log_spent[0, step]))
