"""Apply a fitted scaling to new predictions."""

import dataclasses
from typing import Any

import numpy as np

from logloss.backends.interface import Form, Scale
from logloss.core.classes import Classes
from logloss.core.errors import Fix, InputError
from logloss.core.options import Options
from logloss.core.pairing import column_order
from logloss.core.phrases import count
from logloss.core.tolerances import DEFAULT_EPS
from logloss.data.arrays import Data
from logloss.data.blocks import Array, slices
from logloss.data.containers import frame_columns, is_frame, read
from logloss.data.predictions import Predictions
from logloss.scoring.driver import accumulate
from logloss.sources.arrays import ONE_MODEL, ArraySource
from logloss.stats.calibration.logits import as_logits
from logloss.stats.calibration.scaling import Scaling

_OPTIONS_OF: dict[Scale, Any] = {
    "probabilities": {},
    "scores": {"renormalize": True},
    "logits": {"logits": True},
    "log_proba": {"log_proba": True},
}


@dataclasses.dataclass(frozen=True)
class Given:
    """How the fitted predictions were given."""

    form: Form
    scale: Scale
    classes: Classes

    @classmethod
    def of(cls, predictions: Predictions) -> "Given":
        return cls(predictions.form, predictions.scale, predictions.classes)

    @property
    def is_binary(self) -> bool:
        """Whether each outcome is a yes or a no."""
        return self.form == "multilabel" or len(self.classes.labels) == 2


@dataclasses.dataclass(frozen=True, eq=False)
class Correction:
    """A smooth fit, with what it takes to read more predictions like the fitted ones."""

    scaling: Scaling
    given: Given

    def apply(self, y_proba: Any, axis: int | None = None) -> Array:
        """Probabilities in the shape of `y_proba`, and with its columns in its order."""
        data, scaling, given = read(self._fitted_columns(y_proba)), self.scaling, self.given
        values, width = np.reshape(data.numbers("The prediction")[:], data.shape), len(scaling.bias)
        if given.form == "binary" and data.shape[1:] == (2,):  # Each would be corrected as the positive class's.
            raise InputError("The fit was to a single column, but these predictions have two.", "Give the same column.")
        if given.form in ("binary", "multilabel"):
            logits = as_logits(_checked(values.reshape(-1), given.scale), given.scale)
            pairs = np.column_stack([np.zeros(len(logits)), logits])
            return _scaled(pairs, "logits", scaling)[:, 1].reshape(data.shape)
        if values.ndim == 1:
            raise InputError(f"The fit was to {count(width, 'column')}, but these predictions have one.")
        axis = _class_axis(data.shape, width, axis)
        if (order := column_order(data.names, width, given.classes)) is not None:
            scaling = scaling._replace(bias=scaling.bias[np.argsort(order)])
        values = np.moveaxis(values, axis, -1)
        chances = _scaled(_checked(values.reshape(-1, width), given.scale), given.scale, scaling)
        return np.moveaxis(chances.reshape(values.shape), -1, axis)

    def _fitted_columns(self, y_proba: Any) -> Any:
        """Of a data frame that has them by name among others, such as an id."""
        if not (is_frame(y_proba) and (headers := self.given.classes.headers)):
            return y_proba
        columns = frame_columns(y_proba)
        picked = {name: column for name, column in columns if name in headers}
        if len(picked) < len(headers) or len(columns) == len(headers):
            return y_proba
        if len(picked) == 1:
            return picked[headers[0]]
        values = np.column_stack([read(column).numbers("The prediction")[:] for column in picked.values()])
        return Data(values, values.shape, tuple(picked))


def _scaled(values: Array, scale: Scale, scaling: Scaling) -> Array:
    chances = np.empty(values.shape)
    for rows in slices(*values.shape):
        np.clip(scaling.chances(values[rows], scale), np.finfo(np.float64).tiny, 1 - DEFAULT_EPS, out=chances[rows])
    return chances


def _checked(values: Array, scale: Scale) -> Array:
    """Refuse what scoring would refuse, by scoring the values against the first class."""
    if len(values):
        options: Options = _OPTIONS_OF[scale] | {"classes": list(range(values.shape[1] if values.ndim > 1 else 2))}
        accumulate(ArraySource(np.zeros(len(values), np.intp), {ONE_MODEL: values}, options, {}), options)
    return values


def _class_axis(shape: tuple[int, ...], width: int, axis: int | None) -> int:
    wanted = {1, len(shape) - 1} if axis is None else {axis + len(shape) * (axis < 0)}
    fitting = [axis for axis in wanted if 0 <= axis < len(shape) and shape[axis] == width]
    if not fitting:
        raise InputError(f"The fit was to {count(width, 'column')}, but these predictions have shape {shape}.")
    if len(fitting) > 1:
        raise InputError(f"In shape {shape}, two axes could hold the classes.", Fix("Name the right one with {axis=}."))
    return fitting[0]
