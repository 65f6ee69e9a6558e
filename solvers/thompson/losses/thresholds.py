"""Which actions a threshold allows, for independent atoms, in a batch of runs.

An action is allowed when each of its atoms has a chance above the threshold of being in the best
action. Drawing until the action is allowed is the same as zeroing the others and renormalising.
"""

from collections.abc import Callable

import numpy as np

from solvers.model.families import Family
from solvers.thompson.losses import totals
from solvers.thompson.losses.worlds import TIE
from solvers.types import Floats, Ints, Mask

NEGLIGIBLE = 1e-15


class ExactChances:
    """For actions of one atom: from the laws of the totals."""

    def __init__(self, laws: Floats, runs: int, threshold: float) -> None:
        self._laws = np.tile(laws, (runs, 1, 1))
        self._tails = totals.tails(self._laws)
        self._limit = min(threshold + TIE, (1 - 1e-9) / len(laws))

    def observe(self, seen: Mask, losses: Floats, lost: Ints, counts: Ints) -> None:
        """`lost` and `counts` are those before this round."""
        laws = totals.updated(self._laws[seen], losses[seen], lost[seen], counts[seen])
        self._laws[seen], self._tails[seen] = laws, totals.tails(laws)

    def allows(self, runs: Ints, actions: Mask) -> Mask:
        atoms = actions.argmax(axis=1)
        joint = self._laws[runs, atoms]
        width = int(np.flatnonzero(joint.max(axis=0) > NEGLIGIBLE).max(initial=0)) + 1
        joint = joint[:, :width]
        for rival in range(actions.shape[1]):
            for rows, shift in ((atoms > rival, 1), (atoms < rival, 0)):  # ties go to the first
                joint[rows] *= self._tails[runs[rows], rival, shift : width + shift]
        return np.asarray(joint.sum(axis=1) > self._limit)


class SampledChances:
    """For larger actions: from a sample of posterior totals, redrawn for each atom that is seen."""

    def __init__(
        self,
        family: Family,
        draw: Callable[[int, Ints, Ints], Floats],
        lost: Ints,
        counts: Ints,
        threshold: float,
    ) -> None:
        """`draw(atom, lost, counts)` gives one total for each pair of counts."""
        self._family, self._draw, self._threshold = family, draw, threshold
        self._totals = np.empty((len(lost), sample_size(threshold), family.size))
        self._redraw(np.ones(lost.shape, dtype=np.bool_), lost, counts)

    def observe(self, seen: Mask, losses: Floats, lost: Ints, counts: Ints) -> None:
        self._redraw(seen, lost + losses.astype(np.int64), counts + 1)

    def allows(self, runs: Ints, actions: Mask) -> Mask:
        return np.asarray(~(actions & self._unlikely[runs]).any(axis=1))

    def _redraw(self, seen: Mask, lost: Ints, counts: Ints) -> None:
        for atom in np.flatnonzero(seen.any(axis=0)).tolist():
            runs = np.flatnonzero(seen[:, atom])
            shape = len(runs), self._totals.shape[1]
            data = (np.broadcast_to(part[runs, atom, None], shape) for part in (lost, counts))
            self._totals[runs, :, atom] = self._draw(atom, *data)
        self._unlikely = self._family.best(-self._totals).mean(axis=1) <= self._threshold


def sample_size(threshold: float) -> int:
    """Enough to see an atom at the threshold ten times."""
    return max(200, int(min(10 / threshold, 1e9)))
