"""Read a container of any make. Libraries are recognised without being imported."""

import sys
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from logloss.core.errors import InputError
from logloss.core.extras import engine_of
from logloss.data.arrays import NATIVE, Data, native, read_numpy, read_sequence
from logloss.data.blocks import BLOCK_CELLS, side_by_side
from logloss.data.codes import from_dictionary
from logloss.data.devices import read_jax, read_other, read_torch
from logloss.data.tensors import from_tensor

Reader = Callable[[Any, bool], Data]
_READERS: dict[type, Reader] = {}  # remembered, since finding one takes longer than scoring a small batch


def _is(container: Any, module: str, *classes: str) -> bool:
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(container, tuple(getattr(loaded, name, ()) for name in classes))


def read(container: Any, *, keys: bool = False) -> Data:
    """`keys` says that the items name groups, so that they must stay distinct and may be missing."""
    reader = _READERS.get(type(container)) or _READERS.setdefault(type(container), _reader_of(container))
    return reader(container, keys)


def _reader_of(container: Any) -> Reader:
    if isinstance(container, Data):
        return lambda data, keys: data
    if isinstance(container, np.ndarray):
        return read_numpy
    if isinstance(container, list | tuple | range):
        return read_sequence
    if _is(container, "torch", "Tensor"):
        return read_torch
    if _is(container, "pandas", "Series"):
        return lambda series, keys: _named(_read_pandas(series, keys), series.name, series.index)
    if _is(container, "pandas", "Index"):
        return lambda index, keys: _read_pandas(index.to_series(), keys)
    if _is(container, "pandas.api.extensions", "ExtensionArray"):
        return _read_pandas
    if _is(container, "polars", "Series"):
        return lambda series, keys: _named(_read_polars(series, keys), series.name or None)
    if _is(container, "pyarrow", "Array", "ChunkedArray"):
        return _read_arrow
    if engine_of(container) == "dask":
        return lambda collection, keys: read(collection.compute(), keys=keys)
    if is_frame(container):
        return lambda frame, keys: _read_frame(frame)
    if _is(container, "scipy.sparse", "spmatrix", "sparray"):
        return lambda matrix, keys: Data(
            from_tensor(matrix.tocsr(), lambda block: native(block.toarray())), matrix.shape
        )
    if _is(container, "jax", "Array"):
        return read_jax
    return read_other


def is_tensor(container: Any) -> bool:
    """PyTorch's or JAX's, which has no names and no index."""
    return _is(container, "torch", "Tensor") or _is(container, "jax", "Array")


def is_frame(container: Any) -> bool:
    """Other libraries' frames, such as cuDF's, Modin's and DuckDB's relations, come through Arrow's interface."""
    return _is(container, "pandas", "DataFrame") or (
        hasattr(type(container), "__arrow_c_stream__") and hasattr(container, "columns")
    )


def frame_columns(frame: Any) -> list[tuple[Hashable, Any]]:
    if _is(frame, "pandas", "DataFrame"):
        return list(frame.items())
    if _is(frame, "polars", "DataFrame"):
        return [(column.name, column) for column in frame.get_columns()]
    import pyarrow

    table = frame if _is(frame, "pyarrow", "Table", "RecordBatch") else pyarrow.table(frame)
    return list(zip(table.column_names, table.columns, strict=True))


def _named(data: Data, name: Hashable, index: Any = None) -> Data:
    names = None if name is None or len(data.shape) > 1 else (name,)
    return Data(data.rows, data.shape, names, index, data.epsilon)


def _read_arrow(source: Any, keys: bool) -> Data:
    from logloss.data.arrow import read_arrow

    return read_arrow(source, keys)


def _read_pandas(column: Any, keys: bool) -> Data:
    """A Series or its array."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufO":
        return read_numpy(column.values, keys)
    values = getattr(column, "array", column)
    if dtype.name == "category":
        return Data(from_dictionary(values.codes, values.categories.to_numpy(), bool(values.ordered)), values.shape)
    is_masked = hasattr(values, "__arrow_array__") and dtype.kind in "biuf" and not hasattr(dtype, "pyarrow_dtype")
    if is_masked and not getattr(values, "_hasna", True):  # unlike isna(), it copies no mask
        return read_numpy(values.to_numpy(dtype.numpy_dtype), keys)
    if is_masked or hasattr(dtype, "pyarrow_dtype"):
        return _read_arrow(values, keys)
    if dtype.kind in "biuf" or dtype.name == "object":
        return read_numpy(np.asarray(values), keys)
    codes, levels = values.factorize()
    return Data(from_dictionary(codes, np.asarray(levels, object)), values.shape)


def _read_polars(series: Any, keys: bool) -> Data:
    dtype = series.dtype
    if (dtype.is_float() or dtype.is_integer()) and series.n_chunks() == 1 and not series.null_count():
        return read_numpy(series.to_numpy())
    return _read_arrow(series.to_arrow() if dtype.is_nested() else series, keys)


def _read_frame(frame: Any) -> Data:
    is_pandas = _is(frame, "pandas", "DataFrame")
    index = frame.index if is_pandas else None
    if is_pandas and frame.shape[1] > 1 and _comes_as_one_array(frame):
        return read_numpy(frame.to_numpy())._replace(names=tuple(frame.columns), row_index=index)
    columns = [(name, read(column)) for name, column in frame_columns(frame)]
    if not columns:
        raise InputError("The table has no columns.")
    if len(columns) == 1:
        return _named(columns[0][1], columns[0][0], index)
    for name, column in columns:
        if len(column.shape) > 1:
            raise InputError(f"Column {name!r} holds lists, so it cannot be one column among several.")
    rows = side_by_side([column.numbers(f"Column {name!r}") for name, column in columns])
    return Data(rows, rows.shape, tuple(name for name, _ in columns), index, columns[0][1].epsilon)


def _comes_as_one_array(frame: Any) -> bool:
    """Whether pandas gives the frame's numbers in place, or by a copy that is cheaper than visiting each column."""
    if frame.size <= BLOCK_CELLS:
        return frame.to_numpy().dtype in NATIVE
    first = frame.iloc[:1].to_numpy()
    return first.dtype != object and np.may_share_memory(first, frame.iloc[:, 0].to_numpy())
