"""Each place where Algorithm 1 as printed fails, and the repair. See docs/departures.md."""

import math
from fractions import Fraction

import numpy as np
import pytest

from solvers.budget import Budget
from solvers.errors import InputError
from solvers.game.records import GameRequest
from solvers.game.solve import solve_game
from solvers.schedule.audit import audit_plan
from solvers.schedule.scheduler import Coins, Frozen, script
from tests.plans.helpers import always, edited, least_gap, plan_for
from tests.schedule.enumeration import enumerate_plan
from tests.schedule.instances import beta, coin, instance_of, top

UNIFORM = beta(1, 1)


def algorithm1(*priors, **options):
    return plan_for(*priors, method="algorithm1", **options)


def value(*priors, atom="b", samples, **options):
    request = GameRequest(instance=instance_of(*priors), atom=atom, samples=samples, **options)
    return solve_game(request, Budget()).value


def with_seed_coin(plan, chance):
    def edit(data):
        data["stages"][1]["segments"][0]["reach"]["log_share"] = math.log(chance)

    return edited(plan, edit)


def opening_with(plan, *action):
    def edit(data):
        del data["stages"][1:]
        data["stages"][0]["segments"][0]["duties"][0]["rule"] = always(*action)

    return edited(plan, edit)


@pytest.mark.parametrize("samples", [4, 10, 1000])
def test_the_printed_seed_coin_never_makes_the_new_arm_look_best(samples):
    plan = algorithm1(UNIFORM, beta(1, 4), samples=samples)
    epsilon = plan.stages[1].seed.epsilon
    assert epsilon == pytest.approx(1 / (samples + 1))
    assert least_gap(with_seed_coin(plan, epsilon)) < 1 / 5 - 1 / 4
    assert least_gap(plan) >= 0


def test_the_seed_coin_is_just_below_the_largest_that_works():
    plan = algorithm1(UNIFORM, beta(1, 4), samples=10)
    assert 0.98 * 7 / 205 < plan.stages[1].seed.seed_probability < 7 / 205
    assert audit_plan(with_seed_coin(plan, 0.9999 * 7 / 205)).verdict == "bic"
    assert audit_plan(with_seed_coin(plan, 1.0001 * 7 / 205)).verdict == "not_bic"


def test_the_depth_is_the_least_that_seeds():
    assert algorithm1(UNIFORM, beta(1, 4), samples=1).depth == 4


def test_the_informed_coin_must_be_updated():
    """If only the first fifth of the runs is ever informed, it pays for all the others at once."""
    plan = algorithm1(UNIFORM, beta(2, 3), samples=4, tolerance=1e-9)
    stale = edited(
        with_seed_coin(plan, 1 / 5),
        lambda data: data["stages"][1]["segments"][1].update(phases=1.0),
    )
    assert plan.games[0].value.lower / 5 - 4 / 5 / 10 == pytest.approx(-139 / 2100)
    assert audit_plan(stale).segments[-1].least_gap < -139 / 2100
    assert enumerate_plan(plan).least_gap >= 0


def test_the_best_action_goes_first_wherever_it_is_listed():
    plan = algorithm1(beta(1, 2), UNIFORM, samples=2)
    assert plan.order == ["b", "a"]

    assert least_gap(opening_with(plan, "a")) == pytest.approx(-1 / 6)
    with pytest.raises(InputError, match="Algorithm 1 cannot explore"):
        algorithm1(beta(1, 2), UNIFORM, samples=2, order=["a", "b"])


def test_a_value_can_be_zero_in_the_wrong_order():
    priors = beta(4, 1), beta(1, 2)
    assert value(*priors, samples=3, order=["b", "a"]).upper == 0
    assert value(*priors, samples=3, order=["a", "b"]).lower > 0


