"""Signals and windows, against scipy and direct sums."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from solvers.model.priors import BetaPrior, DiscretePrior
from solvers.model.signals import count_signal, reading, signal_of
from solvers.model.windows import window
from tests.schedule.instances import beta, coin


@pytest.mark.parametrize(
    ("a", "b", "samples"), [(1, 1, 5), (0.001, 0.002, 40), (47, 12198, 20_000), (1e5, 3, 300)]
)
def test_counts_of_a_beta_atom_are_beta_binomial(a, b, samples):
    signal = count_signal(BetaPrior(**beta(a, b)), samples)
    counts = np.arange(samples + 1)
    expected = stats.betabinom(samples, a, b).logpmf(counts)
    kept = len(signal.mean)
    assert signal.log_mass == pytest.approx(expected[:kept], abs=1e-7)
    assert (expected[kept:] < -745).all()
    assert signal.mean == pytest.approx((a + counts[:kept]) / (a + b + samples))


def test_counts_of_a_discrete_atom_are_a_mixture_of_binomials():
    values, counts = np.array([0.0, 0.3, 1.0]), np.arange(8)
    joint = stats.binom.pmf(counts[:, None], 7, values) / 3
    signal = count_signal(DiscretePrior(**coin(*values.tolist())), 7)
    assert signal.mass == pytest.approx(joint.sum(axis=1))
    assert signal.moment == pytest.approx(joint @ values)


@pytest.mark.parametrize(
    "prior",
    [
        BetaPrior(**beta(1e-3, 1e9)),
        BetaPrior(**beta(1e9, 1e9)),
        BetaPrior(**beta(3, 1e-3)),
        DiscretePrior(**coin(0.4)),
        DiscretePrior(**coin(0.0, 0.001, 0.999)),
    ],
)
@pytest.mark.parametrize("samples", [0, 1, 1_000_000])
def test_the_posterior_mean_averages_to_the_prior_mean(prior, samples):
    signal = count_signal(prior, samples)
    assert signal.expectation == pytest.approx(prior.mean, rel=1e-10)
    assert prior.log_zeros(samples) == pytest.approx(signal.log_mass[0], rel=1e-9, abs=1e-9)
    counts = np.arange(min(len(signal.mean), 50))
    assert (reading(prior, samples, counts) == signal.mean[counts]).all()


def test_bins_of_a_rate_keep_relative_accuracy_in_the_tail():
    mass, moment = signal_of(BetaPrior(**beta(1, 200)), "infinite").bins(np.array([0.5]))
    assert mass[1] == pytest.approx(0.5**200, rel=1e-10, abs=0)
    assert moment[1] / mass[1] == pytest.approx(0.5 + 0.5 / 201)


@pytest.mark.parametrize(("a", "b"), [(0.01, 0.1), (0.1, 0.01), (1e-3, 1e9), (3, 1e9)])
def test_bins_of_a_rate_add_up_at_edges_next_to_zero_and_one(a, b):
    accuracy = 1e-7 if b > 1e8 else 1e-12  # what scipy has at such shapes
    edges = np.array([1e-300, 1e-40, 1e-17, 3e-9, 1e-7, 0.5, 1 - 1e-15])
    mass, moment = signal_of(BetaPrior(**beta(a, b)), "infinite").bins(edges)
    assert mass[:-1].cumsum() == pytest.approx(stats.beta(a, b).cdf(edges), rel=accuracy)
    assert (mass.sum(), moment.sum() * (a + b) / a) == pytest.approx((1, 1), rel=accuracy)


@pytest.mark.parametrize("seed", range(30))
def test_a_window_is_the_signal_given_its_span(seed):
    rng = np.random.default_rng(seed)
    prior = BetaPrior(**beta(*rng.uniform(0.5, 300, 2).tolist()))
    samples = int(rng.choice([3, 40, 5000]))
    low, high = np.sort(rng.uniform(0, samples + 1, 2)).tolist()
    low, high = (0.0 if seed % 3 == 0 else low), (math.inf if seed % 4 == 0 else high)
    counts = np.arange(samples + 1)
    kept = np.minimum(high, counts + 1) - np.maximum(low, counts)
    counts, kept = counts[kept > 0], kept[kept > 0]
    logs = stats.betabinom(samples, prior.alpha, prior.beta).logpmf(counts) + np.log(kept)
    mean = np.exp(logs - logsumexp(logs)) @ prior.posterior_mean(counts, samples)
    signal = window(prior, samples, (low, high))
    assert signal.log_probability == pytest.approx(logsumexp(logs), abs=1e-8)
    assert signal.expectation == pytest.approx(mean, rel=1e-10)
    assert [signal.mass.sum(), signal.moment.sum()] == pytest.approx([1, mean], rel=1e-10)


def test_a_window_of_impossible_counts_has_no_mass():
    prior = DiscretePrior(**coin(0.0, 1.0))
    assert window(prior, 5000, (1.0, 5000.0)).log_probability == -math.inf
    assert window(prior, 5000, (1.0, 5000.5)).log_probability == pytest.approx(math.log(0.25))
