import itertools
import math
import time
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.thompson.losses.entropy import coordinate_entropy, entropy
from solvers.thompson.losses.regret import RegretRequest, measure_regret

EXAMPLES = Path(__file__).parents[2] / "examples"
EDGES = [("s", "u"), ("s", "v"), ("u", "v"), ("u", "t"), ("v", "t")]
PATHS = {
    "kind": "paths",
    "edges": [{"atom": f"a{i}", "tail": u, "head": v} for i, (u, v) in enumerate(EDGES)],
    "source": "s",
    "sink": "t",
}
SINGLE, PAIRS = {"kind": "single"}, {"kind": "top_k", "k": 2}


def regret(**fields):
    return measure_regret(RegretRequest.model_validate(fields), Budget())


def rates(priors, kind="loss_rates"):
    return {"kind": kind, "atoms": [{"name": f"a{i}", "prior": p} for i, p in enumerate(priors)]}


def betas(shapes, kind="loss_rates"):
    return rates([{"kind": "beta", "alpha": a, "beta": b} for a, b in shapes], kind)


def coins(count, rate):
    return rates([{"kind": "discrete", "values": [rate], "weights": [1]}] * count)


def tables(losses, weights=None):
    losses = np.asarray(losses, dtype=float)
    pairs = zip(weights or [1] * len(losses), losses.tolist(), strict=True)
    names = [f"a{i}" for i in range(losses.shape[2])]
    return {
        "kind": "tables",
        "names": names,
        "tables": [{"weight": w, "losses": t} for w, t in pairs],
    }


def listed(shapes, rounds):
    """Independent Beta atoms, as the list of all their tables."""

    def chance(a, b, lost):
        rising = math.prod(a + i for i in range(lost)) * math.prod(
            b + i for i in range(rounds - lost)
        )
        return rising / math.prod(a + b + i for i in range(rounds))

    cells = itertools.product([0, 1], repeat=rounds * len(shapes))
    losses = np.array(list(cells)).reshape(-1, rounds, len(shapes))
    sums = losses.sum(axis=1).tolist()
    return tables(
        losses, [math.prod(chance(*s, k) for s, k in zip(shapes, t, strict=True)) for t in sums]
    )


def covers(interval, value):
    return interval.lower - 1e-12 <= value <= interval.upper + 1e-12


@pytest.mark.parametrize("feedback", ["full", "bandit"])
@pytest.mark.parametrize(("rounds", "value"), [(1, 1 / 4), (2, 3 / 8), (3, 15 / 32)])
def test_two_fair_coins(rounds, value, feedback):
    every = np.array(list(itertools.product([0, 1], repeat=2 * rounds))).reshape(-1, rounds, 2)
    exact = regret(prior=tables(every), feedback=feedback)
    assert (exact.method, exact.regret.estimate) == ("exact", pytest.approx(value))
    sampled = regret(prior=coins(2, 0.5), feedback=feedback, rounds=rounds)
    assert covers(sampled.regret, value)
    assert sampled.best_loss.estimate == pytest.approx(rounds / 2 - value)


@pytest.mark.parametrize("size", [2, 5, 9])
def test_one_perfect_arm(size):
    prior = tables((1 - np.eye(size))[:, None].repeat(size, axis=1))
    for feedback, value in (("full", (size - 1) / size), ("bandit", (size - 1) / 2)):
        result = regret(prior=prior, feedback=feedback)
        assert result.regret.estimate == pytest.approx(value)
        assert result.entropy.estimate == pytest.approx(math.log(size))
        assert covers(regret(prior=prior, feedback=feedback, runs=5000).regret, value)


def test_the_first_order_bound_of_the_slides_is_false_and_ours_holds():
    result = regret(prior=coins(100, 0.1), feedback="full", rounds=200, runs=200)
    exact = 200 * 0.1 - result.best_loss.estimate  # every algorithm pays 0.1 a round
    slides = math.sqrt(200 * 0.1 * result.entropy.estimate)
    assert (exact, slides) == pytest.approx((9.824, 9.576), abs=5e-4)
    assert covers(result.regret, exact)
    assert exact < result.bounds[0].value


def test_the_formulas():
    result = regret(prior=betas([(1, 2), (2, 2), (1, 1)]), feedback="full", rounds=10, runs=30)
    h, best = result.entropy.estimate, result.best_loss.estimate
    assert {bound.name: bound.value for bound in result.bounds} == pytest.approx(
        {
            "full": math.sqrt(10 * h / 2),
            "first_order": 2 * h + math.sqrt(2 * h * best),
            "bandit": math.sqrt(3 * 10 * h / 2),
        }
    )
    result = regret(prior=listed([(1, 2)] * 3, 2), actions=PAIRS, feedback="semi_bandit")
    spread = -sum(p * math.log(p) for p in result.best_chances.values())
    assert [bound.value for bound in result.bounds] == pytest.approx(
        [math.sqrt(3 * 2 * spread / 2)]
    )


