import numpy as np
import pytest

from solvers.errors import InputError
from solvers.game import product
from solvers.game.rules.partition import Axis, Binning, Choice, Partition
from tests.game import brute_force
from tests.game.random_games import beta, instance, random_prior

HALVES = Binning(edges=[0.3, 0.5], levels=[0.2, 0.4, 0.7])


def random_rule(rng, bins=(None, HALVES, None)):
    pivot, *axes = (Axis(atom=name, bins=b) for name, b in zip("cab", bins, strict=True))
    choices = [
        Choice(action=action, offset=rng.normal(0, 0.2), weights=rng.uniform(-1, 0, 2).tolist())
        for action in (["c"], ["a", "c"], None, ["c", "d"])
    ]
    width = 10 ** rng.uniform(-3, 0)
    return Partition(kind="partition", pivot=pivot, axes=axes, choices=choices, width=width)


@pytest.mark.parametrize("block", [8, product.BLOCK])
@pytest.mark.parametrize("seed", range(20))
def test_moments_are_those_of_the_decisions_under_any_prior(seed, block, monkeypatch):
    monkeypatch.setattr(product, "BLOCK", block)
    rng = np.random.default_rng(seed)
    rule, world = random_rule(rng), instance([random_prior(rng) for _ in range(4)])
    samples = {"a": 4, "b": 5, "c": 23, "d": 1}
    counts, masses, means = brute_force.states(world, samples)
    view = world.view(samples)
    readings = {name: view[name].mean[counts[:, i]] for i, name in enumerate(view)}
    flow = rule.decide(readings, len(masses)).T * masses
    moments = rule.moments(view)
    assert moments.mass == pytest.approx(flow.sum(axis=1), rel=1e-10, abs=1e-300)
    assert moments.moment == pytest.approx(flow @ means, rel=1e-10, abs=1e-300)


def test_binned_axes_have_exact_moments_for_rates():
    rule = random_rule(np.random.default_rng(1), bins=[HALVES] * 3)
    world = instance([beta(1, 1)] * 4)
    middles = (np.arange(10) + 0.5) / 10  # exact, because the edges are tenths
    rates = np.stack(np.meshgrid(*[middles] * 4), axis=-1).reshape(-1, 4)
    flow = rule.decide(dict(zip("abcd", rates.T, strict=True)), len(rates)).T / len(rates)
    view = world.view(dict.fromkeys("abcd", "infinite"))
    assert rule.moments(view).moment == pytest.approx(flow @ rates)


def test_a_decision_does_not_depend_on_its_batch():
    rng = np.random.default_rng(3)
    rule, readings = random_rule(rng), dict(zip("abc", rng.random((3, 200)), strict=True))
    rule = rule.model_copy(update={"width": 0.3})
    alone = [rule.decide({n: x[i : i + 1] for n, x in readings.items()}, 1) for i in range(200)]
    assert (np.vstack(alone) == rule.decide(readings, 200)).all()


@pytest.mark.parametrize("samples", [100_000, "infinite"])
def test_a_view_that_cannot_be_listed_is_refused(samples):
    rule = random_rule(np.random.default_rng(0), bins=[None] * 3)
    with pytest.raises(InputError, match="axes"):
        rule.moments(instance([beta(1, 1)] * 4).view(dict.fromkeys("abcd", samples)))
