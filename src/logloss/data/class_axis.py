"""Choose the class axis, where the shapes of the truth and the values allow two."""

import contextlib
import math
from collections.abc import Sequence

import numpy as np

from logloss.core.errors import InputError
from logloss.core.names import as_number
from logloss.core.options import Options, PerRow
from logloss.core.tolerances import SUM_SLACK
from logloss.data.alignment import numbers_per_row
from logloss.data.arrays import Data
from logloss.data.axes import Axes, Shape, fitting_axes, two_axes
from logloss.data.blocks import Rows, slices
from logloss.data.codes import Coded
from logloss.data.masks import kept_rows
from logloss.data.shift import is_predicted

# Each model's class axis, as a part of the data has settled it for all other parts: -1, 1, or None if none has yet.
ClassAxes = tuple[int | None, ...]


def find_axes(truth: Data | None, values: Data, options: Options, given: PerRow, settled: int | None = None) -> Axes:
    """The one reading that the shapes allow or, if the truth has a class axis too, that the rows that count do."""
    if truth is None:
        return Axes(values.shape, None)
    fitting = fitting_axes(truth.shape, values.shape, options)
    if settled is not None and len(values.shape) > 2:
        return _as_settled(truth.shape, values.shape, options, settled)
    if len(fitting) == 1 or 0 in values.shape:
        return fitting[0]
    if truth.shape != values.shape:
        raise two_axes(values.shape)
    if options.get("multilabel"):
        single = [axes for axes in fitting if math.prod(axes.rows) == math.prod(values.shape)]
        return single[0] if single else fitting[0]._replace(in_doubt=len(values.shape) > 3)
    kept: dict[Axes, Rows | None] = {}
    for axes in fitting:
        with contextlib.suppress(InputError):  # What is given for each row rules this reading out.
            kept[axes] = _kept_under(axes, options, given)
    if len(kept) < len(fitting):
        return next(iter(kept), fitting[0])
    shares = [_shares_that_sum_to_one(truth, values, axes, options, kept[axes]) for axes in fitting]
    if min(shares) == (1.0, 1.0):
        raise two_axes(values.shape)
    return fitting[shares.index(max(shares))]  # Scoring refuses what does not fit the better one.


def settled_by(axes: Axes, shape: Shape) -> int | None:
    """What the reading of values of this shape says about those of other batches."""
    if len(shape) <= 2 or axes.classes is None or axes.in_doubt or shape[1] == shape[-1] == 1:
        return None
    return -1 if axes.classes == len(shape) - 1 else axes.classes


def first_settled(earlier: Sequence[int | None], later: Sequence[int | None]) -> ClassAxes:
    if not earlier or not later:
        return (*earlier, *later)
    return tuple(second if first is None else first for first, second in zip(earlier, later, strict=True))


def _as_settled(truth: Shape, values: Shape, options: Options, axis: int) -> Axes:
    try:
        return fitting_axes(truth, values, {"axis": axis, **options})[0]
    except InputError:
        problem = f"Earlier rows had their classes on axis {axis}, but predictions of shape {values} do not."
        raise InputError(problem, "Give every batch its axes in the same order.") from None


def _kept_under(axes: Axes, options: Options, given: PerRow) -> Rows | None:
    rows = {name: numbers_per_row(argument, axes, None, name) for name, argument in given.items()}
    predicted = is_predicted(axes.rows, math.prod(axes.rows)) if options.get("shift") else None
    return kept_rows(rows.get("mask"), rows.get("count"), predicted)


def _shares_that_sum_to_one(
    truth: Data, values: Data, axes: Axes, options: Options, kept: Rows | None
) -> tuple[float, float]:
    """Of the truth's rows, and of those of probabilities. One column always fits."""
    if math.prod(axes.rows) == math.prod(values.shape):
        return 1.0, 1.0
    if isinstance(truth.rows, Coded):
        return 0.0, 0.0
    labels, ignore = axes.columns_last(truth).numbers("The truth"), as_number(options.get("ignore"))
    share = _share_of_rows(labels, labels, ignore, kept)
    if share < 1 or any(map(options.get, ("logits", "log_proba", "renormalize"))):
        return share, 1.0
    # With a shift, each row of values counts as the next row of the truth does, and so these marks are not its own.
    marks = (None, None) if options.get("shift") else (ignore, kept)
    return share, _share_of_rows(axes.columns_last(values).numbers("The prediction"), labels, *marks)


@np.errstate(all="ignore")
def _share_of_rows(rows: Rows, truth: Rows, ignore: float | None, kept: Rows | None) -> float:
    """Among the rows that count. The first block in which only some sum to 1 is enough to judge by."""
    fitting = counted = 0
    for block in slices(len(rows), rows.shape[1]):
        counts = np.ones(block.stop - block.start, np.bool_) if kept is None else kept[block]
        if ignore is not None:
            counts = counts & ~(np.isnan(truth[block]) if math.isnan(ignore) else truth[block] == ignore).all(axis=1)
        fits = np.abs(rows[block].sum(axis=1, dtype=np.float64) - 1) <= SUM_SLACK
        fitting, counted = fitting + int((fits & counts).sum()), counted + int(counts.sum())
        if 0 < fitting < counted:
            break
    return fitting / counted if counted else 1.0
