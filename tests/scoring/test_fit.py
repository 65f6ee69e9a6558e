import numpy as np
import pytest

from solvers.budget import Budget
from solvers.game.certificate.lattice import positive_part
from solvers.game.mixture import moments
from solvers.game.rules.scorecards import Limit
from solvers.game.scoring.fit import as_rules, fit
from solvers.game.scoring.slates import fit_actions
from solvers.model.signals import FiniteSignal
from tests.scoring.oracle import FAMILIES, beta, exact_value, make, random_instance, see, states


@pytest.mark.parametrize("seed", range(100))
def test_one_action_is_bracketed_on_coarse_signals_with_ties_slack_and_debt(seed):
    rng = np.random.default_rng(seed)
    instance = random_instance(rng, FAMILIES[seed % 5])
    view = instance.view({name: int(rng.integers(0, 4)) for name in instance.names})
    family, atom = instance.family, int(rng.integers(5))
    action = family.best(instance.prior_means, containing=atom)
    terms = {"slack": 0.02 * (seed % 3 == 0), "debt": instance.prior_means if seed % 2 else None}
    exact = exact_value(view, family, atom, actions=[action], **terms)

    found = fit(view, family, atom, action, tolerance=1e-3, budget=Budget(), **terms)

    assert 0.999 * exact - 1e-12 <= found.value <= exact + 1e-9
    assert exact - 1e-9 <= found.upper <= exact / 0.999 + 1e-12
    recomputed = moments(found.rules, view)
    np.testing.assert_allclose(recomputed.moment.sum(axis=0), found.moment, rtol=1e-10)
    leads = 1.0 * action - family.listed[~family.listed[:, atom]]
    assert (leads @ found.moment + terms["slack"] * found.mass).min() >= -1e-11 * found.mass


def test_a_box_is_the_same_as_signals_cut_to_it():
    instance = make([beta(2, 3), beta(3, 2), beta(2, 2)])
    view, action = see(instance, 6), instance.mask(["a0"])
    inside = view["a1"].mean >= 0.5
    cut = {**view, "a1": FiniteSignal(view["a1"].log_mass[inside], view["a1"].mean[inside])}
    box = [Limit(atom="a1", at_least=0.5)]
    found = fit(view, instance.family, 0, action, box=box, tolerance=1e-4, budget=Budget())
    assert found.value == pytest.approx(exact_value(cut, instance.family, 0), rel=1e-4)
    assert all(card.box == box for card in found.cards)


def test_an_empty_box_earns_nothing():
    instance = make([beta(1, 1)] * 2)
    box, action = [Limit(atom="a1", at_least=0.9)], instance.mask(["a0"])
    found = fit(
        see(instance, 1), instance.family, 0, action, box=box, tolerance=0.1, budget=Budget()
    )
    assert (found.rules, found.value, found.upper) == ([], 0, 0)


def test_a_fit_without_time_still_earns_something():
    instance = make([beta(20 + i, 60 - i) for i in range(30)])
    view, action = see(instance, 300), instance.mask(["a3"])
    found = fit(view, instance.family, 3, action, tolerance=1e-3, budget=Budget(deadline=0))
    assert 0 < found.value <= found.upper < 1


def test_several_actions_earn_more_than_the_best_one_and_form_one_rule():
    instance = make([beta(10 + i, 30 - i) for i in range(8)], {"kind": "top_k", "k": 3})
    view, family = see(instance, 100), instance.family
    [one] = fit_actions(view, family, 0, several=False, tolerance=0.01, budget=Budget())
    many = fit_actions(view, family, 0, tolerance=0.01, budget=Budget())
    together = moments(as_rules([card for found in many for card in found.cards]), view)
    assert sum(found.value for found in many) > 1.1 * one.upper
    assert together.mass.sum() == pytest.approx(sum(found.mass for found in many))


@pytest.mark.parametrize("seed", range(30))
def test_spreading_bounds_the_positive_part_from_above_at_any_fineness(seed):
    rng = np.random.default_rng(seed)
    view = see(make([beta(*rng.uniform(0.3, 30, 2)) for _ in range(3)]), 30)
    weights, shift = rng.normal(size=3), float(rng.normal(scale=0.3))
    mass, means = states(view)
    exact = mass @ np.maximum(means @ weights + shift, 0)
    assert exact * (1 - 1e-10) <= positive_part(view, weights, shift, 1.0)
    assert exact * (1 - 1e-10) <= positive_part(view, weights, shift, 1e-4) <= exact * 1.003
