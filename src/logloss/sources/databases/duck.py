"""DuckDB's files."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import duckdb
import pyarrow as pa

from logloss.core.errors import Fix, InputError
from logloss.sources.databases.query import Query, identifier
from logloss.sources.files.database import IN_UTC, Database, configuration, literal
from logloss.sources.files.file import File

_STREAMING = re.compile("^(SEQ_SCAN|TABLE_SCAN|PROJECTION|FILTER|UNION)")
_SCAN_MEMORY = 64 << 20
_MEMORY_PER_COLUMN = 1 << 20  # Each thread holds a block or two of every column that it reads.


class DuckQuery(Query):
    tables_query = (
        "SELECT nullif(table_schema, 'main'), table_name FROM information_schema.tables"
        " WHERE table_catalog = current_database()"
    )

    def __init__(self, file: File, database: Database, query: str | None) -> None:
        self._path, self._is_shared = file.on_disk().path, False
        super().__init__(file.name, database, query)

    @contextlib.contextmanager
    def connect(self) -> Iterator[Any]:
        """The file is attached to a database of our own, unless this process has it open for writing."""
        settings = configuration(str(self._database.scratch_file()), self._database.threads)
        name = self._path.name.partition(".")[0]  # A query may use the name that DuckDB would give it.
        name = identifier(f"{name}_db" if name.lower() in ("", "main", "memory", "system", "temp") else name)
        with duckdb.connect(config=settings) as own, contextlib.ExitStack() as stack:
            try:
                cursor = own.execute(
                    f"ATTACH {literal(str(self._path))} AS {name} (TYPE duckdb, READ_ONLY); USE {name}"
                )
            except duckdb.Error as error:
                if "already attached" not in str(error):
                    raise
                cursor, self._is_shared = stack.enter_context(duckdb.connect(self._path)), True
            yield cursor.execute(f"{IN_UTC}; BEGIN TRANSACTION READ ONLY")

    def describe(self, cursor: Any, query: str) -> pa.Schema:
        if [statement.type for statement in cursor.extract_statements(query)] != [duckdb.StatementType.SELECT]:
            raise InputError("Only a query is run.", Fix("Give {query=} one SELECT statement."), place=self.name)
        result = cursor.sql(query)
        return pa.schema(zip(result.columns, result.limit(0).to_arrow_table().schema.types, strict=True))

    def fetch(self, cursor: Any, sql: str, size: int) -> pa.RecordBatchReader:
        """DuckDB keeps all the blocks that it has read until it meets its limit, so a plain scan is given a low one."""
        result = cursor.sql(sql)
        plan = "".join(text for _, text in cursor.execute(f"EXPLAIN (FORMAT json) {sql}").fetchall())
        is_scan = not self._is_shared and all(map(_STREAMING.search, re.findall(r'"name": "([^"]*)"', plan)))
        if is_scan and not any(str(kind).endswith(("]", ")")) for kind in result.types):  # Lists may be of any size.
            most = _SCAN_MEMORY + _MEMORY_PER_COLUMN * (len(result.types) + 16) * self._database.threads
            cursor.execute(f"SET memory_limit = '{most} bytes'")
        return result.to_arrow_reader(size)

    def cancel(self, cursor: Any) -> None:
        cursor.interrupt()
