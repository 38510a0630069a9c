"""Tables in memory as sources."""

import dataclasses
import sys
from typing import Any

import pyarrow as pa

from logloss.errors import InputError
from logloss.files.database import Database
from logloss.files.formats import typed_source
from logloss.files.source import Source, reading

NAME = "the table"


def open_frame(frame: Any, database: Database) -> Source:
    """A pandas frame, a dict of columns, or anything that Arrow can take as a table, such as a Polars frame."""
    pandas = sys.modules.get("pandas")
    try:
        table = _from_pandas(frame) if pandas and isinstance(frame, pandas.DataFrame) else pa.table(frame)
    except (TypeError, ValueError) as error:
        problem = f"A {type(frame).__name__} cannot be read as a table: {error}."
        raise InputError(problem, "Pass a path or a data frame; collect a lazy frame first.") from None
    if not table.num_columns:
        raise InputError("The table has no columns.")
    # DuckDB has no half floats, and would rename columns that differ only in letter case.
    columns = [column.cast(pa.float32()) if pa.types.is_float16(column.type) else column for column in table.columns]
    with reading(NAME):
        view = database.view(pa.table(columns, names=[f"c{index}" for index in range(len(columns))]))
        source = typed_source(NAME, view, database)
    names = tuple(name.strip() for name in table.column_names)
    return dataclasses.replace(source, names=names, locate=lambda row: f"row {row}")


def _from_pandas(frame: Any) -> pa.Table:
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    return pa.table([_column(series) for _, series in frame.items()], names=list(map(str, frame.columns)))


def _column(series: Any) -> pa.Array:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # objects of several types, read as a text file's would be
        return pa.array(series.map(str, na_action="ignore").tolist(), pa.string(), from_pandas=True)
