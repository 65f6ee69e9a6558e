"""Pays for duties with the margin that a policy earns.

A signal that carries a duty must lead, within the slack, every action that lacks one of the
duty's atoms. Remapping each signal to the best action that keeps those atoms then makes all
other margins hold too (the last step of the paper's Lemma C.2).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from solvers.game import mixture
from solvers.game.mixture import WeightedRule
from solvers.model.instance import Instance
from solvers.model.signals import log_sum
from solvers.schedule.plan import Duty, Remap
from solvers.schedule.regions import Part
from solvers.types import Floats, Mask

TIE = 1e-11  # in units of a rate; well inside the audit's tolerance
SAFETY = 1 + 1e-9
NEGLIGIBLE = 1e-4  # the share of the duties below which a signal may be merged into another

Signal = frozenset[str]
Ledger = dict[Signal, Floats]  # [mass, *moment] of each signal


@dataclass(frozen=True, slots=True)
class Proposal:
    policy: list[WeightedRule]
    duties: list[Duty]
    covers: list[Mask]  # for each duty, the atoms that it is there to sample


@dataclass(frozen=True, slots=True)
class FollowUp:
    """How each duty goes on in the runs that have passed the checks so far."""

    rounds: float  # times the chance of that
    mean: float  # of the duty's atom in those runs


@dataclass(frozen=True, slots=True)
class Funding:
    proposal: Proposal
    price: float  # the policy's rounds that pay for the duties, if both have the same mass of runs
    remap: list[Remap]
    follow_ups: Sequence[float] = ()  # the price of each

    @property
    def prices(self) -> Floats:
        return np.array([self.price, *self.follow_ups])

    @property
    def busy(self) -> int:
        return sum(duty.rounds for duty in self.proposal.duties)

    def policy(self, share: float) -> list[WeightedRule]:
        """The policy, followed only this often. Exploiting is better for agents."""
        parts = self.proposal.policy if share > 0 else []
        return [WeightedRule(weight=p.weight * min(share, 1.0), rule=p.rule) for p in parts]


def total_log_mass(parts: Sequence[Part]) -> float:
    return log_sum(np.array([part.log_mass for part in parts]))


def ledger(rules: Sequence[WeightedRule], parts: Sequence[Part]) -> Ledger:
    """What the rules signal in one round, per unit mass of these runs."""
    total, entries = total_log_mass(parts), Ledger()
    for part in parts:
        sent = mixture.moments(rules, part.view)
        rows = np.column_stack([sent.mass, sent.moment])
        own = dict(zip(map(frozenset, sent.actions), rows, strict=True))
        entries = combine(entries, own, math.exp(part.log_mass - total))
    return entries


def combine(first: Ledger, second: Ledger, times: float) -> Ledger:
    added = {signal: first.get(signal, 0.0) + times * row for signal, row in second.items()}
    return {signal: row for signal, row in {**first, **added}.items() if row[0] > 0}


def settle(
    instance: Instance,
    slack: float,
    proposal: Proposal,
    informed: Sequence[Part],
    on_duty: Sequence[Part],
    follow_ups: Sequence[FollowUp] = (),
) -> Funding | None:
    """The least price at which the proposal is BIC, if there is one."""
    earned, keeps = ledger(proposal.policy, informed), dict[Signal, Mask]()
    spent, later = Ledger(), [Ledger() for _ in follow_ups]
    for duty, cover in zip(proposal.duties, proposal.covers, strict=True):
        own = ledger([WeightedRule(weight=1.0, rule=duty.rule)], on_duty)
        spent = combine(spent, own, duty.rounds)
        for leg, step in enumerate(follow_ups):
            raised = {
                s: np.where([False, *cover], row[0] * step.mean, row) for s, row in own.items()
            }
            later[leg] = combine(later[leg], raised, step.rounds)
        for signal in map(frozenset, duty.rule.signals):
            keeps[signal] = keeps.get(signal, cover) | cover
    merged = _merge_negligible(instance, spent, keeps)
    for small, large in merged.items():
        for book in spent, earned, *later:
            if small in book:
                book[large] = book.get(large, 0.0) + book.pop(small)
    actions = {signal: instance.mask(signal) for signal in keeps}
    lacking = {s: np.flatnonzero(keeps[s] & ~instance.family.common).tolist() for s in keeps}
    unused = {signal: earned[signal] for signal in keeps if signal in earned.keys() - spent.keys()}
    if _least_price(instance, slack, {}, unused, actions, lacking) > 0:
        return None
    if follow_ups:
        return _settle_legs(instance, slack, proposal, earned, [spent, *later], keeps, merged)
    price = _least_price(instance, slack, earned, spent, actions, lacking)
    if not math.isfinite(price):
        return None
    return Funding(proposal, price, remap(instance, combine(spent, earned, price), keeps, merged))


def _settle_legs(
    instance: Instance,
    slack: float,
    proposal: Proposal,
    earned: Ledger,
    legs: Sequence[Ledger],
    keeps: Mapping[Signal, Mask],
    merged: Mapping[Signal, Signal],
) -> Funding | None:
    """The legs mix policy and duties in different ratios, but share one remapping.

    It follows the policy alone, so that more of the policy never hurts, and every rival is priced.
    """
    entries = remap(instance, {**legs[0], **earned}, keeps, merged)
    mapped = {frozenset(entry.signal): entry.action for entry in entries}
    actions = {signal: instance.mask(mapped.get(signal, signal)) for signal in legs[0]}
    alone = {signal: earned[signal] for signal in actions if signal in earned}
    anyone = {signal: [None] for signal in actions}
    if _least_price(instance, slack, {}, alone, actions, anyone) > 0:
        return None
    first, *others = (_least_price(instance, slack, earned, leg, actions, anyone) for leg in legs)
    return Funding(proposal, first, entries, others) if math.isfinite(first + sum(others)) else None


def _merge_negligible(
    instance: Instance, spent: Ledger, keeps: Mapping[Signal, Mask]
) -> dict[Signal, Signal]:
    """An LP's tolerance means nothing on a signal of tiny mass, so a large one absorbs it."""
    mass = {signal: spent[signal][0] if signal in spent else 0.0 for signal in keeps}
    by_mass = sorted(mass, key=lambda signal: -mass[signal])
    merged = {}
    for signal in by_mass:
        if mass[signal] < NEGLIGIBLE * min(1.0, mass[by_mass[0]]):
            host = next(other for other in by_mass if (keeps[other] >= keeps[signal]).all())
            if host != signal and mass[host] > 0:
                merged[signal] = host
    return merged


