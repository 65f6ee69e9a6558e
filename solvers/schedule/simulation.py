"""Many runs of a plan's scheduler, beside greedy play and plain Thompson sampling."""

from itertools import chain
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.game.records import Seconds
from solvers.intervals import CONFIDENCE
from solvers.schedule.audit import held_samples
from solvers.schedule.plan import Plan, Schedule, Whole
from solvers.schedule.runs.players import Learner, batches, follow, learn
from solvers.schedule.runs.trial import Outcome, Trial, World
from solvers.thompson import handover
from solvers.types import MAX_ATOMS, Floats, Name, Probability, Record, Seed

MAX_RUNS = 10_000_000
BASELINE_DECISIONS = 1_000_000  # runs times updates
BASELINE_DRAWS = 16_000_000  # the same, times atoms or the values of their discrete priors

Runs = Annotated[int, Field(ge=1, le=MAX_RUNS)]


class SimulationRequest(Record):
    plan: Plan
    runs: Runs = 1000
    seed: Seed = 0
    rates: Annotated[dict[Name, Probability], Field(max_length=MAX_ATOMS)] | None = Field(
        None, description="Every atom's true rate. By default each run draws them from the prior."
    )
    rounds: Whole | None = Field(None, description="By default, the length of the plan.")
    after: Literal["auto", "exploit", "thompson"] = Field(
        "auto", description="What follows the plan. `auto` is Thompson sampling if it is certified."
    )
    time_limit: Seconds = Field(60.0, description="Seconds after which no more runs are added.")


class Simulation(Record):
    min_samples: dict[Name, int] = Field(description="The least over runs, history included.")
    runs: int
    rounds: float
    converged: bool = Field(description="False if the time ran out before all the runs.")
    confidence: float = Field(description="With which the intervals of one list hold together.")
    after: Learner | None = Field(description="What followed the plan; null if nothing did.")
    after_certified: bool = Field(description="False only for uncertified Thompson sampling.")
    plan: Outcome
    greedy: Outcome
    thompson: Outcome


def simulate(request: SimulationRequest, budget: Budget = Budget()) -> Simulation:
    plan, budget = request.plan, budget.within(request.time_limit)
    refuse_unsound(plan)
    if request.rounds is not None and not request.rounds.is_integer():
        raise InputError("rounds", "It is not a whole number.", "Round it.")
    rounds = max(plan.length, 1) if request.rounds is None else int(request.rounds)
    world = World(plan.instance.atoms, _fixed_rates(request))
    greedy = _baseline(request, world, "exploit", rounds, budget)
    thompson = _baseline(request, world, "thompson", rounds, budget)
    sizes = batches(rounds - plan.length) if rounds > plan.length else []
    certified = bool(sizes) and request.after != "exploit" and handover.after(plan).certified
    after: Learner = "thompson" if certified or request.after == "thompson" else "exploit"
    trial = Trial(
        plan,
        world,
        lambda tape: chain(follow(plan, tape), learn(plan.instance, after, sizes, tape)),
        rounds,
    )
    trial.play(request.runs, np.random.default_rng(request.seed), budget)
    outcome = trial.outcome(batched=max(sizes, default=1) > 1)
    return Simulation(
        min_samples={name: count.least for name, count in outcome.samples.items()},
        runs=outcome.runs,
        rounds=float(rounds),
        converged=outcome.runs == request.runs,
        confidence=CONFIDENCE,
        after=after if sizes else None,
        after_certified=certified or after == "exploit" or not sizes,
        plan=outcome,
        greedy=greedy,
        thompson=thompson,
    )


def refuse_unsound(plan: Schedule) -> None:
    """A plan that reads samples before it has them cannot be run."""
    _, problems = held_samples(plan)
    if problems:
        raise InputError("plan", problems[0], "Use the plan as it was returned.")


def _fixed_rates(request: SimulationRequest) -> Floats | None:
    instance, rates = request.plan.instance, request.rates
    if rates is None:
        return None
    if missing := instance.named(~instance.mask(rates, "rates")):
        raise InputError("rates", f"{missing[0]!r} has no rate.", "Give one for every atom.")
    return np.array([rates[name] for name in instance.names])


def _baseline(
    request: SimulationRequest, world: World, learner: Learner, rounds: int, budget: Budget
) -> Outcome:
    """A learner from round 1, with the plan's history."""
    bare = request.plan.model_copy(update={"stages": []})
    sizes = batches(rounds)
    priors = [atom.prior for atom in world.atoms]
    draws = sum(len(prior.values) if prior.kind == "discrete" else 1 for prior in priors)
    decisions = min(BASELINE_DECISIONS, BASELINE_DRAWS // draws)
    runs = min(request.runs, max(decisions // len(sizes), 1))
    trial = Trial(bare, world, lambda tape: learn(bare.instance, learner, sizes, tape), rounds)
    trial.play(runs, np.random.default_rng(request.seed), budget)
    return trial.outcome(batched=max(sizes) > 1)
