import itertools
import time

import numpy as np
import pytest

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.game import certificate
from solvers.game.corner import corner_policy
from solvers.game.listing import limits
from solvers.game.records import GameRequest, GameResult
from solvers.game.solve import game_of, solve_game
from tests.game import brute_force
from tests.game.known_values import EXACT, SPEED, U, request
from tests.game.random_games import beta, discrete, instance, random_request


def solve(question, **changes):
    return solve_game(question.model_copy(update={"time_limit": 600.0, **changes}), Budget())


def assert_overlap(one, other):
    assert one.value.lower <= other.value.upper * (1 + 1e-9)
    assert other.value.lower <= one.value.upper * (1 + 1e-9)


@pytest.mark.parametrize(("priors", "actions", "samples", "value"), EXACT + SPEED)
def test_known_values(priors, actions, samples, value):
    tolerance = 1e-3 if samples == "infinite" else 1e-7
    result = solve(request(priors, actions, samples, tolerance=tolerance))
    assert result.converged
    assert result.value.upper - result.value.lower <= tolerance * result.value.upper
    assert result.value.lower <= value * (1 + 1e-7)
    assert result.value.upper >= value * (1 - 1e-7)
    assert result.value.lower == pytest.approx(sum(x.padding for x in result.padding), 1e-14, 0)


@pytest.mark.parametrize("seed", range(100))
def test_random_games_agree_with_the_dense_program_and_brute_force(seed):
    question = random_request(seed, samples=(seed % 2, 4), tolerance=1e-7)
    result, dense = solve(question), solve(question, method="dense")
    assert (result.method, dense.method) == ("partition", "dense")
    assert result.converged
    assert dense.value.upper == pytest.approx(result.value.upper, rel=1e-6, abs=1e-15)
    for found in result, dense:
        lower = brute_force.lower_bound(question.instance, found)
        upper = brute_force.upper_bound(question.instance, found)
        assert (lower, upper) == pytest.approx(
            (found.value.lower, found.value.upper), rel=1e-8, abs=1e-15
        )
    assert all(entry.padding > 0 for entry in result.padding)


@pytest.mark.parametrize("seed", range(10))
def test_bins_bracket_the_exact_value(seed, monkeypatch):
    question = random_request(seed, atoms=(4, 5), samples=(20, 40), method="partition")
    exact = solve(question, tolerance=1e-6)
    monkeypatch.setattr(limits, "exact_lines", lambda game: np.inf)
    binned = solve(question, tolerance=0.03)
    assert exact.converged
    assert binned.converged
    assert_overlap(exact, binned)


@pytest.mark.parametrize("seed", range(5))
def test_infinite_samples_are_worth_at_least_as_much(seed):
    question = random_request(seed, atoms=(4, 5), samples=(30, 31), tolerance=1e-2)
    infinite = solve(question, samples="infinite", samples_by_atom={})
    assert infinite.converged
    assert solve(question).value.lower <= infinite.value.upper


def test_the_easy_game():
    # E[(1/2 − θ)+] = 1/8 for a uniform θ.
    result = solve(request([U, U], 1, "infinite", samples_by_atom={"b": 0}))
    assert result.samples_by_atom == {"a": "infinite", "b": 0}
    assert result.converged
    assert result.value.lower <= 1 / 8 <= result.value.upper


def test_a_rare_slate_game_is_binned_where_it_is_decided():
    priors = [(580, 420), (570, 430), (560, 440), (300, 700)]
    result = solve(request(priors, 2, 1000, tolerance=0.5, method="partition"))
    assert result.converged
    assert 0 < result.value.upper < 1e-50


def test_later_atoms_count_at_their_prior_mean():
    question = request([U, (3, 2), U], 1, 3, tolerance=1e-9)
    ordered = solve(question, order=["a", "c", "b"])
    assert ordered.samples_by_atom == {"a": 3, "b": 0, "c": 3}
    known = instance([beta(*U), discrete([0.6], [1.0]), beta(*U)])
    assert ordered.value.lower == pytest.approx(solve(question, instance=known).value.lower)


def test_unsampled_atoms_of_a_large_family_are_never_listed():
    priors = [(1 + i / 50, 2) for i in range(60)] + [(1, 2)]
    question = request(priors, 5, 3, tolerance=1e-7)
    names = question.instance.names
    result = solve(question, order=[*names[-4:], *names[:-4]])
    few = solve(request(priors[-9:], 5, 3, tolerance=1e-7), order=list("fghiabcde"))
    assert (result.method, result.converged) == ("partition", True)
    assert result.value.lower == pytest.approx(few.value.lower, rel=1e-6)