@pytest.mark.parametrize(
    ("actions", "feedback", "threshold", "history"),
    [
        (SINGLE, "full", 0, []),
        (SINGLE, "bandit", 0, []),
        (SINGLE, "bandit", 0.3, []),
        (SINGLE, "full", 0.25, []),
        (SINGLE, "bandit", 0, [{"a0": 1}]),
        (SINGLE, "bandit", 0.2, [{"a1": 0}]),
        (PAIRS, "semi_bandit", 0, []),
        (PAIRS, "semi_bandit", 0, [{"a0": 1, "a2": 0}]),
        (PAIRS, "semi_bandit", 0.3, []),
    ],
)
def test_beta_atoms_match_the_exact_sum_over_their_tables(actions, feedback, threshold, history):
    shapes = [(0.3, 0.5), (0.2, 0.4), (1.5, 0.5)]
    fields = {"actions": actions, "feedback": feedback, "threshold": threshold, "history": history}
    exact = regret(prior=listed(shapes, 3), **fields)
    runs = 4000 if threshold and actions == PAIRS else 40_000
    sampled = regret(prior=betas(shapes), rounds=3, runs=runs, **fields)
    assert exact.method == "exact"
    for name in ("regret", "best_loss", "entropy", "coordinate_entropy"):
        assert covers(getattr(sampled, name), getattr(exact, name).estimate), name
    assert sampled.best_chances == pytest.approx(exact.best_chances, abs=0.006)
    assert covers(
        regret(prior=listed(shapes, 3), runs=4000, **fields).regret, exact.regret.estimate
    )


def brute_force(losses, weights, actions, full, threshold):
    """Follow every table through every sequence of plays."""
    best = [min(actions, key=lambda a, t=t: t[:, a].sum()) for t in losses]

    def paid(truth, alive, t):
        if t == losses.shape[1]:
            return 0.0
        mass = sum(weights[k] for k in alive)
        held = [
            sum(weights[k] for k in alive if i in best[k]) / mass for i in range(losses.shape[2])
        ]
        kept = [k for k in alive if all(held[i] > threshold for i in best[k])]
        total = 0.0
        for k in kept:
            seen = slice(None) if full else best[k]
            left = [j for j in alive if (losses[j, t, seen] == losses[truth, t, seen]).all()]
            total += weights[k] * (losses[truth, t, best[k]].sum() + paid(truth, left, t + 1))
        return total / sum(weights[k] for k in kept)

    everyone = range(len(losses))
    regrets = [paid(k, everyone, 0) - losses[k][:, best[k]].sum() for k in everyone]
    return np.average(regrets, weights=weights)


@pytest.mark.parametrize("seed", range(12))
def test_shortest_paths_against_brute_force(seed):
    rng = np.random.default_rng(seed)
    losses = rng.integers(0, 2, (7, 3, 5)) * rng.uniform(0.5, 1, (3, 5))
    weights, full, threshold = rng.random(7).tolist(), seed % 3 == 0, 0.19 * (seed % 2)
    losses[:, 2] = rng.random((7, 5))  # no ties
    feedback = "full" if full else "semi_bandit"
    found = regret(
        prior=tables(losses, weights), actions=PATHS, feedback=feedback, threshold=threshold
    )
    paths = [[0, 3], [1, 4], [0, 2, 4]]
    assert found.regret.estimate == pytest.approx(
        brute_force(losses, weights, paths, full, threshold)
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("actions", "feedback"),
    [
        (SINGLE, "full"),
        (SINGLE, "bandit"),
        (PAIRS, "full"),
        (PAIRS, "semi_bandit"),
        (PATHS, "semi_bandit"),
    ],
)
def test_regret_is_within_every_bound(actions, feedback, seed):
    rng = np.random.default_rng(seed)
    if seed % 2:
        losses = rng.random((60, 12, 5)) < rng.beta(0.3, 0.6, (60, 1, 5))
        fields = {"prior": tables(losses, rng.random(60).tolist())}
    else:
        fields = {"prior": betas(rng.uniform(0.2, 4, (5, 2)).tolist()), "rounds": 40}
    result = regret(**fields, actions=actions, feedback=feedback, runs=500, seed=seed)
    assert len(result.bounds) == (3 if feedback == "full" else 1)
    assert 0 < result.regret.upper < min(bound.value for bound in result.bounds)


