import numpy as np
import pytest

from solvers.intervals import tally, tally_by


def test_student_intervals_hold_together_at_their_level():
    rng = np.random.default_rng(0)
    misses = 0
    for _ in range(1000):
        found = tally(rng.normal(size=(40, 10))).student(0.9)
        misses += ((found.lower > 0) | (found.upper < 0)).any()
    assert 60 < misses < 130


def test_bernstein_intervals_cover_a_value_that_was_never_seen():
    found = tally(np.zeros((200, 1))).bernstein(1.0).at(0)
    assert found.estimate == 0
    assert (1 - found.upper) ** 200 < 0.01


def test_conditional_means_add_over_batches_and_rare_groups_are_unbounded():
    rng = np.random.default_rng(1)
    groups, values = np.append(rng.integers(2, size=199), 2), rng.random((200, 3))
    both = tally_by(groups[:50], 4, values[:50]) + tally_by(groups[50:], 4, values[50:])
    assert both.mean[1] == pytest.approx(values[groups == 1].mean(axis=0))
    assert both.variance[0] == pytest.approx(values[groups == 0].var(axis=0, ddof=1))
    found = both.student()
    assert np.isfinite(found.upper[:2]).all()
    assert np.isinf(found.upper[2:]).all()
    assert found.clipped(0, 1).at(3, 0).upper == 1
