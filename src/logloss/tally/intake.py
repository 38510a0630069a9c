"""The one way in: read the arguments, run a job that scores them, and turn every objection into a clear error."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

from logloss.backends.interface import InvalidRow, Totals
from logloss.core.errors import Fix, InputError
from logloss.core.options import Options, check_options
from logloss.data.batch import Batch, read_batch
from logloss.data.classes import Classes
from logloss.data.faults import describe, has_only_certainties, has_soft_truth
from logloss.data.order import Reading
from logloss.data.truth import swapped_arguments
from logloss.scoring.losses import total

Result = TypeVar("Result")


def on_part(
    job: Callable[[Batch], Result],
    y_true: Any,
    y_proba: Any,
    options: Options,
    reading: Reading,
    settled: Classes | None,
) -> tuple[Batch, Result] | None:
    """Run `job`, which must score every row, on data that may be one part of more. None if there are no rows."""
    batch = read_batch(y_true, y_proba, options, reading, settled, glance=True)
    while batch is not None:
        if batch.values.dtype.kind != "f" and batch.scale == "probabilities" and has_soft_truth(batch):
            raise swapped_arguments()
        try:
            return batch, job(batch)
        except InvalidRow as unsound:
            if not batch.provisional:
                raise describe(batch, unsound.row) from None
        batch = read_batch(y_true, y_proba, options, reading, settled, glance=False)
    return None


def on_whole(job: Callable[[Batch], Result], y_true: Any, y_proba: Any, options: Options) -> tuple[Batch, Result]:
    """Run `job`, which must score every row, on a whole data set."""
    check_options(options)
    done = on_part(job, y_true, y_proba, options, Reading.WHOLE, None)
    if done is None:
        raise InputError("There are no rows to score.")
    batch = done[0]
    if looks_swapped(batch):
        raise swapped_arguments()
    if batch.classes.assumed:
        totals = total(batch)
        check_positive(batch.classes, totals.loss, totals.weight, lambda: total(batch.reordered([1, 0])).loss)
    return done


def looks_swapped(batch: Batch) -> bool:
    may_be_soft = batch.soft or batch.form == "distribution"
    return may_be_soft and batch.scale == "probabilities" and has_only_certainties(batch) and has_soft_truth(batch)


def check_positive(classes: Classes, loss: float, weight: float, other_loss: Callable[[], float]) -> None:
    """Where only sorted order says which label a single column refers to, the other must not fit better."""
    if classes.assumed and weight > 0 and loss / weight > math.log(2) and (other := other_loss()) < loss * (1 - 1e-12):
        negative, positive = classes.names
        raise InputError(
            f"The loss is {loss / weight:.4g} if the column refers to {positive!r}, the label that sorts last, "
            f"but {other / weight:.4g} if it refers to {negative!r}.",
            Fix("Pass {pos_label=} with the class that it refers to."),
        )


def mean_of(loss: float, weight: float, rows: int, divides_by_rows: bool) -> float:
    if rows == 0:
        raise InputError("There are no rows to score: all are ignored.")
    if not 0 < weight < math.inf and not divides_by_rows:
        raise InputError(f"The weights sum to {weight:g}, but a mean needs a positive, finite total.")
    return defined(loss) / (rows if divides_by_rows else weight)


def defined(loss: float) -> float:
    if math.isnan(loss):
        raise InputError("Infinite losses with weights of both signs have no sum.", Fix("Set {eps=} above 0."))
    return loss


def mean_loss(batch: Batch, totals: Totals) -> float:
    return mean_of(totals.loss, totals.weight, totals.rows, batch.divides_by_rows)
