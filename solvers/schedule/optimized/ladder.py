"""A ladder of growing regions on which to explore an atom, and estimates of what each step costs.

On the seed rung, the atoms in the way are held just low enough (or high enough) for an action
with the new atom to look best. Each rung above lets their conditional means back towards the
prior by the same amount, and the top rung is every run. The estimates only steer the planner.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from solvers.model.families import Family
from solvers.model.instance import Instance
from solvers.model.signals import FiniteSignal, Signal, count_signal
from solvers.schedule.funding import TIE
from solvers.schedule.plan import Region, Window
from solvers.types import Floats, Mask

BELOW_SEED = 12  # rungs that only serve to estimate what the seed earns
MAX_TRIED_ACTIONS = 2000


@dataclass(frozen=True, slots=True)
class Sight:
    """How far each atom's posterior mean can move at some numbers of samples."""

    prior: Floats
    lowest: Floats
    highest: Floats
    variance: Floats

    @staticmethod
    def of(instance: Instance, sees: Mapping[str, int]) -> "Sight":
        rows = []
        for atom in instance.atoms:
            prior, count = atom.prior, sees.get(atom.name, 0)
            if count == 0:
                rows.append((prior.mean, prior.mean, prior.mean, 0.0))
            else:
                low, high = prior.posterior_mean([0, count], count)
                rows.append(
                    (prior.mean, low, high, prior.variance * count / (count + prior.strength))
                )
        return Sight(*np.array(rows).T)


def best_lead(
    family: Family, atom: int, sight: Sight, slack: float, preferred: Mask | None = None
) -> tuple[Mask, float]:
    """An action with the atom, and its lead over all without it when every sample favours it.

    The search ends at the first action that can lead: the preferred one, or else the prior-best.
    """
    actions = family.best(np.stack([sight.prior, sight.lowest, sight.highest]), containing=atom)
    if preferred is not None:
        actions = np.vstack([preferred, actions])
    leads = _leads(family, atom, sight, actions)
    if leads.max() < -slack - TIE and family.count <= MAX_TRIED_ACTIONS:
        actions = family.listed[family.listed[:, atom]]
        leads = _leads(family, atom, sight, actions)
    choice = int(np.argmax(np.minimum(leads, -slack - TIE)))
    return actions[choice], float(leads[choice])


def _leads(family: Family, atom: int, sight: Sight, actions: Mask) -> Floats:
    means = np.where(actions, sight.highest, sight.lowest)
    return -_deficits(family, atom, actions, means)


def seed_means(family: Family, atom: int, action: Mask, sight: Sight, slack: float) -> Floats:
    """Means at which `action` leads, as far as they can. Atoms move as their variance allows."""
    limit = np.where(action, sight.highest, sight.lowest)
    substitutes = (family.roles == family.roles[atom]) & ~action
    level = np.maximum(sight.prior[atom] + slack, limit)
    means = np.where(substitutes & (sight.prior > level + TIE / 10), level, sight.prior)
    for _ in range(50 * family.size):
        lead = action.astype(np.float64) - family.best(means, without=atom)
        short = -(lead @ means) - slack
        free = np.flatnonzero((lead * (limit - means) > 1e-15) & (sight.variance > 0))
        if short <= TIE / 10 or not len(free):
            break
        room, speed = np.abs(limit - means)[free], sight.variance[free]
        times = np.append(0.0, np.sort(room / speed))
        time = np.interp(short, np.minimum(np.outer(times, speed), room).sum(axis=1), times)
        means[free] += lead[free] * np.minimum(time * speed, room)
    return means


@dataclass(frozen=True, eq=False)
class Ladder:
    atom: int
    action: Mask
    held: dict[str, tuple[Floats, Floats]]  # each held atom's window on each rung
    log_masses: Floats  # (rungs, atoms)
    means: Floats  # (rungs, atoms)
    deficit: Floats  # how far the action trails on each rung, beyond the slack

    @property
    def log_mass(self) -> Floats:
        return np.asarray(self.log_masses.sum(axis=1))

    @property
    def top(self) -> int:
        return len(self.deficit) - 1

    @property
    def seed(self) -> int | None:
        """The highest rung that costs nothing."""
        free = np.flatnonzero(self.deficit <= TIE)
        return int(free[-1]) if len(free) else None

    def region(self, rung: int, log_share: float = 0.0) -> Region:
        windows = {
            name: Window(low=low[rung], high=high[rung])
            for name, (low, high) in self.held.items()
            if np.isfinite(high[rung])
        }
        return Region(log_share=log_share, windows=windows)

    def shells(self) -> tuple[Floats, Floats]:
        """The log mass of what each rung adds, and the deficit there."""
        log_mass = self.log_mass
        kept = np.exp(np.minimum(np.append(-np.inf, log_mass[:-1]) - log_mass, -1e-12))
        deficit = (self.deficit - kept * np.append(0.0, self.deficit[:-1])) / (1 - kept)
        return log_mass + np.log1p(-kept), deficit

    def log_earnings(self, signal: Signal) -> Floats:
        """The margin that each rung earns if it recommends wherever the atom beats the deficit."""
        log_mass, deficit = self.shells()
        with np.errstate(divide="ignore"):
            return np.logaddexp.accumulate(log_mass + np.log(excess(signal, deficit)))


