"""A scratch folder, and a private DuckDB database that is opened only if a condition, a join or JSON needs it."""

import contextlib
import functools
import itertools
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

MOST_THREADS = 8  # Each holds its own read buffers, so more would break the bound on memory.
WAKE_EVERY = 0.1  # Polars and others take over Ctrl-C, which then ends no wait that lacks a limit in seconds.
IN_UTC = "SET SESSION TimeZone = 'UTC'; SET SESSION Calendar = 'gregorian'; SET enable_progress_bar = false"


class QueryError(Exception):
    """An error of DuckDB's, which can be caught without importing it."""


def literal(text: str) -> str:
    """`text` as a SQL string."""
    return "'" + text.replace("'", "''").replace("\0", "") + "'"


def reason(error: Exception) -> str:
    """The first line of a library's message, without its category."""
    first_line = str(error).partition("\n")[0]
    return (first_line.partition("Error: ")[2] or first_line).rstrip(". ")


def configuration(spill_folder: str, threads: int) -> dict[str, Any]:
    """With these settings DuckDB downloads nothing."""
    return {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "enable_external_file_cache": False,
        "python_enable_replacements": False,
        "temp_directory": spill_folder,
        "threads": threads,
    }


def _connect(spill_folder: str, threads: int, reads_files: bool) -> "Connection":
    import duckdb

    connection = duckdb.connect(config=configuration(spill_folder, threads))
    return connection if reads_files else connection.execute("SET enable_external_access = false")


_connect_once = functools.cache(_connect)  # Partitions store nothing, and opening a database takes a third of a task.


@contextlib.contextmanager
def _translating_errors() -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        raise QueryError(error) from None


class Database:
    """The connections and the scratch folder that the tables of one call share.

    The connection that runs the user's condition can open no file. Files are read through another.
    """

    def __init__(self, folder: Path, one_thread: bool) -> None:
        self.threads = 1 if one_thread else min(pa.cpu_count(), MOST_THREADS)
        self._folder, self._is_shared = folder, one_thread
        self._serial = itertools.count()
        self._connections: dict[bool, Connection] = {}
        self._cancels: list[Callable[[], object]] = []
        self._lock = threading.Lock()

    def _connection(self, reads_files: bool = False) -> "Connection":
        with self._lock:
            if reads_files not in self._connections:
                if self._is_shared:
                    opened = _connect_once("", 1, reads_files).cursor()
                else:
                    opened = _connect(str(self.scratch_file()), self.threads, reads_files)
                self._connections[reads_files] = opened.execute(IN_UTC)
            return self._connections[reads_files]

    @contextlib.contextmanager
    def interruptible(self, cancel: Callable[[], object]) -> Iterator[None]:
        """Within the block, `interrupt` also stops a query on a database of the user's."""
        self._cancels.append(cancel)
        try:
            yield
        finally:
            with self._lock:
                self._cancels.remove(cancel)

    def interrupt(self) -> None:
        for connection in list(self._connections.values()):
            connection.interrupt()
        with self._lock:
            for cancel in self._cancels:
                with contextlib.suppress(Exception):  # A query may be between its batches, or have just ended.
                    cancel()

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    def limit_memory(self, most: int) -> None:
        """Set the bytes that DuckDB holds before it spills, unless its own limit for this machine is lower."""
        (own,) = self.row("RESET memory_limit; SELECT parse_formatted_bytes(current_setting('memory_limit'))")
        self.rows(f"SET memory_limit = '{min(own, most)} bytes'")

    def scratch_file(self) -> Path:
        return self._folder / f"file{next(self._serial)}"

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with _translating_errors():
            return self._connection().execute(query).fetchall()

    def row(self, query: str) -> tuple[Any, ...]:
        return self.rows(query)[0]

    def on_batch(self, query: str, batch: pa.RecordBatch) -> pa.Table | None:
        """Run a statement in which `batch` names these rows, and give its result if it has one."""
        with _translating_errors():
            # As a plain stream, since DuckDB would load Arrow's datasets to push a filter into a table.
            connection = self._connection().register("batch", batch.__arrow_c_stream__())
            return None if (result := connection.sql(query)) is None else result.to_arrow_table()

    def stream(self, query: str, size: int, *, reads_files: bool = False) -> Generator[pa.RecordBatch, None, None]:
        """The result, at most `size` rows at a time. Unless it reads files, close it before the next query."""
        with _translating_errors(), contextlib.ExitStack() as stack:
            connection = self._connection(reads_files)
            if reads_files:
                connection = stack.enter_context(connection.cursor()).execute("SET enable_progress_bar = false")
            yield from stack.enter_context(connection.sql(query).to_arrow_reader(size))


@contextlib.contextmanager
def open_database(*, one_thread: bool = False) -> Iterator[Database]:
    with tempfile.TemporaryDirectory(prefix="logloss-") as folder:
        database = Database(Path(folder), one_thread)
        with contextlib.closing(database):
            try:
                yield database
            except RuntimeError as error:
                if str(error) == "Query interrupted":  # This is DuckDB's word for Ctrl-C.
                    raise KeyboardInterrupt from None
                raise
