"""Truth with a column for each class: one-hot, soft or multilabel."""

from collections.abc import Hashable, Sequence

import numpy as np

from logloss.errors import InputError
from logloss.inputs.blocks import Array, Rows, converted
from logloss.inputs.classes import Classes, Unseen, listed
from logloss.inputs.order import Reading, from_sorted_labels, stated
from logloss.inputs.truth import GLANCE, IGNORED, Context, Truth, has_fraction, marked
from logloss.names import class_names, is_plain_range, match_columns, misplaced, named_positive, pair_columns
from logloss.options import SUM_SLACK

Names = Sequence[Hashable] | None


def read_multilabel(rows: Rows, names: Names, context: Context, glance: bool) -> Truth:
    if rows.shape[1:] != (context.width,):
        raise InputError(
            f"The truth has shape {rows.shape}, but there are {context.width:,} columns of predictions.",
            "With multilabel=True, give a column of 0 and 1 for each.",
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
    names, value_names = (
        None if given is None or context.reading is Reading.SKLEARN or is_plain_range(given) else given
        for given in (names, context.names)
    )
    classes = context.settled or stated(context.width, context.options) or _from_names(names, value_names, context)
    classes = classes or from_sorted_labels(context.width, context.options, context.reading)
    if classes is not None and names is not None and context.width == 1:
        classes = _with_both_named(classes, names)
    known = classes is not None and not isinstance(classes.labels, range)
    targets = pair_columns(names, classes.names) if classes and known and names else None
    if targets is None and classes and names and classes.numbered and (spelt := match_columns(classes.names, names)):
        targets = [column for column in map(classes.column_of, spelt) if column is not None]
    if targets is not None and len(targets) == rows.shape[1]:
        assert classes is not None
        return (
            rows if targets == list(range(count)) else converted(rows, lambda block: _placed(block, targets, count))
        ), classes
    if rows.shape[1] != count:
        raise InputError(
            f"The truth has {rows.shape[1]:,} columns, but the predictions are for {count:,} classes.",
            "Give the truth as one label for each row, or with one column for each class.",
        )
    if classes and known and names and misplaced(class_names(names), classes.names):
        raise InputError(
            f"The truth's columns ({listed(names)}) only partly match the classes ({listed(classes.names)}).",
            "Name the columns alike, so that they can be paired.",
        )
    return rows, classes or Classes(range(count) if names is None else tuple(class_names(names)), "the truth's columns")


def _from_names(names: Names, value_names: Names, context: Context) -> Classes | None:
    if value_names is None:
        return None
    if context.width > 1:
        return Classes(tuple(class_names(value_names)), "the column names")
    positive = None if names is None else named_positive(class_names(names), value_names[0])
    return None if positive is None else Classes((Unseen(), positive), "the column's name")


def _with_both_named(classes: Classes, names: Sequence[Hashable]) -> Classes:
    """A single column's classes, with the negative one taken from the truth's other column."""
    spelt = match_columns(classes.names[1:], names)
    return classes if spelt is None else classes.meeting(spelt)


def _placed(block: Array, targets: list[int], count: int) -> Array:
    placed = np.zeros((len(block), count), block.dtype)
    placed[:, targets] = block
    return placed