def excess(signal: Signal, rises: Floats, cuts: Floats | None = None) -> Floats:
    """E[(mean - prior mean - rise)+; mean >= cut], broadcast over rises and cuts."""
    levels = signal.expectation + rises
    starts = levels if cuts is None else np.maximum(levels, cuts)
    edges, inverse = np.unique(starts, return_inverse=True)
    mass, moment = (np.cumsum(bins[::-1])[::-1][1:][inverse] for bins in signal.bins(edges))
    return np.asarray(np.maximum(moment - levels * mass, 0.0))


def build_ladder(
    instance: Instance,
    sees: Mapping[str, int],
    atom: int,
    slack: float,
    rungs: int,
    action: Mask,
    seeded: bool = True,
) -> Ladder:
    """If it must be `seeded` and the action cannot lead, one that can takes its place."""
    family = instance.family
    sight = Sight.of(instance, {**sees, instance.names[atom]: 0})
    if seeded:
        action, _ = best_lead(family, atom, sight, slack, action)
    moves = seed_means(family, atom, action, sight, slack) - sight.prior
    room = np.where(moves > 0, sight.highest - sight.prior, sight.prior - sight.lowest)
    further = float((room - np.abs(moves))[moves != 0].max(initial=0.0))
    below = -further * np.geomspace(1, 1e-3, BELOW_SEED)
    release = np.unique(np.append(below, np.linspace(0, np.abs(moves).max(), rungs)))
    means = np.tile(sight.prior, (len(release), 1))
    held, log_masses = {}, np.zeros_like(means)
    for i in np.flatnonzero(moves).tolist():
        name, sign = instance.names[i], np.sign(moves[i])
        signal = count_signal(instance.atoms[i].prior, sees[name])
        shift = np.clip(abs(moves[i]) - release, 0, room[i])
        counts, log_masses[:, i], reached = _tail(signal, sign).holding(shift)
        means[:, i] += sign * reached
        if sign < 0:
            held[name] = np.zeros(len(counts)), counts
        else:
            held[name] = len(signal.mean) - counts, np.where(shift > 0, sees[name] + 1.0, np.inf)
    deficit = _deficits(family, atom, action, means) - slack
    # Below the seed, margin is earned against the held atoms. Substitutes that tie are owed none.
    tied = (family.roles == family.roles[atom]) & ~action & (moves == 0)
    if (free := np.flatnonzero(deficit <= TIE)[:-1]).size:
        deficit[free] = _deficits(family, atom, action, means[free] * ~tied) - slack
    return Ladder(atom, action, held, log_masses, means, deficit)


def _deficits(family: Family, atom: int, action: Mask, means: Floats) -> Floats:
    return np.asarray((means * (family.best(means, without=atom) - action * 1.0)).sum(axis=-1))


@dataclass(frozen=True, slots=True)
class _Tail:
    """A signal's outcomes from one end. A pull is how far a mean lies towards that end."""

    skipped: int  # impossible outcomes at that end
    log_mass: Floats
    pull: Floats
    log_total: Floats  # of the outcomes so far
    mean_pull: Floats

    def holding(self, shift: Floats) -> tuple[Floats, Floats, Floats]:
        """How many outcomes to keep for each mean pull, their log mass, and the pull reached."""
        shift = np.minimum(shift, self.mean_pull[0])
        whole = np.clip(np.searchsorted(-self.mean_pull, -shift, "right"), 1, len(self.pull) - 1)
        gap = np.maximum(shift - self.pull[whole], 1e-300)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_ratio = np.log(np.maximum(self.mean_pull[whole - 1] - shift, 0)) - np.log(gap)
            log_part = np.fmin(self.log_total[whole - 1] + log_ratio - self.log_mass[whole], 0)
        log_total = np.logaddexp(self.log_total[whole - 1], log_part + self.log_mass[whole])
        counts = self.skipped + whole + np.exp(log_part)
        return np.where(shift > 0, counts, np.inf), np.where(shift > 0, log_total, 0), shift


_TAILS: WeakKeyDictionary[FiniteSignal, dict[float, _Tail]] = WeakKeyDictionary()


def _tail(signal: FiniteSignal, sign: float) -> _Tail:
    tails = _TAILS.setdefault(signal, {})
    if sign not in tails:
        step = 1 if sign < 0 else -1
        log_mass, pull = signal.log_mass[::step], sign * (signal.mean[::step] - signal.expectation)
        first = int(np.argmax(log_mass > -math.inf))
        stop = max(len(pull) - int(np.argmax(log_mass[::-1] > -45)), first + 2)
        log_mass, pull = log_mass[first:stop], pull[first:stop]
        log_total = np.logaddexp.accumulate(log_mass)
        with np.errstate(divide="ignore"):
            log_lost = np.logaddexp.accumulate(log_mass + np.log(pull[0] - pull))
        mean_pull = np.minimum.accumulate(pull[0] - np.exp(log_lost - log_total))
        tails[sign] = _Tail(first, log_mass, pull, log_total, mean_pull)
    return tails[sign]
