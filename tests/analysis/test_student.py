"""Student's distribution, against SciPy's."""

import numpy as np
from oracle import close
from scipy import stats

from logloss.stats.student import both_tails, upper_quantile

FREEDOM = np.array([1.1, 2, 4.5, 7.99, 8, 9, 13.7, 30, 568, 1e4, 1e7, 1e12, np.nan])


def test_the_quantile():
    assert upper_quantile(FREEDOM) == close(stats.t.isf(0.025, FREEDOM), 1e-13, nan_ok=True)


def test_the_tails_far_and_near():
    sizes = np.array([0, *np.logspace(-10, 1.5, 99), np.inf])
    expected = 2 * stats.t.sf(sizes[:, None], FREEDOM)
    for t, own in zip(sizes, expected, strict=True):
        assert both_tails(np.full(len(FREEDOM), -t), FREEDOM) == close(own, 1e-12, nan_ok=True)
    assert both_tails(*np.broadcast_arrays(sizes[:, None], FREEDOM)) == close(expected, 1e-12, nan_ok=True)
    assert both_tails(np.zeros(1), np.full(1, 9.0)) == 1
