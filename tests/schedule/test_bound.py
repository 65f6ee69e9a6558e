import itertools

import numpy as np
import pytest
from scipy import integrate, stats

from solvers.errors import InputError
from solvers.model.instance import Instance
from solvers.schedule.bound import BoundTask, lower_bound
from solvers.schedule.planning import make_plan
from solvers.schedule.replies import grid, listed, quotas, tails
from solvers.schedule.request import PlanRequest
from solvers.thompson.sampling import prior_rates
from tests.schedule.edits import random_instance
from tests.schedule.fewest import feasible
from tests.schedule.instances import (
    FIVE,
    FOUR,
    THREE,
    TWO,
    beta,
    coin,
    groups,
    instance_of,
    paths,
    sets,
    top,
)


def bound(instance, samples, slack=0.0):
    needed = samples if isinstance(samples, dict) else dict.fromkeys(instance.names, samples)
    return lower_bound(BoundTask(instance=instance, needed=needed, slack=slack))


def sampled_rates(instance, draws=300_000):
    return prior_rates(instance.atoms, draws, np.random.default_rng(0))


def sampled_ratio(values):
    return max(1, np.maximum(-values, 0).mean() / np.maximum(values, 0).mean())


def spreads_of(instance):
    return [tails.spread_of(atom.prior) for atom in instance.atoms]


@pytest.mark.parametrize(
    ("priors", "k", "samples", "estimate"),
    [
        (TWO, 1, 20, 1400),
        (THREE, 1, 20, 113),
        (FOUR, 1, 50, 4340),
        (FOUR, 2, 50, 434),
        (FIVE, 2, 50, 362),
    ],
)
def test_it_matches_independent_estimates(priors, k, samples, estimate):
    instance = instance_of(*priors, actions=top(k))
    found = bound(instance, samples)
    assert found.rounds == pytest.approx(estimate, rel=0.03)
    assert found.atom == instance.names[-1]
    spelled_out = sets(*map(instance.named, instance.family.listed))
    assert bound(instance_of(*priors, actions=spelled_out), samples).rounds > 0.95 * found.rounds


@pytest.mark.parametrize(("samples", "optimum"), [(1, 7), (2, 11), (3, 15)])
def test_it_stays_below_the_true_optimum(samples, optimum):
    instance, needed = instance_of(beta(1, 1), beta(1, 2)), dict.fromkeys("ab", samples)
    assert 2 * samples < bound(instance, samples).rounds <= optimum
    assert feasible(instance, needed, optimum)
    assert not feasible(instance, needed, optimum - 1)


@pytest.mark.parametrize("seed", range(30))
def test_no_planner_is_quicker_with_targets_slack_and_history(seed):
    """Much history tells the planner nearly all, which is where the bound is tightest."""
    rng = np.random.default_rng(seed)
    instance, slack = random_instance(rng), float(rng.choice([0, 0.02, 0.1]))
    hardest = instance.names[instance.regrets.argmax()]
    needed = {name: int(rng.integers(2)) for name in instance.names} | {hardest: 2}
    history = {name: int(rng.choice([0, 1, 2])) for name in instance.names}
    rounds = min(int(bound(instance, needed, slack).rounds) - 1, 5)
    assert not feasible(instance, needed, rounds, slack, history)


def test_the_bound_is_reached_when_history_reveals_every_rate():
    instance = instance_of(coin(0.0, 1.0, 1.0, 1.0), coin(0.0, 0.0, 1.0))
    rounds = int(bound(instance, {"b": 2}).rounds)
    assert rounds > 10
    assert not feasible(instance, {"b": 2}, rounds - 2, history={"a": 1, "b": 1})
    assert feasible(instance, {"b": 2}, rounds + 1, history={"a": 1, "b": 1})


