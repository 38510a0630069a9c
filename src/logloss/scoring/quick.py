"""A short cut for small arrays, where reading a batch would take ten times as long as scoring it.

It asks the same kernels, and only where the rules in `core/class_rules.py` would take labels as column numbers. For
anything else, bad rows included, it gives None and leaves the verdict to the full rules.
"""

import functools
import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from logloss.backends.compiled.kernels.loop import loop
from logloss.backends.compiled.score import walk_of
from logloss.core.names import named_positive
from logloss.core.tolerances import DEFAULT_EPS, SUM_SLACK
from logloss.data.arrays import NATIVE, Data
from logloss.data.blocks import Array
from logloss.scoring.losses import TASK_CELLS

_BINARY = loop("binary", "probabilities", False, "down", True)


def quick_mean(
    truth: Any, values: Any, weights: Any = None, logits: bool = False, losses: Array | None = None
) -> float | None:
    """Of NumPy arrays. `losses` receives each row's."""
    if type(truth) is not np.ndarray or type(values) is not np.ndarray:
        return None
    if truth.dtype not in NATIVE or values.dtype not in NATIVE or not 0 < values.size <= TASK_CELLS:
        return None
    if weights is not None and not (
        type(weights) is np.ndarray and weights.shape == truth.shape[:1] and weights.dtype in NATIVE
    ):
        return None
    scale = "logits" if logits else "probabilities"
    if values.ndim == 1 and values.shape == truth.shape:
        kernel = loop("binary", scale, False, "down", False) if logits else _BINARY
    elif values.ndim != 2 or values.shape[1] < 2:
        return None
    elif values.shape[:1] == truth.shape and (logits or not truth[truth.argmin()]):
        kernel = loop("labelled", scale, False, walk_of(values, scale), not logits)
    elif values.shape == truth.shape and (logits or 0 < values[0, 0] < 1):  # so the arguments are not swapped
        kernel = loop("distribution", scale, False, walk_of(values, scale), not logits)
    else:
        return None
    clipped = None if losses is None else np.empty(len(losses), np.bool_)
    invalid, loss, loss_error, weight, weight_error, _, _ = kernel(
        truth, values, weights, 0.0 if logits else DEFAULT_EPS, SUM_SLACK, None, losses, clipped, None
    )
    weight = len(truth) if weights is None else weight + weight_error
    return (loss + loss_error) / weight if invalid < 0 < weight < math.inf and loss == loss else None


def quick_mean_of(truth: Data, values: Data, weights: Data | None, logits: bool) -> float | None:
    """Of any containers, if their names and indexes have nothing to say."""
    if len(values.shape) > 2 or len(truth.shape) > 2 or (truth.names and len(truth.shape) > 1):
        return None
    if values.names and (len(values.shape) > 1 or _names_a_class(values.names[0])):
        return None
    indexes = [data.row_index for data in (truth, values, weights) if data is not None and data.row_index is not None]
    if not all(index is indexes[0] or index.equals(indexes[0]) for index in indexes[1:]):
        return None
    if weights is not None and len(weights.shape) > 1:
        return None
    return quick_mean(truth.rows, values.rows, None if weights is None else weights.rows, logits)


@functools.lru_cache(maxsize=64, typed=True)
def _names_a_class(name: Hashable) -> bool:
    return named_positive((0, 1), name) is not None
