"""An instance: atoms with public priors, and the actions made of them."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.errors import InputError
from solvers.model.actions import Actions, Single, positions, refuse_repeats
from solvers.model.families import Family
from solvers.model.priors import Prior
from solvers.model.signals import Samples, View, signal_of
from solvers.types import MAX_ATOMS, Floats, Mask, Name, Record


class Atom(Record):
    name: Name
    prior: Prior


Atoms = Annotated[list[Atom], Field(min_length=1, max_length=MAX_ATOMS)]


class Instance(Record):
    atoms: Atoms
    actions: Actions = Field(default_factory=lambda: Single(kind="single"))

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse_repeats(self.names, "atoms")
        if unused := self.named(~self.family.used):
            problem = f"The atom {unused[0]!r} is in no action."
            raise InputError("actions", problem, "Add it to an action, or remove it.")
        return self

    @cached_property
    def names(self) -> list[str]:
        return [atom.name for atom in self.atoms]

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.names)}

    @cached_property
    def family(self) -> Family:
        return self.actions.family(self.index)

    def prior(self, name: str) -> Prior:
        return self.atoms[self.index[name]].prior

    @property
    def prior_means(self) -> Floats:
        return np.array([atom.prior.mean for atom in self.atoms])

    @property
    def regrets(self) -> Floats:
        """How far the best action with each atom trails the best of all, under the prior."""
        prior = self.prior_means
        best = [prior @ self.family.best(prior, containing=atom) for atom in range(len(prior))]
        return np.asarray(prior @ self.family.best(prior) - np.array(best))

    def mask(self, names: Iterable[str], field: str = "action") -> Mask:
        """The set of these atoms. An unknown or repeated name is an error in `field`."""
        mask = np.zeros(len(self.atoms), dtype=np.bool_)
        mask[positions(self.index, names, field)] = True
        return mask

    def named(self, mask: Mask) -> list[str]:
        return [self.names[i] for i in np.flatnonzero(mask)]

    def view(self, samples: Mapping[str, Samples]) -> View:
        """What a planner sees with these samples. Atoms left out count at their prior mean."""
        return {a.name: signal_of(a.prior, samples.get(a.name, 0)) for a in self.atoms}

    def posterior_means(self, successes: np.ndarray, trials: np.ndarray) -> Floats:
        """For counts of shape (..., atoms)."""
        means = [
            atom.prior.posterior_mean(successes[..., i], trials[..., i])
            for i, atom in enumerate(self.atoms)
        ]
        return np.stack(means, axis=-1)
