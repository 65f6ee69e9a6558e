"""The exact law of each atom's total loss over all rounds, and so of the best single atom.

A law is an array over the totals 0..T, in the last axis. The first atom of least total is best.
"""

import numpy as np

from solvers.model.priors import BetaPrior, DiscretePrior
from solvers.types import Floats, Ints


def total_law(prior: BetaPrior | DiscretePrior, rounds: int, lost: int, seen: int) -> Floats:
    """For a prior on the loss rate, after `lost` losses in `seen` rounds."""
    from scipy.special import gammaln

    totals = np.arange(lost, lost + rounds - seen + 1)
    unseen = totals - lost, rounds - seen - (totals - lost)
    ways = (
        gammaln(totals + 1) + gammaln(rounds - totals + 1) - gammaln(np.add(unseen, 1)).sum(axis=0)
    )
    logs = prior.log_masses(rounds, rounds)[totals] + ways  # hypergeometric, given the total
    law = np.zeros(rounds + 1)
    law[totals] = np.exp(logs - logs.max())
    return np.asarray(law / law.sum())


def updated(laws: Floats, losses: Floats, lost: Ints, seen: Ints) -> Floats:
    """Rows of laws, after one more round each. Given the total, all orders are equally likely."""
    rounds = laws.shape[1] - 1
    left = np.arange(rounds + 1.0) - lost[:, None]
    laws = laws * np.where(losses[:, None] > 0, left, (rounds - seen)[:, None] - left)
    return np.asarray(laws / np.maximum(laws.sum(axis=1, keepdims=True), 1e-300))


def tails(laws: Floats) -> Floats:
    """P[total >= k] for k = 0..T + 1."""
    sums = np.zeros((*laws.shape[:-1], laws.shape[-1] + 1))
    np.cumsum(laws[..., ::-1], axis=-1, out=sums[..., -2::-1])
    return sums


def winning_laws(laws: Floats) -> Floats:
    """For laws (atoms, totals): P[the atom is best and has this total]."""
    above, ones = tails(laws), np.ones((1, laws.shape[1]))
    earlier = np.cumprod(np.vstack([ones, above[:-1, 1:]]), axis=0)
    later = np.cumprod(np.vstack([ones, above[:0:-1, :-1]]), axis=0)[::-1]
    return np.asarray(laws * earlier * later)
