"""A scorer for scikit-learn's `scoring=`."""

from typing import Any

import numpy as np

from logloss.api.metrics import log_loss
from logloss.inputs.classes import Classes
from logloss.inputs.codes import as_objects, encode
from logloss.inputs.containers import read
from logloss.inputs.order import option_labels


class Scorer:
    """The negated log loss of a fitted classifier, so that higher is better.

    Columns follow the model's `classes_`, so a fold may lack a class. A class that the model never saw has
    probability 0. With metadata routing on, it asks for `sample_weight`.
    """

    def __init__(self, weight_request: bool | str | None = True) -> None:
        self._weight_request = weight_request

    def __call__(self, estimator: Any, features: Any, y_true: Any, sample_weight: Any = None) -> float:
        proba, truth = estimator.predict_proba(features), read(y_true)
        if truth.shape[1:] not in ((), (1,)):
            if isinstance(proba, list):  # one matrix for each output
                proba = np.column_stack(
                    [
                        p[:, list(c).index(1)] if 1 in c else np.zeros(len(p))
                        for p, c in zip(proba, estimator.classes_, strict=True)
                    ]
                )
            return -log_loss(y_true, proba, multilabel=True, sample_weight=sample_weight)
        known = option_labels(estimator.classes_)
        coded = encode(read(np.ravel(y_true) if len(truth.shape) > 1 else y_true).rows)
        columns = Classes(known, "")
        unseen = [
            x for x in as_objects(coded.levels[coded.present()]) if x is not None and columns.column_of(x) is None
        ]
        if unseen:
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


scorer = Scorer()
