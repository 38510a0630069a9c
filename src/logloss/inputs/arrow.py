"""Read Arrow arrays, through which Polars and pandas' nullable types also come. Imported only when one is met."""

from typing import Any

import numpy as np
import pyarrow as pa

from logloss.errors import InputError
from logloss.inputs.arrays import Data, epsilon_of, native
from logloss.inputs.blocks import Array, Blocks, Rows, converted
from logloss.inputs.codes import Coded, from_dictionary


def read_arrow(source: Any, keys: bool) -> Data:
    array = source if isinstance(source, pa.Array | pa.ChunkedArray) else _export(source)
    if isinstance(array, pa.ChunkedArray) and array.num_chunks == 1:
        array = array.chunk(0)
    if isinstance(array.type, pa.BaseExtensionType):
        array = array.cast(array.type.storage_type)
    kind = array.type
    if len(array) == 0:
        return Data(np.empty(0), (0,))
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
    if array.null_count or pa.types.is_decimal(array.type):
        # Through text, a decimal becomes the nearest float, which Arrow's own cast does not promise.
        array = (array.cast(pa.string()) if pa.types.is_decimal(array.type) else array).cast(pa.float64(), safe=False)
    return native(array.to_numpy(zero_copy_only=False))


def _numbers(array: Any) -> Rows:
    if isinstance(array, pa.Array) and not array.null_count and array.type.bit_width in (32, 64):
        return _to_numpy(array)
    dtype = np.float64 if array.null_count else _to_numpy(array[:1]).dtype
    return converted(Blocks((len(array),), dtype, lambda block: np.asarray(_to_numpy(array[block]), dtype)), np.asarray)


def _matrix(array: Any) -> Rows:
    import pyarrow.compute as pc

    width = len(array[0]) if array[0].is_valid else 0
    row = pc.index(pc.equal(pc.list_value_length(array), width).fill_null(False), False).as_py()
    if row >= 0 or width == 0:
        problem = (
            f"The list has {len(array[row])} values, but the first has {width}."
            if row > 0 and array[row].is_valid
            else "The list is missing or empty."
        )
        raise InputError(problem, row=max(row, 0))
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
        array = array.dictionary_encode()
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    codes = array.indices.cast(pa.int32()).fill_null(-1) if array.null_count else array.indices
    levels = array.dictionary
    plain = pa.types.is_primitive(levels.type) and not pa.types.is_temporal(levels.type) and not levels.null_count
    return from_dictionary(
        codes.to_numpy(),
        levels.to_numpy(zero_copy_only=False) if plain else np.fromiter(levels.to_pylist(), object, len(levels)),
        array.type.ordered,
    )
