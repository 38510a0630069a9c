"""Read the arguments of a call as one batch, in which all of them line up."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from logloss.core.errors import Fix, InputError, Option, about_model, about_rows
from logloss.core.names import as_number
from logloss.core.options import Options, PerRow
from logloss.core.spec import ignores_names
from logloss.data.alignment import as_column, broadcasts, check_row_order, is_per_sequence, is_scalar, numbers_per_row
from logloss.data.arrays import Data
from logloss.data.axes import Axes, Shape, two_axes
from logloss.data.batch import Batch, swapped_arguments
from logloss.data.blocks import Rows, flattened, has_fraction
from logloss.data.class_axis import ClassAxes, find_axes, settled_by
from logloss.data.codes import with_rows
from logloss.data.containers import read
from logloss.data.keys import read_clusters, read_keys
from logloss.data.lengths import Lengths
from logloss.data.masks import LEFT_OUT, checked_mask, kept_rows, with_filler
from logloss.data.shift import is_predicted, moved_up
from logloss.data.tensors import from_tensor

_NEED_TRUTH = ("classes", "labels", "pos_label", "class_weight", "multilabel", "axis", "shift", "ignore", "trials")


def read_batch(
    y_true: Any,
    models: Sequence[Any],
    options: Options,
    given: PerRow,
    by: Any = None,
    cluster: Any = None,
    settled: ClassAxes = (),
) -> Batch | None:
    """Read the arguments, and check that their rows line up. None if there are no rows."""
    if y_true is None:
        _check_without_truth({**options, **given})
    truth = None if y_true is None else read(y_true)
    layouts, values = _read_models(truth, models, options, given, settled)
    axes, shape = layouts[0]
    if (rows := math.prod(axes.rows)) == 0:
        return None
    index = values[0].row_index if truth is None or truth.row_index is None else truth.row_index
    batch = Batch(_read_truth(truth, axes, rows), values, axes.rows, has_truth=truth is not None)
    batch.class_axes = tuple(settled_by(*layout) for layout in layouts)
    if axes.in_doubt:
        has_axes = any(each is not None and np.ndim(each) > 1 for name, each in given.items() if name != "mask")
        if has_axes or options.get("shift") or given.get("length") is not None:
            raise two_axes(shape)
        batch.doubtful_shape = shape
    with about_rows(axes.rows):
        _read_per_row(batch, given, axes, shape, options, None if ignores_names(options) else index)
        batch.by, batch.cluster = read_keys(by, axes, index, "by"), read_clusters(cluster, axes, index)
    return _shifted(batch) if options.get("shift") else batch


def _check_without_truth(options: dict[str, Any]) -> None:
    if not options.get("log_proba"):
        fix = Fix("If each value is the natural logarithm of the probability of what happened, pass {log_proba=True}.")
        raise InputError("There is no truth.", fix)
    for name in _NEED_TRUTH:
        if options.get(name) is not None and options[name] is not False:
            fix = Fix("Leave out {}, and mark any values that do not count with {mask=}.", Option(name))
            raise InputError("Without a truth, each value is that of what happened in its own place.", fix)


def _read_models(
    truth: Data | None, models: Sequence[Any], options: Options, given: PerRow, settled: ClassAxes
) -> tuple[list[tuple[Axes, Shape]], tuple[Data, ...]]:
    """Each model's axes and shape as given, and its values with the classes as columns."""
    layouts: list[tuple[Axes, Shape]] = []
    values: list[Data] = []
    for model, y_proba in enumerate(models):
        with about_model(model):
            data = read(y_proba) if truth is not None else _read_without_truth(y_proba)
            axes = find_axes(truth, data, options, given, settled[model] if settled else None)
            layouts.append((axes, data.shape))
            if axes.rows != (first := layouts[0][0].rows):
                raise InputError(f"The rows have shape {axes.rows}, but those of the first model have shape {first}.")
            if math.prod(axes.rows) == 0:
                break
            if data.row_index is not None and not ignores_names(options):
                check_row_order(truth and truth.row_index, data.row_index, "predictions")
                for earlier in values:  # Truth without an index has not vouched for the rows' order.
                    check_row_order(earlier.row_index, data.row_index, "predictions")
                    check_row_order(data.row_index, earlier.row_index, "earlier model")
            with about_rows(axes.rows):
                values.append(_as_numbers(axes.columns_last(data), truth))
    return layouts, tuple(values)


def _read_without_truth(y_proba: Any) -> Data:
    try:
        return read(y_proba)
    except InputError as error:
        if error.row is not None:
            error.fix = Fix("If each list is a text's tokens, make them a table's column, and name it with {loglik=}.")
        raise


