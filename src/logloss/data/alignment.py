"""Line up what is given for each row, such as weights and keys, with the rows."""

import math
from typing import Any

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.data.arrays import Data
from logloss.data.axes import Axes
from logloss.data.blocks import Rows, flattened, repeated
from logloss.data.codes import with_rows
from logloss.data.containers import read
from logloss.data.tensors import broadcast


def is_column(data: Data, shape: tuple[int, ...]) -> bool:
    return data.shape in (shape, (*shape, 1))


def as_column(rows: Any) -> Any:
    return with_rows(rows, flattened)


def each_repeated(rows: Any, times: int) -> Any:
    return with_rows(rows, lambda own: repeated(own, times))


def is_scalar(argument: Any) -> bool:
    return isinstance(argument, int | float) or getattr(argument, "ndim", None) == 0


def is_per_sequence(data: Data, shape: tuple[int, ...]) -> bool:
    """Whether there is one item for each text or image, shaped as (B,) or (B, 1)."""
    return (
        len(shape) > 1
        and data.shape[0] == shape[0] == math.prod(data.shape)
        and len(data.shape) in (1, len(shape), len(shape) + 1)
    )


def broadcasts(given: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """As in NumPy, but a single axis never does: it is the first, or it would change its meaning where B equals T."""
    sizes = zip(reversed(given), reversed(shape), strict=False)
    return 1 < len(given) <= len(shape) and all(size in (1, wanted) for size, wanted in sizes)


def per_row(data: Data, axes: Axes, index: Any, what: str) -> Any:
    """Weights or keys, one for each row. They may come for each sequence, or in any shape that broadcasts."""
    check_row_order(index, data.row_index, what)
    shape, given = axes.rows, data.shape
    if len(given) == len(shape) + 1 and axes.classes is not None and given[axes.classes] == 1:
        given = given[: axes.classes] + given[axes.classes + 1 :]
    if given == shape or is_column(data, shape):
        return as_column(data.rows)
    if len(shape) > 1 and given == shape[:1]:
        return each_repeated(data.rows, math.prod(shape[1:]))
    if not broadcasts(given, shape):
        raise InputError(
            f"The {what} have shape {data.shape}, but the rows have shape {shape}.", _way_to_fit(given, shape)
        )
    return with_rows(data.rows, lambda rows: broadcast(rows, given, shape))


def numbers_per_row(argument: Any, axes: Axes, index: Any, what: str) -> Rows | None:
    """Weights, counts or the like, of which one number stands for all rows."""
    if argument is None:
        return None
    if is_scalar(argument):
        number = argument.item() if hasattr(argument, "item") else float(argument)
        return np.broadcast_to(np.float64(number), math.prod(axes.rows))
    data = read(argument)
    rows: Rows = per_row(data._replace(rows=data.numbers(f"The {what}")), axes, index, f"{what}s")
    return rows


def _way_to_fit(given: tuple[int, ...], shape: tuple[int, ...]) -> str:
    if len(shape) > 1 and given == shape[-1:]:
        return f"If there is one for each position, give them the shape {(1,) * (len(shape) - 1) + given}."
    if len(given) == len(shape) + 1 and any(given[:at] + given[at + 1 :] == shape for at in range(len(given))):
        return Fix(
            "If each entry is its own yes/no outcome, add a class axis of size 1 to the predictions and the truth, "
            "as with [..., None]. A mask of entries also works with {multilabel=True}."
        )
    return "Give one for each row." if len(shape) == 1 else "Give one for each row, or for each item on the first axis."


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
