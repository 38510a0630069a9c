"""Say what is wrong with a row that a back end refused, the likely cause, and the fix."""

from typing import Any

import numpy as np

from logloss.core.class_rules import OF_WHAT_HAPPENED, PADDING, VOID, advise_trials
from logloss.core.errors import Fix, InputError, Option
from logloss.core.phrases import listed
from logloss.core.tolerances import RANGE_SLACK
from logloss.data.batch import SWAPPED, Batch, swapped_arguments
from logloss.data.blocks import Array, Rows, has_fraction
from logloss.data.codes import Coded, as_objects
from logloss.data.counts import is_count, not_a_count
from logloss.data.predictions import Predictions
from logloss.data.scales import what_positives_are, what_values_are

_NEARBY_VALUES = 2**14


def describe(batch: Batch, predictions: Predictions, row: int) -> InputError:
    if predictions.scale == "probabilities" and _all_whole(predictions) and predictions.has_soft_truth():
        return swapped_arguments()
    error = _truth_fault(predictions, row, _given(batch.truth.rows, row))
    if error is None and (error := _value_fault(predictions, row)) is not None and batch.shifted:
        error.problem += " This row's predictions lie one position before it."
    if error is None and batch.counts is not None and not is_count(count := batch.counts[row : row + 1])[0]:
        error = not_a_count("The count", count[0], row)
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
    if label == VOID and len(predictions.classes.labels) <= VOID:
        return InputError(
            f"The label {VOID} usually marks void pixels, and no column stands for it.",
            Fix(
                "Pass {ignore=} to leave its rows out or, if it is a class, name the columns' classes with {}.",
                Option("pos_label", VOID) if predictions.width == 1 else Option("classes"),
                ignore=VOID,
            ),
        )
    if predictions.width == 1 and predictions.scale == "log_proba":
        return InputError(
            f"The label {label!r:.60} is neither of the two classes that a single column stands for ({classes}).",
            OF_WHAT_HAPPENED,
        )
    if predictions.width == 1:
        return InputError(
            f"The label {label!r:.60} is neither of the two classes that a single column stands for ({classes}).",
            Fix(
                "With more classes, give a column for each: the top class's confidence is not enough. With two, "
                "name the column's class with {pos_label=}. Delete a row of totals, and leave a placeholder out "
                "with {ignore=}.{}",
                advise_trials([label]),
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
        what = {"logits": "logit", "log_proba": "log-probability"}.get(predictions.scale, "probability")
        of = "" if predictions.width == 1 else f" of class {predictions.classes.names[columns[0]]!r:.40}"
        return f"The {what}{of} is {_shown(given[columns[0]])}"

    if fault := first(np.isnan(values)):
        if not predictions.classes.are_known:
            return InputError(f"{fault}.", Fix("If it is padding or a text's first token, leave it out with {mask=}."))
        return InputError(f"{fault}.", "Drop such rows, or find out why the model gave no number.")
    if predictions.scale == "log_proba":
        if fault := first(values > RANGE_SLACK):
            return InputError(f"{fault}, above 0.", what_positives_are(_nearby(predictions, row), predictions.classes))
        if predictions.form != "multilabel" and (total := np.exp(values).sum()) > 1 + predictions.slack:
            fix = Fix("Pass {logits=True} in place of {log_proba=True} to rescale each row, as softmax does.")
            either = Fix("{} If each column is its own yes/no outcome, add {multilabel=True} instead.", fix)
            return InputError(f"The probabilities sum to {total:.6g}, which is more than 1.", either)
        return None
    if predictions.scale == "logits":
        every = predictions.form != "multilabel" and predictions.width > 1 and np.isneginf(values).all()
        return InputError("Every logit is -inf, so no class is possible.") if every else None
    total = sum(values.tolist())
    if predictions.scale == "scores":
        if fault := first((values < -RANGE_SLACK) | np.isinf(values)):
            return InputError(
                f"{fault}, which cannot be renormalized.",
                Fix("{} Leave out {renormalize=True} unless that names it.", _scale_hint(predictions, row)),
            )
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
    return what_values_are(_nearby(predictions, row), predictions.form in ("labelled", "distribution"))


def _nearby(predictions: Predictions, row: int) -> Array:
    """The values of the rows around this one, with NaN for entries that are ignored."""
    rows = max(2, _NEARBY_VALUES // predictions.width)
    near = predictions.part(slice(max(row - rows // 2, 0), row + rows // 2)).without_ignored()
    counted = near.truth[:] != near.ignore if near.form == "multilabel" else np.True_
    return np.where(counted, near.values[:], np.nan)


def _all_whole(predictions: Predictions) -> bool:
    return predictions.values.dtype.kind != "f" or not has_fraction(predictions.values, None)
