"""Chooses each atom's depth from the ladders' estimates.

More samples of an atom cost rounds in its own stage, let its informed runs earn faster, and make
later stages cheaper. A sweep weighs these for each atom in turn, with the value to later stages
taken from the sweep before. The first sweep imagines that all earlier atoms are well known.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

import numpy as np

from solvers.model.priors import Prior
from solvers.model.signals import count_signal
from solvers.schedule.funding import TIE
from solvers.schedule.goal import Goal, closure
from solvers.schedule.optimized.ladder import Ladder, Sight, best_lead, build_ladder
from solvers.schedule.optimized.order import find_order
from solvers.schedule.optimized.route import cheapest_route
from solvers.schedule.plan import MAX_ROUNDS, LeftOut
from solvers.types import MAX_SAMPLES, Record

SWEEPS = 3
RUNGS = 28
WELL_KNOWN = 12  # samples, in units of a prior's strength
RESOLVED = 100  # beyond this, in the same units, more samples are not worth reading
DEPTHS = sorted({min(round(2 ** (step / 3)), MAX_SAMPLES) for step in range(72)})


class Choice(Record):
    depth: int  # what its informed runs read
    held: int  # what every run holds after its stage; no more than the history if there is none
    stage_rounds: float
    top_up_rounds: float


class Depths(Record):
    choices: dict[str, Choice]  # in the order of exploration
    free: list[str]
    relies: dict[str, list[str]]
    stuck: list[LeftOut]


@dataclass
class _Sweep:
    choices: dict[str, Choice] = field(default_factory=dict)
    worth: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    least: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))

    @property
    def top_up_rounds(self) -> float:
        """Top-ups overlap, so they cost more than the dearest and less than their sum."""
        return math.hypot(*(choice.top_up_rounds for choice in self.choices.values()))

    @property
    def rounds(self) -> float:
        return sum(choice.stage_rounds for choice in self.choices.values()) + self.top_up_rounds


def readable(prior: Prior, held: int, least: int = 0) -> int:
    """How many of `held` samples are worth reading. Tables of all counts take time and memory."""
    return min(held, MAX_SAMPLES, max(least, math.ceil(RESOLVED * (prior.strength + 1))))


def choose_depths(goal: Goal) -> Depths:
    order = find_order(goal)
    needed = closure(list(goal.needed), order.relies)
    names = [name for name in order.relies if name in needed]
    sweeps = [_sweep(goal, names, None)]
    reason = f"Its chance to look best is so small that it would take over {MAX_ROUNDS:g} rounds."
    hopeless = [name for name in names if name not in sweeps[0].choices]
    stuck = order.stuck + [LeftOut(atom=name, rounds=None, reason=reason) for name in hopeless]
    if any(entry.atom in goal.needed for entry in stuck):
        lost = {entry.atom for entry in stuck}
        rest = choose_depths(goal.only([name for name in goal.samples if name not in lost]))
        stuck = [entry for entry in stuck if entry.atom in goal.needed]
        return rest.model_copy(update={"stuck": stuck + rest.stuck})
    for _ in range(SWEEPS):
        sweeps.append(_sweep(goal, list(sweeps[0].choices), sweeps[-1], sweeps[0]))
    best = min(sweeps[1:], key=lambda sweep: (-len(sweep.choices), sweep.rounds))
    free = [name for name in order.free if name in best.choices]
    return Depths(choices=best.choices, free=free, relies=order.relies, stuck=[])


def _sweep(
    goal: Goal, names: list[str], last: _Sweep | None, first: _Sweep | None = None
) -> _Sweep:
    instance, sweep = goal.instance, _Sweep()
    priors = {atom.name: atom.prior for atom in instance.atoms}
    least = first.least if first else sweep.least
    sees = {name: readable(priors[name], n, least[name]) for name, n in goal.history.items()}
    for name in names:
        atom = instance.index[name]
        if first is None:
            sees = _deep_enough(goal, sees, atom)
        ladder = build_ladder(instance, sees, atom, goal.slack, RUNGS)
        choice = _Pricing(goal, name, ladder).choose(last, least[name])
        if choice.stage_rounds + choice.top_up_rounds < MAX_ROUNDS / len(names):
            sweep.choices[name] = choice
            _credit(goal, sweep, ladder, choice)
            known = math.ceil(WELL_KNOWN * (priors[name].strength + 1))
            held = min(max(known, sees.get(name, 0)), MAX_SAMPLES) if first is None else choice.held
            sees[name] = readable(priors[name], held, least[name])
    return sweep


def _deep_enough(goal: Goal, sees: dict[str, int], atom: int) -> dict[str, int]:
    """Raises the imagined samples of the earlier atoms until the atom can be seeded."""
    instance, deeper = goal.instance, sees
    while any(0 < count < MAX_SAMPLES for count in deeper.values()):
        sight = Sight.of(instance, {**deeper, instance.names[atom]: 0})
        if best_lead(instance.family, atom, sight, goal.slack)[1] >= -goal.slack - TIE:
            return deeper
        deeper = {name: min(4 * count, MAX_SAMPLES) for name, count in deeper.items()}
    return sees if instance.names[atom] in sees else deeper


def _credit(goal: Goal, sweep: _Sweep, ladder: Ladder, choice: Choice) -> None:
    """Notes what this atom needs of those in its way, and what their samples are worth to it."""
    instance = goal.instance
    earnings = ladder.log_earnings(count_signal(instance.atoms[ladder.atom].prior, choice.depth))
    decisive = int(np.searchsorted(earnings, earnings[-1] - math.log(2)))
    for name in ladder.held:
        i, prior = instance.index[name], instance.atoms[instance.index[name]].prior
        exponent = 0.02 - ladder.log_masses[decisive, i]
        sweep.worth[name] += exponent * (choice.stage_rounds + choice.top_up_rounds / 2)
        shift = ladder.means[ladder.seed or 0, i] - prior.mean

        def reaches(count: int, prior: Prior = prior, shift: float = shift) -> bool:
            end = prior.posterior_mean(count if shift > 0 else 0, count)
            return bool(abs(end - prior.mean) >= abs(shift) - TIE / 100)

        if not reaches(sweep.least[name]):
            sweep.least[name] = DEPTHS[bisect_left(DEPTHS, True, hi=len(DEPTHS) - 1, key=reaches)]


class _Pricing:
    """The estimated rounds of one atom, as a function of its depth."""

    def __init__(self, goal: Goal, name: str, ladder: Ladder) -> None:
        self.name, self.ladder = name, ladder
        self.prior = goal.instance.atoms[ladder.atom].prior
        self.history, self.wanted = goal.history.get(name, 0), goal.samples.get(name, 0)
        self.room = 1 / int(ladder.action.sum()) ** 2  # of a round, for a sample in a top-up
        self.log_earnings = cache(lambda n: ladder.log_earnings(count_signal(self.prior, n)))

    def choose(self, last: _Sweep | None, least: int) -> Choice:
        """Walks downhill from the last choice, or from the prior's strength."""
        worth, overlap, start = 0.0, 1.0, min(self.prior.strength + 1, MAX_SAMPLES)
        if last is not None and self.name in last.choices:
            worth, start = last.worth[self.name], last.choices[self.name].depth
            overlap = max(last.choices[self.name].top_up_rounds / (last.top_up_rounds or 1), 0.3)

        def loss(choice: Choice) -> float:
            unresolved = self.prior.strength / max(choice.held, 1e-9)
            own = choice.stage_rounds + overlap * choice.top_up_rounds
            return own + self.room * max(self.wanted - choice.held, 0) + worth * unresolved

        @cache
        def best_at(depth: int) -> Choice:
            short = max(self.wanted, least, self.history + 1)
            return min((self._choice(depth, n) for n in {depth, min(depth, short)}), key=loss)

        options = [n for n in {*DEPTHS, self.wanted} if n >= max(least, self.history + 1)]
        options.sort()
        found = [self._choice(self.history, self.history)] if self.history >= max(least, 1) else []
        at = min(bisect_left(options, start), len(options) - 1)
        while options and at + 3 < len(options) and loss(best_at(options[at])) >= MAX_ROUNDS:
            at += 3
        for stride in (3, 1) if options else ():
            while (
                nearby := min(
                    (i for i in (at, at - stride, at + stride) if 0 <= i < len(options)),
                    key=lambda i: loss(best_at(options[i])),
                )
            ) != at:
                at = nearby
            found.append(best_at(options[at]))
        return min(found, key=loss)

    def _choice(self, depth: int, held: int) -> Choice:
        read = readable(self.prior, depth)
        seed, rounds = self.ladder.seed, float(held - self.history)
        if held > self.history and seed is None:
            rounds = MAX_ROUNDS
        elif held > self.history and seed is not None and seed < self.ladder.top:
            duty = depth - self.history
            route = cheapest_route(self.ladder, self.log_earnings(read), seed, rounds / duty)
            rounds = duty * (1 + route.phases)
        return Choice(
            depth=read,
            held=held,
            stage_rounds=min(rounds, MAX_ROUNDS),
            top_up_rounds=min(self._top_up(held), MAX_ROUNDS),
        )

    def _top_up(self, held: int) -> float:
        deficit = float(self.ladder.deficit[-1])
        if deficit <= TIE or held >= self.wanted:
            return 0.0
        levels = [held, *(n for n in DEPTHS[::2] if held < n < self.wanted), self.wanted]
        log_prices = [-self.log_earnings(readable(self.prior, n))[-1] for n in levels[:-1]]
        steps = [high - low for low, high in pairwise(levels)]
        return deficit * float(np.exp(np.minimum(log_prices, 650)) @ steps)
