"""The loss as a number, as in `sklearn.metrics`."""

from typing import Any, Unpack, cast

import numpy as np
from numpy.typing import NDArray

from logloss import backends
from logloss.api.lists import LISTS, one_off_for_lists
from logloss.core.extras import engine_of
from logloss.core.options import Options, OwnOptions
from logloss.data.alignment import is_scalar
from logloss.data.containers import read
from logloss.data.truth import read_options
from logloss.scoring.driver import run
from logloss.scoring.quick import quick_mean, quick_mean_of
from logloss.sources.arrays import ONE_MODEL, ArraySource, array_source


# scikit-learn's scorers look for `sample_weight` and `labels` in a metric's signature, so those two are spelt out.
def log_loss(
    y_true: Any,
    y_proba: Any = None,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
    y_pred: Any = None,
    **options: Unpack[OwnOptions],
) -> float:
    """The mean of -ln p, where p is the probability given to each row's true class.

    Args:
        y_true: Labels of any kind, shares in [0, 1], or a one-hot, soft or multilabel matrix. None, with
            `log_proba`, says that each value is the log-probability of what happened.
        y_proba: A single column of probabilities, or one column for each class. `y_pred` is another name for it.
        normalize: If false, return the weighted sum in place of the weighted mean.
        sample_weight: A finite weight for each row.
        labels: Every class, in sorted order.
        options: See `Options`.

    Raises:
        InputError: A `ValueError` that names the first bad row, the likely cause and the fix.

    Examples:
        >>> logloss.log_loss([1, 0], [0.9, 0.2])
        0.16425203348601802
        >>> round(logloss.log_loss(["low", "high"], [[0.8, 0.2], [0.3, 0.7]], classes=["low", "high"]), 4)
        0.2899
    """
    if y_proba is None or y_pred is not None:
        y_proba = _either(y_proba, y_pred)
    plain = normalize and labels is None and (not options or options.keys() == {"logits"})
    if plain and type(y_true) is type(y_proba) is np.ndarray:
        mean = quick_mean(y_true, y_proba, sample_weight, options.get("logits", False) if options else False)
        if mean is not None:
            return mean
    arguments = y_true, y_proba, sample_weight, labels, options, normalize, plain
    if not isinstance(y_proba, LISTS):
        return _log_loss(*arguments)
    with backends.one_off():
        return _log_loss(*arguments)


def _log_loss(
    y_true: Any, y_proba: Any, sample_weight: Any, labels: Any, options: OwnOptions, normalize: bool, plain: bool
) -> float:
    """Of any containers. `plain` says that no option rules out the short cut."""
    in_memory = not (engine_of(y_true) or engine_of(y_proba))
    if plain and in_memory and y_true is not None and not is_scalar(sample_weight):
        y_true, y_proba = read(y_true), read(y_proba)
        sample_weight = None if sample_weight is None else read(sample_weight)
        if (mean := quick_mean_of(y_true, y_proba, sample_weight, options.get("logits", False))) is not None:
            return mean
    checked, per_row = read_options(cast(Options, {"labels": labels, "sample_weight": sample_weight, **options}))
    (total,) = run(array_source(y_true, {ONE_MODEL: y_proba}, checked, per_row), checked).totals
    return total.mean() if normalize else total.sum()


@one_off_for_lists
def row_losses(y_true: Any, y_proba: Any, **options: Unpack[Options]) -> NDArray[np.float64]:
    """The unweighted loss of each row, NaN where it is ignored. Rows shaped (batch, sequence) keep that shape.

    Args:
        y_true, y_proba: As in `log_loss`.
        options: See `Options`.

    Examples:
        >>> logloss.row_losses([1, 0, -100], [0.9, 0.2, 0.5], ignore=-100).round(4)
        array([0.1054, 0.2231,    nan])
    """
    if not options and type(y_true) is np.ndarray and y_true.ndim == 1:
        losses = np.empty(len(y_true))
        if quick_mean(y_true, y_proba, losses=losses) is not None:
            return losses
    options, per_row = read_options(options)
    source = ArraySource(y_true, {ONE_MODEL: y_proba}, options, per_row)
    losses = np.empty(source.batch.shape if source.batch else 0)
    source.write_losses_to(losses.reshape(-1))
    run(source, options)
    return losses


def d2_log_loss_score(
    y_true: Any,
    y_proba: Any = None,
    *,
    sample_weight: Any = None,
    labels: Any = None,
    y_pred: Any = None,
    **options: Unpack[OwnOptions],
) -> float:
    """The share of the baseline's loss that the predictions remove. NaN if the baseline's is 0.

    Args:
        y_true, y_proba, sample_weight, labels, y_pred, options: As in `log_loss`.

    Examples:
        >>> round(logloss.d2_log_loss_score([0, 1], [0.2, 0.9]), 3)
        0.763
    """
    from logloss.api.arrays import evaluate

    return evaluate(y_true, _either(y_proba, y_pred), sample_weight=sample_weight, labels=labels, **options).skill


def _either(y_proba: Any, y_pred: Any) -> Any:
    if (y_proba is None) is (y_pred is None):
        raise TypeError("Give the predictions once: as the second argument, as y_proba= or as y_pred=.")
    return y_pred if y_proba is None else y_proba
