"""scikit-learn's `make_scorer` finds what a metric takes from its signature, and must treat ours as it does its own."""

import inspect

import numpy as np
import pytest
import sklearn
from oracle import close, sound
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score

import logloss

pytestmark = pytest.mark.parametrize("name", ["log_loss", "d2_log_loss_score"])


def scorers(name, **keywords):
    """Return a scorer made from our metric, and one made from scikit-learn's."""
    both = getattr(logloss, name), getattr(metrics, name)
    return [metrics.make_scorer(metric, response_method="predict_proba", **keywords) for metric in both]


def test_the_signature_names_weights_and_labels(name):
    assert inspect.signature(getattr(logloss, name)).parameters.keys() >= {"sample_weight", "labels"}


def test_a_search_passes_weights_on(name):
    truth, proba = sound(300)
    searches = [GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scorer) for scorer in scorers(name)]
    ours, theirs = (search.fit(proba[:, None], truth, sample_weight=1 + 4 * truth).best_score_ for search in searches)
    assert ours == close(theirs, rel=1e-12)


def test_labels_reach_a_fold_that_lacks_a_class(name):
    features, truth, folds = np.zeros((6, 1)), list("abcaab"), [([0, 1, 2, 3], [4, 5])]
    ours, theirs = (
        cross_val_score(DummyClassifier(), features, truth, cv=folds, scoring=scorer, error_score="raise")
        for scorer in scorers(name, labels=list("abc"))
    )
    assert ours == close(theirs, rel=1e-12)


def test_routed_weights_and_labels(name):
    features, truth = np.zeros((4, 1)), list("abca")
    model = DummyClassifier().fit(features, truth)
    with sklearn.config_context(enable_metadata_routing=True):
        ours, theirs = (
            scorer.set_score_request(sample_weight=True, labels=True)(
                model, features[:2], truth[:2], sample_weight=[1, 3], labels=list("abc")
            )
            for scorer in scorers(name)
        )
    assert ours == close(theirs, rel=1e-12)
