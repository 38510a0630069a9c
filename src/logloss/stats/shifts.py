"""Notice a truth that is one step out of line with its predictions, as a language model's labels often are."""

import math
from typing import NamedTuple

import numpy as np

from logloss.data.batch import Batch
from logloss.data.blocks import Array, take_cells
from logloss.data.predictions import Predictions

_MOST_PAIRS = 512
_MOST_FETCHED = 2**21  # Rows that must be converted are taken from the batch's start, up to so many values.
_FEWEST_FETCHED, _FEWEST_PAIRS = 24, 8
_CONVINCING, _LEAST_T, _FAR = math.log(1000), 2.5, 0.15


class Steps(NamedTuple):
    """What some rows' losses would fall by, were each scored against its neighbour's label. That takes no softmax.

    Attributes:
        gains: For the next label or, if the caller has shifted already, for the one before.
        shifted, in_sequences: As in `Batch`.
    """

    gains: Array
    shifted: bool = False
    in_sequences: bool = False

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, predictions: Predictions, batch: Batch) -> "Steps":
        """The rows need not have been checked yet."""
        width, values, count = predictions.width, predictions.values, len(predictions)
        if predictions.form != "labelled" or width < 3 or len(batch.shape) > 2:
            return NO_STEPS
        is_plain = isinstance(values, np.ndarray)
        truth = predictions.truth[: min(count, 2**12 if predictions.ignore is None else 2**16)]  # Padding has no pairs.
        is_label = (truth >= 0) & (truth < width) & (truth != predictions.ignore)
        rows = np.flatnonzero(is_label[:-1] & is_label[1:])
        rows = rows[(rows + 1) % batch.shape[-1] > 0]
        most = _MOST_PAIRS if is_plain else min(_MOST_PAIRS, max(_FEWEST_FETCHED, _MOST_FETCHED // width))
        rows = rows[:: -(-len(rows) // most) or 1] if is_plain else rows[:most]
        own, other = (rows + 1, rows) if batch.shifted else (rows, rows + 1)
        columns = truth[np.column_stack([own, other])].astype(np.intp)
        pairs = take_cells(values, own, columns).astype(np.float64)
        logs = pairs if predictions.scale in ("logits", "log_proba") else np.log(pairs)
        return cls(np.nan_to_num(logs[:, 1] - logs[:, 0]).clip(-36, 36), batch.shifted, batch.in_sequences)

    def merge(self, other: "Steps") -> "Steps":
        if len(self.gains) >= _MOST_PAIRS or not len(other.gains):
            return self
        return other._replace(gains=np.concatenate([self.gains, other.gains]))

    def gain(self, loss: float) -> float | None:
        """The mean gain, if it is beyond doubt and a large part of this loss."""
        if len(self.gains) < _FEWEST_PAIRS or self.gains.sum() <= _CONVINCING:
            return None
        mean, stderr = float(self.gains.mean()), float(self.gains.std(ddof=1)) / math.sqrt(len(self.gains))
        return mean if mean > _LEAST_T * stderr and mean > _FAR * min(loss, 36) else None


NO_STEPS = Steps(np.empty(0))
