"""A policy: a mixture of rules, with the priors and sample counts that it needs to decide."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from solvers.errors import InputError
from solvers.game.mixture import Mixture, signals
from solvers.model.actions import refuse_repeats
from solvers.model.instance import Atom
from solvers.model.priors import DiscretePrior, Prior
from solvers.model.signals import Samples
from solvers.types import MAX_ATOMS, Record

MAX_LIKELIHOODS = 400_000_000  # samples times values, over distinct discrete priors: 20 seconds


def refuse_slow_priors(seen: Iterable[tuple[Prior, Samples]], field: str) -> None:
    """A discrete prior's posteriors are worked out for every count, whatever the time limit."""
    distinct = {(p.support, n) for p, n in seen if isinstance(p, DiscretePrior)}
    work = sum(n * len(values) for (values, _), n in distinct if n != "infinite")
    if work > MAX_LIKELIHOODS:
        problem = f"Samples times values add up to {work:,} over the discrete priors."
        remedy = f'Keep that within {MAX_LIKELIHOODS:,}, or use "infinite" samples.'
        raise InputError(field, problem, remedy)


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
        refuse_slow_priors(((atom.prior, atom.samples) for atom in self.atoms), "atoms")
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
