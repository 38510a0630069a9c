"""Read Arrow arrays, through which Polars and pandas' nullable types also come. Imported only when one is met."""

from typing import Any

import numpy as np
import pyarrow as pa

from logloss.backends.threads import in_parallel
from logloss.core.errors import InputError
from logloss.data.arrays import Data, epsilon_of, native
from logloss.data.blocks import Array, Blocks, Rows, converted, slices
from logloss.data.buffers import nulls, values
from logloss.data.codes import Coded, from_dictionary

_ENCODED_ROWS = 2**20  # by one thread


def read_arrow(source: Any, keys: bool) -> Data:
    array = source if isinstance(source, pa.Array | pa.ChunkedArray) else _export(source)
    if isinstance(array, pa.ChunkedArray) and array.num_chunks == 1:
        array = array.chunk(0)
    if isinstance(array.type, pa.BaseExtensionType):
        array = array.cast(array.type.storage_type)
    kind = array.type
    if len(array) == 0:
        return Data(np.empty(0), (0,))
    if pa.types.is_struct(kind):
        raise InputError(f"Expected plain values, not {kind}.", "Give the fields as the columns of a data frame.")
    if hasattr(kind, "value_field"):
        rows = _matrix(array)
        return Data(rows, rows.shape, epsilon=_epsilon(kind.value_type))
    numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    if (numeric and not (keys and array.null_count)) or (pa.types.is_decimal(kind) and not keys):
        return Data(_numbers(array), (len(array),), epsilon=_epsilon(kind))
    return Data(_coded(array), (len(array),))


def _export(source: Any) -> Any:
    return pa.array(source) if hasattr(source, "__arrow_array__") else pa.chunked_array(source)


def _epsilon(kind: Any) -> float | None:
    return epsilon_of(np.dtype(f"f{kind.byte_width}")) if pa.types.is_floating(kind) else None


def _to_numpy(array: Any) -> Array:
    """In place if it can be; otherwise floats with NaN for null."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if pa.types.is_decimal(array.type):  # through text, which unlike Arrow's own cast gives the nearest float
        array = array.cast(pa.string()).cast(pa.float64())
    numbers = (
        values(array.cast(pa.uint8())).view(np.bool_) if pa.types.is_boolean(array.type) else native(values(array))
    )
    return np.where(nulls(array), np.nan, numbers) if array.null_count else numbers


def _numbers(array: Any) -> Rows:
    if isinstance(array, pa.Array) and not array.null_count and array.type.bit_width in (32, 64):
        return _to_numpy(array)
    dtype = np.float64 if array.null_count else _to_numpy(array[:1]).dtype
    return converted(Blocks((len(array),), dtype, lambda block: np.asarray(_to_numpy(array[block]), dtype)), np.asarray)


def _matrix(array: Any) -> Rows:
    import pyarrow.compute as pc

    lengths = _to_numpy(pc.list_value_length(array))
    for row in np.flatnonzero((lengths != lengths[0]) | ~(lengths > 0))[:1].tolist():
        if lengths[row] > 0:
            raise InputError(f"The list has {lengths[row]:.0f} values, but the first has {lengths[0]:.0f}.", row=row)
        raise InputError("The list is missing or empty.", row=row)
    width = int(lengths[0])
    flat = read_arrow(pc.list_flatten(array), False).numbers("A value in the list")
    if isinstance(flat, np.ndarray):
        return flat.reshape(-1, width)

    def fetch(rows: slice) -> Array:
        return flat[rows.start * width : rows.stop * width].reshape(-1, width)

    return Blocks((len(array), width), flat.dtype, fetch)


def _coded(array: Any) -> Coded:
    if pa.types.is_null(array.type):
        array = array.cast(pa.string())
    if not pa.types.is_dictionary(array.type):
        parts = in_parallel(lambda rows: array[rows].dictionary_encode(), slices(len(array), cells=_ENCODED_ROWS))
        chunks = [chunk for part in parts for chunk in getattr(part, "chunks", [part])]
        array = chunks[0] if len(chunks) == 1 else pa.chunked_array(chunks)
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    codes, levels = values(array.indices), array.dictionary
    if array.null_count:
        codes = np.where(nulls(array), np.intp(-1), codes.astype(np.intp))
    plain = (pa.types.is_integer(levels.type) or pa.types.is_floating(levels.type)) and not levels.null_count
    return from_dictionary(
        codes, values(levels) if plain else np.fromiter(levels.to_pylist(), object, len(levels)), array.type.ordered
    )