def test_the_seed_phase_uses_one_bit_where_it_is_set_and_exploits_elsewhere():
    plan = algorithm1(beta(2, 2), beta(0.98, 1), beta(1, 2), samples=3)
    first = np.array([[3, 3, 0], [0, 0, 0], [0, 3, 0], [3, 0, 0]])
    frozen = Frozen(first, first, np.tile([3, 3, 0], (4, 1)))
    coins = Coins(np.array([1e-9, 0.9, 0.9, 0.9]), np.full((4, 3), 0.5), np.zeros(4), np.zeros(4))
    played = script(plan, 2, 0, frozen, coins).at(0)
    assert [plan.instance.named(action) for action in played] == [["c"], ["c"], ["b"], ["a"]]


def test_the_action_of_the_prior_is_not_bic_where_the_bit_is_not_set():
    """Beta(2,2) and a uniform arm tie. Once ZEROS is ruled out, the uniform one is better."""
    zeros = Fraction(1, 2) * Fraction(1, 2)
    lead_on_zeros = Fraction(2, 5) - Fraction(1, 3)
    assert -zeros * lead_on_zeros / (1 - zeros) == Fraction(-1, 45)
    plan = algorithm1(beta(2, 2), UNIFORM, beta(4, 5), samples=1)
    assert plan.depth == 1
    assert enumerate_plan(plan).least_gap >= -1e-12


def test_informed_runs_may_not_be_forced():
    def forced(data):
        data["stages"][1]["segments"][1]["policy"] = [{"weight": 1.0, "rule": always("b")}]

    plan = algorithm1(UNIFORM, beta(2, 3), samples=4)
    assert least_gap(edited(plan, forced)) == pytest.approx(-1 / 10)


def test_padding_is_not_enough_without_the_remapping():
    def unmapped(data):
        for stage in data["stages"]:
            for segment in stage["segments"]:
                segment["remap"] = []

    plan = algorithm1(beta(2, 1), beta(1, 3), beta(2, 2), beta(2, 3), actions=top(2), samples=1)
    audit = audit_plan(edited(plan, unmapped))
    wrong = [gap for gap in audit.segments if gap.least_gap < -1e-4]
    assert wrong
    for gap in wrong:
        assert plan.stages[gap.stage].atom in set(gap.recommended) & set(gap.alternative)


def test_a_padded_signal_can_trail_another_action_with_its_atom():
    """{b, c} leads the one action without c, but agents would sooner take {a, c}."""
    plan = algorithm1(UNIFORM, beta(10, 21), beta(2, 1), actions=top(2), samples=1)
    wrong = opening_with(plan, "b", "c")
    assert audit_plan(wrong).segments[0].alternative == ["a", "c"]
    assert least_gap(wrong) == pytest.approx(10 / 31 - 1 / 2)
    assert enumerate_plan(plan).least_gap >= -1e-12


def test_the_rate_comes_from_the_finite_sample_value():
    priors = beta(9, 1), beta(1, 9)
    assert value(*priors, samples=8).upper <= 1e-20
    assert value(*priors, samples="infinite").lower > 1e-7
    plan = algorithm1(*priors, samples=8)
    assert plan.depth == 81
    assert plan.minimax_parameter == plan.games[0].value.lower / 4
    assert plan.games[0].value.lower == pytest.approx(value(*priors, samples=81).lower, rel=2e-3)


@pytest.mark.parametrize("method", ["algorithm1", "optimized"])
def test_a_positive_value_does_not_make_an_atom_explorable(method):
    priors = coin(0.6, 0.9), coin(0.0, 0.8)
    assert value(*priors, samples=50).lower > 0
    with pytest.raises(InputError, match=r"'b' is unexplorable.*still"):
        plan_for(*priors, samples=50, method=method)


def test_a_seed_mass_below_any_double_is_planned_and_audited():
    plan = algorithm1(*(beta(900 - i, 900 + i) for i in range(4)), samples=100_000)
    assert plan.stages[-1].seed.log10_epsilon < -3000
    assert audit_plan(plan).verdict == "bic"
