"""Put one truth per row in a form that the kernels read: a column number, or a share in [0, 1]."""

import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from logloss.core.errors import InputError
from logloss.core.names import name_key
from logloss.core.options import Options
from logloss.data.arrays import Data
from logloss.data.blocks import Array, Rows, converted, each_block
from logloss.data.classes import Classes
from logloss.data.codes import Coded, as_objects, encode
from logloss.data.order import Evidence, Reading, decide, option_labels

Form = Literal["binary", "multilabel", "labelled", "distribution"]

IGNORED, UNKNOWN = -1.0, -2.0  # in place of a column number
GLANCE = 256  # rows
SWAPPED = "The arguments look swapped: the truth comes first here, while PyTorch takes it second."
_STAND_IN = -(2.0**60)


class Truth(NamedTuple):
    rows: Rows
    form: Form
    classes: Classes
    soft: bool = False  # binary or multilabel truth has fractions
    ignore: float | None = None  # the value in `rows` that marks what is left out
    provisional: bool = False  # read from the first rows only: if the kernels object to a later one, read it all


class Context(NamedTuple):
    """All that bears on reading the truth, besides the truth."""

    width: int
    names: Sequence[Hashable] | None
    options: Options
    reading: Reading
    settled: Classes | None  # by an earlier batch

    def classes(self, present: Sequence[Any], categories: Sequence[Any] | None = None) -> Classes:
        if self.settled is not None:
            return self.settled.meeting(present)
        return decide(Evidence(present, categories, self.width, self.names), self.options, self.reading)

    def form(self, with_several_columns: Form) -> Form:
        return "binary" if self.width == 1 else with_several_columns

    def is_ignored(self, label: Any) -> bool:
        ignore = self.options.get("ignore")
        if label is None or ignore is None:
            return label is None and ignore is not None and ignore != ignore
        return bool(label == ignore) or (
            isinstance(label, str) != isinstance(ignore, str) and name_key(label) == name_key(ignore)
        )


def read_column(truth: Rows | Coded, context: Context, glance: bool) -> Truth:
    """With `glance`, numeric truth is read without a pass over it, if its first rows allow that."""
    if isinstance(truth, Coded):
        return _labels(truth, context)
    rows, ignore = marked(truth, context)
    if glance and (quick := _at_a_glance(rows, context, ignore)):
        return quick
    if has_fraction(rows, ignore) and not _names_fractions(context.options):
        return _soft(rows, context, ignore)
    return _labels(encode(truth), context)


def marked(rows: Rows, context: Context) -> tuple[Rows, float | None]:
    """Numeric truth, and the number in it that is ignored. NaN equals nothing, so another number stands in for it."""
    try:
        ignore = float(name_key(context.options.get("ignore")))
    except ValueError:
        return rows, None
    if math.isnan(ignore):
        return converted(rows, lambda block: np.where(block != block, _STAND_IN, block)), _STAND_IN
    return rows, ignore


def _whole_as_int(label: Any) -> Any:
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _at_a_glance(rows: Rows, context: Context, ignore: float | None) -> Truth | None:
    first = rows[:GLANCE].tolist()
    if first[0] % 1:
        return None
    present = [_whole_as_int(label) for label in set(first) if label != ignore]
    try:
        if all(isinstance(label, int) for label in present):
            classes = context.classes(present)
            if classes.numbered and present:
                return Truth(rows, context.form("labelled"), classes, ignore=ignore, provisional=True)
    except InputError:
        pass  # the rest of the truth may yet settle it
    return None


def has_fraction(rows: Rows, ignore: float | None) -> bool:
    if rows.dtype.kind != "f":
        return False
    blocks = itertools.chain([rows[:1]], each_block(rows))  # soft truth usually shows in its first row
    return any(((np.floor(block) < block) & (block != ignore)).any() for block in blocks)


def _names_fractions(options: Options) -> bool:
    """Whether the options make classes of numbers such as 0.5."""
    named = [options.get("pos_label")]
    for labels in (options.get("classes"), options.get("labels")):
        named += [] if labels is None else option_labels(labels)
    return any(isinstance(label, float) and not label.is_integer() for label in named)


def _labels(coded: Coded, context: Context) -> Truth:
    used = coded.present()
    labels = list(map(_whole_as_int, as_objects(coded.levels[used])))
    if any(isinstance(label, float) and 0 < label < 1 for label in labels) and not _names_fractions(context.options):
        return read_column(Data(coded, coded.codes.shape).numbers("The truth"), context, False)
    present = [label for label in labels if label is not None and not context.is_ignored(label)]
    if None in labels and not context.is_ignored(None):
        row = int(np.argmax(coded.codes[:] == used[labels.index(None)]))
        raise InputError("The truth is missing.", "Drop such rows, or fill in their labels.", row)
    classes = context.classes(present, as_objects(coded.levels) if coded.ordered else None)
    columns = np.full(len(coded.levels), UNKNOWN, np.int32)
    for code, label in zip(used, labels, strict=True):
        column = IGNORED if context.is_ignored(label) else classes.column_of(label)
        columns[code] = UNKNOWN if column is None else column
    ignore = IGNORED if IGNORED in columns else None
    return Truth(converted(coded.codes, columns.take), context.form("labelled"), classes, ignore=ignore)


def _soft(rows: Rows, context: Context, ignore: float | None) -> Truth:
    """One number per row: the share of class 1."""
    classes = context.classes([0, 1]) if context.width <= 2 else None
    if classes is None or {classes.column_of(0), classes.column_of(1)} != {0, 1}:
        row = int(np.argmax(np.floor(rows[:]) < rows[:]))
        raise InputError(
            f"The truth is {rows[row : row + 1][0]}. A fraction can only split a row between classes 0 and 1.",
            "Give soft truth as one column for each class, and check that the truth comes first.",
            row,
        )
    if context.width == 1 and classes.column_of(1) == 1:
        return Truth(rows, "binary", classes, True, ignore)

    def shares(block: Array) -> Array:
        sides = np.array([1.0 - block.astype(np.float64), block])
        sides[:, (block < 0) | (block > 1)] = np.nan
        sides[:, block == ignore] = IGNORED
        in_order: Array = (sides if classes.column_of(1) == 1 else sides[::-1]).T
        return in_order[:, 1] if context.width == 1 else in_order

    return Truth(
        converted(rows, shares), context.form("distribution"), classes, True, None if ignore is None else IGNORED
    )


def swapped_arguments() -> InputError:
    return InputError("The truth looks like predictions, and the predictions look like labels.", SWAPPED)
