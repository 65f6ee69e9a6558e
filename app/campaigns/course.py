"""What is fixed when a campaign starts: its audited schedule, its history and its coins."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from solvers.schedule.plan import Schedule
from solvers.schedule.scheduler import all_depths
from solvers.types import Record

Marks = list[dict[int, int]]  # for each atom, the successes among its first so many samples

# The seed leads in these streams and comes last in the scheduler's, so they never coincide.
_HISTORY, _THOMPSON = 0, 1


class Course(Record):
    format_version: Literal[1]
    schedule: Schedule
    guaranteed: list[dict[str, int]]  # samples held for certain once 0, 1, 2... stages are done
    thompson_certified: bool
    window: float | None
    seed: str = Field(repr=False)  # hexadecimal, and never shown to anyone

    @cached_property
    def secret(self) -> int:
        return int(self.seed, 16)

    @cached_property
    def last_read(self) -> list[dict[int, int]]:
        """For each atom, the depths that rules or a successor read, and the last stage to do so."""
        instance, stages = self.schedule.instance, self.schedule.stages
        last: list[dict[int, int]] = [{} for _ in instance.atoms]
        for number, counts in enumerate(self.guaranteed):
            for name, count in counts.items():
                last[instance.index[name]][count] = number
            if number < len(stages):
                for atom, depths in enumerate(all_depths(instance, stages[number]).T.tolist()):
                    last[atom].update(dict.fromkeys(depths, number))
        return last

    def thompson_coins(self, rounds_issued: int) -> np.random.Generator:
        return np.random.default_rng([self.secret, _THOMPSON, rounds_issued])

    def history_marks(self, successes: list[int], trials: list[int]) -> Marks:
        """Puts each atom's history in one random order, and reads it at the depths within it."""
        rng = np.random.default_rng([self.secret, _HISTORY])
        marks: Marks = []
        for hits, count, depths in zip(successes, trials, self.last_read, strict=True):
            marks.append({})
            for depth in sorted((d for d in depths if 0 < d <= count), reverse=True):
                hits, count = subsample(rng, hits, count, depth), depth
                marks[-1][depth] = hits
        return marks


def subsample(rng: np.random.Generator, successes: int, trials: int, size: int) -> int:
    """The successes among `size` of the samples, drawn without replacement."""
    return int(rng.hypergeometric(successes, trials - successes, size))