def _least_price(
    instance: Instance,
    slack: float,
    earned: Ledger,
    spent: Ledger,
    actions: Mapping[Signal, Mask],
    lacking: Mapping[Signal, Sequence[int | None]],
) -> float:
    """Raises the price until it meets the most violated margin, and again until none is left.

    A signal's rivals lack one of its atoms in `lacking`; None stands for any rival.
    """
    price, raised = 0.0, True
    while raised:
        raised = False
        for signal, debt in spent.items():
            action, income = actions[signal], earned.get(signal, 0 * debt)
            for atom in lacking[signal]:
                total = debt + price * income
                rival = instance.family.best(total[1:] / total[0], without=atom)
                margin = np.append(slack, action.astype(np.float64) - rival)
                if margin @ total < -TIE * total[0]:
                    rate = float(margin @ income)
                    needed = -float(margin @ debt) / rate if rate > 0 else math.inf
                    if not price < needed < 1e300:
                        return math.inf
                    price, raised = needed, True
    return price * SAFETY


def remap(
    instance: Instance, sent: Ledger, keeps: Mapping[Signal, Mask], merged: Mapping[Signal, Signal]
) -> list[Remap]:
    """Sends each signal to its best action among those with the atoms that it must keep."""
    actions = {}
    for signal, row in sent.items():
        means, own = row[1:] / row[0], instance.mask(signal)
        best = instance.family.best(means, containing=keeps.get(signal))
        actions[signal] = best if means @ best > means @ own + TIE else own
    actions |= {small: actions[large] for small, large in merged.items()}
    return [
        Remap(signal=instance.named(instance.mask(signal)), action=instance.named(action))
        for signal, action in actions.items()
        if (action != instance.mask(signal)).any()
    ]
