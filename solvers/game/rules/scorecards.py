"""Scorecards: each atom scores penalty points, and a low total earns the recommendation.

Points are integers, so the law of the total is a convolution. It is taken directly, on
non-negative numbers, which keeps relative accuracy however rare the recommendation is.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.errors import InputError
from solvers.game.rules.base import MAX_WORK, BaseRule, Moments, Readings
from solvers.model.actions import refuse_repeats
from solvers.model.signals import Signal, View, bin_of
from solvers.types import MAX_ATOMS, Action, Floats, Name, Probability, Record

MAX_CARDS = 2000
MAX_POINTS = 1_000_000
WORK_PER_POINT = 500  # measuring a bin costs about this many multiplications
WORK_PER_TERM = 50_000

Span = tuple[float, float]  # low <= mean < high
EVERYWHERE: Span = (-math.inf, math.inf)


class Limit(Record):
    """Holds when at_least <= the atom's posterior mean < below."""

    atom: Name
    at_least: float | None = None
    below: float | None = None

    @property
    def span(self) -> Span:
        return (
            -math.inf if self.at_least is None else self.at_least,
            math.inf if self.below is None else self.below,
        )


class Term(Record):
    """One point for each of the thresholds start, start + step, ... that the mean has passed.

    A mean on a threshold counts as above it. Passing all `count` of them is a veto.
    """

    atom: Name
    start: Annotated[float, Field(ge=-1e30, le=1e30)]
    step: Annotated[float, Field(ge=-1e30, le=1e30, description="Negative if high means are good.")]
    count: Annotated[int, Field(ge=1, le=MAX_POINTS)]

    @property
    def edges(self) -> Floats:
        """The thresholds in rising order."""
        thresholds = self.start + self.step * np.arange(self.count, dtype=np.float64)
        return thresholds[::-1] if self.step < 0 else thresholds

    def points(self, means: Floats) -> np.ndarray:
        bins = bin_of(self.edges, means)
        return self.count - bins if self.step < 0 else bins

    def law(self, signal: Signal, span: Span) -> tuple[Floats, Floats]:
        """P[k points] and E[mean; k points] within the span, for each k short of the veto."""
        mass, moment = bins_within(signal, self.edges, span)
        return (mass[:0:-1], moment[:0:-1]) if self.step < 0 else (mass[:-1], moment[:-1])


def bins_within(signal: Signal, edges: Floats, span: Span) -> tuple[Floats, Floats]:
    """`Signal.bins`, leaving out the outcomes that are outside the span."""
    if span == EVERYWHERE:
        return signal.bins(edges)
    low, high = span[0], max(span)
    mass, moment = signal.bins(np.concatenate([[low], edges.clip(low, high), [high]]))
    return mass[1:-1], moment[1:-1]


class Card(Record):
    """Recommends its action inside its box, if no term vetoes and the points are at most `cut`."""

    action: Action
    weight: Probability = Field(1.0, description="The chance that the card is followed.")
    box: Annotated[list[Limit], Field(max_length=MAX_ATOMS, default_factory=list)]
    terms: Annotated[list[Term], Field(max_length=MAX_ATOMS, default_factory=list)]
    cut: Annotated[int, Field(ge=0, le=MAX_POINTS)] = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        for field, parts in ("box", self.box), ("terms", self.terms):
            if len({part.atom for part in parts}) < len(parts):
                refuse_repeats((part.atom for part in parts), field)
        return self

    @property
    def work(self) -> float:
        parts = WORK_PER_TERM * (len(self.terms) + len(self.box))
        return parts + convolution_work([term.count for term in self.terms], self.cut)

    def fires(self, readings: Readings, runs: int) -> np.ndarray:
        inside = np.arange(runs)
        for limit in self.box:
            low, high = limit.span
            means = readings[limit.atom][inside]
            inside = inside[(low <= means) & (means < high)]
        total = np.zeros(len(inside), dtype=np.int64)
        for term in self.terms if len(inside) else []:
            points = term.points(readings[term.atom][inside])
            total += np.where(points < term.count, points, self.cut + 1)
        fired = np.zeros(runs, dtype=np.bool_)
        fired[inside] = total <= self.cut
        return fired

    def outcome(self, view: View) -> tuple[float, Floats]:
        """The probability that it fires, and the mean of every atom given that it does."""
        spans = {limit.atom: limit.span for limit in self.box}
        laws = {
            term.atom: term.law(view[term.atom], spans.pop(term.atom, EVERYWHERE))
            for term in sorted(self.terms, key=lambda term: term.count)
        }
        laws = {n: bins_within(view[n], np.empty(0), span) for n, span in spans.items()} | laws
        mass, moments = _low_totals(list(laws.values()), self.cut)
        if mass == 0:
            return 0.0, np.zeros(len(view))
        read = dict(zip(laws, moments / mass, strict=True))
        return mass, np.array([read[n] if n in read else view[n].expectation for n in view])


