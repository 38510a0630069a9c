"""Small batches of a stream, checked one by one but accumulated together.

Reading a batch and merging its sums takes fifty times as long as scoring a few hundred values. So a batch that is laid
out like the one before only has its rows checked, by the same back end and formula, and then waits for others.
"""

import dataclasses
import math
from typing import Any, TypeAlias

import numpy as np

from logloss import backends
from logloss.backends.interface import InvalidRow
from logloss.core.spec import Spec
from logloss.data.arrays import NATIVE
from logloss.data.batch import Batch
from logloss.data.blocks import Array
from logloss.data.containers import read
from logloss.data.predictions import Predictions, predictions_of

Arrays: TypeAlias = tuple[Array, Array, Array | None]  # These are the truth, the values and the weights.

_MOST_BATCH_VALUES, _MOST_VALUES, _MOST_BATCHES = 2**15, 2**19, 4096
_TENSORS = ("Tensor", "ArrayImpl")  # PyTorch's and JAX's are read as NumPy's, and have no names or index to check.


def _plain(given: Any) -> Any:
    """An array that holds all there is to know of a container. Anything else stays as it is."""
    if type(given).__name__ in _TENSORS and given.ndim in (1, 2) and (data := read(given)).epsilon is None:
        return data.rows
    return given


class Backlog:
    """Copies of checked batches, each laid out like a first one that the full rules have accepted."""

    def __init__(self, formula: Predictions, first: Arrays) -> None:
        self._formula, self._layout = formula, _layout_of(*first)
        self._batches: list[Arrays] = []
        self._values = 0

    @classmethod
    def after(cls, batch: Batch, spec: Spec, y_true: Any, y_proba: Any, weights: Any) -> "Backlog | None":
        """For batches like this one, which has no keys or other options per row, if its arrays were scored as given."""
        if math.prod(batch.models[0].shape) > _MOST_BATCH_VALUES:
            return None
        truth, values, weights = _plain(y_true), _plain(y_proba), _plain(weights)
        if _layout_of(truth, values, weights) is None or values.dtype.kind != "f" or batch.shifted:
            return None
        scored = predictions_of(batch, 0, spec, trusting=True)
        as_given = scored.truth is batch.truth.rows and scored.values is batch.models[0].rows
        same_shapes = (scored.truth.shape, scored.values.shape) == (truth.shape, values.shape)
        are_native = all(each is None or each.dtype in NATIVE for each in (truth, values, weights))
        if not (as_given and same_shapes and are_native):
            return None
        if scored.convention or scored.classes.doubtful or "axis" in spec.options:
            return None
        formula = dataclasses.replace(scored, truth=np.empty(0), values=np.empty(0), weights=None)
        return cls(formula, (truth, values, weights))

    def add(self, truth: Any, values: Any, weights: Any) -> bool:
        """Whether the batch was taken. One that was not is left to the full rules, which say what is wrong with it."""
        if type(values) is not np.ndarray or type(truth) is not np.ndarray:
            truth, values, weights = _plain(truth), _plain(values), _plain(weights)
        if _layout_of(truth, values, weights) != self._layout or self._values > _MOST_VALUES:
            return False
        batch = truth.copy(), values.copy(), None if weights is None else weights.copy()
        try:
            backends.current().score(self._formula, *batch)
        except InvalidRow:
            return False
        self._batches.append(batch)
        self._values += max(values.size, _MOST_VALUES // _MOST_BATCHES)
        return True

    def __len__(self) -> int:
        return len(self._batches)

    def joined(self) -> Arrays:
        truth, values, weights = zip(*self._batches, strict=True)
        return np.concatenate(truth), np.concatenate(values), None if weights[0] is None else np.concatenate(weights)

    def clear(self) -> None:
        self._batches, self._values = [], 0


def _layout_of(truth: Any, values: Any, weights: Any) -> tuple[Any, ...] | None:
    """What batches must share to be joined. None if this is no small batch of arrays that line up."""
    if type(truth) is not np.ndarray or type(values) is not np.ndarray:
        return None
    rows, shape = truth.shape, values.shape
    if not (0 < values.size <= _MOST_BATCH_VALUES and shape and rows[:1] == shape[:1]):
        return None
    if weights is not None and not (type(weights) is np.ndarray and weights.shape == shape[:1]):
        return None
    return truth.dtype, values.dtype, None if weights is None else weights.dtype.str, rows[1:], shape[1:]
