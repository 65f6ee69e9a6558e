"""Intervals for the entropies of the best action, from draws of it."""

import math

import numpy as np

from solvers.intervals import Interval, tally
from solvers.thompson.losses.worlds import surprise
from solvers.types import Floats, Mask


def chance_ranges(actions: Mask, risk: float) -> tuple[Floats, Floats]:
    """Clopper–Pearson intervals, which hold together, for the chance that each atom is in it."""
    from scipy.special import betaincinv

    hits, each = actions.sum(axis=0), risk / (2 * actions.shape[1])
    misses = len(actions) - hits
    low = np.where(hits > 0, betaincinv(np.maximum(hits, 1), misses + 1, each), 0)
    high = np.where(misses > 0, 1 - betaincinv(np.maximum(misses, 1), hits + 1, each), 1)
    return low, high


def coordinate_entropy(actions: Mask, risk: float) -> Interval:
    low, high = chance_ranges(actions, risk)
    return Interval(
        estimate=float(surprise(actions.mean(axis=0)).sum()),
        lower=float(np.minimum(surprise(low), surprise(high)).sum()),
        upper=float(surprise(np.clip(1 / math.e, low, high)).sum()),
    )


def entropy(actions: Mask, count: int, risk: float) -> Interval:
    """For draws of one of `count` actions.

    The sample's own entropy is too low on average, which gives the lower end. The cost of coding
    half of the draws with a code fitted to the other half is too high, which gives the upper end.
    """
    keys = np.ascontiguousarray(np.packbits(actions, axis=1))
    labels = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_inverse=True)[1]
    own = tally(-np.log(np.bincount(labels)[labels] / len(labels))).student(1 - risk)
    fitted, held_out = np.array_split(labels, 2)
    seen = np.bincount(fitted, minlength=labels.max() + 1)
    unseen = ((seen == 1).sum() + 1) / (len(fitted) + 2)  # Good and Turing's estimate
    with np.errstate(divide="ignore"):
        known = np.log((1 - unseen) * seen[held_out] / len(fitted))
    lengths = -np.logaddexp(known, math.log(unseen) - math.log(count))
    upper = min(float(tally(lengths).student(1 - risk).upper), math.log(count))
    estimate = min(float(own.estimate), math.log(count))
    return Interval(estimate=estimate, lower=max(float(own.lower), 0), upper=max(upper, estimate))
