"""Bad input gets an error that names the row, the value, the cause and the fix."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracle import nats, sound

from logloss import InputError, evaluate, log_loss, row_losses

nan, inf = math.nan, math.inf
P = [[0.8, 0.2], [0.3, 0.7]]

REFUSED = {
    "NaN": ([1, 0], [0.5, nan], {}, "Row 1.*missing"),
    "None": ([1, 0], [0.5, None], {}, "Row 1.*missing"),
    "NaN in another class": ([0, 1], [[0.5, 0.5], [nan, 1]], {}, "Row 1.*class 0.*missing"),
    "NaN logit": ([0, 1], [[0.5, 0.5], [nan, 1]], {"logits": True}, "Row 1.*logit.*missing"),
    "NaN binary logit": ([0, 1], [0.5, nan], {"logits": True}, "Row 1.*missing"),
    "masked": ([1, 0], np.ma.array([0.5, 0.5], mask=[0, 1]), {}, "Row 1.*missing"),
    "masked truth": (np.ma.array([1, 0], mask=[0, 1]), [0.5, 0.5], {}, "Row 1.*truth is missing"),
    "NaN truth": ([1, nan], [0.5, 0.5], {}, "Row 1.*truth is missing"),
    "NaN among text": (["a", nan, "b"], [0.5] * 3, {}, "Row 1.*truth is missing"),
    "pandas NA": (pd.array([True, None]), [0.5, 0.5], {}, "Row 1.*missing"),
    "missing category": (pd.Categorical(["a", None, "b"]), [0.5] * 3, {}, "Row 1.*missing"),
    "polars null": ([1, 0], pl.Series([0.5, None]), {}, "Row 1.*missing"),
    "null list": ([1, 0], pa.array([[0.5, 0.5], None]), {}, "Row 1.*missing"),
    "NaN share": ([[1, 0], [nan, 1]], P, {}, "Row 1.*missing"),
    "text": ([1, 0], ["0.5", "high"], {}, "Row 1.*'high', not a number"),
    "ragged": ([1, 0], [[0.5, 0.5], [1.0]], {}, "Row 1.*number of values"),
    "ragged lists": ([1, 0], pa.array([[0.5, 0.5], [1.0]]), {}, "Row 1.*1 values"),
    "complex": ([1, 0], [0.5j, 0.5], {}, "real numbers"),
    "scalar": (1, 0.5, {}, "each row"),
    "lengths": ([1, 0, 1], [0.5, 0.5], {}, "3 rows.*2"),
    "transposed": ([1, 0, 1], np.full((2, 3), 0.5), {}, "transposed"),
    "empty": ([], [], {}, "no rows"),
    "three axes": ([[0]], [[[0.5, 0.5]]], {}, "logits=True"),
    "margins": ([1, 0], [0.5, -1.5], {}, "Row 1.*-1.5.*logits=True"),
    "barely out": ([1, 0], [0.5, 1.00001], {}, "Row 1.*1.00001"),
    "percentages": ([1, 0], [90.0, 20.0], {}, "Row 0.*percentages"),
    "percent rows": ([1, 0], [[90, 10], [20, 80]], {}, "percentages"),
    "out in another class": ([0, 0], [[1, 0, 0], [0.6, 0.6, -0.2]], {}, "Row 1.*class 2.*-0.2"),
    "row sum": ([0, 1], [[0.5, 0.5], [0.5, 0.47]], {}, "Row 1.*0.97.*renormalize=True"),
    "nothing to rescale": ([0, 1], [[1, 1], [0, 0]], {"renormalize": True}, "Row 1.*sum to 0"),
    "negative score": ([0, 1], [[1, 1], [2, -1]], {"renormalize": True}, "Row 1.*-1"),
    "impossible": ([0, 1], [[0, 0], [-inf, -inf]], {"logits": True}, "Row 1.*Every logit"),
    "several labels": ([[1, 0], [1, 1]], P, {}, "Row 1.*multilabel=True"),
    "several labels, one column": ([[1, 0], [1, 1]], [0.5, 0.5], {}, "Row 1.*multilabel=True"),
    "multilabel 2": ([[1, 0], [1, 2]], P, {"multilabel": True}, "Row 1.*2.*ignore"),
    "multilabel labels": ([1, 0], P, {"multilabel": True}, "shape"),
    "share above 1": ([0.5, 1.5], [0.5, 0.5], {}, "Row 1.*1.5"),
    "swapped": ([0.9, 0.2], [1.0, 0.0], {}, "swapped"),
    "swapped integers": ([0.9, 0.2], [2, 0], {}, "swapped"),
    "swapped matrices": (P, [[1.0, 0], [0, 1]], {}, "swapped"),
    "swapped with labels": (P, [0, 1], {}, "swapped"),
    "swapped with three classes": ([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], [0, 2], {}, "swapped"),
    "swapped logits": ([[2.5, -1.2, 0.3], [0.1, 0.3, 3.6]], [0, 2], {"logits": True}, "swapped"),
    "swapped binary logits": ([2.5, -1.2], [1.0, 0.0], {"logits": True}, "swapped"),
    "index": (pd.Series([1, 0], [7, 3]), pd.Series([0.2, 0.9], [3, 7]), {}, "index.*reindex"),
    "weights' index": (pd.Series([1, 0], [7, 3]), [0.5, 0.5], {"sample_weight": pd.Series([1, 2], [3, 7])}, "index"),
    "NaN weight": ([1, 0], [0.5, 0.5], {"sample_weight": [1, nan]}, "Row 1.*weight"),
    "infinite weight": ([1, 0], [0.5, 0.5], {"sample_weight": [inf, 1]}, "Row 0.*weight is inf"),
    "too few weights": ([1, 0], [0.5, 0.5], {"sample_weight": [1]}, "weights"),
    "eps": ([1, 0], [0.5, 0.5], {"eps": 0.7}, "eps="),
    "unknown tool": ([1, 0], [0.5, 0.5], {"like": "excel"}, "sklearn"),
    "conflict": ([1, 0], [0.5, 0.5], {"labels": [0, 1], "classes": [0, 1]}, "only one"),
}


@pytest.mark.parametrize("name", REFUSED)
@pytest.mark.parametrize("score", [log_loss, row_losses, evaluate])
def test_refused(name, score):
    truth, proba, options, words = REFUSED[name]
    with pytest.raises(InputError, match=words):
        score(truth, proba, **options)


@pytest.mark.parametrize("score", [log_loss, evaluate])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sample_weight": [0, 0]}, "positive"),
        ({"sample_weight": [1, -2]}, "positive"),
        ({"sample_weight": [1e308, 1e308]}, "finite"),
        ({"ignore": 1}, "all are ignored"),
        ({"sample_weight": [2, -1], "eps": 0}, "both signs"),
    ],
)
def test_a_mean_that_does_not_exist(score, options, words):
    with pytest.raises(InputError, match=words):
        score([1, 1], [0.0, 0.0], **options)


@pytest.mark.parametrize("classes", [None, 3, 12, 200])
def test_the_first_bad_row_is_named_wherever_it_is(classes):
    rows = 1_200_000 // (classes or 1)
    truth, proba = sound(rows, classes)
    for row in (rows - 1, rows // 2 + 5, 17, 0):
        proba[row] = nan
        with pytest.raises(InputError) as caught:
            log_loss(truth, proba)
        assert caught.value.row == row


def test_rounding_is_scored_as_given():
    assert log_loss([0, 1], [[0.49, 0.49], [0.51, 0.51]]) == nats(0.49, 0.51)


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
