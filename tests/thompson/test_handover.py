import numpy as np
import pytest
from scipy import special, stats

from solvers.model.instance import Instance
from solvers.thompson import leads
from solvers.thompson.handover import HandoverTask, _Errors, handover
from solvers.thompson.sampling import prior_rates, thompson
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

INSTANCES = [
    instance_of(*THREE),
    instance_of(beta(12, 3000), beta(40, 9000), beta(3, 900)),
    instance_of(beta(0.5, 0.5), coin(0.2, 0.7), coin(0.2, 0.7)),
    instance_of(*FIVE, actions=top(2)),
    instance_of(*FIVE[:4], coin(0.1, 0.9), actions=top(3)),
    instance_of(*FIVE, actions=groups("ac", "bde")),
    instance_of(*FOUR, actions=sets("a", "ab", "bc", "cd")),
    instance_of(*FIVE, actions=paths("st", "su", "ut", "su", "ut")),
]


def answer(instance, slack=0.0, **counts):
    return handover(HandoverTask(instance=instance, slack=slack, counts=counts))


def least_gap(instance, played, rates):
    actions = instance.family.listed
    return min(
        (rates[told] @ (action * 1.0 - actions[(actions != action).any(axis=1)]).T)
        .mean(axis=0)
        .min()
        for action in actions
        if (told := (played == action).all(axis=1)).any()
    )


def test_two_uniform_arms_need_two_samples_each():
    instance = instance_of(beta(1, 1), beta(1, 1))
    assert answer(instance).samples == 2
    assert answer(instance).confidence == 1
    assert answer(instance, a=2, b=2).certified
    assert answer(instance, a=1, b=9).certified
    assert not answer(instance, b=3).certified


@pytest.mark.parametrize("instance", INSTANCES[:6])
def test_quadrature_bounds_every_chance_and_lead_from_below(instance):
    found = leads.by_quadrature(instance, 0.0)
    rates = prior_rates(instance.atoms, 200_000, np.random.default_rng(0))
    best = instance.family.best(rates)
    for action in instance.family.listed:
        won = rates[(best == action).all(axis=1)]
        for (own, rival), lead, log_chance in zip(
            found.atoms, found.lead, found.log_chance, strict=True
        ):
            if action[own] and not action[rival]:
                ahead = won[:, own] - won[:, rival]
                assert lead < ahead.mean() + 4 * ahead.std() / len(won) ** 0.5
                assert np.exp(log_chance) * len(rates) < len(won) + 4 * len(won) ** 0.5


@pytest.mark.parametrize("instance", INSTANCES)
def test_thompson_sampling_is_bic_from_the_certified_count(instance):
    """Even when the atom that looks best gets many more samples."""
    samples, rng = answer(instance).samples, np.random.default_rng(1)
    assert answer(instance, **dict.fromkeys(instance.names, samples)).certified
    assert not answer(instance, **dict.fromkeys(instance.names, samples - 1)).certified
    rates = prior_rates(instance.atoms, 50_000, rng)
    trials = np.full(rates.shape, samples)
    successes = rng.binomial(trials, rates)
    more = 1000 * samples * instance.family.best(instance.posterior_means(successes, trials))
    played = thompson(instance, successes + rng.binomial(more, rates), trials + more, rng)
    assert least_gap(instance, played, rates) > 0


def test_a_count_at_which_thompson_sampling_is_not_bic_is_refused():
    instance, rng = instance_of(*TWO), np.random.default_rng(2)
    rates = prior_rates(instance.atoms, 50_000, rng)
    played = thompson(instance, rng.binomial(3, rates), np.full(rates.shape, 3), rng)
    assert least_gap(instance, played, rates) < -0.1
    assert not answer(instance, a=3, b=3).certified


@pytest.mark.parametrize("shapes", [(0.2, 0.3), (1, 1), (2, 60), (60, 2), (12, 3000)])
@pytest.mark.parametrize("count", [0, 5, 300])
def test_the_transform_of_the_error_is_bounded_from_above(shapes, count):
    """The exact value is a mixture of confluent hypergeometric functions."""
    alpha, rest = shapes
    hits, size = np.arange(count + 1), alpha + rest + count
    masses = stats.betabinom(count, alpha, rest).pmf(hits)
    errors = _Errors([instance_of(beta(*shapes)).atoms[0].prior])
    row = leads.Leads(np.zeros((1, 1), dtype=int), np.zeros(1), np.zeros(1), 1.0)
    for tilt in (0.3, 3.0, 30.0, 200.0):
        claimed = errors._log_transform(row, np.array([count]), np.array([[tilt]])).item()
        for signed in (tilt, -tilt):
            given = special.hyp1f1(alpha + hits, size, signed)
            exact = masses @ (given * np.exp(-signed * (alpha + hits) / size))
            assert np.log(exact) <= claimed + 1e-9


def test_identical_atoms_need_no_more_samples_than_their_leads_suggest():
    atoms = [{"name": str(i), "prior": beta(2, 3)} for i in range(80)]
    assert 30 < answer(Instance(atoms=atoms, actions=top(3))).samples < 100


def test_slack_lowers_the_count():
    counts = [answer(instance_of(*FOUR), slack).samples for slack in (0.0, 0.05, 0.2, 1.0)]
    assert counts == sorted(set(counts), reverse=True)
    assert counts[-1] == 0


def test_actions_that_are_never_best_are_skipped():
    assert answer(instance_of(coin(0.6, 0.9), coin(0.5, 0.8), coin(0.1, 0.2))).samples > 0


def test_an_action_that_is_very_rarely_best_is_certified_without_sampling():
    found = answer(instance_of(beta(300, 200), beta(200, 300)))  # a chance of 1e-10
    assert found.confidence == 1
    assert 10_000 < found.samples < 10_000_000


def test_what_cannot_be_certified_is_declined_with_a_reason():
    rare = instance_of(beta(300, 200), beta(200, 300), actions=sets("a", "b"))
    many = Instance(
        atoms=[{"name": str(i), "prior": beta(1, 1)} for i in range(400)],
        actions=sets(*([str(i)] for i in range(400))),
    )
    tied = instance_of(coin(0.5), coin(0.4, 0.5), beta(1, 1))
    for instance in (rare, many, instance_of(beta(9e11, 1e11), beta(1e11, 9e11))):
        found = answer(instance, **dict.fromkeys(instance.names, 10**7))
        assert (found.samples, found.certified) == (None, False)
        assert found.reason
    assert answer(tied).samples != 0
