"""Pair the values at each position with the truth at the next.

The values are by far the largest input, so they stay where they lie, and all that follows the truth moves one row up.
"""

import numpy as np

from logloss.data.blocks import Array, Blocks, Rows, converted


def moved_up(rows: Rows) -> Rows:
    """Each row in the place of the one before. The first, which nothing predicts, comes last."""

    def fetch(block: slice) -> Array:
        later: Array = rows[block.start + 1 : block.stop + 1]
        return later if len(later) == block.stop - block.start else np.concatenate([later, rows[:1]])

    return converted(Blocks(rows.shape, rows.dtype, fetch), np.asarray)


def is_predicted(shape: tuple[int, ...], rows: int) -> Rows:
    """Whether each row of the truth has a position before it in its sequence, which is the last axis."""

    def fetch(block: slice) -> Array:
        predicted = np.ones(block.stop - block.start, np.bool_)
        predicted[-block.start % shape[-1] :: shape[-1]] = False
        return predicted

    return converted(Blocks((rows,), np.bool_, fetch), np.asarray)


def move_down(losses: Array) -> None:
    """Put each loss in the place of its truth."""
    losses[1:] = losses[:-1]
    losses[0] = np.nan
