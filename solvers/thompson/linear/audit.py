"""Is linear or logistic Thompson sampling BIC in a given round?"""

import contextlib
import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.intervals import FEWEST_FOR_STUDENT, Intervals
from solvers.thompson.linear.chain import OutOfTime
from solvers.thompson.linear.cones import Cones
from solvers.thompson.linear.gaps import GapSampler, distinct
from solvers.thompson.linear.laws import Law
from solvers.thompson.linear.model import LinearModel, Seconds
from solvers.thompson.linear.rounds import Method, Story, believer
from solvers.thompson.linear.vectors import (
    MAX_VECTORS,
    ROUNDING,
    Size,
    Vectors,
    check_length,
    check_width,
    norms,
    symmetric,
)
from solvers.types import Floats, Mask, Record

MAX_ACTIONS = 500  # an audit reports a gap for each ordered pair
MAX_ROUND = 10_000
MAX_OFFERED = 20_000  # vectors in all earlier action sets
TIME_LIMIT = 60.0
SECOND = 1e9  # of nominal work
FEW_ACTIONS = 12

Verdict = Literal["bic", "not_bic", "undecided"]


class InitialPlays(Record):
    """A fixed design that is played before the first Thompson round: `counts` or `gram`."""

    counts: (
        Annotated[list[Annotated[int, Field(ge=0, le=10**15)]], Field(max_length=MAX_VECTORS)]
        | None
    ) = Field(None, description="Plays of each action.")
    actions: Vectors | None = Field(None, description="By default the audit's own actions.")
    gram: Vectors | None = Field(None, description="The sum of the plays' outer products.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.counts is None) == (self.gram is None) or (self.gram and self.actions):
            remedy = "Give either counts, with optional actions, or gram."
            raise InputError("counts", "The design is missing or stated twice.", remedy)
        return self


class LinearAuditRequest(LinearModel):
    round: Annotated[int, Field(ge=1, le=MAX_ROUND, description="Of Thompson sampling, from 1.")]
    warm_start: InitialPlays | None = None
    earlier_actions: Annotated[list[Vectors], Field(min_length=1, max_length=MAX_ROUND)] | None = (
        Field(None, description="The action sets of rounds 1, 2, ..., repeated in turn.")
    )
    slack: Size = 0.0
    tolerance: Annotated[float, Field(gt=0, le=1e9)] | None = Field(
        None, description="Half the width of the widest interval. By default 0.01 or less."
    )
    time_limit: Seconds | None = Field(
        None, description="By default the audit does a fixed amount of work, within 60 s."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        size, start = self.prior.dimension, self.warm_start
        if len(self.actions) > MAX_ACTIONS:
            raise InputError("actions", "There are too many.", f"Audit at most {MAX_ACTIONS}.")
        if sum(map(len, self.earlier_actions or [])) > MAX_OFFERED:
            remedy = f"List at most {MAX_OFFERED} vectors in all."
            raise InputError("earlier_actions", "There are too many.", remedy)
        for i, actions in enumerate(self.earlier_actions or []):
            check_width(actions, size, f"earlier_actions.{i}")
        if start and start.counts is not None:
            check_width(start.actions or [], size, "warm_start.actions")
            check_length(start.counts, len(start.actions or self.actions), "warm_start.counts")
        if start and start.gram and (self.reward_model.binary or self.reward_model.logistic):
            problem = "A Gram matrix determines the data only for linear Gaussian rewards."
            raise InputError("warm_start.gram", problem, "Give counts.")
        return self


class LinearGap(Record):
    """E[mean reward of the recommended action − that of the alternative, given it]."""

    recommended: int
    alternative: int
    estimate: float
    lower: float
    upper: float


class LinearAudit(Record):
    verdict: Verdict
    gaps: list[LinearGap]
    confidence: float = Field(description="With which all the intervals hold together.")
    method: Method
    runs: int
    converged: bool = Field(description="Whether every interval is within the tolerance.")
    never_recommended: list[int]
    unsampled: list[int] = Field(description="Actions that have no gaps because time ran out.")


def audit_linear(request: LinearAuditRequest, budget: Budget) -> LinearAudit:
    budget = budget.within(request.time_limit or TIME_LIMIT)
    rng = np.random.default_rng(request.seed)
    first, places = distinct(np.array(request.actions))
    story = _story(request, request.prior.law(budget), np.array(request.actions)[first])
    valuer = believer(story, rng, budget)
    _refuse_oversize(valuer.cost * len(first) * FEWEST_FOR_STUDENT, request)
    cones = Cones(story.law, story.actions, rng, budget)
    judge = _Judge(request, story, GapSampler(cones, valuer), cones.possible)
    with contextlib.suppress(OutOfTime):
        judge.sample(_effort(request, valuer.method), budget)
    gaps, sampled = judge.intervals(), cones.possible & ~judge.sampler.thin
    return LinearAudit(
        verdict=judge.verdict(),
        gaps=_listed(gaps, np.sort(first[sampled]).tolist(), places),
        confidence=request.confidence,
        method=valuer.method,
        runs=int(judge.sampler.tally.count.sum()),
        converged=not judge.imprecise().any(),
        never_recommended=sorted(set(range(len(places))) - set(first[cones.possible].tolist())),
        unsampled=sorted(first[judge.sampler.thin].tolist()),
    )


class _Judge:
    """Looks at the signs twice, when the intervals are narrow and later, at half the risk each."""

    def __init__(
        self, request: LinearAuditRequest, story: Story, sampler: GapSampler, possible: Mask
    ) -> None:
        self.sampler, self._possible = sampler, possible
        self._confidence = (1 + request.confidence) / 2
        scores = story.law.scores(story.actions)
        spread = float(norms(scores.slopes - scores.slopes.mean(axis=0)).max())
        spread = min(spread / 4, 1.0) if story.rewards.logistic else spread
        self._tolerance = request.tolerance or min(0.01, spread / 30)
        self._floor = -request.slack - ROUNDING * spread

    def intervals(self) -> Intervals:
        pairs = int(self._possible.sum()) * (len(self._possible) - 1)
        return self.sampler.tally.student(self._confidence, max(pairs, 1))

    def imprecise(self) -> Mask:
        gaps = self.intervals()
        return np.asarray(self._possible & (gaps.upper - gaps.estimate > self._tolerance).any(1))

    def doubtful(self) -> Mask:
        return np.asarray(self._possible & (self.intervals().lower < self._floor).any(axis=1))

    def verdict(self) -> Verdict:
        if (self.intervals().upper[self._possible] < self._floor).any():
            return "not_bic"
        return "undecided" if self.doubtful().any() else "bic"

    def sample(self, effort: float, budget: Budget) -> None:
        budget.progress("audit", 0, 2)
        self.sampler.sample(effort, self.imprecise)
        budget.progress("audit", 1, 2)
        if self.verdict() == "undecided":
            doubtful = self.doubtful()
            self.sampler.sample(min(effort, max(4 * self.sampler.spent, SECOND)), lambda: doubtful)
        budget.progress("audit", 2, 2)


def _effort(request: LinearAuditRequest, method: Method) -> float:
    """Many actions cannot all reach the tolerance soon, so they get a quick answer by default."""
    if request.time_limit:
        return math.inf
    if len(request.actions) <= FEW_ACTIONS:
        return 10 * SECOND
    return (6 if method == "markov_chain" else 0.8) * SECOND


def _refuse_oversize(least_work: float, request: LinearAuditRequest) -> None:
    seconds = least_work / SECOND
    if seconds > max(TIME_LIMIT, request.time_limit or 0):
        problem = f"The smallest useful sample would take about {seconds:.0f} s."
        remedy = "Audit an earlier round or fewer actions, or raise time_limit."
        raise InputError("round", problem, remedy)


def _story(request: LinearAuditRequest, law: Law, actions: Floats) -> Story:
    start = request.warm_start or InitialPlays(counts=[0] * len(request.actions))
    bought = np.array(start.actions or request.actions)
    plays = np.array(start.counts or [0] * len(bought), dtype=np.float64)
    sets = (request.earlier_actions or [request.actions])[: request.round - 1]
    vectors = np.vstack([bought[plays > 0], *sets, actions[:1]])
    first, places = distinct(vectors)
    starts, *menus, _ = np.split(places, np.cumsum([(plays > 0).sum(), *map(len, sets)]))
    request.reward_model.check_range(law, np.vstack([vectors[first], actions]))
    return Story(
        law=law,
        rewards=request.reward_model,
        actions=actions,
        played=vectors[first],
        counts=np.bincount(starts, plays[plays > 0], len(first)).astype(np.float64),
        axes=_gram_axes(start.gram, law.size) if start.gram else _play_axes(bought, plays),
        menus=menus,
        round=request.round,
    )


def _play_axes(actions: Floats, plays: Floats) -> Floats:
    _, sizes, axes = np.linalg.svd(np.sqrt(plays)[:, None] * actions, full_matrices=False)
    return np.asarray((sizes[:, None] * axes)[sizes > 1e-13 * sizes[0]])


def _gram_axes(rows: list[list[float]], size: int) -> Floats:
    sizes, axes = np.linalg.eigh(symmetric(rows, size, "warm_start.gram"))
    if sizes[0] < -ROUNDING * sizes[-1]:
        problem = f"It has the negative eigenvalue {sizes[0]:.3g}."
        raise InputError("warm_start.gram", problem, "Give a sum of outer products.")
    return np.asarray((axes * np.sqrt(np.abs(sizes))).T[sizes > 1e-14 * sizes[-1]])


def _listed(gaps: Intervals, recommended: list[int], places: np.ndarray) -> list[LinearGap]:
    table = np.stack([gaps.estimate, gaps.lower, gaps.upper], axis=-1)
    return [
        LinearGap(recommended=a, alternative=b, estimate=estimate, lower=lower, upper=upper)
        for a in recommended
        for b, (estimate, lower, upper) in enumerate(table[places[a], places].tolist())
        if a != b
    ]
