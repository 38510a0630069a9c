"""The distinct labels of truth that comes in chunks, from which the classes are settled once for all of them."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from logloss.core.conventions import CONVENTIONS
from logloss.core.errors import InputError
from logloss.core.options import Options
from logloss.data.blocks import flattened
from logloss.data.classes import Classes
from logloss.data.codes import Coded, as_objects, encode
from logloss.data.containers import read
from logloss.data.order import Reading
from logloss.data.truth import Context, read_column

_GLIMPSE = 2**14  # rows
_SPARE = 1000  # labels beyond the columns' count; so many are soft truth or a mistake, whatever the rest are


class Seen(NamedTuple):
    present: tuple[Any, ...]  # without missing and ignored ones
    categories: tuple[Any, ...] | None  # the truth's own order, if it has one
    width: int
    names: Sequence[Hashable] | None


def labels_seen(y_true: Any, y_proba: Any, options: Options, only_first: bool) -> Seen | None:
    """None if the truth has a column for each class, so that no label bears on the classes."""
    truth, predictions = read(y_true), read(y_proba)
    shape = predictions.shape[:-1] or predictions.shape
    if truth.shape not in (shape, (*shape, 1)):
        return None
    column = truth.rows
    if isinstance(column, Coded):
        coded = column._replace(codes=flattened(column.codes))
    else:
        coded = encode(flattened(column)[: _GLIMPSE if only_first else None])
    width = math.prod(predictions.shape[len(shape) :])
    context = _context(width, predictions.names, options)
    labels = as_objects(coded.levels[coded.present()[: width + _SPARE]])
    present = tuple(label for label in labels if label is not None and not context.is_ignored(label))
    return Seen(present, tuple(as_objects(coded.levels)) if coded.ordered else None, width, predictions.names)


def seen_together(first: Seen, second: Seen) -> Seen:
    present = tuple(dict.fromkeys(first.present + second.present))[: first.width + _SPARE]
    return first._replace(
        present=present,
        categories=first.categories and tuple(dict.fromkeys(first.categories + (second.categories or ()))),
    )


def classes_from(seen: Seen, options: Options) -> Classes:
    """As for a truth that holds each label once. A fraction that is out of place is left for its chunk to name."""
    numbers = {label: code for code, label in enumerate(dict.fromkeys((*(seen.categories or ()), *seen.present)))}
    codes = np.array([numbers[label] for label in seen.present], np.intp)
    truth = Coded(codes, np.fromiter(numbers, object, len(numbers)), seen.categories is not None)
    try:
        return read_column(truth, _context(seen.width, seen.names, options), glance=False).classes
    except InputError as error:
        whole = tuple(label for label in seen.present if not isinstance(label, float) or label.is_integer())
        if error.row is None or whole == seen.present:
            raise InputError(error.problem, error.fix) from None
        return classes_from(seen._replace(present=whole), options)


def _context(width: int, names: Sequence[Hashable] | None, options: Options) -> Context:
    convention = CONVENTIONS.get(options.get("like") or "")
    reading = Reading.SKLEARN if convention and convention.sorts_labels else Reading.WHOLE
    return Context(width, names, options, reading, None)
