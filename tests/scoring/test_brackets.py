import itertools

import numpy as np
import pytest

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.game.certificate.sampling import sampled_positive_part
from solvers.game.certificate.scored import concession
from solvers.game.cover import Arena
from solvers.game.records import GameRequest
from solvers.game.replies import Answer, Exchange, ScoredReply
from solvers.game.solve import solve_game
from tests.scoring.oracle import FAMILIES, beta, exact_value, make, random_instance, see, states


def solve(instance, atom, samples, method="scorecards"):
    request = GameRequest(
        instance=instance, atom=atom, samples=samples, method=method, time_limit=600
    )
    return solve_game(request, Budget())


def ladder(rungs):
    """Two parallel edges for each rung: 2 ** rungs paths."""
    edges = [
        {"atom": f"a{i}", "tail": str(i // 2), "head": str(i // 2 + 1)} for i in range(2 * rungs)
    ]
    return {"kind": "paths", "edges": edges, "source": "0", "sink": str(rungs)}


@pytest.mark.parametrize("seed", range(40))
def test_the_bracket_holds_the_value_of_the_listed_game(seed):
    rng = np.random.default_rng(seed)
    instance = random_instance(rng, FAMILIES[seed % 5])
    atom, samples = int(rng.integers(5)), int(rng.integers(1, 3))
    exact = exact_value(see(instance, samples), instance.family, atom)
    value = solve(instance, f"a{atom}", samples).value
    assert value.lower - 1e-10 <= exact <= value.upper + 1e-10
    assert value.lower >= 0.6 * value.upper


def test_a_rare_slate_is_bracketed_around_the_listed_value():
    priors = [beta(10, 30), beta(30, 10), beta(28, 12), beta(25, 12), beta(27, 14)]
    instance = make(priors, {"kind": "top_k", "k": 2})
    listed, value = (
        solve(instance, "a0", 45, "partition").value,
        solve(instance, "a0", 45).value,
    )
    assert 0 < value.lower <= listed.upper < 1e-12
    assert listed.lower <= value.upper <= value.lower / 0.75


@pytest.mark.parametrize(
    ("priors", "samples", "exact"),
    [
        ([beta(1, 1)] * 5, "infinite", 13 / 96),
        ([beta(1, 1), beta(1, 2)], "infinite", 1 / 12),
        ([beta(9, 1), beta(1, 9)], 8, 0.0),
        ([beta(9, 1), beta(1, 9)], 9, 1 / 44914183600),
        ([beta(30, 10), beta(25, 12), beta(10, 30)], 60, 8.604016e-13),
    ],
)
def test_known_values(priors, samples, exact):
    result = solve(make(priors), f"a{len(priors) - 1}", samples)
    assert result.converged
    assert result.value.lower * (1 - 1e-6) <= exact <= result.value.upper * (1 + 1e-6)


def test_a_long_list_closes_without_sampling_whatever_the_order_of_its_atoms():
    priors = [beta(5 + i % 17, 3000 + 20 * i) for i in range(80)]
    forward = solve(make(priors), "a68", 100_000).value
    backward = solve(make(priors[::-1]), "a11", 100_000).value
    assert forward.upper_confidence == 1
    assert 0.999 * forward.upper <= forward.lower <= backward.upper
    assert backward.lower <= forward.upper


def test_slates_from_a_long_list_reach_nine_tenths_and_repeat():
    instance = make([beta(8 + i, 60 - i) for i in range(20)], {"kind": "top_k", "k": 3})
    result = solve(instance, "a4", 300)
    assert result.value.lower >= 0.9 * result.value.upper
    assert 1 - 1e-6 <= result.value.upper_confidence < 1
    twice = [
        concession(Arena(see(instance, 300), instance.family, 4), result.agent) for _ in range(2)
    ]
    assert twice[0] == twice[1]


def test_other_groups_and_other_rungs_leave_the_value_of_a_duel():
    priors = [beta(1, 1)] * 60
    groups = [[f"a{i}", f"a{i + 1}"] for i in range(0, 60, 2)]
    for actions in {"kind": "one_per_group", "groups": groups}, ladder(30):
        value = solve(make(priors, actions), "a31", 2).value
        assert 0.99 / 9 <= value.lower <= (1 + 1e-12) / 9
        assert (1 - 1e-12) / 9 <= value.upper <= 1.15 / 9


def test_paths_without_a_local_detour_still_get_a_valid_bound():
    actions = ladder(20)
    actions["edges"][21] = {"atom": "a21", "tail": "0", "head": "20"}
    value = solve(make([beta(1, 1)] * 40, actions), "a20", 1).value
    assert 9.5 <= value.lower <= value.upper <= 20 * 2 / 3


@pytest.mark.parametrize("seed", range(8))
def test_sampling_bounds_the_greatest_score_closely_from_above(seed):
    rng = np.random.default_rng(seed)
    view = see(make([beta(4, 12), beta(12, 4), beta(*rng.uniform(4, 12, 2))]), (20, 90)[seed % 2])
    scores = np.column_stack([np.ones(4), -rng.dirichlet([2, 1], size=4)])
    scores[0] = 1, -1.0, 0.3
    mass, means = states(view)
    exact = mass @ np.maximum((means @ scores.T).max(axis=1), 0)
    assert exact <= sampled_positive_part(view, 0, scores, 50_000, rng) <= 1.05 * exact


def swap(part, *taken, drop=("a0",)):
    share = 1 / len(taken)
    exchanges = [Exchange(drop=list(drop), add=add.split(), probability=share) for add in taken]
    return Answer(part=part.split(), exchanges=exchanges)


def judge(actions, answers, size=4):
    instance = make([beta(1, 1)] * size, actions)
    reply = ScoredReply(kind="scored", answers=answers, lattice_tolerance=1e-4, draws=0, seed=0)
    return concession(Arena(see(instance, 1), instance.family, 0), reply).upper


PAIRS = {"kind": "top_k", "k": 2}
NAMES = ["a0", "a1", "a2", "a3"]
LISTED = {"kind": "explicit", "sets": [list(pair) for pair in itertools.combinations(NAMES, 2)]}


def test_two_swaps_answer_every_pair():
    upper = judge(PAIRS, [swap("a0 a1", "a2"), swap("a0 a2", "a1")])
    assert upper == pytest.approx(2 / 12, rel=0.01)


@pytest.mark.parametrize(
    ("actions", "answers", "cause"),
    [
        (PAIRS, [swap("a0 a1", "a2")], "no answer"),
        (PAIRS, [swap("a0 a1", "a2", "a3"), swap("a0 a2", "a1")], "no answer"),
        (PAIRS, [swap("a0 a1", "a1"), swap("a0 a2", "a1")], "does not fit"),
        (PAIRS, [swap("a0 a1", "a2", drop=["a1"]), swap("a0 a2", "a1")], "does not fit"),
        ({"kind": "single"}, [swap("a0", "a1 a2")], "allowed"),
        (LISTED, [swap("a0 a1", "a2"), swap("a0 a2", "a1")], "no answer"),
        (LISTED, [swap("a0 a1", "a2 a3"), swap("a0 a2", "a1"), swap("a0 a3", "a1")], "allowed"),
        (ladder(2), [swap("a0 a2", "a1")], "no answer"),
        (ladder(2), [swap("a0", "a3")], "allowed"),
    ],
)
def test_a_reply_that_would_understate_the_value_is_refused(actions, answers, cause):
    with pytest.raises(InputError, match=cause):
        judge(actions, answers)


def test_atoms_that_nearly_always_take_one_value_are_bounded_tightly():
    result = solve(make([beta(174, 0.00108)] * 10), "a0", 50)
    assert result.converged
    assert result.value.lower > 0


def test_a_slate_on_coarse_signals_is_answered_by_exact_moments():
    priors = [beta(4, 7), beta(8, 3), beta(1, 5), beta(6, 7), beta(6, 6)]
    instance = make(priors, PAIRS)
    value = solve(instance, "a0", 2).value
    assert value.upper_confidence == 1
    assert value.upper == pytest.approx(exact_value(see(instance, 2), instance.family, 0), rel=0.01)
