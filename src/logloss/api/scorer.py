"""A scorer for scikit-learn's `scoring=`."""

from typing import Any

import numpy as np

from logloss.api.metrics import log_loss
from logloss.core.class_rules import PADDING, VOID
from logloss.core.classes import Classes, Reason
from logloss.data.codes import as_objects, encode
from logloss.data.containers import read
from logloss.data.truth import plain_labels


class Scorer:
    """The negated log loss of a fitted classifier, so that higher is better.

    Columns follow the model's `classes_`, so a fold may lack a class. A class that the model never saw has
    probability 0. With metadata routing on, it asks for `sample_weight`.

    Examples:
        >>> from sklearn.dummy import DummyClassifier
        >>> from sklearn.model_selection import cross_val_score
        >>> cross_val_score(DummyClassifier(), [[0]] * 4, [0, 1, 0, 1], cv=2, scoring=logloss.scorer).round(4)
        array([-0.6931, -0.6931])
    """

    def __init__(self, weight_request: bool | str | None = True) -> None:
        self._weight_request = weight_request

    def __call__(self, estimator: Any, features: Any, y_true: Any, sample_weight: Any = None) -> float:
        proba, shape = estimator.predict_proba(features), read(y_true).shape
        if shape[1:] not in ((), (1,)):
            return -_matrix_loss(estimator.classes_, y_true, proba, sample_weight)
        known = plain_labels(estimator.classes_)
        if unseen := _unseen(known, np.ravel(y_true) if len(shape) > 1 else y_true):
            proba = np.pad(np.asarray(proba), ((0, 0), (0, len(unseen))))
        return -log_loss(y_true, proba, classes=known + unseen, sample_weight=sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> "Scorer":
        """A scorer that declines routed weights (False), or takes them under another name."""
        return Scorer(sample_weight)

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest  # only scikit-learn calls this

        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Without routing, searches ask this before they pass on the weights given to `fit`."""
        return self._weight_request is not False

    def __repr__(self) -> str:
        return "logloss.scorer"


def _unseen(known: list[Any], y_true: Any) -> list[Any]:
    """The classes that the model lacks. Padding, fractions and labels of another kind are left to be refused."""
    coded, columns = encode(read(y_true).rows), Classes(known, Reason.CLASSES)
    return [
        label
        for label in as_objects(coded.levels[coded.present()])
        if label not in (None, PADDING, VOID)
        and columns.column_of(label) is None
        and isinstance(label, str) == isinstance(known[0], str)
        and not (isinstance(label, float) and label % 1)
    ]


def _matrix_loss(classes: Any, y_true: Any, proba: Any, weights: Any) -> float:
    """One-hot truth if the model shares one probability out among the classes, and otherwise multilabel."""
    if isinstance(proba, list):  # one matrix for each output
        positives = (p[:, np.equal(own, 1)].sum(axis=1) for p, own in zip(proba, classes, strict=True))
        return log_loss(y_true, np.column_stack(list(positives)), multilabel=True, sample_weight=weights)
    shared_out = all(np.allclose(read(matrix).numbers("A value")[:].sum(axis=1), 1) for matrix in (y_true, proba))
    return log_loss(y_true, proba, multilabel=not shared_out, sample_weight=weights)


scorer = Scorer()