@pytest.mark.parametrize(
    ("strong", "weak"), [((9, 1), (1, 9)), ((300, 200), (200, 300)), ((90, 10000), (8, 4000))]
)
def test_tiny_tails_keep_relative_accuracy(strong, weak):
    high, low = stats.beta(*strong), stats.beta(*weak)
    gain, _ = integrate.quad(
        lambda t: high.cdf(t) * low.sf(t), 0, 1, points=[low.mean(), high.mean()], epsabs=0
    )
    exact = 1000 * (1 + (high.mean() - low.mean()) / gain)
    assert 0.9 * exact < bound(instance_of(beta(*strong), beta(*weak)), 1000).rounds <= exact


@pytest.mark.parametrize("seed", range(25))
def test_priors_with_spikes_stay_below_quadrature(seed):
    """E[G₊] is the integral of P[a < t < b], and its integrand is bounded below on each step."""
    shapes = sorted((10 ** np.random.default_rng(seed).uniform(-3, 1.3, (2, 2))).tolist(), key=odds)
    low, high = (stats.beta(*pair) for pair in shapes)
    ends = np.geomspace(1e-15, 0.5, 20_000)
    levels = np.concatenate([ends, 1 - ends[::-1]])
    gain = np.diff(levels) @ (high.cdf(levels[:-1]) * low.sf(levels[1:]))
    exact = 1000 * (1 + (high.mean() - low.mean()) / gain)
    found = bound(instance_of(*(beta(*pair) for pair in shapes)), {"a": 1000}).rounds
    assert 0.5 * exact < found <= exact + 1


def odds(shapes):
    return shapes[0] / shapes[1]


def test_proposition_4_4_as_printed_exceeds_a_real_plan():
    instance, first = instance_of(beta(300, 200), beta(1, 1)), stats.beta(300, 200)
    easy_value, _ = integrate.quad(first.cdf, 0, 0.5, epsabs=0)
    assert first.var() / (2 * easy_value) - 2 == pytest.approx(14_717, abs=3)
    plan = make_plan(PlanRequest(instance=instance, samples=1))
    assert bound(instance, 1).rounds <= plan.rounds < 1000


@pytest.mark.parametrize("seed", range(8))
def test_any_weights_and_thresholds_are_certified_from_below(seed):
    rng = np.random.default_rng(seed)
    rivals = [beta(*rng.uniform((3, 0.5), (8, 3)).tolist()) for _ in range(5)]
    instance = instance_of(beta(3, 4), *rivals, coin(0.3, 0.9))
    companions, slack = seed % 4, 0.02 * (seed % 2)
    weights = rng.uniform(1, 3, 6) * (np.arange(6) != seed)
    rates = sampled_rates(instance)
    terms = np.sort(weights * (rates[:, :1] + slack - rates[:, 1:]), axis=1)
    truth = sampled_ratio(terms[:, companions:].sum(axis=1))
    own, *others = spreads_of(instance)
    contest = quotas.Contest(own, others, companions, slack)
    fine, poor = np.linspace(-2, 0.3, 30), np.array([-0.3, 0.5])
    sharp = quotas.certify(contest, quotas.Reply(weights, 1.5, fine, fine))
    assert 0.9 * truth < sharp < 1.02 * truth
    assert quotas.certify(contest, quotas.Reply(weights, 0.3, poor, poor)) < 1.02 * truth


@pytest.mark.parametrize(
    "actions", [sets("ab", "bc", "cd", "ad", "bd"), paths("su", "ut", "sv", "vt")]
)
def test_listed_replies_are_certified_from_below(actions):
    instance = instance_of(*FOUR[:3], coin(0.0, 0.05, 0.1, 0.5), actions=actions)
    spreads, family = spreads_of(instance), instance.family
    forms = listed.forms(spreads, family, 3, family.listed[family.listed[:, 3]], 0.01)
    truth = sampled_ratio((sampled_rates(instance) @ forms.weights.T + forms.shifts).max(axis=1))
    assert 1 < listed.certify(spreads, forms) < 1.02 * truth
    on_grid = grid.certify(spreads, np.column_stack([forms.weights, forms.shifts]))
    assert on_grid == pytest.approx(truth, rel=0.03)


