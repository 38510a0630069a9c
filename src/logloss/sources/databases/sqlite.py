"""SQLite's files, through ADBC.

Any cell may be of any type. The driver would judge a column by its first rows, and round numbers that lie among text,
so each expression here has one type whatever the cell holds. As in a text file, columns are text unless hinted.
"""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from logloss.core.extras import require
from logloss.data.buffers import values
from logloss.sources.databases.query import Query
from logloss.sources.files.arrays import from_numpy
from logloss.sources.files.database import Database
from logloss.sources.files.file import File
from logloss.sources.files.part import Hints

_IS_NUMBER = "+{0} < ''"  # Numbers sort before any text, and the plus keeps SQLite from converting either side.
_AS_TEXT = "CASE typeof({0}) WHEN 'real' THEN quote({0}) WHEN 'blob' THEN hex({1}) ELSE coalesce({0} || '', '') END"


class SqliteQuery(Query):
    tables_query = (
        "SELECT '', name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"
    )

    def __init__(self, file: File, database: Database, query: str | None) -> None:
        require("sql")
        self._uri = f"{file.on_disk().path.absolute().as_uri()}?mode=ro"
        super().__init__(file.name, database, query)

    @contextlib.contextmanager
    def connect(self) -> Iterator[Any]:
        from adbc_driver_sqlite import dbapi

        with dbapi.connect(self._uri) as connection, connection.cursor() as cursor:
            yield cursor

    def describe(self, cursor: Any, query: str) -> pa.Schema:
        names = self.fetch(cursor, f"SELECT * FROM (\n{query}\n) LIMIT 0", 1).schema.names
        # A subquery renames a column that repeats a name, or is called true or false. Only the query itself then knows.
        if any(re.search(":[0-9]+$|^column[0-9]+$", name) for name in names):
            names = self.fetch(cursor, query, 1).schema.names
        return pa.schema((name, pa.string()) for name in names)

    def fetch(self, cursor: Any, sql: str, size: int) -> pa.RecordBatchReader:
        cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(min(size, 1 << 16))})
        cursor.execute(sql)
        return cursor.fetch_record_batch()

    def cancel(self, cursor: Any) -> None:
        """The driver cannot."""

    def expressions(self, columns: Sequence[int], hints: Hints, is_sample: bool) -> list[str]:
        """A column of numbers comes as two: its numbers, and its other cells as text that is never empty."""
        selected = []
        for column in columns:
            name = f"c{column}"
            text = _AS_TEXT.format(name, f"substr({name}, 1, 64)" if is_sample else name)  # It may be a picture.
            if hints.get(column) == pa.float64():
                is_number = _IS_NUMBER.format(name)
                selected += [f"iif({is_number}, {name} * 1.0, 0.0)", f"iif({is_number}, '', {text} || ' ')"]
            else:
                selected.append(text)
        return selected

    def arrays(self, batch: pa.RecordBatch, columns: Sequence[int], hints: Hints) -> Sequence[pa.Array]:
        found, arrays = iter(batch.columns), []
        for column in columns:
            array = next(found)
            if (
                hints.get(column) == pa.float64()
                and (is_text := values(pc.binary_length(texts := next(found))) > 0).any()
            ):
                array = pc.if_else(from_numpy(is_text), texts, array.cast(pa.string()))
            arrays.append(array)
        return arrays

    def holds_integers(self, column: int) -> bool:
        others = f"WHERE typeof(c{column}) NOT IN ('integer', 'null') LIMIT 1"
        return not list(self.select(["1"], 1, others))
