"""The losses of predictions, from the back end in use, a block of rows at a time and on all cores."""

import math
from dataclasses import replace

import numpy as np

from logloss import backends
from logloss.backends.interface import InvalidRow, Totals
from logloss.backends.threads import in_parallel
from logloss.data.blocks import BLOCK_CELLS, Array, flattened, in_place, is_converted, is_on_device, slices
from logloss.data.predictions import Predictions
from logloss.data.tensors import TensorRows
from logloss.data.truth import IGNORED
from logloss.scoring.emulation import emulate

TASK_CELLS = 2**18  # enough work to dwarf the handing of it to a thread
_CONVERTING_THREADS = 8  # each holds a converted block, so this bounds the extra memory


def score_block(
    predictions: Predictions,
    rows: slice,
    losses: Array | None = None,
    clipped: Array | None = None,
    parts: Array | None = None,
) -> Totals:
    """Check and score some rows on this thread. `losses` and `clipped` come together, and `parts` only with them."""
    truth, values = in_place(predictions.truth, rows), in_place(predictions.values, rows)
    weights = None if predictions.weights is None else predictions.weights[rows]
    try:
        totals = backends.current().score(predictions, truth, values, weights, losses, clipped, parts)
    except InvalidRow as error:
        raise InvalidRow(rows.start + error.row) from None
    if predictions.convention is not None and predictions.scale == "probabilities":
        unused = None if clipped is None else np.empty_like(clipped)
        try:
            other = score_block(
                emulate(predictions.part(rows), predictions.convention), slice(0, None), losses, unused, parts
            )
        except InvalidRow as error:
            raise InvalidRow(rows.start + error.row) from None
        return other._replace(gap=totals.gap)
    return totals


def converts(predictions: Predictions) -> bool:
    """Whether scoring a block makes a copy of something as large as its values."""
    if predictions.convention is not None and predictions.scale == "probabilities":
        return True
    arrays = (predictions.truth, predictions.values, predictions.weights)
    return any(rows is not None and is_converted(rows) and rows.ndim >= predictions.values.ndim for rows in arrays)


def blocks_of(predictions: Predictions, cells: int = TASK_CELLS) -> list[slice]:
    run = predictions.values.run if isinstance(predictions.values, TensorRows) else None
    if converts(predictions) and not is_on_device(predictions.values):
        return slices(len(predictions), predictions.width, min(cells, BLOCK_CELLS), run)
    if is_converted(predictions.truth) or is_converted(predictions.weights):
        cells = min(cells, BLOCK_CELLS * predictions.width)
    least = backends.current().least_rows(in_place(predictions.values, slice(0, 2)), predictions.scale)
    return slices(len(predictions), predictions.width, max(cells, least * predictions.width), run)


def most_threads(predictions: Predictions) -> int:
    if is_on_device(predictions.values):  # The device is parallel itself, and its stream belongs to this thread.
        return 1
    return _CONVERTING_THREADS if converts(predictions) else 1024


def entries(predictions: Predictions) -> Predictions:
    """Each yes-or-no entry of a multilabel batch as a row of its own, without weights."""
    truth, values = flattened(predictions.truth), flattened(predictions.values)
    return replace(predictions, form="binary", truth=truth, values=values, weights=None)


def total(predictions: Predictions) -> Totals:
    if predictions.form == "multilabel" and predictions.weights is None and predictions.ignore is None:
        flat = entries(predictions)
        if not converts(flat):  # the rows' means are not needed, so the entries can share logarithms
            try:
                return Totals([total(flat).loss / predictions.width], [len(predictions)], len(predictions), 0.0)
            except InvalidRow as error:
                raise InvalidRow(error.row // predictions.width) from None
    if len(predictions) * predictions.width <= BLOCK_CELLS:
        return score_block(predictions, slice(0, None))
    # Fewer hand-overs, once there is plenty of work.
    cells = min(max(TASK_CELLS, len(predictions) * predictions.width // 12), 4 * TASK_CELLS)
    return Totals.of(
        in_parallel(
            lambda rows: score_block(predictions, rows), blocks_of(predictions, cells), most_threads(predictions)
        )
    )


def each_loss(predictions: Predictions) -> Array:
    """The unweighted loss of each row; NaN where it is ignored."""
    losses = np.empty(len(predictions))

    def fill(rows: slice) -> None:
        score_block(predictions, rows, losses[rows], np.empty(rows.stop - rows.start, np.bool_))

    in_parallel(fill, blocks_of(predictions), most_threads(predictions))
    return losses


def class_losses(block: Predictions) -> Array:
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


def probabilities_of(block: Predictions) -> Array:
    """A block's probabilities before any clip, in the shape of its values."""
    if block.scale == "probabilities":
        return block.values[:]
    flat = entries(block) if block.form == "multilabel" else block
    chances = np.exp(-class_losses(replace(flat, eps=0.0)))
    return chances[:, 1].reshape(block.values.shape) if flat.form == "binary" else chances
