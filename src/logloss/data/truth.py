"""One truth for each row: what it shows about the classes, and how it becomes a column number or a share."""

import contextlib
import math
from collections.abc import Iterable, Set
from typing import Any, NamedTuple, cast

import numpy as np

from logloss.backends.interface import Form
from logloss.core.class_rules import SPARE_LABELS, Evidence
from logloss.core.classes import Classes
from logloss.core.errors import InputError
from logloss.core.names import is_fraction, name_key
from logloss.core.options import PER_ROW, Options, PerRow, check_options, labels_in
from logloss.data.batch import Batch, whole_as_int
from logloss.data.blocks import Array, Rows, converted, has_fraction
from logloss.data.class_weights import read_class_weight
from logloss.data.codes import Coded, as_objects, encode
from logloss.data.containers import read
from logloss.data.masks import LEFT_OUT

IGNORED, UNKNOWN = -1.0, -2.0  # These stand in place of a column number.
PEEK_ROWS = 256


class Truth(NamedTuple):
    """The truth as a back end reads it. The fields are those of `Predictions`."""

    rows: Rows
    form: Form
    classes: Classes
    soft: bool = False
    ignore: float | None = None


def read_options(options: Options) -> tuple[Options, PerRow]:
    """The options, checked and with their labels as plain values, and apart from them those that are per row."""
    check_options(options)
    plain: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    per_row = {name: plain.pop(name) for name in PER_ROW if name in plain}
    for name in plain.keys() & {"classes", "labels"}:
        plain[name] = plain_labels(plain[name])
    if "pos_label" in plain:
        (plain["pos_label"],) = plain_labels([plain["pos_label"]])
    if "axis" in plain:
        plain["axis"] = int(plain["axis"])
    if "class_weight" in plain:
        plain["class_weight"] = read_class_weight(plain["class_weight"])
    return cast(Options, plain), per_row


def plain_labels(labels: Any) -> list[Any]:
    if isinstance(labels, Set):
        labels = list(labels)
        with contextlib.suppress(TypeError):  # The rules refuse labels of mixed kinds, with the way out.
            labels.sort()
    coded = encode(read(labels, keys=True).rows)
    return as_objects(coded.levels[coded.codes[:].ravel()])


def evidence_of(batch: Batch, options: Options, *, peek: bool) -> list[Evidence]:
    """What a batch shows about each model's classes. With `peek`, only the first rows of numeric truth are read."""
    shapes = [(math.prod(model.shape[1:]), model.names) for model in batch.models]
    if batch.trials is not None or not batch.has_truth:
        return [Evidence(*shape, labels=trial_labels(options), has_truth=batch.has_truth) for shape in shapes]
    if not batch.has_labels:
        return [Evidence(*shape, truth_width=batch.truth.shape[1], truth_names=batch.truth.names) for shape in shapes]
    rows = batch.truth.rows
    if isinstance(rows, Coded):
        labels = _present(batch, options)
        soft = any(is_fraction(label) and 0 < label < 1 for label in labels)
    else:
        labels = labels_among(rows[:PEEK_ROWS].tolist(), options)
        soft = any(map(is_fraction, labels)) or (not peek and has_fraction(rows, batch.ignored_number(options)))
        labels = labels if peek or soft else _present(batch, options)
    order = tuple(as_objects(rows.levels)) if isinstance(rows, Coded) and rows.ordered else None
    return [
        Evidence(width, names, tuple(labels[: width + SPARE_LABELS]), soft, order, many_axes=len(batch.shape) > 1)
        for width, names in shapes
    ]


def trial_labels(options: Options) -> tuple[Any, ...]:
    """The labels of negatives and positives, unless the options give the classes others."""
    return () if labels_in(options, "classes", "labels", "pos_label") else (0, 1)


def labels_among(values: Iterable[Any], options: Options) -> list[Any]:
    """The distinct labels among some values of the truth, without NaN and ignored ones."""
    return [whole_as_int(x) for x in dict.fromkeys(values) if x == x and not is_ignored(x, options)]


