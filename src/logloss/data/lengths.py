"""Sizes in bytes or words, which a loss is divided by in place of the number of rows."""

import math
from typing import NamedTuple

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.data.blocks import Array, Rows, converted, first_row, repeated


class Lengths(NamedTuple):
    """The length of each row or, if `per_sequence`, of each item on the first axis."""

    sizes: Rows
    per_sequence: bool = False

    def of_rows(self, kept: Rows, counts: Rows | None) -> Rows:
        """A sequence's length is shared among its rows that count. One with no such row has none.

        `counts` are those of rows that repeat within their sequence, which makes it no longer.
        """
        sizes = self.sizes
        if self.per_sequence:
            times = kept[:] if counts is None else np.where(kept[:], np.nan_to_num(counts[:]), 0.0)
            counted = times.reshape(len(sizes), -1).sum(axis=1)
            sizes = repeated(sizes[:] / np.maximum(counted, 1), len(kept) // len(sizes))
        lengths = converted(kept, lambda keep, size: np.where(keep, size, np.float64(0)), sizes)
        if (row := first_row(lengths, _is_no_length)) is not None:
            (size,) = self.sizes[(own := row * len(self.sizes) // len(kept)) : own + 1]
            fix = Fix("Give {length=} sizes in bytes or words, from 0.")
            raise InputError(f"The length is {'missing (NaN)' if size != size else size}.", fix, row)
        return lengths


def _is_no_length(sizes: Array) -> Array:
    return ~((sizes >= 0) & (sizes < math.inf))