def _as_numbers(data: Data, truth: Data | None) -> Data:
    rows = data.numbers("The prediction")
    if truth is None:
        return Data(flat := flattened(rows), flat.shape, None, data.row_index, data.epsilon)
    rows = flattened(rows) if rows.shape[1:] == (1,) else rows
    if rows.shape == truth.shape[:-1] and rows.ndim == 1 and truth.shape[1] > 2 and not has_fraction(rows, None):
        raise swapped_arguments()
    return Data(rows, rows.shape, data.names, data.row_index, data.epsilon)


def _read_truth(truth: Data | None, axes: Axes, rows: int) -> Data:
    if truth is None:
        return Data(np.broadcast_to(np.int8(1), rows), (rows,))
    return Data(as_column(truth.rows), (rows,)) if math.prod(truth.shape) == rows else axes.columns_last(truth)


def _read_per_row(batch: Batch, given: PerRow, axes: Axes, shape: Shape, options: Options, index: Any) -> None:
    def numbers(argument: Any, what: str) -> Rows | None:
        return numbers_per_row(argument, axes, index, what)

    count = given.get("count")
    count = count if count is None or is_scalar(count) else read(count)
    batch.weights, batch.counts = numbers(given.get("sample_weight"), "weight"), numbers(count, "count")
    batch.trials, batch.copies = numbers(given.get("trials"), "trial"), _copies(count, axes)
    if (length := given.get("length")) is not None:
        batch.lengths = _read_lengths(length, axes, index)

    filler = LEFT_OUT if (ignore := as_number(options.get("ignore"))) is None else ignore
    mask = given.get("mask")
    if options.get("multilabel") and not batch.has_labels and mask is not None and not is_scalar(mask):
        if (entries := _entry_mask(mask := read(mask), axes, shape, index)) is not None:
            numeric = batch.truth._replace(rows=batch.truth.numbers("The truth"))
            batch.truth, batch.filler = with_filler(numeric, checked_mask(entries), filler), filler
            batch.masks_entries, mask = True, None
        elif axes.in_doubt and len(mask.shape) > 1:
            raise two_axes(shape)
    rows = numbers(mask, "mask value")
    predicted = is_predicted(axes.rows, len(batch)) if options.get("shift") else None
    if (kept := kept_rows(rows if rows is None else checked_mask(rows), batch.counts, predicted)) is not None:
        batch.truth, batch.filler = with_filler(batch.truth, kept, filler), filler


def _read_lengths(length: Any, axes: Axes, index: Any) -> Lengths:
    if not is_scalar(length) and is_per_sequence(length := read(length), axes.rows):
        return Lengths(flattened(length.numbers("The length")), per_sequence=True)
    if is_scalar(length) or (len(length.shape) > 1 and math.prod(length.shape) == 1 < math.prod(axes.rows)):
        fix = Fix("Give {length=} one for each row or, for rows shaped (batch, sequence), one for each sequence.")
        raise InputError("A single length could be each row's, each sequence's or the total.", fix)
    sizes = numbers_per_row(length, axes, index, "length")
    assert sizes is not None
    return Lengths(sizes)


def _copies(count: Any, axes: Axes) -> Rows | None:
    """How often each text or image is repeated, if that is what the counts say: they have no axis for its rows."""
    if count is None or len(axes.rows) == 1:
        return None
    if not is_scalar(count):
        if not (is_per_sequence(count, axes.rows) or math.prod(count.shape) == 1):
            return None
        return np.broadcast_to(count.numbers("The count")[:].ravel(), axes.rows[:1]).astype(np.float64)
    return numbers_per_row(count, Axes(axes.rows[:1], None), None, "count")


def _entry_mask(mask: Data, axes: Axes, shape: Shape, index: Any) -> Rows | None:
    """A mask with as many axes as the values, as a matrix like theirs. None if it is one of rows."""
    if len(mask.shape) != len(shape) or not broadcasts(mask.shape, shape):
        return None
    check_row_order(index, mask.row_index, "mask")
    rows = mask.numbers("The mask value")
    if mask.shape != shape:
        rows = from_tensor(np.broadcast_to(rows[:].reshape(mask.shape), shape), np.asarray)
    return axes.columns_last(Data(rows, shape)).numbers("The mask value")


def _shifted(batch: Batch) -> Batch:
    truth = batch.truth._replace(rows=with_rows(batch.truth.rows, moved_up))
    return batch.map_rows(moved_up, truth=truth, positions=range(1, len(batch) + 1), shifted=True)
