import json

import pytest
from pydantic import ValidationError

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.game.decide import DecideRequest, decide
from solvers.game.solve import solve_game
from tests.game.known_values import U, request


def policy(samples=3, **options):
    result = solve_game(request([U] * 3, 1, samples, **options), Budget())
    return result.policy.model_dump(mode="json")


def ask(policy, *successes):
    body = DecideRequest.model_validate_json(json.dumps({"policy": policy, "successes": successes}))
    return [
        {"".join(part.action): part.probability for part in decision.recommendations}
        for decision in decide(body, Budget()).decisions
    ]


@pytest.mark.parametrize("method", ["partition", "scorecards", "dense"])
def test_a_stored_policy_decides(method):
    stored = policy(method=method)
    ahead, behind = ask(stored, {"a": 0, "b": 0, "c": 3}, {"a": 3, "b": 3, "c": 0})
    assert (ahead, behind) == ({"c": pytest.approx(1)}, {})
    assert ask(stored) == []


def test_infinite_samples_take_rates():
    stored = policy("infinite")
    assert ask(stored, {"a": 0.1, "b": 0.2, "c": 0.9}, {"a": 1, "b": 0.5, "c": 0}) == [
        {"c": pytest.approx(1)},
        {},
    ]
    with pytest.raises(InputError, match="rate"):
        ask(stored, {"a": 0, "b": 0, "c": 2})


def test_atoms_without_samples_may_be_left_out():
    stored = policy(order=["a", "c", "b"])
    assert ask(stored, {"a": 0, "c": 3}, {"a": 0, "b": 0, "c": 3}) == [{"c": 1}] * 2
    with pytest.raises(InputError, match="from 0 to 0"):
        ask(stored, {"a": 0, "b": 1, "c": 3})


@pytest.mark.parametrize(
    ("entry", "field"),
    [
        ({"a": 0, "b": 0}, "successes.1.c"),
        ({"a": 4, "b": 0, "c": 0}, "successes.1.a"),
        ({"a": 0.5, "b": 0, "c": 0}, "successes.1.a"),
        ({"a": 0, "b": 0, "c": 0, "z": 0}, "successes.1"),
    ],
)
def test_bad_counts_are_named(entry, field):
    with pytest.raises(InputError) as raised:
        ask(policy(), {"a": 0, "b": 0, "c": 0}, entry)
    assert raised.value.field == field


@pytest.mark.parametrize(
    ("method", "path", "value"),
    [
        ("partition", "format_version", 2),
        ("partition", "atoms.0.name", "b"),
        ("partition", "rules.0.weight", 2),
        ("partition", "rules.0.rule.width", 0),
        ("partition", "rules.0.rule.pivot.atom", "z"),
        ("partition", "rules.0.rule.pivot.atom", "a"),
        ("partition", "rules.0.rule.pivot.bins", {"edges": [0.5], "levels": [0.5]}),
        ("partition", "rules.0.rule.pivot.bins", {"edges": [0.5], "levels": [0.7, 0.2]}),
        ("partition", "rules.0.rule.choices.0.weights", [1.0]),
        ("partition", "rules.0.rule.choices.0.action", ["z"]),
        ("partition", "rules.0.rule.choices.0.action", ["c", "c"]),
        ("dense", "rules.0.rule.axes.0.edges", [0.5]),
        ("dense", "rules.0.rule.columns", [{"action": ["c"], "probabilities": [0.6] * 64}] * 2),
    ],
)
def test_a_corrupt_policy_is_refused(method, path, value):
    stored = target = policy(method=method)
    *steps, last = path.split(".")
    for step in steps:
        target = target[int(step) if step.isdigit() else step]
    target[last] = value
    with pytest.raises(ValidationError):
        ask(stored, {"a": 0, "b": 0, "c": 0})
