"""Leave rows out by giving them a truth that is ignored. Scoring then treats them as it treats `ignore`."""

import functools
import math

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.data.arrays import Data
from logloss.data.blocks import Array, Rows, converted, first_row, flattened
from logloss.data.codes import Coded, as_objects, encode, from_dictionary

LEFT_OUT = -(2**60)  # This label is always ignored. It is exact in every float type that the kernels read.


def checked_mask(mask: Rows) -> Rows:
    """Of rows, or of the entries of multilabel rows."""
    flat = flattened(mask)
    if mask.dtype != bool and (at := first_row(flat, lambda block: (block != 0) & (block != 1))) is not None:
        value = flat[at : at + 1][0]
        if value < -1000:
            fix = Fix("If that is an additive attention mask, pass mask == 0.")
        else:
            fix = Fix("Give {mask=} only true and false, or 1 and 0. Other numbers belong in {sample_weight=}.")
        raise InputError(f"The mask is {value}.", fix, at * len(mask) // len(flat))
    return mask


def kept_rows(*marks: Rows | None) -> Rows | None:
    """Whether each row is true in all the marks, or None if every row is. A count of 0 is as good as false."""
    some = [rows for rows in marks if rows is not None and first_row(rows, np.logical_not) is not None]
    return converted(some[0], _all_of, *some[1:]) if some else None


def _all_of(first: Array, *others: Array) -> Array:
    return functools.reduce(np.logical_and, others, first.astype(np.bool_, copy=False))


def with_filler(truth: Data, kept: Rows, filler: float) -> Data:
    """The truth, with `filler` in the rows, or the entries, that are not kept."""
    rows = truth.rows
    if not isinstance(rows, Coded) and rows.ndim == 1 and _would_change(rows.dtype, filler):
        rows = encode(rows)
    if isinstance(rows, Coded):
        levels = np.fromiter([*as_objects(rows.levels), None if math.isnan(filler) else filler], object)
        distinct = from_dictionary(np.arange(len(levels)), levels, rows.ordered)
        codes = converted(_filled(rows.codes, kept, len(levels) - 1), distinct.codes[:].take)
        return truth._replace(rows=distinct._replace(codes=codes))
    return truth._replace(rows=_filled(rows, kept, filler))


def _common_type(dtype: np.dtype, filler: float) -> type[np.int64] | type[np.float64]:
    return np.int64 if np.can_cast(dtype, np.int64) and float(filler).is_integer() else np.float64


def _would_change(dtype: np.dtype, filler: float) -> bool:
    """Whether labels would be others in a type that also holds the filler, as booleans and long integers would."""
    is_long = dtype.kind in "iu" and dtype.itemsize == 8
    return dtype.kind == "b" or (is_long and _common_type(dtype, filler) is np.float64)


def _filled(rows: Rows, kept: Rows, filler: float) -> Rows:
    wide = _common_type(rows.dtype, filler)(filler)

    def fill(block: Array, keep: Array) -> Array:
        return np.where(keep if block.ndim == keep.ndim else keep[:, None], block, wide)

    return converted(rows, fill, kept)