def test_twenty_thousand_sets():
    names = [chr(97 + i) for i in range(17)]
    sets = [list(x) for x in itertools.islice(itertools.combinations(names, 8), 20_000)]
    question = request([U] * 17, sets, 0, samples_by_atom=dict.fromkeys(names[-5:], 2))
    result = solve(question, tolerance=1e-7)
    assert result.converged
    assert brute_force.lower_bound(question.instance, result) == pytest.approx(result.value.lower)


def test_the_order_of_the_atoms_does_not_matter():
    priors, actions, samples, _ = SPEED[3]
    question = request(priors, actions, samples, tolerance=1e-8)
    turned = solve(request(priors[::-1], actions, samples, tolerance=1e-8), atom="a")
    assert turned.value.lower == pytest.approx(solve(question).value.lower, rel=1e-7)


@pytest.mark.parametrize("method", ["auto", "dense", "scorecards"])
@pytest.mark.parametrize(("rate", "value"), [(0.2, 0), (0.3, 0), (0.5, 0.2)])
def test_known_rates(method, rate, value):
    game = instance([discrete([0.3], [1.0]), discrete([rate], [1.0])])
    result = solve(GameRequest(instance=game, atom="b", samples=2, method=method))
    assert result.converged
    assert (result.value.lower, result.value.upper) == pytest.approx((value, value), rel=1e-3)


def test_a_tie_that_rounding_breaks_is_still_worth_nothing():
    game = instance(
        [discrete([x], [1.0]) for x in (0.3, 0.1, 0.2)], kind="explicit", sets=[["a"], ["b", "c"]]
    )
    result = solve(GameRequest(instance=game, atom="c", samples=1))
    assert (result.value.upper, result.converged, result.policy.rules) == (0, True, [])


@pytest.mark.parametrize("method", ["partition", "scorecards"])
def test_a_value_that_underflows_is_not_called_zero(method):
    result = solve(request([(3000, 10), (10, 3000)], 1, 4000, method=method))
    assert result.value.lower == 0
    assert 0 < result.value.upper < 1e-299
    assert not result.converged


@pytest.mark.parametrize("samples", [7, 60, "infinite"])
def test_without_time_the_bracket_is_valid_and_positive(samples):
    question = request(SPEED[4][0], 2, samples)
    hurried = solve_game(question, Budget(deadline=time.monotonic()))
    assert not hurried.converged
    assert hurried.value.lower > 0
    assert_overlap(hurried, solve(question, tolerance=0.02))


@pytest.mark.parametrize("seed", range(30))
def test_the_corner_policy_earns_whenever_any_policy_does(seed):
    question = random_request(seed)
    game = game_of(question)
    assert (certificate.floor(game, corner_policy(game)).value > 0) == (
        solve(question).value.upper > 0
    )


def test_a_policy_does_not_grow_with_the_states():
    small, large = (solve(request(SPEED[2][0], 2, n, tolerance=1e-5)) for n in (3, 40))
    assert len(large.policy.model_dump_json()) < 1.5 * len(small.policy.model_dump_json())


def test_a_small_policy_comes_with_its_table():
    result = solve(request([U, U], 1, 1))
    assert GameResult.model_validate_json(result.model_dump_json()) == result
    assert [row.probability for row in result.table] == pytest.approx([0.25] * 4)
    sent = [(row.successes, row.recommendations[0]) for row in result.table if row.recommendations]
    assert [(counts, x.action, x.probability) for counts, x in sent] == [
        ({"a": 0, "b": 1}, ["b"], 1)
    ]
    assert solve(request([U, U], 1, 100)).table is None


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"atom": "z"}, "atom"),
        ({"order": ["a", "b"]}, "order"),
        ({"order": ["a", "c", "a"]}, "order"),
        ({"samples_by_atom": {"z": 1}}, "samples_by_atom"),
        ({"method": "dense", "samples": "infinite"}, "method"),
        ({"method": "dense", "samples": 1000}, "method"),
        ({"method": "partition", "instance": instance([beta(*U)] * 30)}, "method"),
        ({"instance": instance([beta(*U)] * 3, kind="top_k", k=3)}, "atom"),
    ],
)
def test_bad_requests_name_their_field(changes, field):
    with pytest.raises(InputError) as raised:
        solve(request([U] * 3, 1, 2), **changes)
    assert raised.value.field == field
