"""Say what is wrong with a row that the kernels refused, the likely cause, and the fix."""

import itertools
from typing import Any

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.core.phrases import listed
from logloss.core.tolerances import RANGE_SLACK
from logloss.data.batch import Batch
from logloss.data.blocks import Array, each_block
from logloss.data.codes import Coded, as_objects
from logloss.data.order import PADDING
from logloss.data.truth import SWAPPED, has_fraction


def describe(batch: Batch, row: int) -> InputError:
    error = _truth_fault(batch, row) or _value_fault(batch, row)
    if error is None:
        assert batch.weights is not None
        error = InputError(f"The weight is {_shown(batch.weights[row : row + 1][0])}.", "Weights must be finite.")
    error.row = row
    return error


def _shown(number: Any) -> str:
    return "missing (NaN)" if number != number else str(number)


def _given(batch: Batch, row: int) -> Any:
    if isinstance(batch.given, Coded):
        return as_objects(batch.given.levels[batch.given.codes[row : row + 1]])[0]
    return batch.given[row : row + 1][0].tolist()


def _truth_fault(batch: Batch, row: int) -> InputError | None:
    truth, given = np.ravel(batch.truth[row : row + 1]).astype(np.float64), _given(batch, row)
    if batch.form == "labelled" or (batch.form == "binary" and not batch.soft):
        return None if 0 <= truth[0] < len(batch.classes.labels) else _unknown_label(batch, given)
    outside = ~((truth >= 0) & (truth <= 1)) & (truth != batch.ignore)
    if not outside.any() and (batch.form != "distribution" or abs(truth.sum() - 1) <= batch.slack):
        return None
    shares = np.ravel(np.array(given, np.float64))
    for share in shares[~((shares >= 0) & (shares <= 1)) & (shares != batch.ignore)]:
        if np.isnan(share):
            return InputError("The truth is missing.", "Drop such rows, or fill in their labels.")
        if _all_whole(batch):
            return InputError(f"The truth is {share}, while every prediction is a whole number.", SWAPPED)
        return InputError(
            f"The truth is {share:.12g}, outside [0, 1].",
            Fix("If that marks what to leave out, pass {ignore=}.", ignore=int(share)) if share.is_integer() else "",
        )
    return InputError(
        f"The truth's columns sum to {shares.sum():.6g}, not 1.",
        Fix("If a row can have any number of labels, pass {multilabel=True}."),
    )


def _unknown_label(batch: Batch, label: Any) -> InputError:
    classes = listed(batch.classes.labels)
    if label == PADDING:
        return InputError(
            f"The label {PADDING} usually marks padding.", Fix("Pass {ignore=} to leave its rows out.", ignore=PADDING)
        )
    if batch.width == 1:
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


def _value_fault(batch: Batch, row: int) -> InputError | None:
    given = np.ravel(batch.values[row : row + 1])
    values = given.astype(np.float64)
    counted = np.ravel(batch.truth[row : row + 1]) != batch.ignore if batch.form == "multilabel" else np.True_

    def first(wrong: Array) -> str | None:
        columns = np.flatnonzero(wrong & counted)
        if len(columns) == 0:
            return None
        what = "logit" if batch.scale == "logits" else "probability"
        of = "" if batch.width == 1 else f" of class {batch.classes.names[columns[0]]!r:.40}"
        return f"The {what}{of} is {_shown(given[columns[0]])}"

    if fault := first(np.isnan(values)):
        return InputError(f"{fault}.", "Drop such rows, or find out why the model gave no number.")
    if batch.scale == "logits":
        every = batch.form != "multilabel" and batch.width > 1 and np.isneginf(values).all()
        return InputError("Every logit is -inf, so no class is possible.") if every else None
    total = sum(values.tolist())
    if batch.scale == "scores":
        if fault := first((values < -RANGE_SLACK) | np.isinf(values)):
            return InputError(f"{fault}, which cannot be renormalized.", Fix("For logits, pass {logits=True} instead."))
        return (
            None if 0 < total < np.inf else InputError(f"The values sum to {total:g}, which cannot be rescaled to 1.")
        )
    if fault := first((values < -RANGE_SLACK) | (values > 1 + RANGE_SLACK)):
        return InputError(f"{fault}, outside [0, 1].", _scale_hint(batch, row))
    if batch.form in ("labelled", "distribution") and abs(total - 1) > batch.slack:
        return InputError(
            f"The probabilities sum to {total:.6g}, not 1.",
            Fix(
                "If no class's column is missing, pass {renormalize=True} to divide each row by its sum; "
                "if each column is its own yes/no outcome, pass {multilabel=True}."
            ),
        )
    return None


def _scale_hint(batch: Batch, row: int) -> str:
    near = batch.values[max(row - 1000, 0) : row + max(1, 1000 // batch.width)][-max(2, 2**16 // batch.width) :]
    near = near[np.isfinite(near).reshape(len(near), -1).all(axis=1)].astype(np.float64)
    logits = Fix("If these are logits or log-probabilities, pass {logits=True}.")
    if near.size == 0 or near.min() < -RANGE_SLACK or near.max() > 100 + RANGE_SLACK:
        return logits
    if batch.form in ("labelled", "distribution"):
        if np.allclose(near.sum(axis=1), 100, atol=2):
            return Fix("These look like percentages: divide them by 100, or pass {renormalize=True}.")
        return Fix("If these are counts or scores, pass {renormalize=True}. {}", logits)
    if near.max() > 10:
        return "These look like percentages: divide them by 100."
    return Fix("{} If they are percentages, divide them by 100.", logits)


def _all_whole(batch: Batch) -> bool:
    return batch.values.dtype.kind != "f" or not has_fraction(batch.values, None)


def has_soft_truth(batch: Batch) -> bool:
    return (batch.soft or batch.form == "distribution") and has_fraction(batch.truth, batch.ignore)


def has_only_certainties(batch: Batch) -> bool:
    """Whether every prediction is 0 or 1, or is held as an integer. Ordinary predictions answer at the first row."""
    if batch.values.dtype.kind != "f":
        return True
    blocks = itertools.chain([batch.values[:1]], each_block(batch.values))
    return all(((block == 0) | (block == 1)).all() for block in blocks)
