"""Each run's rewards, as one endless sequence for each atom that is drawn only where it is read."""

from collections.abc import Sequence

import numpy as np

from solvers.types import Floats, Ints

MOST_EXACT = 1e15  # longer stretches of rewards are summed by the normal approximation


class Tape:
    """`marks` has a row for each stage: the counts at which `first` will be asked."""

    def __init__(self, rates: Floats, marks: Sequence[Ints], rng: np.random.Generator) -> None:
        self.rates, self.rng = rates, rng
        self.successes, self.trials = np.zeros((2, *rates.shape))
        self.marks = distinct_marks(marks, rates.shape[1])
        steps = np.diff(self.marks, axis=1, prepend=0)
        self.hits = np.cumsum(rng.binomial(steps, rates[:, :, None]), axis=2)

    def first(self, depths: Ints) -> Ints:
        """The successes among each atom's first samples, whether or not they are taken yet."""
        return self.hits[:, np.arange(len(depths)), (self.marks == depths[:, None]).argmax(axis=1)]

    def take(self, samples: Floats) -> None:
        """Reads on. Between two marks the rewards are drawn given the successes at both."""
        runs, atoms = np.nonzero(samples)
        start, held = self.trials[runs, atoms], self.successes[runs, atoms]
        stop = start + samples[runs, atoms]
        passed = (self.marks[atoms] <= stop[:, None]).sum(axis=1) - 1
        mark = self.marks[atoms, passed]
        held = np.where(mark > start, self.hits[runs, atoms, passed], held)
        start = np.maximum(start, mark)
        free = passed == self.marks.shape[1] - 1
        held[free] += self.binomial((stop - start)[free], self.rates[runs[free], atoms[free]])
        tied = np.flatnonzero(~free)
        if len(tied):
            good = self.hits[runs[tied], atoms[tied], passed[tied] + 1] - held[tied]
            bad = self.marks[atoms[tied], passed[tied] + 1] - start[tied] - good
            urn = np.array([good, bad, (stop - start)[tied]], dtype=np.int64)
            held[tied] += self.rng.hypergeometric(*urn)
        self.successes[runs, atoms], self.trials[runs, atoms] = held, stop

    def binomial(self, trials: Floats, rates: Floats) -> Floats:
        long = trials > MOST_EXACT
        hits = self.rng.binomial(np.where(long, 0, trials).astype(int), rates).astype(np.float64)
        if long.any():
            mean = (trials * rates)[long]
            drawn = self.rng.normal(mean, np.sqrt(mean * (1 - rates[long])))
            hits[long] = np.clip(np.round(drawn), 0, trials[long])
        return hits


def distinct_marks(marks: Sequence[Ints], atoms: int) -> Ints:
    """For each atom, 0 and its marks in rising order. The last is repeated to fill the row."""
    rows = [np.unique(column) for column in np.array([np.zeros(atoms, np.int64), *marks]).T]
    width = max(map(len, rows))
    return np.array([np.pad(row, (0, width - len(row)), mode="edge") for row in rows])
