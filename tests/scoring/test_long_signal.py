import numpy as np
import pytest

from solvers.budget import Budget
from solvers.game.scoring.fit import fit
from solvers.model.long_signal import LongSignal, lean_view
from solvers.model.priors import BetaPrior
from solvers.model.signals import count_signal
from tests.scoring.oracle import beta, make, see


@pytest.mark.parametrize("shape", [(1, 1), (0.3, 0.4), (3, 2367), (900, 40), (4000, 6000)])
@pytest.mark.parametrize("samples", [25_600, 30_001])
def test_a_long_signal_has_the_bins_of_the_whole_signal(shape, samples):
    rng = np.random.default_rng(0)
    prior = BetaPrior(**beta(*shape))
    long, whole = LongSignal(prior, samples), count_signal(prior, samples)
    on_outcomes = [*rng.choice(whole.mean, 40), *whole.mean[[0, 127, 128, 128, 129, -1]]]
    for edges in np.empty(0), np.sort([-np.inf, np.inf, *rng.random(40), *on_outcomes]):
        np.testing.assert_allclose(long.bins(edges), whole.bins(edges), rtol=1e-9, atol=1e-300)
    assert (long.lowest, long.highest) == (whole.lowest, whole.highest)
    assert long.expectation == pytest.approx(whole.expectation, rel=1e-12)


def test_a_view_too_large_for_memory_gives_nearly_the_value_of_infinite_samples():
    instance = make([beta(30 + i, 170 - i) for i in range(30)])
    view = lean_view(instance, dict.fromkeys(instance.names, 1_000_000))
    terms = instance.family, 12, instance.mask(["a12"])
    found = fit(view, *terms, tolerance=1e-3, budget=Budget())
    limit = fit(see(instance, "infinite"), *terms, tolerance=1e-3, budget=Budget())
    assert all(isinstance(signal, LongSignal) for signal in view.values())
    assert 0.999 * found.upper <= found.value <= limit.upper <= 1.01 * found.value
