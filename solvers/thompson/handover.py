"""How many samples of each atom make Thompson sampling BIC in every later round.

Let e be the error of the posterior mean of θ_A − θ_B. Thompson sampling's margin is
P_A (g − E[e given A* = A]), and samples that every run holds bound the last term for good.
"""

import numpy as np
from pydantic import Field

from solvers.model.families import Quotas
from solvers.model.instance import Instance
from solvers.model.priors import BetaPrior, DiscretePrior, Prior
from solvers.schedule.audit import count_samples
from solvers.schedule.plan import Counts, Schedule, Slack
from solvers.thompson import leads
from solvers.thompson.leads import Leads
from solvers.thompson.records import Handover
from solvers.types import Floats, Mask, Record

MOST_SAMPLES = 10**15
FEW_VALUES = 20  # up to this many, a discrete prior's values can be told apart quickly
FEW_SLATES = 40  # up to this many, sampling can beat the bound that lists no slate


class HandoverTask(Record):
    instance: Instance
    slack: Slack = 0.0
    counts: Counts = Field(
        default_factory=dict, description="Samples held with probability one, history included."
    )


def after(plan: Schedule) -> Handover:
    """For the samples that the plan's stages guarantee."""
    held, _ = count_samples(plan)
    return _handover(plan.instance, plan.slack, held)


def handover(task: HandoverTask) -> Handover:
    task.instance.mask(task.counts, "counts")
    return _handover(task.instance, task.slack, task.counts)


def _handover(instance: Instance, slack: float, held: dict[str, int]) -> Handover:
    family = instance.family
    largest = (family.best(np.where(family.common, 0.0, 1.0)) & ~family.common).sum()
    if slack >= largest:
        return Handover(samples=0, certified=True, confidence=1.0, reason=None)
    bounds = [leads.by_quadrature(instance, slack)]
    slates = isinstance(family, Quotas) and family.take > 1 and family.count <= FEW_SLATES
    if bounds[0] is None or slates:
        bounds.append(leads.by_sampling(instance, slack))
    errors = _Errors([atom.prior for atom in instance.atoms])
    counts = np.array([held.get(name, 0) for name in instance.names], dtype=np.float64)
    answers = [_answer(found, errors, counts) for found in bounds if found is not None]
    if not answers:
        reason = "Some action is best too rarely, or there are too many, to bound its lead."
        return Handover(samples=None, certified=False, confidence=1.0, reason=reason)
    return min(answers, key=lambda a: (not a.certified, a.samples is None, a.samples or 0))


def _answer(found: Leads, errors: "_Errors", counts: Floats) -> Handover:
    samples = _fewest(found, errors)
    return Handover(
        samples=samples,
        certified=bool(errors.within(found, counts).all()),
        confidence=found.confidence,
        reason="Some action's lead, when it is best, may be 0." if samples is None else None,
    )


def _fewest(found: Leads, errors: "_Errors") -> int | None:
    """Bisection. A comparison that holds at some count holds at every larger one."""
    if not errors.within(found, np.full(len(errors.priors), float(MOST_SAMPLES))).all():
        return None
    low, high = -1, MOST_SAMPLES
    while high - low > 1:
        middle = max(
            int(((low + 1) * high) ** 0.5) if high > 4 * low else (low + high) // 2, low + 1
        )
        fails = ~errors.within(found, np.full(len(errors.priors), float(middle)))
        if fails.any():
            low = middle
            found = Leads(found.atoms[fails], found.lead[fails], found.log_chance[fails], 1.0)
        else:
            high = middle
    return high


class _Errors:
    """Bounds on the error of each atom's posterior mean, whatever else has been sampled."""

    def __init__(self, priors: list[Prior]) -> None:
        self.priors = priors
        self.means, self.variances = np.array([(p.mean, p.variance) for p in priors]).T
        self.widths = np.array([prior.highest - prior.lowest for prior in priors])
        self.sizes = np.array([p.alpha + p.beta if isinstance(p, BetaPrior) else 0 for p in priors])

    def _mean_squares(self, counts: Floats) -> Floats:
        """The best linear estimate's, which is exact for a Beta prior."""
        noise = np.maximum(self.means * (1 - self.means) - self.variances, 1e-300)
        squares = self.variances * noise / (noise + counts * self.variances)
        for i, prior in enumerate(self.priors):
            if isinstance(prior, DiscretePrior) and len(prior.values) <= FEW_VALUES:
                squares[i] = min(squares[i], _confusion(prior, counts[i]))
        return np.asarray(squares)

    def within(self, found: Leads, counts: Floats) -> Mask:
        """Whether each lead covers the error, by Cauchy-Schwarz or by Chernoff's method."""
        square = np.append(self._mean_squares(counts), 0)[found.atoms].sum(axis=1)
        surprise = np.maximum(-found.log_chance, 1e-12)
        by_variance = found.lead**2 >= square * np.expm1(np.minimum(surprise, 700))
        tilt = 2 * surprise / np.maximum(found.lead, 1e-100)
        by_tails = self._log_transform(found, counts, tilt[:, None]).sum(axis=1) <= surprise
        return np.asarray(by_variance & ((surprise < 700) | (square == 0)) | by_tails)

    def _log_transform(self, found: Leads, counts: Floats, tilt: Floats) -> Floats:
        """Each atom's share of a bound on log E[exp(tilt · e)].

        A Beta posterior with mean m and size n contributes at most tilt² / 8(n + 1), and also at
        most c m(1 − m) with c = tilt² / 2(n − tilt). The second is far smaller for small rates.
        Its tangent at the prior mean is linear in m, which is less spread than the rate itself.
        """
        proxies = np.where(self.sizes > 0, 1 / (self.sizes + counts + 1), self.widths**2)
        table = np.pad([self.sizes, self.means, proxies, counts], ((0, 0), (0, 1)))
        size, mean, proxy, count = table[:, found.atoms]
        with np.errstate(all="ignore"):
            factor = tilt**2 / (2 * (size + count - tilt))
            slope = factor * np.abs(1 - 2 * mean)
            by_mean = mean * (1 - mean) * (factor + slope**2 / (2 * (size - slope)))
        usable = (size + count > tilt) & (size > slope)
        return np.asarray(np.minimum(tilt**2 * proxy / 8, np.where(usable, by_mean, np.inf)))


def _confusion(prior: DiscretePrior, count: float) -> float:
    """Two values are confused no more than their Bhattacharyya coefficient allows."""
    values, weights = np.array(prior.support)
    angles = np.arcsin(np.sqrt(values))
    overlap = np.cos(angles[:, None] - angles) ** count
    return float(
        np.sqrt(weights) @ ((values[:, None] - values) ** 2 * overlap) @ np.sqrt(weights) / 4
    )
