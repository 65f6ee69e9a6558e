"""Lower bounds on each action's chance of being best, and on its lead when it is.

With A* the best action, these are P_A = P[A* = A] and g = E[θ_A − θ_B given A* = A].
"""

import math
from dataclasses import dataclass

import numpy as np

from solvers.intervals import Tally
from solvers.model.families import Quotas
from solvers.model.instance import Instance
from solvers.model.priors import BetaPrior, DiscretePrior, Prior
from solvers.model.signals import signal_of
from solvers.schedule.replies.tails import quantile_nodes
from solvers.thompson.sampling import prior_rates
from solvers.types import Floats, Ints, Mask

CELLS = 800
FLOOR = 1e-300  # smaller tail probabilities are raised to this
LEAST_LOG_CHANCE = math.log(1e-250)  # below this, the floor could matter
MOST_SAMPLED = 300  # actions
DRAWN_RATES = 600_000
SAMPLED_CONFIDENCE = 0.999


@dataclass(frozen=True, slots=True)
class Leads:
    """One row for each comparison that must hold."""

    atoms: Ints  # (rows, width): where the two actions differ, padded with -1
    lead: Floats  # g, plus the slack that the comparison may use
    log_chance: Floats
    confidence: float


def possible(instance: Instance, actions: Mask) -> Mask:
    """An action can be best only if it is with its own rates at their highest, the rest lowest."""
    priors = [atom.prior for atom in instance.atoms]
    inset = np.array([1e-13 * isinstance(prior, BetaPrior) for prior in priors])  # open ends
    ends = np.array([(prior.lowest, prior.highest) for prior in priors])
    corners = np.where(actions, ends[:, 1] - inset, ends[:, 0] + inset)
    return np.asarray((instance.family.best(corners) == actions).all(axis=1))


def by_quadrature(instance: Instance, slack: float) -> Leads | None:
    """For quotas. Any alternative is some swaps within groups, and the margins of swaps add."""
    family = instance.family
    if not isinstance(family, Quotas):
        return None
    groups = [group for group in family.groups if len(group) > family.take]
    swaps = sum(min(family.take, len(group) - family.take) for group in groups)
    pairs, leads, log_chances = [np.zeros((0, 2), np.int64)], [np.zeros(0)], [np.zeros(0)]
    rarest = 0.0
    for group in groups:
        priors = [instance.atoms[i].prior for i in group]
        cells = _cells(priors)
        lead, log_chance = _winner(cells) if family.take == 1 else _winners(cells, family.take)
        live = _can_win(priors) if family.take == 1 else np.ones(len(group), dtype=np.bool_)
        if not log_chance[live].min() >= LEAST_LOG_CHANCE:
            return None
        own, rival = np.nonzero(live[:, None] & ~np.eye(len(group), dtype=np.bool_))
        pairs.append(np.column_stack([group[own], group[rival]]))
        leads.append(lead[own, rival] + slack / swaps)
        log_chances.append(log_chance[own] - log_chance[live].min())
        rarest += log_chance[live].min()  # the other groups may be at their least likely
    return Leads(np.vstack(pairs), np.hstack(leads), np.hstack(log_chances) + rarest, 1.0)


def _can_win(priors: list[Prior]) -> Mask:
    """Ties go to the first atom."""
    lowest = np.array([prior.lowest for prior in priors])
    highest = np.array([prior.highest for prior in priors])
    early = np.arange(len(priors)) <= lowest.argmax()
    return np.asarray((highest > lowest.max()) | (early & (highest == lowest.max())))


@dataclass(frozen=True, slots=True)
class _Cells:
    """A grid of levels t, with one row for each atom."""

    log_mass: Floats  # of each cell
    log_below: Floats  # log P[rate < t] at each level
    log_above: Floats
    shortfall: Floats  # at most E[u − rate given rate < u], for any u in the cell


