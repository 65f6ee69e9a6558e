"""A policy: a mixture of rules, with the priors and sample counts that it needs to decide."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from solvers.errors import InputError
from solvers.game.mixture import Mixture, signals
from solvers.model.actions import refuse_repeats
from solvers.model.instance import Atom
from solvers.model.signals import Samples
from solvers.types import MAX_ATOMS, Record


class SeenAtom(Atom):
    samples: Samples


class Policy(Record):
    format_version: Literal[1]
    atoms: Annotated[list[SeenAtom], Field(min_length=1, max_length=MAX_ATOMS)]
    rules: Mixture

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [atom.name for atom in self.atoms]
        refuse_repeats(names, "atoms")
        actions = signals(self.rules)
        if unknown := self.reads.union(*actions).difference(names):
            problem = f"No atom is named {min(unknown)!r}."
            raise InputError("rules", problem, "Use the policy as returned.")
        for action in actions:
            if len(set(action)) < len(action):
                refuse_repeats(action, "rules")
        return self

    @property
    def reads(self) -> set[str]:
        return set().union(*(part.rule.reads for part in self.rules))
