"""Read the arguments of a call as one batch, in which all of them line up."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from logloss.core.errors import Fix, InputError, Option, about_model, about_rows
from logloss.core.names import as_number
from logloss.core.options import Options, PerRow
from logloss.core.spec import ignores_names
from logloss.data.alignment import as_column, broadcasts, check_row_order, is_per_sequence, per_row
from logloss.data.arrays import Data
from logloss.data.axes import Axes, Shape, find_axes, two_axes
from logloss.data.batch import Batch, swapped_arguments
from logloss.data.blocks import Rows, flattened, has_fraction
from logloss.data.containers import read
from logloss.data.keys import read_clusters, read_keys
from logloss.data.lengths import Lengths
from logloss.data.masks import LEFT_OUT, checked_mask, kept_rows, with_filler
from logloss.data.shift import is_predicted, moved_up
from logloss.data.tensors import from_tensor

_NEED_TRUTH = ("classes", "labels", "pos_label", "class_weight", "multilabel", "axis", "shift", "ignore", "trials")


def read_batch(
    y_true: Any, models: Sequence[Any], options: Options, given: PerRow, by: Any = None, cluster: Any = None
) -> Batch | None:
    """Read the arguments, and check that their rows line up. None if there are no rows."""
    if y_true is None:
        _check_without_truth({**options, **given})
    truth = None if y_true is None else read(y_true)
    axes, shape, values = _read_models(truth, models, options)
    if (rows := math.prod(axes.rows)) == 0:
        return None
    index = values[0].row_index if truth is None or truth.row_index is None else truth.row_index
    batch = Batch(_read_truth(truth, axes, rows), values, axes.rows, has_truth=truth is not None)
    if axes.is_open:
        if any(each is not None and np.ndim(each) > 1 for name, each in given.items() if name != "mask"):
            raise two_axes(shape)
        batch.open_shape = shape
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


def _read_models(truth: Data | None, models: Sequence[Any], options: Options) -> tuple[Axes, Shape, tuple[Data, ...]]:
    """The first model's axes and shape as given, and each model's values with the classes as columns."""
    layouts: list[tuple[Axes, Shape]] = []
    values: list[Data] = []
    for model, y_proba in enumerate(models):
        with about_model(model):
            data = read(y_proba) if truth is not None else _read_without_truth(y_proba)
            layouts.append((axes := find_axes(truth, data, options), data.shape))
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
    return *layouts[0], tuple(values)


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
        if argument is None:
            return None
        if _is_scalar(argument):
            return np.broadcast_to(np.float64(argument), len(batch))
        data = read(argument)
        rows: Rows = per_row(data._replace(rows=data.numbers(f"The {what}")), axes, index, f"{what}s")
        return rows

    batch.weights, batch.counts = numbers(given.get("sample_weight"), "weight"), numbers(given.get("count"), "count")
    batch.trials = numbers(given.get("trials"), "trial")
    if (length := given.get("length")) is not None:
        if _is_scalar(length):
            fix = Fix("Give {length=} one for each row or, for rows shaped (batch, sequence), one for each sequence.")
            raise InputError(f"A length of {length} could be each row's, each sequence's or the total.", fix)
        length = read(length)
        sizes = flattened(length.numbers("The length")) if is_per_sequence(length, axes.rows) else None
        sizes = numbers(length, "length") if sizes is None else sizes
        assert sizes is not None
        batch.lengths = Lengths(sizes)

    filler = LEFT_OUT if (ignore := as_number(options.get("ignore"))) is None else ignore
    mask = given.get("mask")
    if options.get("multilabel") and not batch.has_labels and mask is not None and not _is_scalar(mask):
        if (entries := _entry_mask(mask := read(mask), axes, shape, index)) is not None:
            numeric = batch.truth._replace(rows=batch.truth.numbers("The truth"))
            batch.truth, batch.filler = with_filler(numeric, checked_mask(entries), filler), filler
            batch.masks_entries, mask = True, None
        elif axes.is_open and len(mask.shape) > 1:
            raise two_axes(shape)
    rows = numbers(mask, "mask value")
    predicted = is_predicted(axes.rows, len(batch)) if options.get("shift") else None
    if (kept := kept_rows(rows if rows is None else checked_mask(rows), batch.counts, predicted)) is not None:
        batch.truth, batch.filler = with_filler(batch.truth, kept, filler), filler


def _is_scalar(argument: Any) -> bool:
    return isinstance(argument, int | float | np.number | np.bool_)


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
    lengths = batch.lengths
    if lengths is not None and len(lengths.sizes) == len(batch):
        lengths = Lengths(moved_up(lengths.sizes))
    return dataclasses.replace(
        batch,
        truth=batch.truth._replace(rows=moved_up(batch.truth.rows)),
        weights=moved_up(batch.weights),
        counts=moved_up(batch.counts),
        trials=moved_up(batch.trials),
        lengths=lengths,
        by=moved_up(batch.by),
        cluster=batch.cluster if batch.cluster.own else moved_up(batch.cluster),
        positions=range(1, len(batch) + 1),
        shifted=True,
    )
