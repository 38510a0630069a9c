"""Leave rows out by giving them a truth that is ignored, so that nothing later needs to know of masks."""

import math

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.data.arrays import Data
from logloss.data.blocks import Array, Rows, converted, first_row
from logloss.data.codes import Coded, as_objects, from_dictionary

LEFT_OUT = -(2**60)  # This label is always ignored. It is exact in every float type that the kernels read.


def kept_rows(mask: Rows | None, counts: Rows | None) -> Rows | None:
    """Whether each row counts, or None if all do. A row with a count of 0 is as good as absent."""
    if mask is not None and mask.dtype != bool:
        row = first_row(mask, lambda block: (block != 0) & (block != 1))
        if row is not None:
            fix = Fix("Give {mask=} only true and false, or 1 and 0. Other numbers belong in {sample_weight=}.")
            raise InputError(f"The mask is {mask[row : row + 1][0]}.", fix, row)
    marks = [rows for rows in (mask, counts) if rows is not None and first_row(rows, np.logical_not) is not None]
    return converted(marks[0], np.logical_and, marks[-1]) if marks else None


def with_filler(truth: Data, kept: Rows, filler: float) -> Data:
    """The truth, with `filler` in the rows that are not kept."""
    rows = truth.rows
    if isinstance(rows, Coded):
        levels = np.fromiter([*as_objects(rows.levels), None if math.isnan(filler) else filler], object)
        distinct = from_dictionary(np.arange(len(levels)), levels, rows.ordered)
        codes = converted(_filled(rows.codes, kept, len(levels) - 1), distinct.codes[:].take)
        return truth._replace(rows=distinct._replace(codes=codes))
    return truth._replace(rows=_filled(rows, kept, filler))


def _filled(rows: Rows, kept: Rows, filler: float) -> Rows:
    is_whole = np.can_cast(rows.dtype, np.int64) and float(filler).is_integer()
    wide = np.int64(filler) if is_whole else np.float64(filler)

    def fill(block: Array, keep: Array) -> Array:
        return np.where(keep if block.ndim == 1 else keep[:, None], block, wide)

    return converted(rows, fill, kept)
