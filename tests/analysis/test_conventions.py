"""`like=` against values recorded from each tool, and against the tools that are installed."""

import json
from pathlib import Path

import numpy as np
import pytest
from oracle import sound
from sklearn import metrics

from logloss import Tally, evaluate, log_loss

RECORDED = [json.loads(line) for line in Path(__file__).with_name("recorded.jsonl").read_text().splitlines()]


def agrees(value, single):
    return pytest.approx(float(value), **({"rel": 1e-5, "abs": 1e-7} if single else {"rel": 1e-9, "abs": 1e-15}))


@pytest.mark.parametrize("like", sorted({case["like"] for case in RECORDED}))
def test_recorded_values(like):
    for case in (case for case in RECORDED if case["like"] == like):
        arguments = case["y_true"], np.array(case["y_proba"], case["dtype"])
        expected = agrees(case["value"], case["dtype"] == "float32" or like == "xgboost")
        assert log_loss(*arguments, sample_weight=case["sample_weight"], like=like) == expected, case
        assert Tally(like=like).update(*arguments, case["sample_weight"]).summary().log_loss == expected, case


@pytest.fixture(params=[(None, False), (None, True), (4, False), (4, True)], ids=str)
def data(request):
    """Confident predictions, some of them certain and wrong, so that each tool's guard is used."""
    classes, weighted = request.param
    truth, proba = sound(70_000, classes, concentration=0.02)
    truth[:50] = truth[50:100]
    return truth, proba, np.random.default_rng(0).uniform(0.5, 3, len(truth)) if weighted else None


@pytest.mark.filterwarnings("ignore::UserWarning:sklearn")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_scikit_learn(data, dtype):
    truth, proba, weights = data[0], data[1].astype(dtype), data[2]
    theirs = metrics.log_loss(truth, proba, sample_weight=weights)
    assert evaluate(truth, proba, sample_weight=weights, like="sklearn").log_loss == agrees(theirs, dtype is np.float32)


def test_pytorch(data):
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    truth, proba, weights = (None if array is None else torch.tensor(array) for array in data)
    if proba.ndim == 1:
        theirs = functional.binary_cross_entropy(proba, truth.double(), weights)
    else:
        proba = proba.clamp(min=1e-80)
        rows = functional.nll_loss(proba.log(), truth, reduction="none")
        theirs = rows.mean() if weights is None else rows @ weights / weights.sum()
    assert log_loss(truth, proba, sample_weight=weights, like="torch") == agrees(theirs, False)


def test_pytorch_with_soft_truth_multilabel_and_logits():
    torch = pytest.importorskip("torch")
    functional, random = torch.nn.functional, torch.Generator().manual_seed(0)
    truth, logits, weights = (torch.rand(*shape, generator=random).double() for shape in ((90, 3), (90, 3), (90,)))
    logits = (logits - 0.5) * 300
    options = {"like": "torch", "multilabel": True, "sample_weight": weights}
    theirs = functional.binary_cross_entropy(logits.sigmoid(), truth, weights[:, None])
    assert evaluate(truth, logits.sigmoid(), **options).log_loss == agrees(theirs, False)
    theirs = functional.binary_cross_entropy_with_logits(logits, truth, weights[:, None])
    assert log_loss(truth, logits, logits=True, **options) == agrees(theirs, False)
    shares = truth.softmax(1)
    assert log_loss(shares, logits, logits=True, like="torch") == agrees(
        functional.cross_entropy(logits, shares), False
    )


def test_xgboost(data):
    xgboost = pytest.importorskip("xgboost")
    truth, proba, weights = data
    # With a raw objective and no trees, the margin is the prediction that the metric sees.
    rows = xgboost.DMatrix(
        np.zeros((len(truth), 1)),
        truth,
        weight=weights,
        base_margin=proba if proba.ndim == 1 else np.log(proba + 1e-300),
    )
    task = {"objective": "reg:squarederror", "eval_metric": "logloss"}
    task = task if proba.ndim == 1 else {"objective": "multi:softprob", "num_class": 4}
    booster = xgboost.train(task, rows, 0)
    theirs = booster.eval(rows).rpartition(":")[2]
    assert log_loss(truth, booster.predict(rows), sample_weight=weights, like="xgboost") == agrees(theirs, True)


def test_lightgbm(data):
    lightgbm = pytest.importorskip("lightgbm")
    truth, proba, weights = data
    weights = None if weights is None else weights.astype(np.float32)
    task = {"metric": "binary_logloss"} if proba.ndim == 1 else {"metric": "multi_logloss", "num_class": 4}
    rows = lightgbm.Dataset(np.arange(len(truth))[:, None], truth, weight=weights, init_score=proba)
    ((_, _, theirs, _),) = lightgbm.Booster({"objective": "none", "verbose": -1, **task}, rows).eval_train()
    assert log_loss(truth, proba, sample_weight=weights, like="lightgbm") == agrees(theirs, False)