def convolution_work(counts: Sequence[int] | Floats, cut: float) -> float:
    """The cost of convolving laws of these lengths, shortest first, up to the cut."""
    lengths = np.sort(np.array(counts, dtype=np.float64))
    before = np.minimum(np.cumsum(lengths) - lengths, cut)
    return float((np.minimum(lengths, cut + 1) @ before) + WORK_PER_POINT * lengths.sum())


def _low_totals(laws: Sequence[tuple[Floats, Floats]], cut: int) -> tuple[float, Floats]:
    """P[total <= cut] and each E[mean; total <= cut], from each atom's law of points."""
    totals = [np.ones(1)]  # the law of the points of the atoms before each one
    for mass, _ in laws[:-1]:
        totals.append(np.convolve(totals[-1], mass[: cut + 1])[: cut + 1])
    moments = np.zeros(len(laws))
    success = np.ones(cut + 1 if laws else 1)  # P[total <= cut], given the points so far
    for i in reversed(range(len(laws))):
        mass, moment = (part[: cut + 1] for part in laws[i])
        padded = np.zeros(len(totals[i]) + len(mass) - 1)
        padded[: len(success)] = success[: len(padded)]
        moments[i] = np.correlate(padded, moment) @ totals[i]
        success = np.correlate(padded, mass)
    return float(success[0]), moments


class Scorecards(BaseRule):
    """Follows one of the cards whose box holds, at random by their weights."""

    kind: Literal["scorecards"]
    cards: Annotated[list[Card], Field(min_length=1, max_length=MAX_CARDS)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        remedy = "Use the policy as returned."
        if self.work > MAX_WORK:
            raise InputError("cards", "They have too many points to be checked.", remedy)
        weights = np.array([card.weight for card in self.cards])
        if weights.sum() > 1 and (self._overlaps() @ weights).max() > 1 + 1e-12:
            problem = "The weights of cards whose boxes overlap sum to more than 1."
            raise InputError("cards", problem, remedy)
        return self

    def _overlaps(self) -> np.ndarray:
        """Which pairs of boxes have a point in common."""
        limits: dict[str, list[tuple[int, float, float]]] = {}
        for i, card in enumerate(self.cards):
            for limit in card.box:
                limits.setdefault(limit.atom, []).append((i, *limit.span))
        meet = np.ones((len(self.cards),) * 2, dtype=np.bool_)
        for rows in limits.values():
            cards, lows, highs = (np.array(column) for column in zip(*rows, strict=True))
            meet[np.ix_(cards, cards)] &= lows[:, None] < highs
        return np.asarray(meet & meet.T)

    @property
    def signals(self) -> list[list[str]]:
        return [card.action for card in self.cards]

    @property
    def reads(self) -> set[str]:
        boxed = {limit.atom for card in self.cards for limit in card.box}
        return boxed | {term.atom for card in self.cards for term in card.terms}

    @property
    def work(self) -> float:
        return sum(card.work for card in self.cards)

    @property
    def steps(self) -> int:
        return sum(1 + len(card.box) + 8 * len(card.terms) for card in self.cards)

    def decide(self, readings: Readings, runs: int) -> Floats:
        return np.column_stack([card.weight * card.fires(readings, runs) for card in self.cards])

    def moments(self, view: View) -> Moments:
        chances, means = zip(*(card.outcome(view) for card in self.cards), strict=True)
        mass = np.array(chances) * [card.weight for card in self.cards]
        return Moments(self.signals, mass, mass[:, None] * np.array(means))
