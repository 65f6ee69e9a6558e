"""Plans over HTTP: rounds beside the lower bound and Algorithm 1, with time and peak memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.tables import TableOptions, load
from benchmarks.harness import Server, peak_memory, print_table, timed
from solvers.model.instance import Instance
from solvers.schedule.request import PlanRequest

FOUR = [(6, 2), (4, 3), (3, 4), (2, 4)]
SMALL = [  # name, priors, slate size, samples, and the most rounds allowed
    ("two", [(3, 1), (1, 3)], 1, 20, 4200),
    ("three", [(3, 2), (2, 2), (2, 3)], 1, 20, 339),
    ("four", FOUR, 1, 50, 13020),
    ("two of four", FOUR, 2, 50, 1302),
    ("two of five", [(4, 2), (3, 2), (3, 3), (2, 3), (2, 4)], 2, 50, 1086),
]
LISTS = [  # table, slate size, samples, slack, and the most rounds allowed
    ("efron_morris_batting", 1, 500, 0.0, 1.3e7),
    ("upworthy_one_test", 1, 10_000, 0.0, 1.7e8),
    ("zozo_men_prior", 3, 100_000, 0.0, None),
    ("zozo_men_prior", 3, 100_000, 0.001, None),
    ("zozo_all_prior", 1, 100_000, 0.0, None),
    ("zozo_all_prior", 1, 100_000, 0.002, None),
]


@dataclass(frozen=True)
class Case:
    name: str
    request: PlanRequest
    at_most: float | None = None


def betas(priors, k=1, prefix="item_") -> Instance:
    atoms = [
        {"name": f"{prefix}{i}", "prior": {"kind": "beta", "alpha": a, "beta": b}}
        for i, (a, b) in enumerate(priors)
    ]
    return Instance(atoms=atoms, actions={"kind": "top_k", "k": k})


def small_cases() -> Iterator[Case]:
    for name, priors, k, samples, at_most in SMALL:
        yield Case(name, PlanRequest(instance=betas(priors, k), samples=samples), at_most)


def random_cases(count: int, seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for number in range(count):
        size = int(rng.integers(2, 7))
        k = int(rng.integers(1, min(size, 4)))
        instance = betas(rng.integers(1, 7, (size, 2)).tolist(), k)
        request = PlanRequest(instance=instance, samples=int(rng.choice([10, 20, 50, 200])))
        yield Case(f"random {number}: {k} of {size}", request)


def longest_case() -> Case:
    rng = np.random.default_rng(1)
    strengths, means = rng.uniform(4, 30, 500), rng.uniform(0.3, 0.6, 500)
    priors = np.column_stack([strengths * means, strengths * (1 - means)]).tolist()
    return Case("random, 1 of 500", PlanRequest(instance=betas(priors), samples=1000))


def table_cases(data: Path) -> Iterator[Case]:
    for table, k, samples, slack, at_most in LISTS:
        instance = load(data / f"{table}.csv", TableOptions(top_k=k)).instance
        name = f"{table}, {k} at a time" + (f", slack {slack}" if slack else "")
        yield Case(name, PlanRequest(instance=instance, samples=samples, slack=slack), at_most)
    yield from everyday_cases(data)


def everyday_cases(data: Path) -> Iterator[Case]:
    """Five new items join a catalogue of 80, shown three at a time."""
    old = load(data / "zozo_all_prior.csv", TableOptions(top_k=3)).instance
    new = betas([(10, 3281)] * 5, prefix="new_")
    instance = Instance(atoms=old.atoms + new.atoms, actions=old.actions)
    for name, history in ("with", dict.fromkeys(old.names, 1_000_000)), ("without", {}):
        request = PlanRequest(instance=instance, samples=1000, targets=new.names, history=history)
        yield Case(f"5 new items, {name} history", request)


def measure(server: Server, case: Case, method: str) -> tuple[dict, float, float]:
    body = case.request.model_dump(exclude_unset=True) | {"method": method}
    with peak_memory(server.process.pid) as peak:
        response, seconds = timed(lambda: server.client.post("/v1/plans", json=body))
    return response.raise_for_status().json(), seconds, peak.largest


def row(server: Server, case: Case, with_algorithm1: bool) -> list[object]:
    plan, seconds, megabytes = measure(server, case, "optimized")
    rounds, bound = plan["rounds"], plan["rounds_lower_bound"]
    found = [case.name, rounds, case.at_most, bound, rounds / bound, seconds, megabytes]
    if not with_algorithm1:
        return [*found, None, None]
    other, seconds, _ = measure(server, case, "algorithm1")
    return [*found, other["rounds"], seconds]


def main(data: Path | None) -> None:
    header = ["case", "rounds", "at most", "bound", "ratio", "s", "MB", "Algorithm 1", "its s"]
    with Server() as server:
        cases = [*small_cases(), *(table_cases(data) if data else []), longest_case()]
        plain = [not case.request.slack and not case.request.targets for case in cases]
        print_table(header, [row(server, *pair) for pair in zip(cases, plain, strict=True)])
        rows = [row(server, case, False) for case in random_cases(30, seed=2027)]
    ratios = np.array([found[4] for found in rows])
    print(
        f"30 random instances of 2 to 6 atoms: {np.exp(np.log(ratios).mean()):.2f} times the "
        f"bound by geometric mean, {ratios.max():.2f} at worst, "
        f"and {max(found[5] for found in rows):.2f} s at most."
    )
