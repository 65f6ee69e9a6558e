"""Regions, and the rule that plans run on small lists, against a list of all states."""

import math
from itertools import product

import numpy as np
import pytest

from solvers.game.rules.ranking import Ranking
from solvers.schedule.plan import Region
from solvers.schedule.regions import Population
from tests.schedule.instances import beta, coin, instance_of

INSTANCE = instance_of(beta(2, 3), coin(0.0, 0.5, 1.0), beta(1, 1), beta(4, 1))
SEES = {"a": 2, "b": 3, "c": 2}


def cells():
    """Every run, to the half count and the quarter of the coin, with its mass and means."""
    view = INSTANCE.view(SEES)
    places = [np.arange(0.25, SEES[name] + 1, 0.5) for name in "abc"]
    for share, *place in product([0.125, 0.375, 0.625, 0.875], *places):
        own = [(view[name], int(at)) for name, at in zip("abc", place, strict=True)]
        mass = math.prod(signal.mass[count] for signal, count in own) / 32
        means = [*(signal.mean[count] for signal, count in own), 0.8]
        yield share, dict(zip("abc", place, strict=True)), mass, np.array(means)


def holds(region, share, place):
    inside = all(w.low <= place[name] < w.high for name, w in region.windows.items())
    return inside and math.log(share) < region.log_share


def random_region(rng):
    lows = {name: int(rng.integers(3)) / 2 for name in SEES if rng.random() < 0.7}
    windows = {
        n: {"low": low, "high": low + int(rng.integers(1, 6)) / 2} for n, low in lows.items()
    }
    return Region(log_share=math.log(rng.choice([0.25, 0.75, 1, 1])), windows=windows)


def random_rule(rng, names):
    scales = [{"atom": name, "edges": [0.3, 0.55], "levels": [-2, 0, 3]} for name in names]
    scorings = [
        {
            "odds": odds,
            "weights": rng.integers(-3, 4, (2, len(names))).tolist(),
            "offsets": rng.integers(-3, 4, 2).tolist(),
        }
        for odds in (1.0, 0.25)
    ]
    actions = [["a"], ["d"]]
    return Ranking(kind="ranking", scales=scales, actions=actions, scorings=scorings, may_pass=True)


@pytest.mark.parametrize("seed", range(40))
def test_a_rule_has_the_same_moments_on_the_parts_as_on_the_runs(seed):
    rng = np.random.default_rng(seed)
    region, *others = (random_region(rng) for _ in range(1 + seed % 3))
    rule = random_rule(rng, rng.choice(list(SEES), rng.integers(1, 3), replace=False).tolist())
    expected = np.zeros((2, 5))
    for share, place, mass, means in cells():
        if holds(region, share, place) and not any(holds(o, share, place) for o in others):
            (sent,) = rule.decide(dict(zip("abcd", means[:, None], strict=True)), 1)
            expected += mass * np.outer(sent, [1, *means])
    for reads in None, rule.reads:
        found = np.zeros((2, 5))
        for part in Population(INSTANCE, SEES).inside(region, others, reads):
            sent = rule.moments(part.view)
            found += math.exp(part.log_mass) * np.column_stack([sent.mass, sent.moment])
        assert found == pytest.approx(expected, abs=1e-14)


def test_a_mass_that_no_double_holds_is_kept_as_a_logarithm():
    instance = instance_of(*[beta(500, 500)] * 3)
    zeros = Region(log_share=0.0, windows={name: {"low": 0.0, "high": 1.0} for name in "abc"})
    (part,) = Population(instance, dict.fromkeys("abc", 10_000)).inside(zeros)
    assert part.log_mass == pytest.approx(3 * instance.atoms[0].prior.log_zeros(10_000))
    assert part.log_mass < -3000
    assert part.view["a"].expectation == pytest.approx(500 / 11_000)
