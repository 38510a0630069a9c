"""Tables in memory as parts."""

import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from logloss.core.errors import InputError
from logloss.sources.files.part import Hints, Part, StoredRows

NAME = "the table"
_CANNOT_CONVERT = (pa.ArrowException, TypeError, OverflowError)


class PythonTable(Part):
    """A table that was passed as an object. Its rows count from 0, as Python's do."""

    in_memory = True

    def locate(self, row: int) -> str:
        return f"row {row}"


def not_a_table(source: Any, cause: object) -> InputError:
    problem = f"A {type(source).__name__} cannot be read as a table: {cause}."
    return InputError(problem, "Pass a path, a data frame, or a cursor on which a query has been run.")


class Frame(PythonTable):
    """A pandas or Polars frame, a dict of columns, or anything that Arrow can take as a table. It is not copied."""

    def __init__(self, frame: Any) -> None:
        if hasattr(type(frame), "__dask_graph__") or type(frame).__module__.startswith("pyspark."):
            problem = "A Dask or Spark DataFrame cannot be read together with other tables."
            raise InputError(problem, "Bring the rows here with .compute() or .toArrow(), or save them as Parquet.")
        try:
            self.arrow, self._pandas_index = _as_arrow(frame)
        except (TypeError, ValueError, KeyError) as error:
            if isinstance(error, InputError):
                raise
            raise not_a_table(frame, error) from None
        if not self.arrow.num_columns:
            raise InputError("The table has no columns.")
        super().__init__(NAME, self.arrow.column_names, self.arrow.schema.types)
        if (index := self._pandas_index) is not None:
            is_range = isinstance(index, sys.modules["pandas"].RangeIndex)
            self.index = range(index.start, index.stop, index.step) if is_range else len(self.names)

    def read(self, columns: Sequence[int], size: int, hints: Hints) -> Iterator[StoredRows]:
        chosen = [self.arrow[column] if column < len(self.names) else self._index_column() for column in columns]
        for start in range(0, len(self.arrow), size):
            slices = (column.slice(start, size) for column in chosen)
            arrays = [piece.chunk(0) if piece.num_chunks == 1 else piece.combine_chunks() for piece in slices]
            yield StoredRows(arrays, min(1, (start + size) / len(self.arrow)))

    def _index_column(self) -> pa.ChunkedArray:
        index = self._pandas_index
        return pa.table([_column((index.map(str) if index.nlevels > 1 else index).to_series())], [""])[0]


def _as_arrow(frame: Any) -> tuple[pa.Table, Any]:
    """The table, and its pandas index if it has one with no name."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    index = None
    if pandas and isinstance(frame, pandas.DataFrame):
        if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
            frame = frame.reset_index(named)
        columns, index = list(frame.items()), None if named else frame.index
    elif isinstance(frame, Mapping):
        columns = list(frame.items())
        indexes = {name: column.index for name, column in columns if pandas and isinstance(column, pandas.Series)}
        _check_order(indexes)
        index = next(iter(indexes.values()), None)
    elif polars and isinstance(frame, polars.DataFrame):
        columns = [(column.name, column) for column in frame.iter_columns()]
    else:
        return pa.table(frame), None
    return pa.table([_column(column) for _, column in columns], [str(name) for name, _ in columns]), index


def _check_order(indexes: Mapping[Any, Any]) -> None:
    """Refuse Series that pair their rows in one way by key and in another by position."""
    named = list(indexes.items())
    for position, (name, index) in enumerate(named):
        if any(index.equals(earlier) for _, earlier in named[:position]):
            continue
        for other, theirs in named[:position]:
            is_alike = (len(index), index.nlevels) == (len(theirs), theirs.nlevels)
            if is_alike and index.isin(theirs).all() and theirs.isin(index).all():
                raise InputError(
                    f"The index of {name!r} holds the same keys as that of {other!r}, in another order.",
                    "Pair the rows by key with pandas.DataFrame(), or by position with .to_numpy().",
                    place=NAME,
                )


def _column(column: Any) -> pa.Array | pa.ChunkedArray:
    """What Arrow cannot take is read as a text file's column would be, so that it does no harm unless it is used."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if isinstance(column, str | bytes) or not hasattr(column, "__len__"):
        raise TypeError(f"{column!r:.60} is not a column")
    is_pandas = hasattr(column, "factorize")
    if is_pandas and (special := _special_pandas_column(column)) is not None:
        return special
    with contextlib.suppress(*_CANNOT_CONVERT):
        if not is_pandas and hasattr(column, "__arrow_c_stream__"):
            return pa.chunked_array(column)
        return _with_missing_cells(list(column) if getattr(column, "ndim", 1) == 2 else column)
    gaps = column.isna().tolist() if is_pandas else [False] * len(column)
    cells = (cell.tolist() if hasattr(cell, "tolist") else cell for cell in column)  # An array prints too few digits.
    return pa.array(
        [None if gap or cell is None else str(cell) for cell, gap in zip(cells, gaps, strict=True)], "string"
    )


def _with_missing_cells(column: Any) -> pa.Array | pa.ChunkedArray:
    """NaN stands for a missing cell. Within a list it stays NaN, since a null there is a token that is not scored."""
    array = pa.array(column, from_pandas=True)
    is_arrow = hasattr(getattr(column, "dtype", None), "pyarrow_dtype")
    if is_arrow or not (isinstance(array, pa.ListArray) and array.values.null_count):
        return array
    cells = [
        None if is_missing else [None if type(item).__name__ == "NAType" else item for item in cell]
        for cell, is_missing in zip(column, array.is_null().to_pylist(), strict=True)
    ]
    return pa.array(cells, from_pandas=False)


def _special_pandas_column(series: Any) -> pa.Array | None:
    kind = series.dtype.categories.dtype if series.dtype.name == "category" else series.dtype
    if kind.name.startswith(("period", "interval")):  # These are keys, to be read as pandas prints them.
        codes, levels = series.factorize()
        return pa.DictionaryArray.from_arrays(
            pa.array(codes, mask=codes < 0), pa.array(list(map(str, levels)), "string")
        )
    if len(series) and series.dtype == np.float64 and not np.isnan((numbers := series.to_numpy()).max()):
        return pa.array(numbers)  # Arrow's own search for NaN takes as long as the loss.
    return None
