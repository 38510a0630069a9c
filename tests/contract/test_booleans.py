"""A true boolean is 1 whatever its byte holds. Pillow's masks, for one, hold 255."""

import numpy as np
import pytest
from contract.ways import Can
from oracle import close, exact, sound

from logloss import log_loss

TRUTH, PROBA = sound(100)
KEPT = np.arange(100) % 3 > 0

pytestmark = pytest.mark.needs(Can.BYTES)


def odd_bytes(flags):
    """Return booleans whose true bytes are 255, with a 1 and a 2 among them now and then."""
    return (np.resize(np.uint8([255, 255, 1, 255, 2]), flags.shape) * (flags > 0)).view(bool)


@pytest.mark.parametrize("form", ["one column", "two columns", "one-hot"])
def test_truth(way, form):
    truth = np.eye(2)[TRUTH] if form == "one-hot" else TRUTH
    proba = PROBA if form == "one column" else np.column_stack([1 - PROBA, PROBA])
    assert way.evaluate(odd_bytes(truth), proba).log_loss == close(exact(TRUTH, proba))


def test_weights(way):
    assert way.evaluate(TRUTH, PROBA, sample_weight=odd_bytes(KEPT)).log_loss == close(exact(TRUTH, PROBA, KEPT))


@pytest.mark.needs(Can.SUMMARY)
def test_total_weight(way):
    assert way.evaluate(TRUTH, PROBA, sample_weight=np.full(100, 255, np.uint8).view(bool)).weight == 100


def test_predictions(way):
    assert way.evaluate(TRUTH, odd_bytes(KEPT)).log_loss == close(exact(TRUTH, KEPT))


@pytest.mark.needs(Can.SUMMARY)
def test_keys(way):
    found, expected = (way.evaluate(TRUTH, PROBA, by=keys, cluster=keys) for keys in (odd_bytes(KEPT), KEPT))
    assert {key: group.rows for key, group in found.groups.items()} == {False: 34, True: 66}
    assert found.stderr == close(expected.stderr)


def test_the_weighted_sum():
    weights = np.full(100, 255, np.uint8).view(bool)
    assert log_loss(TRUTH, PROBA, sample_weight=weights, normalize=False) == close(100 * exact(TRUTH, PROBA))
