"""A short cut for small arrays, where reading a batch would take ten times as long as scoring it.

It asks the same back end, and only where `core/class_rules.py` would take labels as column numbers. For
anything else, bad rows included, it gives None and leaves the verdict to the full rules.
"""

import functools
from collections.abc import Hashable
from typing import Any

import numpy as np

from logloss import backends
from logloss.backends.interface import Form
from logloss.core.names import hints_at_negative, named_positive
from logloss.data.arrays import NATIVE, Data
from logloss.data.blocks import Array
from logloss.scoring.losses import TASK_CELLS


def quick_mean(
    truth: Any, values: Any, weights: Any = None, logits: bool = False, losses: Array | None = None
) -> float | None:
    """The mean loss of small NumPy arrays, or None if they need the full rules. `losses` receives each row's."""
    if type(truth) is not np.ndarray or type(values) is not np.ndarray:
        return None
    if truth.dtype not in NATIVE or values.dtype not in NATIVE or not 0 < values.size <= TASK_CELLS:
        return None
    if weights is not None and not (
        type(weights) is np.ndarray and weights.shape == truth.shape[:1] and weights.dtype in NATIVE
    ):
        return None
    form: Form
    if values.ndim == 1 and values.shape == truth.shape:
        form = "binary"
    elif values.ndim != 2 or values.shape[1] < 2:
        return None
    elif values.shape[:1] == truth.shape and (logits or not truth[truth.argmin()]):
        form = "labelled"
    elif values.shape == truth.shape and (logits or 0 < values[0, 0] < 1):  # Then the arguments are not swapped.
        form = "distribution"
    else:
        return None
    return backends.current().mean(form, logits, truth, values, weights, losses)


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
    return named_positive((0, 1), name) is not None or hints_at_negative(name)
