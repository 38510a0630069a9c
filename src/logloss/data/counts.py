"""Rows that stand for several: by a count, or as positives among some trials."""

import numpy as np

from logloss.core.class_rules import positive_class
from logloss.core.classes import Classes
from logloss.core.errors import Fix, InputError
from logloss.core.options import Options
from logloss.data.alignment import each_repeated
from logloss.data.arrays import Data
from logloss.data.batch import Batch
from logloss.data.blocks import Array, Blocks, Rows, converted, first_row, flattened, repeated, side_by_side
from logloss.data.codes import Coded
from logloss.data.masks import LEFT_OUT
from logloss.data.truth import with_marker

MOST = 2**53  # Beyond this, a float cannot count.


def is_count(numbers: Array) -> Array:
    whole: Array = (numbers >= 0) & (numbers <= np.float64(MOST))
    return whole & (np.floor(numbers) == numbers) if numbers.dtype.kind == "f" else whole


def checked_counts(counts: Rows) -> Rows:
    """As floats, with NaN for what is no count. Scoring then refuses that row for its weight, unless it is ignored."""
    return converted(counts, lambda block: np.where(is_count(block), block, np.float64("nan")))


def not_a_count(what: str, number: float, row: int) -> InputError:
    fix = Fix("It must be a whole number from 0. Fractions belong in {sample_weight=}.")
    return InputError(f"{what} is {'missing (NaN)' if number != number else number}.", fix, row)


def split_trials(batch: Batch, options: Options, classes: Classes) -> Batch:
    """Two counted rows for each of a batch's: its positives, and then its negatives."""
    assert batch.trials is not None
    if not batch.has_labels or any(model.shape[1:] not in ((), (2,)) for model in batch.models):
        fix = Fix("With more classes, give a row for each class that came up, and its number in {count=}.")
        raise InputError("Trials are for one column of positives, and two classes.", fix)
    positives, ignore = with_marker(batch.truth.numbers("The number of positives"), batch.ignored_number(options))
    _check_trials(positives, batch.trials, ignore)
    own = np.broadcast_to(1.0, len(batch)) if batch.counts is None else checked_counts(batch.counts)
    sides = [
        converted(positives, lambda k, times: np.where(k == ignore, 0.0, k * times), own),
        converted(positives, lambda k, n, times: np.where(k == ignore, 0.0, (n * 1.0 - k) * times), batch.trials, own),
    ]
    counts = flattened(side_by_side(sides))
    positive = positive_class(classes)
    # Classes with other labels than 0 and 1 need codes, the last of which is for the sides that have no rows.
    absent = LEFT_OUT if classes.numbered else 2
    columns = [
        converted(side, lambda block, column=column: np.where(block == 0, absent, column))
        for side, column in zip(sides, (positive, 1 - positive), strict=True)
    ]
    truth = flattened(side_by_side(columns))
    levels = np.fromiter([*classes.names, LEFT_OUT], object)
    rows = 2 * len(batch)

    return batch.map_rows(
        lambda own: repeated(own, 2),
        truth=Data(truth if classes.numbered else Coded(truth, levels), (rows,)),
        models=tuple(m._replace(rows=each_repeated(m.rows, 2), shape=(rows, *m.shape[1:])) for m in batch.models),
        shape=(rows,),
        counts=counts,
        trials=None,
        filler=LEFT_OUT,
        positions=repeated(converted(Blocks((len(batch),), np.intp, _numbers), batch.positions_of), 2),
        ids=[column.take(np.arange(rows) // 2) for column in batch.ids],
        out=None if batch.out is None else np.empty(rows),
    )


def _numbers(block: slice) -> Array:
    return np.arange(block.start, block.stop)


def _check_trials(positives: Rows, trials: Rows, ignore: float | None) -> None:
    row = first_row(positives, lambda k, n: (k != ignore) & ~(is_count(k) & is_count(n) & (k <= n)), trials)
    if row is None:
        return
    k, n = positives[row : row + 1], trials[row : row + 1]
    if not is_count(n)[0]:
        raise not_a_count("The number of trials", n[0], row)
    if k[0] > n[0]:
        raise InputError(f"There are {k[0]:g} positives among {n[0]:g} trials.", "Are the two swapped?", row)
    rate = Fix("If it is a rate, multiply it by the trials and round.") if 0 < k[0] < 1 else ""
    raise InputError(f"The truth is {k[0]}, which is no number of positives.", rate, row)


@np.errstate(all="ignore")
def mean_of_trials(split: Batch) -> Array:
    """The mean loss of each row's trials, from the losses that scoring wrote for its two sides."""
    assert split.out is not None
    assert split.counts is not None
    counts = split.counts[:].reshape(-1, 2)
    means: Array = np.where(counts > 0, counts * split.out.reshape(-1, 2), 0.0).sum(axis=1) / counts.sum(axis=1)
    return means
