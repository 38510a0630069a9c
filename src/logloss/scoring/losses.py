"""Run the kernels over a batch, a block at a time, on all cores."""

import math
from dataclasses import replace

import numpy as np

from logloss import backends
from logloss.backends.interface import InvalidRow, Totals
from logloss.backends.threads import in_parallel
from logloss.data.batch import Batch
from logloss.data.blocks import BLOCK_CELLS, Array, flattened, slices
from logloss.data.truth import IGNORED
from logloss.scoring.emulation import imitated

TASK_CELLS = 2**18  # enough work to dwarf the handing of it to a thread
_CONVERTING_THREADS = 8  # each holds a converted block, so this bounds the extra memory


def score_block(
    batch: Batch, rows: slice, losses: Array | None = None, clipped: Array | None = None, parts: Array | None = None
) -> Totals:
    """Check and score some rows on this thread. `losses` and `clipped` come together, and `parts` only with them."""
    values, weights = batch.values[rows], None if batch.weights is None else batch.weights[rows]
    try:
        totals = backends.current().score(batch, batch.truth[rows], values, weights, losses, clipped, parts)
    except InvalidRow as error:
        raise InvalidRow(rows.start + error.row) from None
    if batch.convention is not None and batch.scale == "probabilities":
        unused = None if clipped is None else np.empty_like(clipped)
        try:
            other = score_block(imitated(batch.part(rows), batch.convention), slice(0, None), losses, unused, parts)
        except InvalidRow as error:
            raise InvalidRow(rows.start + error.row) from None
        return other._replace(gap=totals.gap)
    return totals


def converts(batch: Batch) -> bool:
    """Whether scoring a block makes a copy of it."""
    arrays = (batch.truth, batch.values, batch.weights)
    return batch.convention is not None or not all(array is None or isinstance(array, np.ndarray) for array in arrays)


def blocks_of(batch: Batch, cells: int = TASK_CELLS) -> list[slice]:
    if converts(batch):
        return slices(len(batch), batch.width, min(cells, BLOCK_CELLS))
    least = backends.current().least_rows(batch.values[:2], batch.scale)
    return slices(len(batch), batch.width, max(cells, least * batch.width))


def most_threads(batch: Batch) -> int:
    return _CONVERTING_THREADS if converts(batch) else 1024


def entries(batch: Batch) -> Batch:
    """Each yes-or-no entry of a multilabel batch as a row of its own, without weights."""
    truth, values = flattened(batch.truth), flattened(batch.values)
    return replace(batch, form="binary", truth=truth, values=values, weights=None)


def total(batch: Batch) -> Totals:
    if batch.form == "multilabel" and batch.weights is None and batch.ignore is None:
        flat = entries(batch)
        if not converts(flat):  # the rows' means are not needed, so the entries can share logarithms
            try:
                return Totals([total(flat).loss / batch.width], [len(batch)], len(batch), 0.0)
            except InvalidRow as error:
                raise InvalidRow(error.row // batch.width) from None
    if len(batch) * batch.width <= BLOCK_CELLS:
        return score_block(batch, slice(0, None))
    # Fewer hand-overs, once there is plenty of work.
    cells = min(max(TASK_CELLS, len(batch) * batch.width // 12), 4 * TASK_CELLS)
    return Totals.of(in_parallel(lambda rows: score_block(batch, rows), blocks_of(batch, cells), most_threads(batch)))


def each_loss(batch: Batch) -> Array:
    """The unweighted loss of each row; NaN where it is ignored."""
    losses = np.empty(len(batch))

    def fill(rows: slice) -> None:
        score_block(batch, rows, losses[rows], np.empty(rows.stop - rows.start, np.bool_))

    in_parallel(fill, blocks_of(batch), most_threads(batch))
    return losses


def class_losses(block: Batch) -> Array:
    """The loss that each row of a block would have under each class. Ignored rows are not scored and get 0."""
    truth = block.truth[:]
    kept = truth != block.ignore if truth.ndim == 1 else (truth != block.ignore).all(axis=1)
    if block.width == 1:
        sides = [replace(block, truth=np.where(kept, side, IGNORED), soft=False, ignore=IGNORED) for side in (0.0, 1.0)]
        losses = np.column_stack([each_loss(side) for side in sides])
    else:
        every = np.broadcast_to(np.where(kept, 1.0, IGNORED)[:, None], block.values.shape)
        losses = np.empty(block.values.shape)
        every_class = replace(block, form="distribution", truth=every, weights=None, slack=math.inf, ignore=IGNORED)
        score_block(every_class, slice(0, None), np.empty(len(block)), np.empty(len(block), np.bool_), losses)
    losses[~kept] = 0.0
    return losses
