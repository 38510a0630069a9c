"""A private DuckDB database with a scratch folder, and the quoting that keeps users' text from becoming SQL."""

import contextlib
import functools
import itertools
import json
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from logloss.core.errors import Fix, InputError

MOST_THREADS = 8  # each holds its own read buffers, so more would break the bound on memory
_THREADS = "SELECT current_setting('threads')"


def literal(text: str) -> str:
    """`text` as a SQL string."""
    return "'" + text.replace("'", "''").replace("\0", "") + "'"


def literals(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))


def identifier(name: str) -> str:
    """`name` as a SQL column name."""
    return '"' + name.replace('"', '""') + '"'


def reason(error: Exception) -> str:
    """The first line of a library's message, without its category."""
    first_line = str(error).partition("\n")[0]
    return (first_line.partition("Error: ")[2] or first_line).rstrip(". ")


def _instance(spill_folder: str, most_threads: int = MOST_THREADS) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "disabled_optimizers": "in_clause",  # it turns a long IN into a join, which keeps no order
            "enable_external_file_cache": False,  # it would keep every Parquet page that has been read
            "temp_directory": spill_folder,
        }
    )
    return connection.execute(f"SET threads = {min(connection.execute(_THREADS).fetchall()[0][0], most_threads)}")


@functools.cache
def _shared_instance() -> duckdb.DuckDBPyConnection:
    """For partitions, which store nothing and run on their task's thread. Opening one takes a third of a task."""
    return _instance("", 1)


class Database:
    """One connection, and a folder for copies and for what does not fit in memory."""

    def __init__(self, folder: Path, one_thread: bool) -> None:
        self.folder = folder
        self._serial = itertools.count()
        self._stream: pa.RecordBatchReader | None = None
        self._one_thread = one_thread
        self._views: dict[str, pa.Table] = {}  # that the connection has yet to be told of
        self._connection: duckdb.DuckDBPyConnection | None = None

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """Opened on first use: that takes longer than scoring a partition which needs no SQL."""
        if self._connection is None:
            opened = _shared_instance().cursor() if self._one_thread else _instance(str(self.folder / "spill"))
            self._connection = opened.execute(
                "SET python_enable_replacements = false;"
                "SET enable_progress_bar = true; SET enable_progress_bar_print = false"
            )
        while self._views:
            self._connection.register(*self._views.popitem())
        return self._connection

    @property
    def threads(self) -> int:
        return int(self.row(_THREADS)[0])

    def interrupt(self) -> None:
        if self._connection:
            self._connection.interrupt()

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def limit_memory(self, most: int) -> None:
        """Lower the bytes that DuckDB holds before it spills; its own limit follows the size of the machine."""
        (own,) = self.row("SELECT parse_formatted_bytes(current_setting('memory_limit'))")
        self.connection.execute(f"SET memory_limit = '{min(own, most)} bytes'")

    def scratch_file(self) -> Path:
        return self.folder / f"file{next(self._serial)}"

    def view(self, table: pa.Table) -> str:
        """The SQL name of a table in memory, which is not copied."""
        name = f"frame{next(self._serial)}"
        self._views[name] = table
        return name

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        self._abandon_stream()
        return self.connection.execute(query).fetchall()

    def row(self, query: str) -> tuple[Any, ...]:
        return self.rows(query)[0]

    def progress(self) -> float:
        """The share of the running query that is done."""
        return max(0.0, self._connection.query_progress() / 100) if self._connection else 0.0

    def check_keeps_order(self, query: str) -> None:
        """Refuse a query whose n-th row might not come from the source's n-th row.

        DuckDB promises that order only for a scan with projections above it, so the plan itself is checked.
        """
        (step,) = json.loads(self.row(f"EXPLAIN (FORMAT json) {query}")[1])
        while step["children"]:
            if step["name"].strip() != "PROJECTION":
                raise InputError(
                    "The condition looks beyond the row that it is applied to.",
                    Fix("Write {where=} with no subquery, aggregate or window."),
                )
            (step,) = step["children"]

    def batches(self, query: str, size: int) -> Iterator[pa.RecordBatch]:
        """The result in order, at most `size` rows at a time. The next query ends it."""
        self._abandon_stream()
        self._stream = self.connection.sql(query).to_arrow_reader(size)
        yield from self._stream

    def _abandon_stream(self) -> None:
        if self._stream is not None:
            self._stream.close()
            self._stream = None


@contextlib.contextmanager
def open_database(*, one_thread: bool = False) -> Iterator[Database]:
    with tempfile.TemporaryDirectory(prefix="logloss-") as folder:
        database = Database(Path(folder), one_thread)
        with contextlib.closing(database):
            try:
                yield database
            except RuntimeError as error:
                if str(error) == "Query interrupted":  # DuckDB's word for Ctrl-C
                    raise KeyboardInterrupt from None
                raise
