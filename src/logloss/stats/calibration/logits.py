"""Predictions of any scale as logits, and the grid that they are summed on."""

import numpy as np

from logloss.backends.interface import Scale
from logloss.data.blocks import Array

# A cell is 1 / resolution wide near a logit of 0. Beyond this logit it widens in proportion, so few cells span all.
_KNEE = 4.0
_REACH = 64  # In units of the resolution, which puts the last cell past a logit of ten million.


@np.errstate(divide="ignore")
def as_logits(values: Array, scale: Scale) -> Array:
    """The log-odds of a single column. For several, their logarithms up to a constant in each row."""
    values = values.astype(np.float64, copy=False)
    logits: Array
    if scale == "logits" or (scale == "log_proba" and values.ndim > 1):
        logits = values
    elif scale == "log_proba":
        logits = values - np.log(-np.expm1(np.minimum(values, 0.0)))
    else:
        logits = np.log(np.maximum(values, 0.0))
        if values.ndim == 1:
            logits -= np.log1p(-np.minimum(values, 1.0))
    return logits


@np.errstate(over="ignore")
def sigmoid(logits: Array) -> Array:
    chances: Array = 1 / (1 + np.exp(-logits))
    return chances


def cell_of(logits: Array, resolution: int) -> Array:
    """Resolutions that are powers of two give grids that nest."""
    places = np.clip(_KNEE * np.arcsinh(logits / _KNEE), -_REACH, _REACH)
    cells: Array = np.floor(places * resolution).astype(np.intp)
    return cells


def logit_at(cells: Array, resolution: int) -> Array:
    """Where each cell starts."""
    return _KNEE * np.sinh(cells / resolution / _KNEE)


def all_edges(resolution: int) -> Array:
    return logit_at(np.arange(-_REACH * resolution, _REACH * resolution + 1), resolution)
