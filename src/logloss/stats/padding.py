"""Notice padding that is scored as if it were text."""

import numpy as np

from logloss.core.errors import Fix
from logloss.core.records import Finding
from logloss.data.batch import Batch
from logloss.data.predictions import Predictions

_SMALLEST_VOCABULARY = 100  # Among fewer classes, such as a tagger's, one label often comes many times in a row.
_MOST_TEXTS, _SHORTEST_RUN = 64, 4


def scored_padding(predictions: Predictions, batch: Batch) -> Finding | None:
    """Half of the first texts start or end with a run of one label that counts, and the runs differ in length."""
    if predictions.form != "labelled" or predictions.width < _SMALLEST_VOCABULARY or len(batch.shape) != 2:
        return None
    texts, length = min(batch.shape[0], _MOST_TEXTS), batch.shape[1]
    labels = predictions.truth[: texts * length].reshape(texts, length)[:, : length - batch.shifted]
    for ends in (labels[:, ::-1], labels) if labels.shape[1] > _SHORTEST_RUN else ():
        candidates, counts = np.unique(ends[:, 0], return_counts=True)
        label = candidates[counts.argmax()]
        runs = (ends == label).cumprod(axis=1).sum(axis=1)
        padded = runs[runs >= _SHORTEST_RUN]
        if label != predictions.ignore and 2 * len(padded) >= texts and len(set(padded)) > 1:
            name = predictions.classes.names[int(label)]
            return Finding(
                "padding",
                f"{len(padded)} of the first {texts} texts have a run of the label {name!r:.40} at one end, "
                "which looks like padding, and was scored.",
                Fix("Pass the attention mask as {mask=}, or {ignore=} if that label is never text.", ignore=name),
            )
    return None
