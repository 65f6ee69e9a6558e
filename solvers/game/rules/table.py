"""The rule that lists its decision in every state. Only the dense linear program returns it."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.errors import InputError
from solvers.game import product
from solvers.game.rules.base import BaseRule, Moments, Readings
from solvers.game.rules.partition import AS_RETURNED, MAX_AXES
from solvers.model.signals import View, bin_of
from solvers.types import Action, Floats, Name, Probability, Record

MAX_CELLS = 1_000_000  # states times actions


class TableAxis(Record):
    atom: Name
    edges: Annotated[list[Probability], Field(max_length=MAX_CELLS)]


class TableColumn(Record):
    action: Action
    probabilities: Annotated[list[Probability], Field(max_length=MAX_CELLS)]


class Table(BaseRule):
    """A state is a bin of each axis's posterior mean. The first axis varies fastest."""

    kind: Literal["table"]
    axes: Annotated[list[TableAxis], Field(min_length=1, max_length=MAX_AXES)]
    columns: Annotated[list[TableColumn], Field(min_length=1, max_length=MAX_CELLS)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.reads) < len(self.axes) or any(a.edges != sorted(a.edges) for a in self.axes):
            raise InputError("axes", "An atom is repeated, or edges do not rise.", AS_RETURNED)
        states = math.prod(self._shape)
        if any(len(column.probabilities) != states for column in self.columns):
            raise InputError("columns", "Each needs one probability for each state.", AS_RETURNED)
        if self._cells.sum(axis=0).max() > 1 + 1e-12:
            raise InputError("columns", "A state's probabilities sum to more than 1.", AS_RETURNED)
        return self

    @property
    def _shape(self) -> list[int]:
        return [len(axis.edges) + 1 for axis in self.axes]

    @property
    def _cells(self) -> Floats:
        return np.array([column.probabilities for column in self.columns])

    @property
    def signals(self) -> list[list[str]]:
        return [column.action for column in self.columns]

    @property
    def reads(self) -> set[str]:
        return {axis.atom for axis in self.axes}

    def decide(self, readings: Readings, runs: int) -> Floats:
        bins = [bin_of(np.array(axis.edges), readings[axis.atom]) for axis in self.axes]
        return np.asarray(self._cells.T[np.ravel_multi_index(bins, self._shape, order="F")])

    def moments(self, view: View) -> Moments:
        laws = [view[axis.atom].bins(np.array(axis.edges)) for axis in self.axes]
        flow = self._cells * product.joint([masses for masses, _ in laws])
        mass, index = flow.sum(axis=1), list(view)
        moment = np.outer(mass, [signal.expectation for signal in view.values()])
        sums = product.marginals(flow, self._shape)
        for axis, (masses, moments), own in zip(self.axes, laws, sums, strict=True):
            moment[:, index.index(axis.atom)] = own @ (moments / np.where(masses > 0, masses, 1))
        return Moments(self.signals, mass, moment)
