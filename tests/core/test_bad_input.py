"""Bad input in NumPy's and pandas' memory. The cases that every way in shares are in `tests/contract`."""

import pickle
from math import nan

import numpy as np
import pandas as pd
import pytest
from oracle import nats, sound

from logloss import InputError, log_loss


@pytest.mark.parametrize("classes", [None, 3, 12, 200])
def test_the_first_bad_row_is_named_wherever_it_is(classes):
    rows = 1_200_000 // (classes or 1)
    truth, proba = sound(rows, classes)
    for row in (rows - 1, rows // 2 + 5, 17, 0):
        proba[row] = nan
        with pytest.raises(InputError) as caught:
            log_loss(truth, proba)
        assert caught.value.row == row


def test_a_plain_index_pairs_by_position():
    assert log_loss(pd.Series([1, 0], [1, 0]), pd.Series([0.9, 0.2])) == nats(0.9, 0.8)


def test_errors_survive_the_trip_from_a_worker():
    error = pickle.loads(pickle.dumps(InputError("Wrong.", "Fix it.", 3)))
    assert (str(error), isinstance(error, ValueError)) == ("Row 3: Wrong. Fix it.", True)


@pytest.mark.parametrize("width", [2, 5, 10, 300])
def test_a_negative_zero_hides_no_bad_value_and_rounding_is_let_through(width):
    proba = np.zeros((40, width))
    proba[:, 0], proba[3, 1], proba[4, 1] = 1, -0.0, -1e-7
    assert log_loss(np.zeros(40, int), proba) < 1e-15
    proba[5, 0] = 1.01
    with pytest.raises(InputError, match=r"Row 5.*outside"):
        log_loss(np.zeros(40, int), proba)
