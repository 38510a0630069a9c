"""Line up what is given for each row, such as weights and keys, with the rows."""

import math
from typing import Any

import numpy as np

from logloss.core.errors import InputError
from logloss.data.arrays import Data
from logloss.data.blocks import flattened, repeated
from logloss.data.codes import Coded


def is_column(data: Data, shape: tuple[int, ...]) -> bool:
    return data.shape in (shape, (*shape, 1))


def as_column(rows: Any) -> Any:
    return rows._replace(codes=flattened(rows.codes)) if isinstance(rows, Coded) else flattened(rows)


def each_repeated(rows: Any, times: int) -> Any:
    return rows._replace(codes=repeated(rows.codes, times)) if isinstance(rows, Coded) else repeated(rows, times)


def per_row(data: Data, shape: tuple[int, ...], index: Any, what: str) -> Any:
    """Weights or keys, one for each row. Given for each sequence, they are repeated along it."""
    check_row_order(index, data.row_index, what)
    if is_column(data, shape):
        return as_column(data.rows)
    if len(shape) > 1 and data.shape == shape[:1]:
        return each_repeated(data.rows, math.prod(shape[1:]))
    raise InputError(f"The {what} have shape {data.shape}, but the rows have shape {shape}.", "Give one for each row.")


def check_row_order(index: Any, other: Any, what: str) -> None:
    """Refuse two pandas indexes that pair the rows in one way by key and in another by position."""
    if index is None or other is None or index is other or len(index) != len(other) or index.equals(other):
        return
    plain_range = other.dtype.kind == "i" and np.array_equal(other, np.arange(len(other)))
    if not plain_range and index.nlevels == other.nlevels and index.isin(other).all() and other.isin(index).all():
        row = next(row for row, (key, other_key) in enumerate(zip(index, other, strict=True)) if key != other_key)
        raise InputError(
            f"The index of the {what} is {other[row]} here, where that of the other rows is {index[row]}: "
            "they hold the same keys in another order.",
            "Pair the rows by key with .reindex(), or by position with .to_numpy().",
            row,
        )
