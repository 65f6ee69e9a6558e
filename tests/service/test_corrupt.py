"""Plans and policies are input too. A corrupt one gets an answer or a refusal, never a crash."""

import json
import random
from contextlib import suppress

import pytest

from app.examples.derived import answer
from solvers.errors import InputError

EDITS = 150
ATOMS = [
    {"name": "a", "prior": {"kind": "beta", "alpha": 3, "beta": 2}},
    {"name": "b", "prior": {"kind": "discrete", "values": [0.1, 0.8], "weights": [0.5, 0.5]}},
    {"name": "c", "prior": {"kind": "beta", "alpha": 2, "beta": 3}},
]
SINGLE, PAIRS = {"atoms": ATOMS}, {"atoms": ATOMS, "actions": {"kind": "top_k", "k": 2}}
PLANS = {
    "single": {"instance": SINGLE, "samples": 6},
    "pairs": {"instance": PAIRS, "samples": 6, "history": {"a": 2}},
    "algorithm1": {"instance": PAIRS, "samples": 2, "method": "algorithm1"},
}
GAMES = {
    method: {"instance": PAIRS, "atom": "c", "samples": 2, "method": method, "time_limit": 1}
    for method in ("auto", "scorecards", "dense")
}


def call(kind, request):
    return answer(kind, json.dumps(request).encode())


def places(node):
    """Each value in the document, as its container and key."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(min(len(node), 3)):
            yield node, key
            yield from places(node[key])


def near_misses(value):
    """Values of the same type, which get past the schema more often than junk does."""
    match value:
        case bool():
            return [not value]
        case int():
            return [0, 1, -1, value + 1, value - 1, 10**5, 10**7, 10**18]
        case float():
            return [0.0, 1.0, -value, value + 1, value / 2, 5e-324, 1e-300, 1e7, -1e9, 1e299]
        case str():
            return ["a", "b", "c", "nobody", "infinite", None]
        case list():
            return [[], value[1:], value[:1], value[::-1], value * 2]
        case dict():
            return [{}, dict(list(value.items())[1:]), value | {"c": next(iter(value.values()), 1)}]
    return ["a", 1]


def corruptions(document, seed):
    dice = random.Random(seed)
    for _ in range(EDITS):
        copy = json.loads(json.dumps(document))
        holder, key = dice.choice(list(places(copy)))
        holder[key] = dice.choice(near_misses(holder[key]))
        yield copy


@pytest.mark.parametrize("name", PLANS)
def test_a_corrupt_plan_that_passes_the_audit_still_gives_its_samples(name):
    plan, verdicts = call("plan", PLANS[name]) | {"games": []}, set()
    for edited in corruptions(plan, seed=0):
        verdict = "refused"
        with suppress(InputError):
            verdict = call("audit", {"plan": edited})["verdict"]
            least = call("simulation", {"plan": edited, "runs": 5, "seed": 0})["min_samples"]
            if verdict == "bic":
                assert all(least[atom] >= count for atom, count in edited["samples"].items())
        verdicts.add(verdict)
    assert verdicts == {"bic", "not_bic", "refused"}


@pytest.mark.parametrize("name", GAMES)
def test_a_corrupt_policy_that_is_accepted_still_gives_probabilities(name):
    successes, answered = [{"a": 0, "b": 1, "c": 2}, {"a": 2, "b": 2, "c": 0}], 0
    for edited in corruptions(call("game", GAMES[name])["policy"], seed=0):
        with suppress(InputError):
            for decision in call("decide", {"policy": edited, "successes": successes})["decisions"]:
                assert 0 <= sum(each["probability"] for each in decision["recommendations"]) < 1.001
            answered += 1
    assert 0 < answered < EDITS