def test_counting_targets_and_slack():
    alike = [beta(1, 1)] * 5
    assert bound(instance_of(*alike, actions=top(2)), 7).model_dump() == {
        "rounds": 18,
        "atom": None,
    }
    assert bound(instance_of(*alike, actions=groups("a", "bcde")), 7).rounds == 28
    assert bound(instance_of(*TWO), {"a": 9}).rounds == 9
    assert bound(instance_of(*TWO), {}).rounds == 0
    rounds = [bound(instance_of(*TWO), 20, slack).rounds for slack in (0.0, 0.1, 0.3, 0.5)]
    assert rounds == sorted(set(rounds), reverse=True)
    assert rounds[-1] == 40
    with pytest.raises(InputError, match="'z'"):
        bound(instance_of(*TWO), {"z": 1})


def test_the_hardest_atom_has_a_strong_prior_and_not_the_lowest_mean():
    assert bound(instance_of(beta(60, 40), beta(500, 500), beta(1, 2)), 10).atom == "b"


def test_independent_parts_do_not_change_the_bound():
    alone = bound(instance_of(*TWO), 20).rounds
    grouped = instance_of(*TWO, *THREE, actions=groups("ab", "cde"))
    assert bound(grouped, 20).rounds == pytest.approx(alone, rel=0.01)
    edges = [
        {"atom": f"{i}{side}", "tail": str(i), "head": str(i + 1)}
        for i in range(30)
        for side in "ab"
    ]
    chain = Instance(
        atoms=[{"name": edge["atom"], "prior": TWO[i % 2]} for i, edge in enumerate(edges)],
        actions={"kind": "paths", "edges": edges, "source": "0", "sink": "30"},
    )
    assert bound(chain, 20).rounds == pytest.approx(alone, rel=0.01)


def test_a_shortcut_past_more_paths_than_can_be_listed():
    ends = [(0, 20), *((i // 2, i // 2 + 1) for i in range(40))]
    edges = [{"atom": str(i), "tail": str(a), "head": str(b)} for i, (a, b) in enumerate(ends)]
    graph = Instance(
        atoms=[{"name": str(i), "prior": beta(1, 9 if i else 1)} for i in range(41)],
        actions={"kind": "paths", "edges": edges, "source": "0", "sink": "20"},
    )
    assert bound(graph, {"0": 1}).rounds > 1000


def test_replies_among_the_best_few_sets_still_give_a_bound(monkeypatch):
    instance = instance_of(*FOUR, *FOUR, actions=sets(*itertools.combinations("abcdefgh", 2)))
    whole = bound(instance, 50).rounds
    monkeypatch.setattr("solvers.schedule.bound.REPLY_WORK", 300)
    assert 200 < bound(instance, 50).rounds <= 1.05 * whole


@pytest.mark.parametrize(
    "priors",
    [
        (coin(0.5), coin(0.5), coin(0.5)),
        (coin(0.9), coin(0.6, 0.7), coin(0.0, 0.1)),
        (coin(0.0, 1.0), coin(1.0), coin(0.0)),
        (beta(1e12, 1e12), beta(1e-6, 1e-6), beta(1e-6, 1e12)),
        (beta(1e12, 1e-6), beta(9e11, 1e11), beta(1e11, 9e11)),
        (beta(0.01, 5), beta(0.5, 0.5), beta(5, 0.01)),
    ],
)
@pytest.mark.parametrize("actions", [top(1), top(2), top(3), sets("a", "ab", "bc")])
def test_extreme_priors_give_a_finite_bound_without_warnings(priors, actions):
    with np.errstate(all="raise", under="ignore"):
        assert 5 <= bound(instance_of(*priors, actions=actions), 5).rounds <= 1e300
