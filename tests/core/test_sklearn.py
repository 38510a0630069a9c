"""Where scikit-learn gives a number, so do we, and the same one."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from oracle import close, nats, sound
from sklearn import datasets, metrics
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.neighbors import KNeighborsClassifier

import logloss

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:sklearn")

SPELLINGS = {
    "integers": lambda y, k: y,
    "from one": lambda y, k: y + 1,
    "signs": lambda y, k: 2 * y - 1,
    "far apart": lambda y, k: y * 10**12,
    "floats": lambda y, k: y.astype(float),
    "text": lambda y, k: np.array(list("abcde"))[y],
    "objects": lambda y, k: np.array(list("abcde"), object)[y],
    "list": lambda y, k: [f"class {label}" for label in y],
    "column": lambda y, k: y[:, None],
    "one-hot": lambda y, k: np.eye(k, dtype=int)[y],
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("classes", [None, 2, 5])
def test_same_number(spelling, classes):
    labels, proba = sound(700, classes)
    truth = SPELLINGS[spelling](labels, classes or 2)
    for keywords in ({}, {"normalize": False}, {"sample_weight": np.random.default_rng(1).random(700)}):
        assert logloss.log_loss(truth, proba, **keywords) == close(
            metrics.log_loss(truth, proba, **keywords), rel=1e-13
        )
    assert logloss.d2_log_loss_score(truth, proba) == close(metrics.d2_log_loss_score(truth, proba), rel=1e-12)


def test_a_label_that_comes_late_is_read_like_an_early_one():
    for late, classes in ((-1, None), (2, None), (7, 3)):
        truth = np.r_[np.resize([1] if classes is None else [0, 1], 2000), late]
        proba = sound(2001, classes)[1]
        assert logloss.log_loss(truth, proba) == close(metrics.log_loss(truth, proba), rel=1e-13)


def test_keywords():
    assert logloss.log_loss(y_true=[True, False], y_pred=[[0.9], [0.2]]) == nats(0.9, 0.8)
    assert logloss.log_loss(["b", "b"], y_proba=[0.9, 0.2], labels=["a", "b"]) == nats(0.9, 0.2)
    assert logloss.log_loss(["b", "b"], [0.9, 0.2], labels=["b", "a", "b"]) == nats(0.9, 0.2)
    with pytest.raises(TypeError, match="once"):
        logloss.log_loss([1], [0.5], y_pred=[0.5])
    with pytest.raises(TypeError, match="sample_weight"):
        logloss.log_loss([1], [0.5], sample_weights=[1])


P = [[0.8, 0.2], [0.3, 0.7]]
THREE = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6], [0.3, 0.3, 0.4]]
DIFFERENCES = {
    "names": (["low", "high"], pd.DataFrame(P, columns=["low", "high"]), {}),
    "unsorted labels": (["low", "high"], P, {"labels": ["low", "high"]}),
    "digits": (["2", "10"], P, {}),
    "categories": (pd.Categorical(["low", "high"], ["low", "high"], ordered=True), P, {}),
    "padding": ([0, 1, -100], THREE, {}),
    "lesser label": (["fraud", "ok"], [0.9, 0.2], {}),
    "row sums": ([0, 1, 2], np.ones((3, 3)) / 2, {}),
    "multilabel": ([[1, 1, 0], [0, 0, 0], [0, 1, 1]], THREE, {}),
    "index": (pd.Series([1, 0], ["a", "b"]), pd.Series([0.2, 0.9], ["b", "a"]), {}),
}


@pytest.mark.parametrize("name", DIFFERENCES)
def test_like_sklearn_gives_its_number_where_we_differ(name):
    truth, proba, options = DIFFERENCES[name]
    assert logloss.log_loss(truth, proba, like="sklearn", **options) == pytest.approx(
        metrics.log_loss(truth, proba, **options)
    )


def test_scorer_in_a_parallel_search():
    features, labels = load_iris(return_X_y=True)
    scores = [
        GridSearchCV(LogisticRegression(max_iter=500), {"C": [0.1, 1]}, scoring=scoring, n_jobs=2)
        .fit(features, labels, sample_weight=np.arange(150) % 3 + 1.0)
        .cv_results_["mean_test_score"]
        for scoring in (logloss.scorer, "neg_log_loss")
    ]
    assert scores[0] == close(scores[1], rel=1e-12)


def test_scorer_with_routed_weights():
    features, labels = load_iris(return_X_y=True)
    theirs = metrics.make_scorer(metrics.log_loss, greater_is_better=False, response_method="predict_proba")
    with sklearn.config_context(enable_metadata_routing=True):
        scoring = {"ours": logloss.scorer, "theirs": theirs.set_score_request(sample_weight=True)}
        scoring["plain"] = logloss.scorer.set_score_request(sample_weight=False)
        model = LogisticRegression(max_iter=500).set_fit_request(sample_weight=False)
        found = cross_validate(
            model, features, labels, scoring=scoring, params={"sample_weight": np.arange(150.0)}, n_jobs=2
        )
    assert found["test_ours"] == close(found["test_theirs"], rel=1e-12)
    assert found["test_plain"] == pytest.approx(cross_val_score(model, features, labels, scoring="neg_log_loss"))


@pytest.mark.parametrize(
    ("labels", "expected"), [("abcaab", (0.5, 0.25)), ("abbbbz", (0.75, 2**-52)), ("aaaaab", (1 - 2**-52, 2**-52))]
)
def test_scorer_when_a_fold_or_the_model_lacks_a_class(labels, expected):
    folds = [([0, 1, 2, 3], [4, 5])]
    (score,) = cross_val_score(DummyClassifier(), np.zeros((6, 1)), list(labels), cv=folds, scoring=logloss.scorer)
    assert -score == nats(*expected)


def test_scorer_on_a_multilabel_model():
    truth = np.array([[1, 0], [1, 0], [0, 0], [1, 0]])
    model = KNeighborsClassifier(4).fit(np.zeros((4, 1)), truth)
    assert -logloss.scorer(model, np.zeros((4, 1)), truth) == nats(0.75, 0.75, 0.25, 0.75, 1, 1, 1, 1)


def test_scorer_on_truth_of_another_form():
    features, truth = datasets.load_iris(return_X_y=True)
    model = LogisticRegression(max_iter=500).fit(features, truth)
    assert logloss.scorer(model, features, np.eye(3)[truth]) == pytest.approx(logloss.scorer(model, features, truth))
    for odd in (np.take(["a", "b", "c"], truth), np.where(truth, truth, -100)):
        with pytest.raises(logloss.InputError):
            logloss.scorer(model, features, odd)
