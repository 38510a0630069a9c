"""Redo what another tool does to probabilities before it takes their logarithm."""

import dataclasses
import math
from typing import Any

import numpy as np

from logloss.core.conventions import Convention
from logloss.data.blocks import Array
from logloss.data.predictions import Predictions
from logloss.data.truth import IGNORED

_FLOAT_TYPES = {float(np.finfo(kind).eps): kind for kind in (np.float16, np.float32, np.float64)}


def emulate(predictions: Predictions, convention: Convention) -> Predictions:
    """A block whose plain, unclipped loss is the tool's: its probabilities, always with a column for each class."""
    float_type: Any = np.float32 if convention.float32 else _FLOAT_TYPES.get(predictions.epsilon, np.float32)
    values, truth = predictions.values[:].astype(float_type, copy=False), predictions.truth[:]
    yes_or_no = predictions.form in ("binary", "multilabel")

    def clipped(probabilities: Array) -> Array:
        floor = float_type(predictions.eps)
        return np.clip(probabilities, floor, 1 - floor if convention.ceiling else None)

    def rescaled(probabilities: Array) -> Array:
        sums: Array = np.einsum("ij->i", probabilities)  # several times quicker than sum() on short rows
        return probabilities / sums[:, None]

    with np.errstate(all="ignore"):
        # Such a floor acts on the logarithm, or in a tool that works in doubles.
        if (predictions.eps < np.finfo(float_type).tiny and not convention.ceiling) or float_type(predictions.eps) == 0:
            float_type = np.float64
        if yes_or_no:
            yes = clipped(values) if convention.clips_before_complement else values
            values = np.column_stack([1 - yes, yes]).astype(float_type)
            values = (values if convention.clips_before_complement else clipped(values)) + float_type(
                convention.binary_offset
            )
        else:
            values = clipped(rescaled(values) if convention.rescale == "before" else values)
            values = rescaled(values) if convention.rescale == "after" else values
    changed = dataclasses.replace(
        predictions, values=values.astype(np.float64, copy=False), eps=0.0, slack=math.inf, convention=None
    )
    if predictions.form == "binary" and not predictions.soft:
        return dataclasses.replace(changed, form="labelled")
    if not yes_or_no:
        return changed
    kept = (truth != predictions.ignore).reshape(len(truth), -1)
    yes = truth.reshape(kept.shape).astype(np.float64)
    counted, count = np.hstack([kept, kept]), kept.sum(axis=1, keepdims=True)
    shares = np.where(count > 0, np.where(counted, np.hstack([1 - yes, yes]), 0.0) / np.maximum(count, 1), IGNORED)
    values = np.where(counted, changed.values[:], 1.0)
    return dataclasses.replace(changed, form="distribution", truth=shares, values=values, ignore=IGNORED)