def test_a_chance_at_the_threshold_is_zeroed():
    prior = tables([[[0, 1]], [[1, 0]]], [0.7, 0.3])
    assert regret(prior=prior, feedback="bandit", threshold=0.29).regret.estimate == pytest.approx(
        0.42
    )
    result = regret(prior=prior, feedback="bandit", threshold=0.3)
    assert (result.regret.estimate, result.bounds) == (pytest.approx(0.3), [])


def test_a_threshold_keeps_an_unlikely_slate_out():
    # The third atom is in the best pair about one time in seven, and is never played.
    prior = rates([{"kind": "discrete", "values": [v], "weights": [1]} for v in (0.2, 0.2, 0.6)])
    fields = {
        "prior": prior,
        "actions": PAIRS,
        "feedback": "semi_bandit",
        "rounds": 1,
        "runs": 8000,
    }
    result = regret(**fields, threshold=0.3)
    assert covers(result.regret, 0.4 - result.best_loss.estimate)
    assert regret(**fields).regret.lower > result.regret.estimate


def test_success_rates_are_one_minus_loss_rates():
    fields = {"feedback": "bandit", "rounds": 20, "runs": 100}
    flipped = betas([(3, 1), (2, 5)], "success_rates")
    assert regret(prior=flipped, **fields) == regret(prior=betas([(1, 3), (5, 2)]), **fields)


def test_single_atoms_have_one_tie_rule_however_they_are_stated():
    fields = {
        "prior": coins(2, 0.5),
        "feedback": "bandit",
        "rounds": 2,
        "runs": 100,
        "threshold": 0.4,
    }
    assert regret(**fields, actions={"kind": "explicit", "sets": [["a1"], ["a0"]]}) == regret(
        **fields
    )


def test_entropy_intervals_hold_when_most_actions_are_never_drawn():
    draws = np.random.default_rng(0).random((3000, 40)) < 0.2
    assert covers(entropy(draws, 2**40, 0.01), -40 * (0.2 * math.log(0.2) + 0.8 * math.log(0.8)))
    assert covers(coordinate_entropy(draws, 0.01), -40 * 0.2 * math.log(0.2))


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("regret_*.json")), ids=lambda path: path.name)
def test_the_examples_run(path):
    result = measure_regret(RegretRequest.model_validate_json(path.read_text()), Budget())
    assert result.converged
    assert 0 < result.regret.estimate < result.bounds[0].value


def test_a_spent_budget_is_an_error():
    request = RegretRequest.model_validate(
        {"prior": coins(2, 0.5), "feedback": "full", "rounds": 5}
    )
    with pytest.raises(InputError, match="time_limit"):
        measure_regret(request, Budget(time.monotonic()))


TWO_TABLES = tables([[[0, 1], [0, 1], [0, 0]], [[1, 0], [1, 0], [0, 0]]])
ALL_OR_NONE = rates([{"kind": "discrete", "values": [0, 1], "weights": [0.5, 0.5]}] * 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prior": TWO_TABLES, "history": [{"a0": 0}, {"a1": 0}]}, "history.1.a1: The prior rules"),
        (
            {"prior": ALL_OR_NONE, "history": [{"a0": 0}, {"a0": 1}]},
            "history.1.a0: The prior rules",
        ),
        ({"history": [{"a0": 0.5}]}, "history.0.a0: The prior rules"),
        ({"history": [{"b": 0}]}, "No atom is named 'b'"),
        ({"history": [{}] * 3}, "No round is left"),
        ({"threshold": 1 / 3}, "below 1/3"),
        ({"actions": PAIRS}, "Use semi_bandit"),
        ({"actions": {"kind": "explicit", "sets": [["a0"]]}}, "'a1' is in no action"),
        ({"rounds": None}, "rounds: It is missing"),
        ({"prior": TWO_TABLES, "rounds": 4}, "The tables have 3 rounds"),
        ({"prior": TWO_TABLES | {"names": ["a"]}}, "another shape"),
        ({"prior": tables([[[0]]], [0]), "rounds": None}, "Every weight is 0"),
        ({"rounds": 10**6, "runs": 10**6}, "would take about"),
        ({"actions": PAIRS, "feedback": "full", "threshold": 1e-300}, "too much memory"),
    ],
)
def test_bad_requests_name_their_cause(change, message):
    with pytest.raises((InputError, ValidationError), match=message):
        regret(**{"prior": coins(3, 0.5), "feedback": "bandit", "rounds": 3} | change)
