"""One reading of the user's arguments, ready for the kernels. Values are checked later, as they are scored."""

import dataclasses
import math
from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np

from logloss.core.conventions import CONVENTIONS, Convention
from logloss.core.errors import Fix, InputError
from logloss.core.names import is_plain_range, misplaced
from logloss.core.options import Options
from logloss.core.phrases import listed
from logloss.core.tolerances import DEFAULT_EPS, SUM_SLACK
from logloss.data.arrays import Data, epsilon_of
from logloss.data.blocks import Array, Blocks, Rows, converted, each_block, flattened
from logloss.data.classes import Classes
from logloss.data.codes import Coded
from logloss.data.containers import read
from logloss.data.matrices import read_multilabel, read_shares
from logloss.data.order import Reading
from logloss.data.truth import IGNORED, Context, Form, Truth, has_fraction, read_column, swapped_arguments

Scale = Literal["probabilities", "scores", "logits"]  # scores are to be divided by their row's sum


@dataclasses.dataclass(slots=True)
class Batch:
    truth: Rows
    values: Rows  # one axis for a single column, else two
    weights: Rows | None
    form: Form
    scale: Scale
    soft: bool
    ignore: float | None
    eps: float
    slack: float
    classes: Classes
    provisional: bool
    convention: Convention | None
    epsilon: float  # of the values' float type
    shape: tuple[int, ...]  # of the rows as given, such as (batch, sequence)
    given: Rows | Coded  # the truth, for messages
    row_keys: Any

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return math.prod(self.values.shape[1:])

    @property
    def divides_by_rows(self) -> bool:
        """Whether a weighted mean is to be taken as some tools do, over the row count."""
        counts_rows = self.convention.counts_rows if self.convention else "never"
        return counts_rows == "always" or (counts_rows == "binary" and self.form in ("binary", "multilabel"))

    def part(self, rows: slice | Array) -> "Batch":
        """Some of the rows, as plain arrays."""
        truth, values, weights = (_take(array, rows) for array in (self.truth, self.values, self.weights))
        return dataclasses.replace(self, truth=truth, values=values, weights=weights, shape=(len(values),), given=truth)

    def reordered(self, columns: Sequence[int]) -> "Batch":
        """Checked rows, read as if class k had the column `columns[k]`."""
        order = np.asarray(columns)

        def moved(truth: Array) -> Array:
            if truth.ndim == 2:
                return truth[:, np.argsort(order)]
            if self.form == "binary":
                new = 1.0 - truth.astype(np.float64) if order[0] else truth
            else:
                new = order.take(truth.astype(np.intp, copy=False), mode="clip")
            return new if self.ignore is None else np.where(truth == self.ignore, IGNORED, new)

        ignore = self.ignore if self.ignore is None or self.truth.ndim == 2 else IGNORED
        return dataclasses.replace(self, truth=converted(self.truth, moved), ignore=ignore)

    def kept(self) -> Array:
        """The positions of the rows that are not wholly ignored."""
        if self.ignore is None:
            return np.arange(len(self))
        marks = ((block != self.ignore).reshape(len(block), -1).any(axis=1) for block in each_block(self.truth))
        return np.flatnonzero(np.concatenate(list(marks)))


def _take(array: Any, rows: slice | Array) -> Any:
    if array is None:
        return None
    if isinstance(array, np.ndarray) or isinstance(rows, slice):
        return array[rows]
    blocks, start = [], 0
    for block in each_block(array):
        blocks.append(block[rows[(rows >= start) & (rows < start + len(block))] - start])
        start += len(block)
    return np.concatenate(blocks)


def read_batch(
    y_true: Any, y_proba: Any, options: Options, reading: Reading, settled: Classes | None, glance: bool
) -> Batch | None:
    """The batch, or None if it has no rows."""
    convention = CONVENTIONS.get(options.get("like") or "")
    if convention and convention.sorts_labels and reading is Reading.WHOLE:
        reading = Reading.SKLEARN
    truth, predictions = read(y_true), read(y_proba)
    shape = _row_shape(truth, predictions, options)
    if math.prod(shape) == 0:
        return None
    values = _in_settled_order(_without_lone_axis(predictions.numbers("The prediction")), predictions.names, settled)
    context = Context(math.prod(values.shape[1:]), predictions.names, options, reading, settled)
    if context.width == 1 and len(truth.shape) == 2 and truth.shape[1] > 2 and not has_fraction(values, None):
        raise swapped_arguments()
    known = _read_truth(truth, shape, context, glance)
    row_keys = predictions.row_keys if truth.row_keys is None else truth.row_keys
    if reading is not Reading.SKLEARN:
        check_row_order(truth.row_keys, predictions.row_keys, "predictions")
    scale: Scale = "logits" if options.get("logits") else "probabilities"
    if scale == "probabilities" and options.get("renormalize") and context.width > 1:
        scale = "scores"
    epsilon = predictions.epsilon or epsilon_of(values.dtype)
    if convention and scale == "probabilities":
        default_eps = convention.eps(epsilon, known.form in ("binary", "multilabel"))
    else:
        default_eps = 0.0 if scale == "logits" else DEFAULT_EPS
    eps = options.get("eps")
    return Batch(
        truth=known.rows,
        values=values,
        weights=_read_weights(options.get("sample_weight"), shape, None if reading is Reading.SKLEARN else row_keys),
        form=known.form,
        scale=scale,
        soft=known.soft,
        ignore=known.ignore,
        eps=default_eps if eps is None else epsilon if isinstance(eps, str) else float(eps),
        slack=math.inf if convention else SUM_SLACK,
        classes=known.classes
        if settled or not predictions.names
        else dataclasses.replace(known.classes, headers=predictions.names),
        provisional=known.provisional,
        convention=convention,
        epsilon=epsilon,
        shape=shape,
        given=_as_column(truth.rows) if _is_column(truth, shape) else truth.rows,
        row_keys=row_keys,
    )


