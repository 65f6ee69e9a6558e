"""What must be played before linear or logistic Thompson sampling can be trusted?"""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.budget import Budget
from solvers.thompson.linear.design import (
    MAX_PLAYS,
    Design,
    cheapest_design,
    check_span,
    spanning_design,
)
from solvers.thompson.linear.model import LinearModel, Seconds
from solvers.thompson.linear.own_gaps import OwnGamma, own_gamma
from solvers.thompson.linear.theorem import TheoremGamma, regularity, separation, theorem_gamma
from solvers.thompson.linear.vectors import MAX_VECTORS, Size, check_length
from solvers.types import Floats, Record

Costs = Annotated[list[Size], Field(max_length=MAX_VECTORS)]


class WarmStartRequest(LinearModel):
    costs: Costs | None = Field(None, description="Of one play of each action. By default 1.")
    gamma: Annotated[float, Field(ge=1e-9, le=MAX_PLAYS)] | None = Field(
        None, description="What the design must reach. By default the least that is enough."
    )
    time_limit: Seconds = 60.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.costs is not None:
            check_length(self.costs, len(self.actions), "costs")
        return self


class WarmStart(Record):
    separation: float | None = Field(description="ε, the least distance between two actions.")
    regularity: float | None = Field(description="r, or null if the prior is not regular.")
    theorem: TheoremGamma
    instance: OwnGamma
    design: Design | None = Field(description="Null without a gamma, or past 1e15 plays.")


def size_warm_start(request: WarmStartRequest, budget: Budget) -> WarmStart:
    budget = budget.within(request.time_limit)
    actions, rewards = np.array(request.actions), request.reward_model
    check_span(actions)
    law = request.prior.law(budget)
    rewards.check_range(law, actions)
    theorem = theorem_gamma(law, rewards, actions)
    budget.progress("warm start", 0, 2)
    rng, share = np.random.default_rng(request.seed), budget.within(0.6 * budget.remaining)
    own = own_gamma(law, rewards, actions, request.confidence, rng, share)
    budget.progress("warm start", 1, 2)
    enough = [gamma for gamma in (theorem.gamma, own.gamma) if gamma is not None]
    design = _design(request, actions, request.gamma or min(enough, default=None), budget)
    budget.progress("warm start", 2, 2)
    return WarmStart(
        separation=separation(actions),
        regularity=regularity(law),
        theorem=theorem,
        instance=own,
        design=design,
    )


def _design(
    request: WarmStartRequest, actions: Floats, gamma: float | None, budget: Budget
) -> Design | None:
    costs = np.array(request.costs or [1.0] * len(actions))
    if gamma is None:
        return None
    if gamma == 0 and request.noise == 0 and not request.reward_model.binary:
        return spanning_design(actions, costs)
    return cheapest_design(actions, costs, gamma, budget)
