"""Arrow arrays as NumPy sees them. PyArrow's own `to_numpy` imports pandas, which takes longer than most files."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def values(array: pa.Array) -> NDArray[Any]:
    """A view of numbers, with a row for each list if they come in lists. Nulls hold anything."""
    if pa.types.is_fixed_size_list(array.type):
        return values(_items(array)).reshape(-1, array.type.list_size)
    kind = "f" if pa.types.is_floating(array.type) else "i" if pa.types.is_signed_integer(array.type) else "u"
    size = array.type.bit_width // 8
    return np.frombuffer(array.buffers()[1] or b"", f"{kind}{size}", len(array), array.offset * size)


def nulls(array: pa.Array) -> NDArray[np.bool_]:
    """Where a value is null, or is a list that holds a null."""
    mask = np.zeros(len(array), np.bool_)
    if array.null_count:
        valid = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
        mask = valid[array.offset : array.offset + len(array)] == 0
    if pa.types.is_fixed_size_list(array.type) and _items(array).null_count:
        return mask | in_any_column(nulls(_items(array)).reshape(len(array), -1))
    return mask


def in_any_column(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.asarray(mask.any(axis=1)) if mask.ndim > 1 else mask


def has_nulls(array: pa.Array) -> bool:
    return bool(array.null_count or (isinstance(array, pa.FixedSizeListArray) and _items(array).null_count))


def _items(lists: pa.Array) -> pa.Array:
    return lists.values.slice(lists.offset * lists.type.list_size, len(lists) * lists.type.list_size)


def matrix(batch: pa.RecordBatch) -> NDArray[Any]:
    """Columns of numbers side by side, with NaN for null."""
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False).to_numpy())


def take(batch: pa.RecordBatch, rows: NDArray[np.intp]) -> pa.RecordBatch:
    return batch.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.astype(np.int64))]))
