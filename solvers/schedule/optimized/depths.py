"""Chooses each atom's depth from the ladders' estimates.

More samples of an atom cost rounds in its own stage, let its informed runs earn faster, and make
later stages cheaper. A sweep weighs these for each atom in turn, with the value to later stages
taken from the sweep before. The first sweep imagines that all earlier atoms are well known.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from solvers.model.families import Family, Sets
from solvers.model.priors import Prior
from solvers.model.signals import count_signal
from solvers.schedule.funding import TIE
from solvers.schedule.goal import Goal, closure, out_of_reach
from solvers.schedule.optimized.ladder import Ladder, Sight, best_lead, build_ladder
from solvers.schedule.optimized.order import find_order, with_twins
from solvers.schedule.optimized.pricing import DEPTHS, Choice, Incentives, Pricing, readable
from solvers.schedule.plan import MAX_ROUNDS, LeftOut
from solvers.types import MAX_SAMPLES, Mask, Record

RUNGS = 28
WELL_KNOWN = 12  # samples, in units of a prior's strength
CAUTIONS = (-2.0, 0.0, 1.0, 3.0, 10.0)  # companions are ranked this many spreads below their means
FEW_ATOMS = 6
FEW_ACTIONS = 16
MANY_ATOMS = 100  # every stage names the atoms before it, so longer lists are planned coarsely
LEAST_OVERLAP = 0.1
TRIFLE = 1e-3  # an atom with a smaller share of the rounds gets no checks


@dataclass(frozen=True, slots=True)
class _Variant:
    """The estimates err by factors that vary, so short lists build several and keep the best."""

    discount: float  # on top-ups
    worth: float  # on what later stages gain from an atom's samples
    trifle: float


VARIANTS = (
    _Variant(1.0, 0.35, TRIFLE),
    _Variant(0.7, 0.15, TRIFLE),
    _Variant(0.7, 0.35, math.inf),
    _Variant(0.7, 0.1, math.inf),
)


class Layout(Record):
    choices: dict[str, Choice]  # in the order of exploration, under the first of any twins


class Depths(Record):
    layouts: list[Layout]  # alternatives worth building
    free: list[str]
    relies: dict[str, list[str]]
    stuck: list[LeftOut]


@dataclass
class _Sweep:
    choices: dict[str, Choice] = field(default_factory=dict)
    worth: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    late_worth: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    least: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))

    @property
    def top_up_rounds(self) -> float:
        """Top-ups overlap, so they cost more than the dearest and less than their sum."""
        return math.hypot(*(choice.top_up_rounds for choice in self.choices.values()))

    def rounds(self, discount: float) -> float:
        stages = sum(choice.stage_rounds for choice in self.choices.values())
        return stages + discount * self.top_up_rounds


def choose_depths(goal: Goal) -> Depths:
    order = find_order(goal)
    needed = closure(list(goal.needed), order.relies)
    groups = with_twins(goal, [name for name in order.relies if name in needed], order.free)
    first, stuck = _Sweep(), [entry for entry in order.stuck if entry.atom in goal.needed]
    if not stuck:
        first = _survey(goal, groups)
        hopeless = [name for group in groups if group[0] not in first.choices for name in group]
        stuck = [out_of_reach(name) for name in hopeless if name in goal.needed]
    if stuck:
        rest = choose_depths(goal.without(stuck))
        return rest.model_copy(update={"stuck": stuck + rest.stuck})
    count = len(VARIANTS) if len(groups) <= FEW_ATOMS and len(needed) <= 2 * FEW_ATOMS else 1
    layouts: dict[tuple[tuple[int, ...], ...], Layout] = {}
    for variant in VARIANTS[:count]:
        sweeps = [_sweep(goal, first, first, variant)]
        if len(groups) <= MANY_ATOMS:
            sweeps.append(_sweep(goal, first, sweeps[0], variant))
        choices = min(sweeps, key=lambda sweep: sweep.rounds(variant.discount)).choices
        layouts.setdefault(
            tuple((c.depth, c.held, len(c.checks)) for c in choices.values()),
            Layout(choices=choices),
        )
    return Depths(layouts=list(layouts.values()), free=order.free, relies=order.relies, stuck=[])


def _survey(goal: Goal, groups: list[list[str]]) -> _Sweep:
    """The first sweep. It also picks each atom's action, and drops the atoms beyond reach."""
    instance, sweep = goal.instance, _Sweep()
    priors = {atom.name: atom.prior for atom in instance.atoms}
    sees = {name: readable(priors[name], count) for name, count in goal.history.items()}
    for name, *twins in groups:
        atom, prior = instance.index[name], priors[name]
        deep = _deep_enough(goal, sees, atom)
        options = []
        for action in _actions(instance.family, atom, Sight.of(instance, {**deep, name: 0})):
            ladder = build_ladder(instance, deep, atom, goal.slack, RUNGS, action)
            pricing = Pricing(goal, ladder, twins)
            choice = pricing.choose(Incentives(start=prior.strength + 1))
            options.append((choice.stage_rounds + choice.top_up_rounds, choice, pricing))
        rounds, choice, pricing = min(options, key=lambda o: (o[0], o[2].ladder.deficit[-1]))
        if rounds < MAX_ROUNDS / len(groups):
            ladder, trifle = pricing.ladder, TRIFLE * sweep.rounds(1.0)
            _record(
                goal, sweep, ladder, pricing.with_checks(choice, Incentives(trifle=trifle)), deep
            )
            sees |= {held: max(sees[held], sweep.least[held]) for held in ladder.held}
            known = max(math.ceil(WELL_KNOWN * (prior.strength + 1)), sees.get(name, 0))
            sees |= dict.fromkeys([name, *twins], min(known, MAX_SAMPLES))
    return sweep


