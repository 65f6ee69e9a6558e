"""What does Thompson sampling cost in regret?"""

import numpy as np

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.intervals import FEWEST_FOR_STUDENT, Interval, tally
from solvers.thompson.losses.bounds import regret_bounds
from solvers.thompson.losses.rates import RateWorld
from solvers.thompson.losses.records import LossTables, Regret, RegretRequest
from solvers.thompson.losses.tables import TableWorld
from solvers.thompson.losses.worlds import World, exactly, play
from solvers.types import Floats

__all__ = ["Regret", "RegretRequest", "measure_regret"]

SECOND = 1e9  # of nominal work
USUAL_EFFORT = 2 * SECOND
FEWEST_RUNS, MOST_RUNS = 64, 100_000  # by default
ROUND_COST = 60_000  # nominal nanoseconds for one round of a batch of any size


def measure_regret(request: RegretRequest, budget: Budget) -> Regret:
    budget = budget.within(request.time_limit)
    rng, risk = np.random.default_rng(request.seed), (1 - request.confidence) / 4
    prior = request.prior
    world = (
        TableWorld(prior, request) if isinstance(prior, LossTables) else RateWorld(prior, request)
    )
    exact = None
    if isinstance(world, TableWorld) and request.runs is None:
        exact = world.exact_regret(budget.within(budget.remaining / 3))
    wanted = 0 if exact is not None else _runs(world, request)
    target = world.target(risk, rng)
    regrets = _simulate(world, request, wanted, rng, budget)
    return Regret(
        regret=_interval(regrets, request, risk) if exact is None else exactly(exact),
        best_loss=target.loss,
        entropy=target.entropy,
        coordinate_entropy=target.coordinate_entropy,
        bounds=regret_bounds(request, target),
        best_chances=dict(zip(prior.names, target.chances.tolist(), strict=True)),
        rounds=request.rounds_left,
        runs=len(regrets),
        method="simulation" if exact is None else "exact",
        confidence=request.confidence if exact is None else 1.0,
        converged=len(regrets) == wanted,
    )


def _runs(world: World, request: RegretRequest) -> int:
    """How many to make. Work that is far beyond the time limit is refused."""
    rounds = request.rounds_left
    usual = int(np.clip(USUAL_EFFORT / (rounds * world.cost), FEWEST_RUNS, MOST_RUNS))
    runs = request.runs or usual
    seconds = rounds * (runs * world.cost + -(-runs // world.batch) * ROUND_COST) / SECOND
    if seconds > 2 * max(request.time_limit, 5):
        problem = f"{runs} runs of {rounds} rounds would take about {seconds:.0f} s."
        remedy = "Ask for fewer runs or rounds, or raise time_limit."
        raise InputError("runs" if request.runs else "rounds", problem, remedy)
    return runs


def _simulate(
    world: World, request: RegretRequest, runs: int, rng: np.random.Generator, budget: Budget
) -> Floats:
    """The regrets of the batches that finish in time."""
    batches, full = [np.zeros(0)], request.feedback == "full"
    second = int(np.clip(USUAL_EFFORT / (request.rounds_left * world.cost), FEWEST_RUNS, None))
    size = min(world.batch, second)
    for done in range(0, runs, size):
        budget.progress("runs", done, runs)
        regrets = play(world.start(min(size, runs - done), rng), request.rounds_left, full, budget)
        if regrets is None:
            break
        batches.append(regrets)
    return np.concatenate(batches)


def _interval(regrets: Floats, request: RegretRequest, risk: float) -> Interval:
    """Student's interval, widened for an outcome so rare that no run met it."""
    if len(regrets) < FEWEST_FOR_STUDENT:
        problem = f"Time ran out after {len(regrets)} runs, too few for an interval."
        raise InputError("time_limit", problem, "Raise it, or ask for fewer rounds.")
    mean = tally(regrets).student(1 - risk).at()
    unmet = float(-np.log(risk) / len(regrets) * max(regrets.max(), request.largest_action))
    lower = mean.lower if request.history else max(mean.lower, 0.0)
    upper = mean.estimate + float(np.hypot(mean.upper - mean.estimate, unmet))
    return Interval(estimate=mean.estimate, lower=lower, upper=upper)
