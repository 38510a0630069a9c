"""Say what is wrong with a row that a back end refused, the likely cause, and the fix."""

from typing import Any

import numpy as np

from logloss.core.class_rules import PADDING
from logloss.core.errors import Fix, InputError
from logloss.core.phrases import listed
from logloss.core.tolerances import RANGE_SLACK
from logloss.data.batch import SWAPPED, Batch, swapped_arguments
from logloss.data.blocks import Array, Rows, has_fraction
from logloss.data.codes import Coded, as_objects
from logloss.data.predictions import Predictions


def describe(batch: Batch, predictions: Predictions, row: int) -> InputError:
    if predictions.scale == "probabilities" and _all_whole(predictions) and predictions.has_soft_truth():
        return swapped_arguments()
    error = _truth_fault(predictions, row, _given(batch.truth.rows, row)) or _value_fault(predictions, row)
    if error is None:
        assert predictions.weights is not None
        error = InputError(f"The weight is {_shown(predictions.weights[row : row + 1][0])}.", "Weights must be finite.")
    error.row = row
    return error


def _shown(number: Any) -> str:
    return "missing (NaN)" if number != number else str(number)


def _given(truth: Rows | Coded, row: int) -> Any:
    if isinstance(truth, Coded):
        return as_objects(truth.levels[truth.codes[row : row + 1]])[0]
    return truth[row : row + 1][0].tolist()


def _truth_fault(predictions: Predictions, row: int, given: Any) -> InputError | None:
    truth = np.ravel(predictions.truth[row : row + 1]).astype(np.float64)
    if predictions.has_labels:
        return None if 0 <= truth[0] < len(predictions.classes.labels) else _unknown_label(predictions, given)
    outside = ~((truth >= 0) & (truth <= 1)) & (truth != predictions.ignore)
    if not outside.any() and (predictions.form != "distribution" or abs(truth.sum() - 1) <= predictions.slack):
        return None
    shares = np.ravel(np.array(given, np.float64))
    for share in shares[~((shares >= 0) & (shares <= 1)) & (shares != predictions.ignore)]:
        if np.isnan(share):
            return InputError("The truth is missing.", "Drop such rows, or fill in their labels.")
        if _all_whole(predictions):
            return InputError(f"The truth is {share}, while every prediction is a whole number.", SWAPPED)
        return InputError(
            f"The truth is {share:.12g}, outside [0, 1].",
            Fix("If that marks what to leave out, pass {ignore=}.", ignore=int(share)) if share.is_integer() else "",
        )
    return InputError(
        f"The truth's columns sum to {shares.sum():.6g}, not 1.",
        Fix("If a row can have any number of labels, pass {multilabel=True}."),
    )


def _unknown_label(predictions: Predictions, label: Any) -> InputError:
    classes = listed(predictions.classes.labels)
    if label == PADDING:
        return InputError(
            f"The label {PADDING} usually marks padding.", Fix("Pass {ignore=} to leave its rows out.", ignore=PADDING)
        )
    if predictions.width == 1:
        return InputError(
            f"The label {label!r:.60} is neither of the two classes that a single column stands for ({classes}).",
            Fix(
                "With more classes, give a column for each. Otherwise name the column's class with {pos_label=}, "
                "or leave the label's rows out with {ignore=}."
            ),
        )
    return InputError(
        f"No column stands for the label {label!r:.60}. The columns' classes are {classes}.",
        Fix("Pass {classes=} with the class of each column, or leave the label's rows out with {ignore=}."),
    )


def _value_fault(predictions: Predictions, row: int) -> InputError | None:
    given = np.ravel(predictions.values[row : row + 1])
    values = given.astype(np.float64)
    counted = (
        np.ravel(predictions.truth[row : row + 1]) != predictions.ignore
        if predictions.form == "multilabel"
        else np.True_
    )

    def first(wrong: Array) -> str | None:
        columns = np.flatnonzero(wrong & counted)
        if len(columns) == 0:
            return None
        what = "logit" if predictions.scale == "logits" else "probability"
        of = "" if predictions.width == 1 else f" of class {predictions.classes.names[columns[0]]!r:.40}"
        return f"The {what}{of} is {_shown(given[columns[0]])}"

    if fault := first(np.isnan(values)):
        return InputError(f"{fault}.", "Drop such rows, or find out why the model gave no number.")
    if predictions.scale == "logits":
        every = predictions.form != "multilabel" and predictions.width > 1 and np.isneginf(values).all()
        return InputError("Every logit is -inf, so no class is possible.") if every else None
    total = sum(values.tolist())
    if predictions.scale == "scores":
        if fault := first((values < -RANGE_SLACK) | np.isinf(values)):
            return InputError(f"{fault}, which cannot be renormalized.", Fix("For logits, pass {logits=True} instead."))
        return (
            None if 0 < total < np.inf else InputError(f"The values sum to {total:g}, which cannot be rescaled to 1.")
        )
    if fault := first((values < -RANGE_SLACK) | (values > 1 + RANGE_SLACK)):
        return InputError(f"{fault}, outside [0, 1].", _scale_hint(predictions, row))
    if predictions.form in ("labelled", "distribution") and abs(total - 1) > predictions.slack:
        return InputError(
            f"The probabilities sum to {total:.6g}, not 1.",
            Fix(
                "If no class's column is missing, pass {renormalize=True} to divide each row by its sum; "
                "if each column is its own yes/no outcome, pass {multilabel=True}."
            ),
        )
    return None


def _scale_hint(predictions: Predictions, row: int) -> str:
    near = predictions.values[max(row - 1000, 0) : row + max(1, 1000 // predictions.width)][
        -max(2, 2**16 // predictions.width) :
    ]
    near = near[np.isfinite(near).reshape(len(near), -1).all(axis=1)].astype(np.float64)
    logits = Fix("If these are logits or log-probabilities, pass {logits=True}.")
    if near.size == 0 or near.min() < -RANGE_SLACK or near.max() > 100 + RANGE_SLACK:
        return logits
    if predictions.form in ("labelled", "distribution"):
        if np.allclose(near.sum(axis=1), 100, atol=2):
            return Fix("These look like percentages: divide them by 100, or pass {renormalize=True}.")
        return Fix("If these are counts or scores, pass {renormalize=True}. {}", logits)
    if near.max() > 10:
        return "These look like percentages: divide them by 100."
    return Fix("{} If they are percentages, divide them by 100.", logits)


def _all_whole(predictions: Predictions) -> bool:
    return predictions.values.dtype.kind != "f" or not has_fraction(predictions.values, None)