def is_ignored(label: Any, options: Options) -> bool:
    ignore = options.get("ignore")
    if label is None:
        return ignore is not None and ignore != ignore
    if ignore is None or label == LEFT_OUT:
        return bool(label == LEFT_OUT)
    is_spelt_otherwise = isinstance(label, str) != isinstance(ignore, str) and name_key(label) == name_key(ignore)
    return bool(label == ignore) or is_spelt_otherwise


def _has_fractions(batch: Batch, options: Options) -> bool:
    if isinstance(rows := batch.truth.rows, Coded):
        return any(is_fraction(label) and not is_ignored(label, options) for label in batch.labels.present)
    return has_fraction(rows, batch.ignored_number(options))


def _present(batch: Batch, options: Options) -> list[Any]:
    coded, used, labels = batch.labels
    if None in labels and not is_ignored(None, options):
        row = int(np.argmax(coded.codes[:] == used[labels.index(None)]))
        raise InputError("The truth is missing.", "Drop such rows, or fill in their labels.", row)
    return [label for label in labels if label is not None and not is_ignored(label, options)]


def with_marker(rows: Rows, ignore: float | None) -> tuple[Rows, float | None]:
    """Numeric truth, and the number in it that marks what is ignored. NaN equals nothing, so it is replaced."""
    if ignore is not None and math.isnan(ignore):
        return converted(rows, lambda block: np.where(block != block, LEFT_OUT, block)), float(LEFT_OUT)
    return rows, ignore


def encode_column(batch: Batch, width: int, classes: Classes, options: Options, trusting: bool) -> Truth:
    """With `trusting`, numbers that would be their own column numbers are passed on as they are."""
    rows = batch.truth.rows
    form: Form = "binary" if width == 1 else "labelled"
    if trusting and not isinstance(rows, Coded) and classes.numbered and not is_fraction(rows[:1].item()):
        rows, ignore = with_marker(rows, batch.ignored_number(options))
        return Truth(rows, form, classes, ignore=ignore)
    if not classes.has_fractions and _has_fractions(batch, options):
        return _shares(*with_marker(batch.truth.numbers("The truth"), batch.ignored_number(options)), width, classes)
    classes = classes.with_seen(_present(batch, options))
    coded, used, labels = batch.labels
    columns = np.full(len(coded.levels), UNKNOWN, np.int32)
    for code, label in zip(used, labels, strict=True):
        column = IGNORED if is_ignored(label, options) else classes.column_of(label)
        columns[code] = UNKNOWN if column is None else column
    return Truth(converted(coded.codes, columns.take), form, classes, ignore=IGNORED if IGNORED in columns else None)


def _shares(rows: Rows, ignore: float | None, width: int, classes: Classes) -> Truth:
    """Each row's truth is the share of the class that is labelled 1."""
    classes = classes.with_seen([0, 1])
    if width > 2 or {classes.column_of(0), classes.column_of(1)} != {0, 1}:
        row = int(np.argmax(np.floor(rows[:]) < rows[:]))
        raise InputError(
            f"The truth is {rows[row : row + 1][0]}. A fraction can only split a row between classes 0 and 1.",
            "Give soft truth as one column for each class, and check that the truth comes first.",
            row,
        )
    if width == 1 and classes.column_of(1) == 1:
        return Truth(rows, "binary", classes, True, ignore)

    def shares(block: Array) -> Array:
        sides = np.array([1.0 - block.astype(np.float64), block])
        sides[:, (block < 0) | (block > 1)] = np.nan
        sides[:, block == ignore] = IGNORED
        in_order: Array = (sides if classes.column_of(1) == 1 else sides[::-1]).T
        return in_order[:, 1] if width == 1 else in_order

    form: Form = "binary" if width == 1 else "distribution"
    return Truth(converted(rows, shares), form, classes, True, None if ignore is None else IGNORED)
