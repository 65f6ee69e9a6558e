"""Lets many atoms earn margin in the same rounds of a top-up, when the states cannot be listed.

Atoms are asked in turn, dearest first, and the first whose mean is above its cut has the round.
The boxes are disjoint products, so each keeps exact scorecards of its own.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from solvers.game.mixture import WeightedRule
from solvers.game.rules.scorecards import Card, Limit, Scorecards
from solvers.model.signals import FiniteSignal
from solvers.schedule.optimized import proposals
from solvers.schedule.optimized.ladder import Ladder, excess
from solvers.types import Floats

LONGEST_QUEUE = 80  # a card's box names every atom before it
CUTS = 48


@dataclass(frozen=True, eq=False)
class Claim:
    """An atom's debt, and what it is estimated to earn in a round above each of its cuts."""

    ladder: Ladder
    debt: float
    cuts: Floats  # falling
    masses: Floats
    earnings: Floats
    plain: Floats  # what a threshold on the atom alone earns

    @property
    def rounds(self) -> float:
        """What it would take with every round to itself."""
        return self.debt / max(float(self.earnings[-1]), 1e-290)


def possible_cuts(signal: FiniteSignal, deficit: float) -> tuple[Floats, Floats]:
    """Falling cuts that reach far past the deficit, and the mass at or above each."""
    means, above = signal.mean[::-1], np.cumsum(signal.mass[::-1])
    useful = above[max(int(np.searchsorted(-means, -signal.expectation - deficit)) - 1, 0)]
    shares = np.append(np.geomspace(max(useful * 1e-3, 1e-290), 1, CUTS), np.linspace(0.05, 1, 20))
    rising = np.unique(means[np.searchsorted(above, shares).clip(max=len(above) - 1)])
    return rising[::-1], np.cumsum(signal.bins(rising)[0][::-1])[:-1]


def claim(ladder: Ladder, signal: FiniteSignal, rounds: int) -> Claim:
    log_mass, deficits = ladder.shells()
    cuts, masses = possible_cuts(signal, float(deficits[-1]))
    earnings = np.exp(log_mass) @ excess(signal, deficits[:, None], cuts)
    plain = excess(signal, ladder.deficit[-1:], cuts)
    return Claim(ladder, rounds * float(ladder.deficit[-1]), cuts, masses, earnings, plain)


@dataclass(frozen=True, slots=True)
class _Queue:
    claims: Sequence[Claim]
    cuts: list[int]
    rounds: float


def _allot(claims: Sequence[Claim], rounds: float) -> list[int] | None:
    """Each atom's highest cut at which it pays its debt in time, from what the others leave."""
    left, cuts = 1.0, []
    for claim in claims:
        cut = (
            int(claim.earnings.searchsorted(claim.debt / (rounds * left))) if left > 0 else CUTS**2
        )
        if cut >= len(claim.cuts):
            return None
        left *= 1 - claim.masses[cut]
        cuts.append(cut)
    return cuts


def _queue(claims: Sequence[Claim]) -> _Queue | None:
    """The fewest rounds in which one queue pays all debts, if that beats taking turns in time."""
    low = max(claim.rounds for claim in claims)
    high = sum(claim.rounds for claim in claims) * 1.001
    cuts = _allot(claims, high)
    while cuts is not None and high > 1.01 * low:
        middle = math.sqrt(low) * math.sqrt(high)
        if (found := _allot(claims, middle)) is None:
            low = middle
        else:
            high, cuts = middle, found
    if cuts is None:
        return None
    return _Queue(claims, [*cuts[:-1], len(claims[-1].cuts) - 1], high)


def _queues(claims: Sequence[Claim]) -> list[_Queue]:
    """One queue, or the queues of each half if they are quicker: coarse means crowd others out."""
    if len(claims) == 1:
        return [_Queue(claims, [len(claims[0].cuts) - 1], claims[0].rounds)]
    halves = _queues(claims[: len(claims) // 2]) + _queues(claims[len(claims) // 2 :])
    whole = _queue(claims) if len(claims) <= LONGEST_QUEUE else None
    return [whole] if whole and whole.rounds < sum(queue.rounds for queue in halves) else halves


def take_turns(setting: proposals.Setting, claims: Sequence[Claim]) -> list[WeightedRule]:
    """Fits the cards once to correct the estimates, and again for the corrected cuts."""
    claims = sorted(claims, key=lambda claim: -claim.rounds)
    for _ in range(2 if 1 < len(claims) <= 2 * LONGEST_QUEUE else 1):
        built = [_cards(setting, queue) for queue in _queues(claims)]
        claims = [claim for _, _, corrected in built for claim in corrected]
    total = sum(rounds for _, rounds, _ in built)
    return [
        WeightedRule(weight=rounds / total, rule=Scorecards(kind="scorecards", cards=cards))
        for cards, rounds, _ in built
        if cards
    ]


def _cards(setting: proposals.Setting, queue: _Queue) -> tuple[list[Card], float, list[Claim]]:
    """A queue's cards, the rounds that they need, and its claims corrected by what they earn."""
    instance, prior = setting.instance, setting.instance.prior_means
    cards, corrected, earlier = list[Card](), list[Claim](), list[Limit]()
    rounds, left = 0.0, 1.0
    for claim, cut in zip(queue.claims, queue.cuts, strict=True):
        atom, action, level = claim.ladder.atom, claim.ladder.action, float(claim.cuts[cut])
        name = instance.names[atom]
        if claim.plain[cut] >= 0.9 * claim.earnings[cut]:
            worthwhile = max(level, prior[atom] + claim.ladder.deficit[-1])
            box = [*earlier, Limit(atom=name, at_least=float(worthwhile))]
            own = [Card(action=instance.named(action), box=box, terms=[])]
        else:
            box = [*earlier, Limit(atom=name, at_least=level)]
            own = proposals.fitted_cards(setting, atom, action, prior, box)
        needed = _rounds_to_pay(setting, claim, own)
        factor = claim.debt / (needed * left * claim.earnings[cut] + 1e-300)
        corrected.append(replace(claim, earnings=claim.earnings * factor))
        cards, rounds = cards + own, max(rounds, needed)
        earlier.append(Limit(atom=name, below=level))
        left *= 1 - claim.masses[cut]
    return cards, rounds, corrected


def _rounds_to_pay(setting: proposals.Setting, claim: Claim, cards: Sequence[Card]) -> float:
    """Against the rival that the prior favours. The exact price is settled later."""
    ladder, instance, earned = claim.ladder, setting.instance, 1e-290
    lead = ladder.action * 1.0 - instance.family.best(instance.prior_means, without=ladder.atom)
    for card in cards:
        mass, means = card.outcome(setting.informed.view)
        earned += card.weight * mass * max(float(lead @ means) + setting.slack, 0.0)
    return claim.debt / earned
