"""Players yield stretches of rounds. Their caller reads the tape on before it asks for the next."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from solvers.model.instance import Instance
from solvers.schedule.plan import Schedule
from solvers.schedule.runs.tape import Tape
from solvers.schedule.scheduler import Frozen, Script, depths_read, exploit, script, toss
from solvers.thompson.sampling import thompson

Learner = Literal["exploit", "thompson"]

UPDATES = 1000  # the most times that a learner reads its data
WATCHED_UPDATES = 8


@dataclass(frozen=True, slots=True)
class Stretch:
    script: Script
    rounds: int
    watched: list[int]  # the rounds, as offsets, whose gaps are observed
    stage: int | None = None
    segment: int | None = None


def follow(plan: Schedule, tape: Tape) -> Iterator[Stretch]:
    """The scheduler, a segment at a time.

    The rounds of a phase all have the same margins, and from phase to phase margins are linear
    in the informed share. So the first and the last round stand for the whole segment.
    """
    seed, (runs, atoms) = int(tape.rng.integers(2**53)), tape.rates.shape
    for number, stage in enumerate(plan.stages):
        first = tape.first(depths_read(plan.instance, stage))
        for index, segment in enumerate(stage.segments):
            frozen = Frozen(first, tape.successes, tape.trials)
            played = script(plan, number, index, frozen, toss(seed, number, index, runs, atoms))
            watched = [0] if segment.phases == 1 else [0, segment.rounds - 1]
            yield Stretch(played, segment.rounds, watched, number, index)


def batches(rounds: int, most_growth: float = 1.0) -> list[int]:
    """Single rounds if they are few. Else each batch is a fixed share of the rounds so far.

    The share is the least that gets to `rounds`. If `most_growth` does not, they stop short.
    """
    growth = 0.0
    while True:
        sizes, done = list[int](), 0
        while done < rounds and len(sizes) < UPDATES:
            sizes.append(min(max(int(done * growth), 1), rounds - done))
            done += sizes[-1]
        if done == rounds or growth >= most_growth:
            return sizes
        growth = min(max(1.15 * growth, 0.002), most_growth)


def learn(instance: Instance, learner: Learner, sizes: list[int], tape: Tape) -> Iterator[Stretch]:
    """Decides once for each batch, from all that is known when it begins."""
    runs = len(tape.rates)
    watched = set(np.geomspace(1, max(len(sizes), 1), WATCHED_UPDATES).round().tolist())
    for update, size in enumerate(sizes, start=1):
        if learner == "thompson":
            actions = thompson(instance, tape.successes, tape.trials, tape.rng)
        else:
            actions = exploit(instance, tape.successes, tape.trials)
        played = Script(np.full((runs, 1), float(size)), np.arange(runs)[:, None], actions)
        yield Stretch(played, size, [0] if update in watched else [])
