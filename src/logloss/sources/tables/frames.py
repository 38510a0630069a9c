"""Tables in memory as sources."""

import functools
import sys
from typing import Any

import numpy as np
import pyarrow as pa

from logloss.core.errors import InputError
from logloss.core.extras import engine_of
from logloss.sources.files.database import Database, open_database
from logloss.sources.files.formats import typed_source
from logloss.sources.files.header import Names
from logloss.sources.files.source import Source, reading

NAME = "the table"


def open_frame(frame: Any, database: Database) -> Source:
    """A pandas frame, a dict of columns, or anything that Arrow can take as a table, such as a Polars frame."""
    if engine_of(frame):
        problem = "A Dask or Spark table is scored on its own, and cannot be joined to another here."
        raise InputError(problem, "Join them with the engine first, or save them as Parquet.")
    pandas = sys.modules.get("pandas")
    try:
        table = _from_pandas(frame) if pandas and isinstance(frame, pandas.DataFrame) else pa.table(frame)
    except (TypeError, ValueError, KeyError) as error:
        problem = f"A {type(frame).__name__} cannot be read as a table: {error}."
        raise InputError(problem, "Pass a path or a data frame; collect a lazy frame first.") from None
    if not table.num_columns:
        raise InputError("The table has no columns.")
    # DuckDB would rename columns that differ only in letter case.
    arrow = pa.table(list(map(_readable, table.columns)), names=[f"c{index}" for index in range(table.num_columns)])
    names = Names(name.strip() for name in table.column_names)
    return Source(NAME, database.view(arrow), names, _sql_types(arrow.schema), lambda row: f"row {row}", arrow=arrow)


def _readable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """DuckDB has no half floats, and Arrow cannot look up the categories that Polars gives."""
    kind = column.type
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return column.cast(pa.dictionary(kind.index_type, pa.large_string(), kind.ordered))
    return column.cast(pa.float32()) if pa.types.is_float16(kind) else column


@functools.lru_cache(maxsize=32)
def _sql_types(schema: pa.Schema) -> tuple[str, ...]:
    """Remembered, since all the partitions of a table ask the same."""
    with reading(NAME), open_database(one_thread=True) as database:
        return typed_source(NAME, database.view(pa.Table.from_batches([], schema)), database).types


def _from_pandas(frame: Any) -> pa.Table:
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    return pa.table([_column(series) for _, series in frame.items()], names=list(map(str, frame.columns)))


def _column(series: Any) -> pa.Array:
    kind = series.dtype.categories.dtype if series.dtype.name == "category" else series.dtype
    if kind.name.startswith(("period", "interval")):  # keys, as pandas prints them
        codes, levels = series.factorize()
        return pa.DictionaryArray.from_arrays(
            pa.array(codes, mask=codes < 0), pa.array(list(map(str, levels)), "string")
        )
    if len(series) and series.dtype == np.float64 and not np.isnan((numbers := series.to_numpy()).max()):
        return pa.array(numbers)  # Arrow's own search for NaN takes as long as the loss
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # objects of several types, read as a text file's would be
        return pa.array(series.map(str, na_action="ignore").tolist(), pa.string(), from_pandas=True)
