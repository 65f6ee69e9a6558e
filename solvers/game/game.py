"""The j-recommendation game: the planner recommends an action with the atom, or passes.

The agent answers each action A with a rival B that lacks the atom, and the planner earns
E[θ_A − θ_B; A is recommended].
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from solvers.model.actions import MAX_SETS
from solvers.model.instance import Instance
from solvers.model.long_signal import lean_view
from solvers.model.signals import Samples, View
from solvers.types import Floats, Ints, Mask

TIE = 4e-16  # a lead below this share of the means that it is made of is rounding


@dataclass(frozen=True, eq=False)
class Game:
    instance: Instance
    atom: int
    samples: Mapping[str, Samples]  # of every atom, in the instance's order

    @property
    def name(self) -> str:
        return self.instance.names[self.atom]

    @cached_property
    def view(self) -> View:
        return lean_view(self.instance, self.samples)

    @cached_property
    def extremes(self) -> Floats:
        """The lowest and the highest posterior mean of each atom, however unlikely they are."""
        rows = []
        for atom in self.instance.atoms:
            prior, samples = atom.prior, self.samples[atom.name]
            if samples == "infinite":
                rows.append(np.array([prior.lowest, prior.highest]))
            else:
                rows.append(prior.posterior_mean(np.array([0, samples]), samples))
        return np.array(rows).T

    @cached_property
    def varying(self) -> Ints:
        """The other atoms whose posterior means are not the same in all states."""
        varies = self.extremes[0] < self.extremes[1]
        varies[self.atom] = False
        return np.flatnonzero(varies)

    @cached_property
    def fixed(self) -> Floats:
        """The mean of each other atom that does not vary, and 0 for the rest."""
        means: Floats = self.extremes[0].copy()
        means[self.varying] = means[self.atom] = 0.0
        return means

    @property
    def candidates(self) -> int:
        """How many actions `contenders` and `rivals` are picked from."""
        return min(self.instance.family.count, 2 << len(self.varying))

    @cached_property
    def _undominated(self) -> Mask:
        """Of the actions that differ in fixed atoms alone, only the best can matter."""
        family, open_atoms = self.instance.family, np.append(self.varying, self.atom)
        if family.count == self.candidates:
            actions = family.listed
            if len(open_atoms) == family.size:
                return actions
        else:
            wanted = np.arange(self.candidates)[:, None] >> np.arange(len(open_atoms)) & 1
            weights = np.tile(self.fixed, (len(wanted), 1))
            weights[:, open_atoms] = (2 * wanted - 1) * (1 + self.fixed.sum())
            actions = family.best(weights)
        actions = actions[np.argsort(-(actions @ self.fixed), kind="stable")]
        return actions[np.unique(actions[:, open_atoms], axis=0, return_index=True)[1]]

    @cached_property
    def contenders(self) -> Mask:
        """The actions with the atom that a planner has any use for."""
        return self._undominated[self._undominated[:, self.atom]]

    @cached_property
    def rivals(self) -> Mask:
        """The actions without the atom that an agent has any use for."""
        return self._undominated[~self._undominated[:, self.atom]]

    def best_rivals(self, weights: Floats) -> Mask:
        return self.instance.family.best(weights, without=self.atom)

    def corners(self, actions: Mask) -> Floats:
        """The state that favours each action most, against all rivals at once."""
        return np.asarray(np.where(actions, self.extremes[1], self.extremes[0]))

    def can_lead(self, leads: Floats) -> Mask:
        """For each row of `leads`, whether ⟨row, means⟩ > 0 in some state."""
        terms = leads * self.corners(leads > 0)
        return np.asarray(terms.sum(axis=-1) > TIE * np.abs(terms).sum(axis=-1))

    @cached_property
    def favourite(self) -> Mask | None:
        """An action that beats all rivals in some state: the value is positive if there is one.

        Among too many paths to list, only the likeliest two are tried.
        """
        family = self.instance.family
        if self.candidates <= MAX_SETS:
            actions = self.contenders
        else:
            actions = family.best(self.extremes, containing=self.atom)
        actions = actions[self.can_lead(1.0 * actions - self.best_rivals(self.extremes[0]))]
        actions = actions[np.argsort(-(actions @ self.extremes[1]), kind="stable")]
        for start in range(0, len(actions), 256):
            batch = actions[start : start + 256]
            ahead = self.can_lead(1.0 * batch - self.best_rivals(self.corners(batch)))
            if ahead.any():
                return np.asarray(batch[ahead.argmax()])
        return None

    def masks(self, actions: Sequence[Sequence[str]]) -> Mask:
        index = self.instance.index
        rows = np.repeat(np.arange(len(actions)), [len(action) for action in actions])
        masks = np.zeros((len(actions), len(index)), dtype=np.bool_)
        masks[rows.astype(np.int64), [index[name] for names in actions for name in names]] = True
        return masks
