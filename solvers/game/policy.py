"""A policy: a mixture of rules, with the priors and sample counts that it needs to decide."""

from typing import Annotated, Literal

from pydantic import Field

from solvers.game.mixture import Mixture
from solvers.model.instance import Atom
from solvers.model.signals import Samples
from solvers.types import MAX_ATOMS, Record


class SeenAtom(Atom):
    samples: Samples


class Policy(Record):
    format_version: Literal[1]
    atoms: Annotated[list[SeenAtom], Field(min_length=1, max_length=MAX_ATOMS)]
    rules: Mixture
