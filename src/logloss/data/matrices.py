"""Truth with a column for each class: one-hot, soft or multilabel."""

from collections.abc import Sequence

import numpy as np

from logloss.core.classes import Classes, Reason
from logloss.core.errors import Fix, InputError
from logloss.core.options import Options
from logloss.core.pairing import positive_truth_column, real_names, truth_columns
from logloss.core.spec import ignores_names
from logloss.core.tolerances import SUM_SLACK
from logloss.data.batch import Batch
from logloss.data.blocks import Array, Rows, converted, has_fraction
from logloss.data.truth import IGNORED, PEEK_ROWS, Truth, with_marker


def encode_matrix(batch: Batch, width: int, classes: Classes, options: Options, trusting: bool) -> Truth:
    """The truth's columns in the order of the classes. With `trusting`, its first rows say whether it is soft."""
    rows, names = batch.truth.numbers("The truth"), None if ignores_names(options) else batch.truth.names
    is_multilabel = options.get("multilabel") and width > 1
    if is_multilabel and rows.shape[1:] != (width,):
        raise InputError(
            f"The truth has shape {rows.shape}, but there are {width:,} columns of predictions.",
            Fix("With {multilabel=True}, give a column of 0 and 1 for each."),
        )
    columns: Sequence[int]
    if width == 1 and rows.shape[1] == 2:
        positive, classes = positive_truth_column(names, classes)
        columns = [1 - positive, positive]
    elif (
        real_names(names) is None and classes.reason is Reason.NAMES and set(classes.labels) == {*range(rows.shape[1])}
    ):
        columns = np.argsort(classes.labels).tolist()  # type: ignore[arg-type]
    else:
        columns = truth_columns(names, rows.shape[1], classes.names)
    rows, ignore = with_marker(_placed(rows, columns, len(classes.labels)), batch.ignored_number(options))
    if is_multilabel:
        return Truth(rows, "multilabel", classes, has_fraction(rows[:PEEK_ROWS] if trusting else rows, ignore), ignore)
    if width > 1 and options.get("ignore") is None and ignore is None:
        return Truth(rows, "distribution", classes)
    return _shares(rows, ignore, width, classes, options)


def _placed(rows: Rows, columns: Sequence[int], count: int) -> Rows:
    def place(block: Array) -> Array:
        placed = np.zeros((len(block), count), block.dtype)
        placed[:, columns] = block
        return placed

    return rows if list(columns) == list(range(count)) else converted(rows, place)


def _shares(rows: Rows, filler: float | None, width: int, classes: Classes, options: Options) -> Truth:
    """An ignored row is one of the ignored class, or one that is filled with the ignored number."""
    column = classes.column_of(options.get("ignore"))
    ignoring = filler is not None or column is not None

    def prepared(block: Array) -> Array:
        shares: Array = block.astype(np.float64)
        shares[shares < 0] = np.nan
        if width == 1:
            valid = np.abs(shares.sum(axis=1) - 1.0) <= (np.inf if ignores_names(options) else SUM_SLACK)
            shares = np.where(valid, shares[:, 1], np.nan)
        if ignoring:
            shares[(block == filler).all(axis=1) | (column is not None and block[:, column] == 1)] = IGNORED
        return shares

    ignore = IGNORED if ignoring else None
    return Truth(converted(rows, prepared), "binary" if width == 1 else "distribution", classes, True, ignore)
