"""Pair a batch's columns, of the truth or of a model, with classes that are already settled."""

import functools
from collections.abc import Hashable, Sequence

from logloss.core.classes import Classes, Reason
from logloss.core.errors import Fix, InputError
from logloss.core.names import (
    class_names,
    hints_at_negative,
    is_plain_range,
    misplaced,
    named_positive,
    pair_columns,
    side_of,
)
from logloss.core.phrases import listed

Names = tuple[Hashable, ...]


def real_names(names: Names | None) -> Names | None:
    """pandas.get_dummies names its columns 0, 1, 2 for those labels, so only text can be a mere placeholder."""
    return None if names is None or (is_plain_range(names) and isinstance(names[0], str)) else names


@functools.lru_cache(maxsize=16)  # Every batch of a stream asks the same.
def truth_columns(names: Names | None, width: int, classes: Sequence[Hashable]) -> Sequence[int]:
    """The class that each column of one-hot, soft or multilabel truth stands for: by name, or else by position."""
    if (names := real_names(names)) is not None:
        if (columns := pair_columns(names, classes)) is not None:
            return columns
        if (
            not is_plain_range(names)
            and tuple(classes) != tuple(range(len(classes)))
            and misplaced(class_names(names), classes)
        ):
            raise InputError(
                f"The truth's columns ({listed(names)}) only partly match the classes ({listed(classes)}).",
                Fix("Name the columns alike, or give the class of each probability column with {classes=}."),
            )
    if width != len(classes):
        raise InputError(
            f"The truth has {width:,} columns, but the predictions are for {len(classes):,} classes.",
            "Give the truth as one label for each row, or with one column for each class.",
        )
    return range(width)


def positive_truth_column(names: Names | None, classes: Classes) -> tuple[int, Classes]:
    """Of two columns of truth, the one that a single column of predictions refers to. It may name the other class."""
    if (names := real_names(names)) is None and classes.reason not in (Reason.POS_LABEL, Reason.NAMES):
        return 1, classes
    found = pair_columns(classes.names[1:], names or (0, 1))
    if found is None:
        raise InputError(
            f"Neither of the truth's two columns is named for {classes.names[1]!r:.40}.",
            "Give only that class's column as the truth.",
        )
    return found[0], classes.with_seen([class_names(names or (0, 1))[1 - found[0]]])


def column_order(names: Names | None, width: int, classes: Classes) -> list[int] | None:
    """Where a later batch has each of the columns that settled the classes. None if they have not moved."""
    if max(width, 2) != len(classes.labels):
        raise InputError(f"This batch has {width:,} columns, but earlier ones had {len(classes.labels):,} classes.")
    if names is None or names == classes.headers:
        return None
    if classes.headers is not None and set(names) == set(classes.headers) and len(set(names)) == len(names):
        return [names.index(header) for header in classes.headers]
    if classes.headers is not None and classes.reason is Reason.NAMES:
        raise InputError(f"This batch has the columns {listed(names)}, but earlier ones had {listed(classes.headers)}.")
    if classes.reason not in (Reason.CLASSES, Reason.POS_LABEL) and _contradict(names, classes):
        problem = f"This batch has the columns {listed(names)}, but earlier ones stood for {listed(classes.names)}."
        raise InputError(problem, Fix("Give every batch the same columns, or say what they are with {classes=}."))
    return None


def _contradict(names: Names, classes: Classes) -> bool:
    """Whether a later batch's names suggest other classes than those that are settled."""
    if len(names) == 1:
        named = named_positive(classes.names, names[0])
        return hints_at_negative(names[0]) if named is None else classes.column_of(named) != 1
    return list(map(side_of, names)) == [1, 0] or (not is_plain_range(names) and misplaced(classes.names, names))