def _actions(family: Family, atom: int, sight: Sight) -> Mask:
    """Those to try: with companions that are surely good, or that may turn out very good."""
    if isinstance(family, Sets) and (own := family.listed[:, atom]).sum() <= FEW_ACTIONS:
        return np.asarray(family.listed[own])
    cautious = sight.prior - np.outer(CAUTIONS, np.sqrt(sight.variance))
    return np.unique(family.best(cautious, containing=atom), axis=0)


def _sweep(goal: Goal, first: _Sweep, last: _Sweep, variant: _Variant) -> _Sweep:
    instance, sweep, discount = goal.instance, _Sweep(), variant.discount
    priors = {atom.name: atom.prior for atom in instance.atoms}
    sees = {name: readable(priors[name], n, first.least[name]) for name, n in goal.history.items()}
    for name, before in last.choices.items():
        group, action = [name, *before.twins], instance.mask(before.action)
        ladder = build_ladder(instance, sees, instance.index[name], goal.slack, RUNGS, action)
        incentives = Incentives(
            worth=variant.worth * sum(last.worth[member] for member in group),
            late_worth=variant.worth * sum(last.late_worth[member] for member in group),
            overlap=discount * max(before.top_up_rounds / (last.top_up_rounds or 1), LEAST_OVERLAP),
            start=before.depth / (4 if before.checks else 1),
            trifle=variant.trifle * last.rounds(discount),
            least=max(first.least[member] for member in group),
        )
        pricing = Pricing(goal, ladder, before.twins)
        choice = pricing.with_checks(pricing.choose(incentives), incentives)
        read = readable(priors[name], choice.held, incentives.least)
        _record(goal, sweep, ladder, choice.model_copy(update={"read": read}), sees)
        sees |= dict.fromkeys(group, read)
    return sweep


def _deep_enough(goal: Goal, sees: dict[str, int], atom: int) -> dict[str, int]:
    """Raises the imagined samples of the earlier atoms until the atom can be seeded."""
    instance = goal.instance
    for step in range(math.ceil(math.log(MAX_SAMPLES, 4)) + 1):
        deeper = {name: min(count * 4**step, MAX_SAMPLES) for name, count in sees.items()}
        sight = Sight.of(instance, {**deeper, instance.names[atom]: 0})
        if best_lead(instance.family, atom, sight, goal.slack)[1] >= -goal.slack - TIE:
            return deeper
    return sees


def _record(
    goal: Goal, sweep: _Sweep, ladder: Ladder, choice: Choice, sees: dict[str, int]
) -> None:
    """Notes what this atom needs of those in its way, and what their samples are worth to it."""
    instance = goal.instance
    sweep.choices[instance.names[ladder.atom]] = choice
    earnings = ladder.log_earnings(count_signal(instance.atoms[ladder.atom].prior, choice.depth))
    decisive = int(np.searchsorted(earnings, earnings[-1] - math.log(2)))
    for name in ladder.held:
        i = instance.index[name]
        prior, level = instance.atoms[i].prior, float(ladder.means[ladder.seed or 0, i])
        exponent = 0.02 - float(ladder.log_masses[decisive, i])
        sweep.worth[name] += exponent * min(choice.stage_rounds, MAX_ROUNDS / 1e20)
        sweep.late_worth[name] += exponent * min(choice.top_up_rounds, MAX_ROUNDS / 1e20)
        if not _reaches(prior, level, sweep.least[name]):
            index = bisect_left(DEPTHS[:-1], True, key=lambda n: _reaches(prior, level, n))
            sweep.least[name] = max(sweep.least[name], min(DEPTHS[index], sees[name]))


def _reaches(prior: Prior, level: float, samples: int) -> bool:
    """Whether the posterior mean can get to the level with this many samples."""
    end = float(prior.posterior_mean(samples if level > prior.mean else 0, samples))
    return abs(end - prior.mean) >= abs(level - prior.mean) - TIE / 100
