"""Time to simulate a plan, to bound its rounds, and to size its hand-over to Thompson sampling."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from app.tables import TableOptions, load
from benchmarks.harness import print_table, timed
from solvers.model.instance import Instance
from solvers.schedule.bound import BoundTask, lower_bound
from solvers.schedule.planning import make_plan
from solvers.schedule.request import PlanRequest
from solvers.schedule.simulation import SimulationRequest, simulate
from solvers.thompson.handover import HandoverTask, handover

SMALL = {  # priors, slots, samples
    "three": ([(3, 2), (2, 2), (2, 3)], 1, 20),
    "four": ([(6, 2), (4, 3), (3, 4), (2, 4)], 1, 50),
    "two of five": ([(4, 2), (3, 2), (3, 3), (2, 3), (2, 4)], 2, 50),
}
TABLES = [  # file, slots, samples, runs
    ("efron_morris_batting.csv", 1, 500, 1000),
    ("upworthy_one_test.csv", 1, 10_000, 1000),
    ("zozo_men_prior.csv", 3, 1000, 1000),
    ("zozo_all_prior.csv", 1, 1000, 0),
    ("zozo_all_prior.csv", 3, 1000, 0),
]


def _cases(data: Path | None) -> Iterator[tuple[str, Instance, int, int]]:
    for name, (shapes, k, samples) in SMALL.items():
        atoms = [
            {"name": str(i), "prior": {"kind": "beta", "alpha": alpha, "beta": beta}}
            for i, (alpha, beta) in enumerate(shapes)
        ]
        body = {"atoms": atoms, "actions": {"kind": "top_k", "k": k}}
        yield name, Instance.model_validate(body), samples, 10_000
    if data is not None:
        for file, k, samples, runs in TABLES:
            yield (
                f"{file}, top {k}",
                load(data / file, TableOptions(top_k=k)).instance,
                samples,
                runs,
            )


def _certificates(instance: Instance, samples: int) -> list[Any]:
    task = BoundTask(instance=instance, needed=dict.fromkeys(instance.names, samples))
    bound, bound_seconds = timed(lambda: lower_bound(task), 3)
    enough, handover_seconds = timed(lambda: handover(HandoverTask(instance=instance)), 3)
    return [bound.rounds, bound_seconds, enough.samples, handover_seconds]


def _simulation(instance: Instance, samples: int, runs: int) -> list[Any]:
    plan = make_plan(PlanRequest(instance=instance, samples=samples))
    result, seconds = timed(lambda: simulate(SimulationRequest(plan=plan, runs=runs)), 3)
    outcomes = result.plan, result.greedy, result.thompson
    return [plan.rounds, runs, seconds, *(outcome.regret[-1].estimate for outcome in outcomes)]


def main(data: Path | None) -> None:
    cases = list(_cases(data))
    print_table(
        ["case", "lower bound", "seconds", "samples for Thompson", "seconds"],
        ([name, *_certificates(instance, samples)] for name, instance, samples, _ in cases),
    )
    print('Target: 10,000 runs of "three" in under 2 s.\n')
    print_table(
        ["case", "rounds", "runs", "seconds", "regret", "of greedy", "of Thompson"],
        ([name, *_simulation(*case)] for name, *case in cases if case[-1]),
    )
