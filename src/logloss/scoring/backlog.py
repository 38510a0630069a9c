"""Small batches of a stream, checked one by one but accumulated together.

Reading a batch and merging its sums takes fifty times as long as scoring a few hundred values. So a batch that is laid
out like the one before only has its rows checked, by the same back end and formula, and then waits for others.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from logloss import backends
from logloss.backends.interface import InvalidRow
from logloss.core.spec import Spec
from logloss.data.arrays import NATIVE
from logloss.data.batch import Batch
from logloss.data.blocks import Array
from logloss.data.class_weights import weigh_labels, weights_by_column
from logloss.data.containers import is_tensor, read
from logloss.data.predictions import Predictions, predictions_of

_MOST_BATCH_VALUES, _MOST_BYTES = 2**15, 2**22


class Backlog:
    """The bytes of checked batches, each laid out like a first one that the full rules have accepted."""

    def __init__(
        self, scored: Predictions, truth: Array, values: Array, weights: Array | None, class_weight: Any
    ) -> None:
        self._by_class = None if class_weight is None else weights_by_column(class_weight, scored.classes)
        self._layout = truth.dtype, values.dtype, truth.shape[1:], values.shape[1:]
        self._last_shapes: tuple[Any, ...] = ()
        self._weight_type = None if weights is None else weights.dtype
        self._check = _checker(dataclasses.replace(scored, truth=np.empty(0), values=np.empty(0), weights=None))
        self.clear()

    @classmethod
    def after(cls, batch: Batch, spec: Spec, *given: Any) -> "Backlog | None":
        """For batches like this one, if its truth, values and weights were all it had, and were scored as given."""
        if math.prod(batch.models[0].shape) > _MOST_BATCH_VALUES or batch.shifted or "axis" in spec.options:
            return None
        truth, values, weights = arrays = list(map(_plain, given))
        if not all(type(each) is np.ndarray and each.dtype in NATIVE for each in arrays[: 2 + (weights is not None)]):
            return None
        scored = predictions_of(batch, 0, spec, trusting=True)
        as_given = scored.truth is batch.truth.rows and scored.values is batch.models[0].rows
        same_shapes = (scored.truth.shape, scored.values.shape) == (truth.shape, values.shape)
        if not (as_given and same_shapes) or values.dtype.kind != "f" or scored.convention:
            return None
        return cls(scored, truth, values, weights, spec.options.get("class_weight"))

    def add(self, truth: Any, values: Any, weights: Any) -> bool:
        """Whether the batch was taken. One that was not is left to the full rules, which say what is wrong with it."""
        if not (type(truth) is type(values) is np.ndarray):
            truth, values, weights = _plain(truth), _plain(values), _plain(weights)
            if not (type(truth) is type(values) is np.ndarray):
                return False
        shapes = truth.dtype, values.dtype, truth.shape, values.shape
        if shapes != self._last_shapes and not self._can_join(truth, values):  # Most batches have one size.
            return False
        self._last_shapes = shapes
        if not (weights is self._weight_type is None or self._can_join_weights(weights, len(truth))):
            return False
        whole_weights = weights
        if weights is not None and self._by_class is not None:  # It is the product that must be finite.
            with np.errstate(all="ignore"):
                whole_weights = weights * weigh_labels(truth, self._by_class)[:]
        if len(self._values) > _MOST_BYTES or self._check(truth, values, whole_weights, None) is None:
            return False
        self._truth += truth.tobytes()
        self._values += values.tobytes()
        if weights is not None:
            self._weights += weights.tobytes()
        return True

    def _can_join(self, truth: Array, values: Array) -> bool:
        is_small = truth.ndim > 0 and truth.shape[:1] == values.shape[:1] and 0 < values.size <= _MOST_BATCH_VALUES
        return is_small and (truth.dtype, values.dtype, truth.shape[1:], values.shape[1:]) == self._layout

    def _can_join_weights(self, weights: Any, rows: int) -> bool:
        return type(weights) is np.ndarray and weights.dtype is self._weight_type and weights.shape == (rows,)

    def __bool__(self) -> bool:
        return bool(self._values)

    def joined(self) -> tuple[Array, Array, Array | None]:
        """The truth, the values and the weights of all the batches. Call `clear` before adding more."""
        truth_type, value_type, truth_row, value_row = self._layout
        return (
            np.frombuffer(self._truth, truth_type).reshape(-1, *truth_row),
            np.frombuffer(self._values, value_type).reshape(-1, *value_row),
            None if self._weight_type is None else np.frombuffer(self._weights, self._weight_type),
        )

    def clear(self) -> None:
        self._truth, self._values, self._weights = bytearray(), bytearray(), bytearray()


def _plain(given: Any) -> Any:
    """An array that holds all there is to know of a container. Anything else stays as it is."""
    if is_tensor(given) and given.ndim in (1, 2) and (data := read(given)).epsilon is None:
        return data.rows
    return given


def _checker(formula: Predictions) -> Callable[..., Any]:
    """What scores the truth, the values and the weights, and gives None if a row is invalid."""
    backend = backends.current()
    if formula.scale in ("logits", "probabilities") and formula.ignore is None and not formula.soft:
        # Whether a row is valid does not depend on the clip, so the quick kernel with its default clip can tell.
        return functools.partial(backend.mean, formula.form, formula.scale == "logits")

    def check(*arrays: Any) -> Any:
        try:
            return backend.score(formula, *arrays)
        except InvalidRow:
            return None

    return check