def _cells(priors: list[Prior]) -> _Cells:
    distinct = {prior.model_dump_json(): prior for prior in priors}.values()
    scores = 5 * np.sinh(np.linspace(0, 2.5, max(CELLS // len(distinct), 24)))
    pool = np.unique(np.concatenate([quantile_nodes(prior, scores) for prior in distinct]))
    levels = pool[np.linspace(0, len(pool) - 1, CELLS).astype(np.int64)]
    values = np.unique([v for p in priors if isinstance(p, DiscretePrior) for v in p.support[0]])
    values = values[:: 1 + len(values) // CELLS]
    levels = np.unique(np.concatenate([levels, values, np.nextafter(values, 2), [0, 1 + 1e-15]]))
    bins = np.array([signal_of(prior, "infinite").bins(levels) for prior in priors])
    mass, (below, moment) = bins[:, 0], np.cumsum(bins, axis=2)[..., :-1].swapaxes(0, 1)
    above = np.cumsum(mass[:, ::-1], axis=1)[:, ::-1][:, 1:]
    means = np.where(below > 1e-290, moment / np.maximum(below, FLOOR), levels)
    rising = np.array([[isinstance(p, BetaPrior) and p.beta >= 1] for p in priors])  # log-concave
    shortfall = np.maximum(levels[:-1] - np.where(rising, means[:, :-1], means[:, 1:]), 0)
    with np.errstate(divide="ignore"):
        log_mass = np.log(mass[:, 1:-1])
    return _Cells(log_mass, np.log(below + FLOOR), np.log(above + FLOOR), shortfall)


def _least_means(log_low: Floats, log_high: Floats, values: Floats) -> Floats:
    """At most the mean of each row of `values`, under any weights between the two."""
    low, high = np.exp(np.array([log_low, log_high]) - log_high.max())
    if low.sum() < FLOOR:
        return np.zeros(len(values))
    centre = values @ low / low.sum()
    deficit = np.maximum(centre[:, None] - values, 0) @ (high - low) / low.sum()
    return np.asarray(np.maximum(centre - deficit, values @ low / high.sum()))


def _winner(cells: _Cells) -> tuple[Floats, Floats]:
    """Given that atom i is best at rate u, each other rate is its prior cut off at u."""
    others = cells.log_below.sum(axis=0) - cells.log_below
    low, high = cells.log_mass + others[:, :-1], cells.log_mass + others[:, 1:]
    leads = [_least_means(*bounds, cells.shortfall) for bounds in zip(low, high, strict=True)]
    return np.array(leads), np.logaddexp.reduce(low, axis=1)


def _winners(cells: _Cells, take: int) -> tuple[Floats, Floats]:
    """Bounds that hold for every set of `take` winners, without listing the sets.

    A winner leads a loser by at least u − its rate, with u the least winning rate. The law of u
    lies above, in likelihood ratio, the one in which the worst companions act in every cell.
    """
    size = len(cells.log_mass)
    odds = cells.log_above - cells.log_below
    chance = (cells.log_below.sum(axis=0) + np.sort(odds, axis=0)[:take].sum(axis=0)).max()

    def steepest(logs: Floats) -> Floats:
        return np.asarray(np.sort(np.diff(logs), axis=0)[: take - 1].sum(axis=0))

    others = cells.log_below.sum(axis=0) - cells.log_below
    drag = np.append(0, np.cumsum(steepest(odds)))[:-1]
    low = cells.log_mass + others[:, :-1] + drag + steepest(cells.log_above)
    high = cells.log_mass + others[:, 1:] + drag
    rising = np.minimum.accumulate(cells.shortfall[:, ::-1], axis=1)[:, ::-1]
    leads = np.array([_least_means(*bounds, rising) for bounds in zip(low, high, strict=True)])
    np.fill_diagonal(leads, np.inf)
    return np.tile(leads.min(axis=0), (size, 1)), np.full(size, chance)


def by_sampling(instance: Instance, slack: float) -> Leads | None:
    """For any family with few actions, none of them rare. The bounds hold together."""
    family = instance.family
    if family.count > MOST_SAMPLED:
        return None
    actions = family.listed
    live = actions[possible(instance, actions)]
    draws = max(DRAWN_RATES // max(family.size, family.count // 4), 20_000)
    rates = prior_rates(instance.atoms, draws, np.random.default_rng(0))
    codes = np.packbits(family.best(rates), axis=1)
    variances = np.array([atom.prior.variance for atom in instance.atoms])
    comparisons = len(live) * len(actions)
    differences, leads, chances = [], [], []
    for action in live:
        won = rates[(codes == np.packbits(action)).all(axis=1)]
        chance = _least_chance(len(won), len(rates), (1 - SAMPLED_CONFIDENCE) / comparisons)
        if chance == 0:
            return None
        swaps = action - actions[(actions != action).any(axis=1)].astype(np.float64)
        caps = np.maximum(swaps @ instance.prior_means, 0) + 3 * np.sqrt(swaps**2 @ variances)
        ahead = np.minimum(won @ swaps.T, caps)  # capping lowers the mean, and narrows the interval
        sums = Tally(np.asarray(float(len(won))), ahead.sum(axis=0), (ahead**2).sum(axis=0))
        leads.append(np.maximum(sums.bernstein(caps, SAMPLED_CONFIDENCE, comparisons).lower, 0))
        differences.append(swaps != 0)
        chances.append(np.full(len(swaps), chance))
    differs = np.vstack(differences)
    atoms = -np.sort(-np.where(differs, np.arange(family.size), -1), axis=1)
    atoms = atoms[:, : differs.sum(axis=1).max(initial=0)]
    return Leads(atoms, np.hstack(leads) + slack, np.log(np.hstack(chances)), SAMPLED_CONFIDENCE)


def _least_chance(wins: int, draws: int, risk: float) -> float:
    """Clopper and Pearson's lower limit."""
    from scipy.special import betaincinv  # slow to import

    return float(betaincinv(wins, draws - wins + 1, risk)) if wins else 0.0
