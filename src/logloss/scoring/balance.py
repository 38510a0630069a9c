"""The class weights that make every class that occurs weigh the same."""

import copy
from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.core.spec import Spec
from logloss.data.blocks import Array
from logloss.scoring.accumulator import Accumulator, Block
from logloss.scoring.total import Total


class Balance(Accumulator):
    """The weight of each class's rows. Its result is scikit-learn's: the whole weight stays as it is."""

    def __init__(self, spec: Spec) -> None:
        self._weights = np.zeros(len(spec.classes[0].labels))

    def update(self, block: Block) -> None:
        predictions, kept = block.models[0], ~np.isnan(block.scores[0].losses)
        truth, weights = predictions.truth[block.rows][kept], None if block.weights is None else block.weights[kept]
        if predictions.has_labels:
            self._weights += np.bincount(truth.astype(np.intp), weights, len(self._weights))
        else:
            shares = truth.astype(np.float64) if truth.ndim == 2 else np.column_stack([1.0 - truth, truth])
            self._weights += shares.sum(axis=0) if weights is None else weights @ shares

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self)
        merged._weights = self._weights + other._weights
        return merged

    def result(self, spec: Spec, totals: Sequence[Total]) -> dict[Hashable, float]:
        weights, names = balanced_weights(self._weights), spec.classes[0].names
        return {names[column]: float(weights[column]) for column in np.flatnonzero(weights).tolist()}


def balanced_weights(totals: Array) -> Array:
    """From the weight of each class's rows. A class with none gets 0."""
    if (totals < 0).any():
        raise InputError("A class's weights sum to less than 0, so it has no mean.", Fix("Leave out {class_weight=}."))
    each = totals.sum() / max(np.count_nonzero(totals), 1)
    weights: Array = np.divide(each, totals, out=np.zeros(len(totals)), where=totals > 0)
    return weights
