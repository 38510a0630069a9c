"""Bad input gets an error that names the row, the value, the cause and the fix."""

from math import inf, nan

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from contract.cases import Case, Refused
from contract.ways import Arrays, Can
from oracle import sound

from logloss import row_losses

P = [[0.8, 0.2], [0.3, 0.7]]

REFUSED = {
    "NaN": Case([1, 0], [0.5, nan], {}, Refused("missing", row=1)),
    "None": Case([1, 0], [0.5, None], {}, Refused("missing", row=1)),
    "NaN in another class": Case([0, 1], [[0.5, 0.5], [nan, 1]], {}, Refused("class 0.*missing", row=1)),
    "NaN logit": Case([0, 1], [[0.5, 0.5], [nan, 1]], {"logits": True}, Refused("logit.*missing", row=1)),
    "NaN binary logit": Case([0, 1], [0.5, nan], {"logits": True}, Refused("missing", row=1)),
    "masked": Case([1, 0], np.ma.array([0.5, 0.5], mask=[0, 1]), {}, Refused("missing", row=1), Can.SHAPES),
    "masked truth": Case(
        np.ma.array([1, 0], mask=[0, 1]), [0.5, 0.5], {}, Refused("truth is missing", row=1), Can.SHAPES
    ),
    "NaN truth": Case([1, nan], [0.5, 0.5], {}, Refused("truth is missing", row=1)),
    "NaN among text": Case(["no", nan, "yes"], [0.5] * 3, {}, Refused("truth is missing", row=1)),
    "pandas NA": Case(pd.array([True, None]), [0.5, 0.5], {}, Refused("missing", row=1)),
    "missing category": Case(pd.Categorical(["no", None, "yes"]), [0.5] * 3, {}, Refused("missing", row=1)),
    "polars null": Case([1, 0], pl.Series([0.5, None]), {}, Refused("missing", row=1)),
    "null list": Case([1, 0], pa.array([[0.5, 0.5], None]), {}, Refused("missing", row=1), Can.LISTS),
    "NaN share": Case([[1, 0], [nan, 1]], P, {}, Refused("missing", row=1)),
    "text": Case([1, 0], ["0.5", "high"], {}, Refused("'high', not a number", row=1)),
    "ragged": Case([1, 0], [[0.5, 0.5], [1.0]], {}, Refused("number of values", row=1), Can.OBJECTS),
    "ragged lists": Case(
        [1, 0], pa.array([[0.5, 0.5], [1.0]]), {}, Refused("1 values", row=1), Can.LISTS | Can.ALL_ROWS
    ),
    "complex": Case([1, 0], [0.5j, 0.5], {}, Refused("real numbers"), Can.SHAPES),
    "scalar": Case(1, 0.5, {}, Refused("each row"), Can.OBJECTS),
    "lengths": Case([1, 0, 1], [0.5, 0.5], {}, Refused("3 rows.*2"), Can.SHAPES),
    "transposed": Case([1, 0, 1], np.full((2, 3), 0.5), {}, Refused("transposed"), Can.SHAPES),
    "empty": Case([], [], {}, Refused("no rows")),
    "three axes": Case([[0, 1, 1]], [[[0.5, 0.5]]], {}, Refused("shape"), Can.SHAPES),
    "margins": Case([1, 0], [0.5, -1.5], {}, Refused("-1.5", "logits=True", row=1)),
    "barely out": Case([1, 0], [0.5, 1.00001], {}, Refused("1.00001", row=1)),
    "percentages": Case([1, 0], [90.0, 20.0], {}, Refused("percentages", row=0)),
    "percent rows": Case([1, 0], [[90, 10], [20, 80]], {}, Refused("percentages", row=0)),
    "out in another class": Case([0, 0], [[1, 0, 0], [0.6, 0.6, -0.2]], {}, Refused("class 2.*-0.2", row=1)),
    "row sum": Case([0, 1], [[0.5, 0.5], [0.5, 0.47]], {}, Refused("0.97", "renormalize=True", row=1)),
    "nothing to rescale": Case([0, 1], [[1, 1], [0, 0]], {"renormalize": True}, Refused("sum to 0", row=1)),
    "negative score": Case([0, 1], [[1, 1], [2, -1]], {"renormalize": True}, Refused("-1", row=1)),
    "impossible": Case([0, 1], [[0, 0], [-inf, -inf]], {"logits": True}, Refused("Every logit", row=1)),
    "several labels": Case([[1, 0], [1, 1]], P, {}, Refused(fix="multilabel=True", row=1)),
    "several labels, one column": Case([[1, 0], [1, 1]], [0.5, 0.5], {}, Refused(fix="multilabel=True", row=1)),
    "multilabel 2": Case([[1, 0], [1, 2]], P, {"multilabel": True}, Refused("2.*ignore", row=1)),
    "multilabel labels": Case([1, 0], P, {"multilabel": True}, Refused("shape")),
    "share above 1": Case([0.5, 1.5], [0.5, 0.5], {}, Refused("1.5", row=1)),
    "swapped": Case([0.9, 0.2], [1.0, 0.0], {}, Refused("swapped")),
    "swapped integers": Case([0.9, 0.2], [2, 0], {}, Refused("swapped")),
    "swapped matrices": Case(P, [[1.0, 0], [0, 1]], {}, Refused("swapped")),
    "swapped with labels": Case(P, [0, 1], {}, Refused("swapped")),
    "swapped with three classes": Case([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], [0, 2], {}, Refused("swapped")),
    "swapped logits": Case([[2.5, -1.2, 0.3], [0.1, 0.3, 3.6]], [0, 2], {"logits": True}, Refused("swapped")),
    "swapped binary logits": Case([2.5, -1.2], [1.0, 0.0], {"logits": True}, Refused("swapped", row=0)),
    "index": Case(
        pd.Series([1, 0], [7, 3]), pd.Series([0.2, 0.9], [3, 7]), {}, Refused("index", "reindex", row=0), Can.OBJECTS
    ),
    "weights' index": Case(
        pd.Series([1, 0], [7, 3]),
        [0.5, 0.5],
        {"sample_weight": pd.Series([1, 2], [3, 7])},
        Refused("index", "reindex", row=0),
        Can.OBJECTS,
    ),
    "NaN weight": Case([1, 0], [0.5, 0.5], {"sample_weight": [1, nan]}, Refused("weight", row=1)),
    "infinite weight": Case([1, 0], [0.5, 0.5], {"sample_weight": [inf, 1]}, Refused("weight is inf", row=0)),
    "too few weights": Case([1, 0], [0.5, 0.5], {"sample_weight": [1]}, Refused("weight"), Can.SHAPES),
    "eps": Case([1, 0], [0.5, 0.5], {"eps": 0.7}, Refused(fix="eps=")),
    "unknown tool": Case([1, 0], [0.5, 0.5], {"like": "excel"}, Refused("sklearn")),
    "conflict": Case([1, 0], [0.5, 0.5], {"labels": [0, 1], "classes": [0, 1]}, Refused("only one"), Can.KEYWORDS),
}