def _row_shape(truth: Data, predictions: Data, options: Options) -> tuple[int, ...]:
    shape = predictions.shape[:-1] or predictions.shape
    if len(shape) > 1 and not options.get("logits"):
        raise InputError(
            f"The predictions have shape {predictions.shape}: too many axes for probabilities.",
            Fix(
                "Give one row for each outcome, or pass {logits=True} for a model's (batch, sequence, classes) output."
            ),
        )
    if truth.shape[: len(shape)] != shape or len(truth.shape) > len(shape) + 1:
        if len(shape) > 1 or len(truth.shape) > 2:
            raise InputError(
                f"The truth has shape {truth.shape}, which does not fit predictions of shape {predictions.shape}.",
                "Put the classes on the last axis.",
            )
        transposed = predictions.shape[1:] == truth.shape[:1]
        raise InputError(
            f"The truth has {truth.shape[0]:,} rows, but the predictions have {shape[0]:,}.",
            "The predictions look transposed: give each class a column." if transposed else "",
        )
    if predictions.shape[-1] == 0 and all(shape):
        raise InputError("The predictions have no columns.")
    return shape


def _without_lone_axis(rows: Rows) -> Rows:
    return flattened(rows) if rows.shape[1:] == (1,) else rows


def _is_column(data: Data, shape: tuple[int, ...]) -> bool:
    return data.shape in (shape, (*shape, 1))


def _as_column(rows: Any) -> Any:
    return rows._replace(codes=flattened(rows.codes)) if isinstance(rows, Coded) else flattened(rows)


def _read_truth(truth: Data, shape: tuple[int, ...], context: Context, glance: bool) -> Truth:
    if context.options.get("multilabel") and context.width > 1:
        return read_multilabel(truth.numbers("The truth"), truth.names, context, glance)
    if _is_column(truth, shape):
        return read_column(_as_column(truth.rows), context, glance)
    return read_shares(truth.numbers("The truth"), truth.names, context)


def _in_settled_order(values: Rows, names: Sequence[Hashable] | None, settled: Classes | None) -> Rows:
    """A later batch's columns, in the first batch's order."""
    if settled is None:
        return values
    if max(math.prod(values.shape[1:]), 2) != len(settled.labels):
        raise InputError(f"This batch has shape {values.shape}, but earlier ones had {len(settled.labels):,} classes.")
    if names is None or names == settled.headers:
        return values
    if settled.headers is None:
        if (
            len(names) > 1
            and settled.reason != "classes"
            and not is_plain_range(names)
            and misplaced(settled.names, names)
        ):
            raise InputError(
                f"This batch has the columns {listed(names)}, but earlier ones stood for {listed(settled.names)}."
            )
        return values
    if set(names) == set(settled.headers) and len(set(names)) == len(names):
        order = [names.index(header) for header in settled.headers]
        return converted(values, lambda block: block[:, order])
    if "name" in settled.reason:
        raise InputError(f"This batch has the columns {listed(names)}, but earlier ones had {listed(settled.headers)}.")
    return values


def per_row(data: Data, shape: tuple[int, ...], row_keys: Any, what: str) -> Any:
    """Weights or keys, one for each row. Given for each sequence, they are repeated along it."""
    check_row_order(row_keys, data.row_keys, what)
    if _is_column(data, shape):
        return _as_column(data.rows)
    if len(shape) > 1 and data.shape == shape[:1]:
        given = data.rows.codes if isinstance(data.rows, Coded) else data.rows
        whole, length = given[:], math.prod(shape[1:])
        repeated = Blocks(
            (math.prod(shape),), given.dtype, lambda rows: whole[np.arange(rows.start, rows.stop) // length]
        )
        return data.rows._replace(codes=repeated) if isinstance(data.rows, Coded) else repeated
    raise InputError(f"The {what} have shape {data.shape}, but the rows have shape {shape}.", "Give one for each row.")


def _read_weights(sample_weight: Any, shape: tuple[int, ...], row_keys: Any) -> Rows | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, int | float | np.number):
        return np.broadcast_to(np.float64(sample_weight), math.prod(shape))
    data = read(sample_weight)
    weights: Rows = per_row(data._replace(rows=data.numbers("The weight")), shape, row_keys, "weights")
    return weights


def check_row_order(index: Any, other: Any, what: str) -> None:
    """Refuse two pandas indexes that pair the rows in one way by key and in another by position."""
    if index is None or other is None or index is other or len(index) != len(other) or index.equals(other):
        return
    plain_range = other.dtype.kind == "i" and np.array_equal(other, np.arange(len(other)))
    if not plain_range and index.nlevels == other.nlevels and index.isin(other).all() and other.isin(index).all():
        row = next(row for row, (key, other_key) in enumerate(zip(index, other, strict=True)) if key != other_key)
        raise InputError(
            f"The index of the {what} is {other[row]} here, where that of the other rows is {index[row]}: "
            "they hold the same keys in another order.",
            "Pair the rows by key with .reindex(), or by position with .to_numpy().",
            row,
        )
