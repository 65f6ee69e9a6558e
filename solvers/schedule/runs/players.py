"""Players yield stretches of rounds. Their caller reads the tape on before it asks for the next."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from solvers.model.instance import Instance
from solvers.schedule.plan import Schedule, Segment
from solvers.schedule.runs.tape import MOST_EXACT, Tape
from solvers.schedule.scheduler import (
    Frozen,
    Script,
    check_depths,
    depths_read,
    exploit,
    script,
    toss,
)
from solvers.thompson.sampling import draw_rates, thompson
from solvers.types import Floats

Learner = Literal["exploit", "thompson"]

UPDATES = 1000  # the most times that a learner reads its data
WATCHED_UPDATES = 8
NORMAL_SHAPE = 1e4  # with both shapes above it, a Beta law is taken as normal


@dataclass(frozen=True, slots=True)
class Stretch:
    script: Script
    rounds: int
    watched: list[int]  # the rounds, as offsets, whose gaps are observed
    stage: int | None = None
    segment: int | None = None


def follow(plan: Schedule, tape: Tape) -> Iterator[Stretch]:
    """The scheduler, a segment at a time."""
    seed, (runs, atoms) = int(tape.rng.integers(2**53)), tape.rates.shape
    for number, stage in enumerate(plan.stages):
        first = tape.first(depths_read(plan.instance, stage))
        checked = [tape.first(depths) for depths in check_depths(plan.instance, stage)]
        for index, segment in enumerate(stage.segments):
            frozen = Frozen(first, tape.successes, tape.trials, checked)
            played = script(plan, number, index, frozen, toss(seed, number, index, runs, atoms))
            yield Stretch(played, segment.rounds, _typical_rounds(segment), number, index)


def _typical_rounds(segment: Segment) -> list[int]:
    """One round of each leg, in the first phase and in the last. They stand for all the others.

    The rounds of a leg have the same margins, and from phase to phase margins are linear in the
    informed share. A round in the middle of a leg stays in it when offsets are rounded to doubles.
    """
    ends = list(itertools.accumulate(segment.legs))
    middles = [end - 1 - leg // 2 for end, leg in zip(ends, segment.legs, strict=True)]
    last_phase = segment.rounds - ends[-1]
    return [0, *middles[1:], *(last_phase + middle for middle in middles if last_phase)]


def batches(rounds: int) -> list[int]:
    """Single rounds if they are few. Else each batch is a fixed share of the rounds so far.

    The share is about the least that gets to `rounds`.
    """
    growth = 0.0
    while True:
        sizes, done = list[int](), 0
        while done < rounds and len(sizes) < UPDATES:
            sizes.append(min(max(int(done * growth), 1), rounds - done))
            done += sizes[-1]
        if done == rounds:
            return sizes
        growth = max(1.15 * growth, 0.002)


def learn(instance: Instance, learner: Learner, sizes: list[int], tape: Tape) -> Iterator[Stretch]:
    """Plays each batch from all that is known when it begins."""
    runs = len(tape.rates)
    watched = set(np.geomspace(1, max(len(sizes), 1), WATCHED_UPDATES).round().tolist())
    turns = itertools.cycle(i for i, a in enumerate(instance.atoms) if a.prior.kind == "beta")
    for update, size in enumerate(sizes, start=1):
        if learner == "thompson" and size > 1 and (atom := next(turns, None)) is not None:
            played = _shared_batch(instance, atom, size, tape)
        else:
            if learner == "thompson":
                actions = thompson(instance, tape.successes, tape.trials, tape.rng)
            else:
                actions = exploit(instance, tape.successes, tape.trials)
            played = Script(np.full((runs, 1), float(size)), np.arange(runs)[:, None], actions)
        yield Stretch(played, size, [0] if update in watched else [])


def _shared_batch(instance: Instance, atom: int, size: int, tape: Tape) -> Script:
    """Thompson sampling that draws the other rates once, and the rate of `atom` in every round.

    With one draw for a whole batch, a lagging atom would never get the few samples that settle
    it, and regret would grow in proportion to the rounds.
    """
    rates = draw_rates(instance.atoms, tape.successes, tape.trials, tape.rng)
    holding = instance.family.best(rates, containing=atom)
    lacking = instance.family.best(rates, without=atom)
    lead = (rates * (holding.astype(np.float64) - lacking)).sum(axis=1)
    prior, hits = instance.atoms[atom].prior, tape.successes[:, atom]
    assert prior.kind == "beta"
    shapes = prior.alpha + hits, prior.beta + (tape.trials[:, atom] - hits)
    chance = _beta_tail(*shapes, np.clip(rates[:, atom] - lead, 0, 1))
    rest, rows = np.full(len(rates), float(size - 1)), np.arange(len(rates))
    held, others = tape.binomial(rest, chance), rows + len(rows)
    return Script(
        np.column_stack([np.ones(len(rows)), held, rest - held]),
        np.column_stack([np.where(lead > 0, rows, others), rows, others]),
        np.concatenate([holding, lacking]),
    )


def _beta_tail(alpha: Floats, beta: Floats, level: Floats) -> Floats:
    """P[rate > level]."""
    from scipy.special import betainc, ndtr  # slow to import

    size, few = alpha + beta, np.minimum(alpha, beta) < NORMAL_SHAPE
    mean = alpha / size
    chance = ndtr((mean - level) * np.sqrt(size + 1) / np.sqrt(mean * (beta / size)))
    few &= size < MOST_EXACT
    chance[few] = betainc(beta[few], alpha[few], 1 - level[few])
    return np.asarray(chance)