# Each row has a loss, but together they have no mean.
NO_MEAN = {
    "no weight": Case([1, 1], [0.0, 0.0], {"sample_weight": [0, 0]}, Refused("positive")),
    "negative weight": Case([1, 1], [0.0, 0.0], {"sample_weight": [1, -2]}, Refused("positive")),
    "too much weight": Case([1, 1], [0.0, 0.0], {"sample_weight": [1e308, 1e308]}, Refused("finite")),
    "all ignored": Case([1, 1], [0.0, 0.0], {"ignore": 1}, Refused("all are ignored")),
    "infinity less infinity": Case([1, 1], [0.0, 0.0], {"sample_weight": [2, -1], "eps": 0}, Refused("both signs")),
}

CASES = REFUSED | NO_MEAN


@pytest.mark.cases(CASES)
def test_bad_input(way, case):
    case.check(way)


@pytest.mark.parametrize("name", REFUSED)
def test_row_losses_refuses_alike(name, request):
    case = REFUSED[name]
    case.outcome.check(Arrays(request), lambda: row_losses(case.truth, case.proba, **case.options))


def test_the_first_bad_row_is_named(way):
    truth, proba = sound(3000, 3)
    proba[[1700, 2900], 1] = 1.5
    Refused("1.5", row=1700).check(way, lambda: way.evaluate(truth, proba))
