"""Truth with a column for each class: one-hot, soft or multilabel."""

from collections.abc import Hashable, Sequence

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.core.names import class_names, is_plain_range, misplaced, named_positive, pair_columns
from logloss.core.phrases import listed
from logloss.core.tolerances import SUM_SLACK
from logloss.data.blocks import Array, Rows, converted
from logloss.data.classes import Classes, Unseen
from logloss.data.order import Reading, from_sorted_labels, stated
from logloss.data.truth import GLANCE, IGNORED, Context, Truth, has_fraction, marked

Names = Sequence[Hashable] | None


def read_multilabel(rows: Rows, names: Names, context: Context, glance: bool) -> Truth:
    if rows.shape[1:] != (context.width,):
        raise InputError(
            f"The truth has shape {rows.shape}, but there are {context.width:,} columns of predictions.",
            Fix("With {multilabel=True}, give a column of 0 and 1 for each."),
        )
    rows, classes = _aligned(rows, names, context)
    rows, ignore = marked(rows, context)
    soft = has_fraction(rows[:GLANCE] if glance else rows, ignore)
    return Truth(rows, "multilabel", classes, soft, ignore, provisional=glance and not soft)


def read_shares(rows: Rows, names: Names, context: Context) -> Truth:
    """One-hot or soft truth. An ignored row is one of the ignored class, or one filled with the ignored number."""
    rows, classes = _aligned(rows, names, context)
    ignoring = context.options.get("ignore") is not None
    if context.width > 1 and not ignoring:
        return Truth(rows, "distribution", classes)
    column = classes.column_of(context.options.get("ignore"))
    rows, filler = marked(rows, context)

    def prepared(block: Array) -> Array:
        shares: Array = block.astype(np.float64)
        shares[shares < 0] = np.nan
        if context.width == 1:
            sound = np.abs(shares.sum(axis=1) - 1.0) <= (np.inf if context.reading is Reading.SKLEARN else SUM_SLACK)
            shares = np.where(sound, shares[:, 1], np.nan)
        if ignoring:
            shares[(block == filler).all(axis=1) if column is None else block[:, column] == 1] = IGNORED
        return shares

    ignore = IGNORED if ignoring else None
    return Truth(converted(rows, prepared), context.form("distribution"), classes, True, ignore)


def _aligned(rows: Rows, names: Names, context: Context) -> tuple[Rows, Classes]:
    """The truth with its columns in the order of the classes, and those classes."""
    count = max(context.width, 2)
    # pandas.get_dummies names its columns 0, 1, 2 for those labels, so among the truth's names only text can be filler.
    if names is None or context.reading is Reading.SKLEARN or (is_plain_range(names) and isinstance(names[0], str)):
        names = None
    classes = (
        context.settled
        or stated(context.width, context.options)
        or (None if context.reading is Reading.SKLEARN else _from_names(names, context))
        or from_sorted_labels(context.width, context.options, context.reading)
    )
    if classes is not None and context.width == 1 and rows.shape[1] == 2:
        return _two_sides(rows, names, classes, context)
    if classes is not None and names is not None:
        targets = pair_columns(names, classes.names)
        if targets is not None:
            return _placed(rows, targets, count), classes
        if not is_plain_range(names) and not classes.numbered and misplaced(class_names(names), classes.names):
            raise InputError(
                f"The truth's columns ({listed(names)}) only partly match the classes ({listed(classes.names)}).",
                "Name the columns alike, so that they can be paired.",
            )
    if rows.shape[1] != count:
        raise InputError(
            f"The truth has {rows.shape[1]:,} columns, but the predictions are for {count:,} classes.",
            "Give the truth as one label for each row, or with one column for each class.",
        )
    return rows, classes or Classes(range(count) if names is None else tuple(class_names(names)), "the truth's columns")


def _from_names(names: Names, context: Context) -> Classes | None:
    if context.names is None or is_plain_range(context.names):
        return None
    if context.width > 1:
        return Classes(tuple(class_names(context.names)), "the column names")
    positive = None if names is None else named_positive(class_names(names), context.names[0])
    return None if positive is None else Classes((Unseen(), positive), "the column's name")


def _two_sides(rows: Rows, names: Names, classes: Classes, context: Context) -> tuple[Rows, Classes]:
    """For a single column of predictions: the truth with the class that it refers to second."""
    if names is None and context.options.get("pos_label") is None:
        return rows, classes
    found = pair_columns(classes.names[1:], names or (0, 1))
    if found is None:
        raise InputError(
            f"Neither of the truth's two columns is named for {classes.names[1]!r:.40}.",
            "Give only that class's column as the truth.",
        )
    negative = class_names(names or (0, 1))[1 - found[0]]
    return _placed(rows, [1 - found[0], found[0]], 2), classes.meeting([negative])


def _placed(rows: Rows, targets: list[int], count: int) -> Rows:
    def place(block: Array) -> Array:
        placed = np.zeros((len(block), count), block.dtype)
        placed[:, targets] = block
        return placed

    return rows if targets == list(range(count)) else converted(rows, place)
