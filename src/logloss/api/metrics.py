"""The loss as a number, as in `sklearn.metrics`."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from logloss.core.options import Options
from logloss.data.containers import read
from logloss.scoring.losses import each_loss, total
from logloss.scoring.quick import quick_mean, quick_mean_of
from logloss.tally.intake import defined, mean_loss, on_whole

_QUICK_OPTIONS = {"sample_weight", "logits"}


def log_loss(
    y_true: Any, y_proba: Any = None, *, normalize: bool = True, y_pred: Any = None, **options: Unpack[Options]
) -> float:
    """The mean of -ln p, where p is the probability given to each row's true class.

    Args:
        y_true: Labels of any kind, shares in [0, 1], or a one-hot, soft or multilabel matrix.
        y_proba: A single column of probabilities, or one column for each class. `y_pred` is another name for it.
        normalize: If false, return the weighted sum in place of the weighted mean.
        options: See `Options`.

    Raises:
        InputError: A `ValueError` that names the first bad row, the likely cause and the fix.
    """
    if y_proba is None or y_pred is not None:
        y_proba = predictions(y_proba, y_pred)
    if normalize and not options and (mean := quick_mean(y_true, y_proba)) is not None:
        return mean
    if is_lazy(y_true, y_proba):
        from logloss.api.distributed import log_loss_of_chunks

        return log_loss_of_chunks(y_true, y_proba, normalize, options)
    weights = options.get("sample_weight")
    if normalize and options.keys() <= _QUICK_OPTIONS and (weights is None or hasattr(weights, "__len__")):
        y_true, y_proba = read(y_true), read(y_proba)
        if weights is not None:
            weights = options["sample_weight"] = read(weights)
        if (mean := quick_mean_of(y_true, y_proba, weights, options.get("logits", False))) is not None:
            return mean
    batch, totals = on_whole(total, y_true, y_proba, options)
    return mean_loss(batch, totals) if normalize or totals.rows == 0 else defined(totals.loss)


def row_losses(y_true: Any, y_proba: Any, **options: Unpack[Options]) -> NDArray[np.float64]:
    """The unweighted loss of each row, NaN where it is ignored. Rows shaped (batch, sequence) keep that shape."""
    if not options and type(y_true) is np.ndarray and y_true.ndim == 1:
        losses = np.empty(len(y_true))
        if quick_mean(y_true, y_proba, losses=losses) is not None:
            return losses
    batch, losses = on_whole(each_loss, y_true, y_proba, options)
    return losses.reshape(batch.shape)


def predictions(y_proba: Any, y_pred: Any) -> Any:
    if (y_proba is None) is (y_pred is None):
        raise TypeError("Give the predictions once: as the second argument, as y_proba= or as y_pred=.")
    return y_pred if y_proba is None else y_proba


def is_lazy(y_true: Any, y_proba: Any) -> bool:
    """Whether either is a Dask collection."""
    return hasattr(type(y_true), "__dask_graph__") or hasattr(type(y_proba), "__dask_graph__")
