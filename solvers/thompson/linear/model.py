"""The linear model: an action A has the score <ℓ, A>, and its mean reward is a link of that."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.errors import InputError
from solvers.thompson.linear.laws import Law
from solvers.thompson.linear.priors import VectorPrior
from solvers.thompson.linear.vectors import ROUNDING, Size, Vectors, check_width
from solvers.types import Floats, Record, Seed

Seconds = Annotated[float, Field(gt=0, le=3600)]
Confidence = Annotated[float, Field(ge=0.5, le=1 - 1e-9)]

NEARLY_ONE = 1 - 1e-15


@dataclass(frozen=True, slots=True)
class Rewards:
    """Binary rewards are ±1 under the identity link, and 0 or 1 under the logistic link."""

    binary: bool
    logistic: bool
    noise: float

    def mean(self, scores: Floats) -> Floats:
        return (1 + np.tanh(scores / 2)) / 2 if self.logistic else scores

    def totals(self, scores: Floats, counts: Floats, rng: np.random.Generator) -> Floats:
        """The sums of this many rewards. Binary rewards are counted as 0 or 1."""
        means = self.mean(scores)
        if not self.binary:
            return counts * means + self.noise * np.sqrt(counts) * rng.standard_normal(means.shape)
        chances = means if self.logistic else np.clip((1 + means) / 2, 0, 1)
        return np.asarray(rng.binomial(counts.astype(np.int64), chances), dtype=np.float64)

    def log_likelihood(self, scores: Floats, counts: Floats, totals: Floats) -> Floats:
        """Summed over the first axis, up to a constant."""
        if not self.binary:
            terms = (totals - counts * self.mean(scores)) ** 2 / np.maximum(counts, 1)
            return np.asarray(terms.sum(axis=0) / (-2 * self.noise**2))
        if self.logistic:
            softplus = np.maximum(scores, 0) + np.log(1 + np.exp(-np.abs(scores)))
            return np.asarray((totals * scores - counts * softplus).sum(axis=0))
        means = np.clip(scores, -NEARLY_ONE, NEARLY_ONE)
        terms = totals * np.log(1 + means) + (counts - totals) * np.log(1 - means)
        return np.asarray(terms.sum(axis=0))

    def check_range(self, law: Law, vectors: Floats) -> None:
        """A reward of ±1 needs a mean between −1 and 1."""
        if self.binary and not self.logistic:
            largest = law.largest_scores(vectors).max()
            if largest > 1 + ROUNDING:
                problem = f"Rewards are ±1, but the prior allows a mean of size {largest:.6g}."
                remedy = "Use a bounded prior that keeps means in [-1, 1], or the logistic link."
                raise InputError("rewards", problem, remedy)


class LinearModel(Record):
    """What warm starts and audits have in common."""

    actions: Vectors
    prior: VectorPrior
    noise: Size | None = Field(
        None, description="Standard deviation of Gaussian rewards. Binary rewards do not use it."
    )
    link: Literal["identity", "logistic"] = "identity"
    rewards: Literal["gaussian", "binary"] | None = Field(
        None, description="By default gaussian under the identity link, binary under the logistic."
    )
    confidence: Confidence = 0.99
    seed: Seed = 0

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        check_width(self.actions, self.prior.dimension, "actions")
        if self.noise is None and not self.reward_model.binary:
            problem = "Gaussian rewards need a noise level."
            raise InputError("noise", problem, "Give their standard deviation, which may be 0.")
        return self

    @property
    def reward_model(self) -> Rewards:
        logistic = self.link == "logistic"
        binary = self.rewards == "binary" if self.rewards else logistic
        return Rewards(binary, logistic, self.noise or 0.0)
