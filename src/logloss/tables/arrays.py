"""Arrow arrays as NumPy sees them. PyArrow's own `to_numpy` imports pandas, which takes longer than most files."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def values(array: pa.Array) -> NDArray[Any]:
    """A view of numbers, with a row for each list if they come in lists. Nulls hold anything."""
    if pa.types.is_fixed_size_list(array.type):
        width = array.type.list_size
        return values(array.values.slice(array.offset * width, len(array) * width)).reshape(-1, width)
    kind = "f" if pa.types.is_floating(array.type) else "i" if pa.types.is_signed_integer(array.type) else "u"
    size = array.type.bit_width // 8
    return np.frombuffer(array.buffers()[1] or b"", f"{kind}{size}", len(array), array.offset * size)


def nulls(array: pa.Array) -> NDArray[np.bool_]:
    """Where a value is null, or is a list that holds a null."""
    mask = values(array.is_null().cast(pa.uint8())).view(np.bool_)
    if pa.types.is_fixed_size_list(array.type) and array.values.null_count:
        width = array.type.list_size
        return mask | nulls(array.values.slice(array.offset * width, len(array) * width)).reshape(-1, width).any(axis=1)
    return mask


def in_any_column(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.asarray(mask.any(axis=1)) if mask.ndim > 1 else mask


def has_nulls(array: pa.Array) -> bool:
    return bool(array.null_count or (pa.types.is_fixed_size_list(array.type) and array.values.null_count))


def take(batch: pa.RecordBatch, rows: NDArray[np.intp]) -> pa.RecordBatch:
    return batch.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.astype(np.int64))]))
