"""Twins have the same prior and the same role, like a batch of new items. They share one stage.

Their informed runs earn in the same rounds: the twins queue up, and the first whose mean reaches
a cut has the round. One twin's cards serve them all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvers.game.mixture import WeightedRule
from solvers.game.rules.scorecards import Card, Limit, Scorecards
from solvers.model.signals import FiniteSignal
from solvers.schedule.optimized.ladder import Ladder, excess
from solvers.schedule.optimized.turns import LONGEST_QUEUE, possible_cuts
from solvers.types import Floats, Ints


@dataclass(frozen=True, slots=True)
class Sharing:
    """For each rung of a ladder."""

    log_earnings: Floats  # of all twins together, if each earns what the last in its queue does
    cuts: Floats
    queue_lengths: Ints


def share_out(ladder: Ladder, signal: FiniteSignal, count: int) -> Sharing:
    rungs = len(ladder.deficit)
    if count == 1:
        return Sharing(ladder.log_earnings(signal), np.zeros(rungs), np.ones(rungs, dtype=np.int64))
    log_mass, deficits = ladder.shells()
    cuts, masses = possible_cuts(signal, float(deficits[-1]))
    lengths = np.arange(1, min(count, LONGEST_QUEUE) + 1)[:, None]
    shares = (1 - masses).clip(0) ** (lengths - 1) / np.ceil(count / lengths)
    with np.errstate(divide="ignore"):
        shells = log_mass[:, None] + np.log(excess(signal, deficits[:, None], cuts))
        earnings = np.logaddexp.accumulate(shells) + np.log(count * shares.max(axis=0))
    best = earnings.argmax(axis=1)
    return Sharing(earnings.max(axis=1), cuts[best], 1 + shares.argmax(axis=0)[best])


def for_all(
    cards: Sequence[Card], twins: Sequence[str], cut: float, length: int
) -> list[WeightedRule]:
    """The first twin's cards, which fire only at or above the cut, for each twin in its queue."""
    count, rules = math.ceil(len(twins) / length), []
    for queue in (twins[start::count] for start in range(count) if cards):
        own = [
            _renamed(card, twins[0], twin, [Limit(atom=name, below=cut) for name in queue[:place]])
            for place, twin in enumerate(queue)
            for card in cards
        ]
        rules.append(WeightedRule(weight=1 / count, rule=Scorecards(kind="scorecards", cards=own)))
    return rules


def swapped(names: Sequence[str], first: str, twin: str) -> list[str]:
    return [{first: twin, twin: first}.get(name, name) for name in names]


def _renamed(card: Card, first: str, twin: str, earlier: list[Limit]) -> Card:
    box, terms = (
        [part.model_copy(update={"atom": twin}) if part.atom == first else part for part in parts]
        for parts in (card.box, card.terms)
    )
    update = {"action": swapped(card.action, first, twin), "box": [*earlier, *box], "terms": terms}
    return card.model_copy(update=update)
