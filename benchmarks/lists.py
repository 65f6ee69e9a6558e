"""Games too large to list: time, memory and bracket, and what each approach to slates earns."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.tables.instances import load
from app.tables.options import TableOptions
from benchmarks.harness import peak_memory, print_table, timed
from solvers.budget import Budget
from solvers.game.certificate import ceiling
from solvers.game.records import GameRequest, GameResult
from solvers.game.scoring.fit import fit
from solvers.game.scoring.slates import fit_actions
from solvers.game.solve import game_of, solve_game, warm_up
from solvers.model.instance import Instance
from solvers.model.signals import Samples, count_signal

LISTS = [  # table, atom, samples, and a bracket found by a separate program
    ("efron_morris_batting", "Max Alvis", 200, 1.50168e-05, 1.50217e-05),
    ("rat_tumours", "group_07", 200, 4.61412e-06, 4.61603e-06),
    ("surgical_survival", "hospital_H", 1000, 6.64183e-11, 6.64361e-11),
    ("upworthy_one_test", "package_14", 10_000, 1.95604e-06, 1.95679e-06),
    ("zozo_all_random_counts", "item_54", 1000, 7.67867e-05, 7.68186e-05),
    ("zozo_men_prior", "item_04", 100_000, 5.72961e-07, 5.73053e-07),
    ("zozo_all_prior", "item_40", 100_000, 4.92851e-08, 4.93e-08),
]
SLATES = [  # the same with slates of three, and a lower bound
    ("efron_morris_batting", "Max Alvis", 200, 9.086e-05),
    ("surgical_survival", "hospital_H", 1000, 1.869e-08),
    ("upworthy_one_test", "package_14", 10_000, 9.958e-06),
    ("zozo_men_prior", "item_04", 100_000, 2.133e-06),
    ("zozo_all_prior", "item_40", 100_000, 9.895e-08),
]
SLATE_TARGETS = 0.9, 10.0
FLIGHTS = TableOptions(tail_column="from", head_column="to", source="LAX", sink="EWR")


@dataclass(frozen=True)
class Case:
    name: str
    request: GameRequest
    ratio: float | None = None  # the target for lower / upper
    seconds: float | None = None  # and for the time
    at_least: float | None = None
    at_most: float | None = None


def game(instance: Instance, atom: str, samples: Samples) -> GameRequest:
    return GameRequest(instance=instance, atom=atom, samples=samples)


def real_cases(data: Path) -> Iterator[Case]:
    def table(name: str, options: TableOptions | None = None) -> Instance:
        return load(data / f"{name}.csv", options).instance

    for name, atom, samples, *bracket in LISTS:
        yield Case(name, game(table(name), atom, samples), 0.999, 0.5, *bracket)
    yield Case("zozo_all_prior", game(table("zozo_all_prior"), "item_40", "infinite"))
    for name, atom, samples, at_least in SLATES:
        instance = table(name, TableOptions(top_k=3))
        yield Case(f"{name}, top 3", game(instance, atom, samples), *SLATE_TARGETS, at_least)
    for name, samples in ("zozo_men_prior", 100_000), ("upworthy_ten_tests", 10_000):
        instance = table(name, TableOptions(group_column="category"))
        weakest = instance.names[instance.prior_means.argmin()]
        yield Case(f"{name}, per category", game(instance, weakest, samples), *SLATE_TARGETS)
    flights = table("flights_ontime_graph", FLIGHTS)
    for edge in "PHX-DEN", "ORD-DTW", "DFW-ORD", "STL-EWR":
        yield Case(f"flights, paths with {edge}", game(flights, edge, 200), *SLATE_TARGETS)


def random_cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    sizes = [(80, 1, 1000), (500, 1, 10**6), (500, 1, "infinite"), (80, 3, 1000), (500, 3, 1000)]
    for size, k, samples in [*sizes, (80, 10, 1000)]:
        shapes = rng.uniform([20, 900], [60, 1100], (size, 2)).tolist()
        priors = [{"kind": "beta", "alpha": alpha, "beta": beta} for alpha, beta in shapes]
        atoms = [{"name": str(i), "prior": prior} for i, prior in enumerate(priors)]
        instance = Instance.model_validate({"atoms": atoms, "actions": {"kind": "top_k", "k": k}})
        weak = instance.names[np.argsort(instance.prior_means)[size // 3]]
        yield Case(f"random, {k} of {size}", game(instance, weak, samples))


def measure(case: Case) -> tuple[GameResult, list[object]]:
    """From the request to the certified result, with no signal cached. References must be met."""
    count_signal.cache_clear()
    with peak_memory() as peak:
        result, seconds = timed(lambda: solve_game(case.request, Budget()))
    lower, upper = result.value.lower, result.value.upper
    if case.at_least and not (
        0.99 * case.at_least <= lower <= (case.at_most or upper) and case.at_least <= upper
    ):
        raise AssertionError(f"{case.name}: {result.value} misses the reference")
    size = len(case.request.instance.atoms), case.request.samples
    bracket = f"{lower:.5e}", result.value.upper_confidence < 1, f"{lower / upper:.5f}", case.ratio
    return result, [case.name, *size, *bracket, seconds, case.seconds, peak.largest]


def approaches(case: Case, result: GameResult) -> list[object]:
    """Each bound as a multiple of the result's upper bound."""
    own = game_of(case.request)
    terms, family = (own.view, own.instance.family, own.atom), own.instance.family
    plain = family.best(own.instance.prior_means, containing=own.atom)
    budget = Budget().within(10)
    bounds = [
        fit(*terms, plain, tolerance=1e-3, budget=budget).value,
        sum(f.value for f in fit_actions(*terms, several=False, tolerance=1e-3, budget=budget)),
        result.value.lower,
        ceiling(own, result.agent.model_copy(update={"draws": 0})).value,
    ]
    return [case.name, *(bound / result.value.upper for bound in bounds)]


def main(data: Path | None) -> None:
    warm_up()
    rows, compared = [], []
    for case in [*(real_cases(data) if data else []), *random_cases()]:
        result, row = measure(case)
        rows.append(row)
        if result.value.upper_confidence < 1:
            compared.append(approaches(case, result))
    bracket = ["lower", "upper is sampled", "lower / upper", "target"]
    print_table(["game", "atoms", "samples", *bracket, "seconds", "target", "peak MB"], rows)
    lower = ["prior-best action", "best single action", "tree of actions"]
    print_table(["share of the sampled upper bound", *lower, "sum of upper bounds"], compared)
