"""What the databases have in common: a query, of which only the columns in use are fetched."""

import abc
import contextlib
import re
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

import pyarrow as pa

from logloss.core.errors import Fix, InputError, Option, choose_one
from logloss.sources.files.addresses import redacted, scrubbed
from logloss.sources.files.database import WAKE_EVERY, Database, reason
from logloss.sources.files.part import Hints, Part, StoredRows

_PATIENCE = 1.0  # After so many seconds, a query that cannot be cancelled is left to end by itself.
_ENDING = re.compile(r";(?:[\s;]|--[^\n']*+)*+$")  # The query becomes a part of another statement.


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Query(Part):
    """The rows of the user's query, or of a database's only table.

    Each reading runs the query anew, on a connection of its own, so one that is given up leaves nothing behind.
    """

    has_order = False
    takes_query = True
    tables_query: str  # It gives the schema, or null for the usual one, and the name of each table and view.

    def __init__(self, address: str, database: Database, query: str | None) -> None:
        self.name, self._address, self._database = redacted(address), address, database
        self._query = _ENDING.sub("", query or self._only_table())
        with self._session() as cursor:
            schema = self.describe(cursor, self._query)
        super().__init__(self.name, schema.names, schema.types)

    @abc.abstractmethod
    def connect(self) -> contextlib.AbstractContextManager[Any]:
        """A cursor that can change nothing, whose times are in UTC."""

    @abc.abstractmethod
    def describe(self, cursor: Any, query: str) -> pa.Schema:
        """The columns of a query, as they will be read. Any other kind of statement is an error, and is not run."""

    @abc.abstractmethod
    def fetch(self, cursor: Any, sql: str, size: int) -> pa.RecordBatchReader: ...

    @abc.abstractmethod
    def cancel(self, cursor: Any) -> None:
        """Stop the running query. This is called from another thread."""

    def expressions(self, columns: Sequence[int], hints: Hints, is_sample: bool) -> list[str]:
        """What to select for these columns, which are called c0, c1 and so on."""
        return [f"c{column}" for column in columns]

    def arrays(self, batch: pa.RecordBatch, columns: Sequence[int], hints: Hints) -> Sequence[pa.Array]:
        """The columns, from the values of their expressions."""
        return list(batch.columns)

    def read(self, columns: Sequence[int], size: int, hints: Hints) -> Iterator[StoredRows]:
        for batch in self.select(self.expressions(columns, hints, False), size):
            yield StoredRows(self.arrays(batch, columns, hints), 0.0)

    def head(self, columns: Sequence[int], size: int) -> Iterator[StoredRows]:
        for batch in self.select(self.expressions(columns, {}, True), size, f"LIMIT {size}"):
            yield StoredRows(self.arrays(batch, columns, {}), 0.0)

    def select(self, expressions: Sequence[str], size: int, ending: str = "") -> Iterator[pa.RecordBatch]:
        """Columns go by position, since their names may repeat or differ only in letter case."""
        names = ", ".join(f"c{column}" for column in range(len(self.names)))
        rows = f"WITH logloss_rows({names}) AS (\n{self._query}\n)"
        return self._stoppable(self._run(f"{rows} SELECT {', '.join(expressions)} FROM logloss_rows {ending}", size))

    def _run(self, sql: str, size: int) -> Generator[pa.RecordBatch, None, None]:
        with self._session() as cursor, self.fetch(cursor, sql, size) as batches:
            yield from filter(len, batches)

    def _stoppable(self, batches: Generator[pa.RecordBatch, None, None]) -> Iterator[pa.RecordBatch]:
        """A driver hears no signal while it waits for rows, so it waits on a thread of its own."""
        pool, step, stopped = ThreadPoolExecutor(1, "logloss-query"), None, Future[Any]()
        try:
            with self._database.interruptible(lambda: stopped.set_result(None)):
                while True:
                    step = pool.submit(next, batches, None)
                    while not wait([step, stopped], WAKE_EVERY, FIRST_COMPLETED).done:
                        pass
                    if stopped.done():
                        raise InterruptedError("the query was stopped")
                    if (batch := step.result()) is None:
                        return
                    yield batch
        finally:
            if step and not step.done():
                self._database.interrupt()
                wait([pool.submit(batches.close)], _PATIENCE)
            else:  # The garbage collector may have come here from inside another `submit`, whose lock is held.
                batches.close()
            pool.shutdown(wait=False)

    def _only_table(self) -> str:
        with self._session() as cursor:
            tables = cursor.execute(self.tables_query).fetchall()
        queries = sorted(f"SELECT * FROM {'.'.join(map(identifier, filter(None, table)))}" for table in tables)
        if len(queries) == 1:
            return queries[0]
        fix = choose_one([Option("query", query) for query in queries]) if queries else Fix("Give a {query=}.")
        raise InputError(f"The database has {len(queries):,} tables and views.", fix, place=self.name)

    @contextlib.contextmanager
    def _session(self) -> Iterator[Any]:
        try:
            with self.connect() as cursor, self._database.interruptible(lambda: self.cancel(cursor)):
                yield cursor
        except Exception as error:
            if not self._is_from_driver(error):
                raise
            raise InputError(f"Cannot be read: {scrubbed(reason(error), self._address)}.", place=self.name) from None

    @staticmethod
    def _is_from_driver(error: Exception) -> bool:
        is_own = "duckdb" in type(error).__module__ or "adbc" in type(error).__module__
        return is_own or isinstance(error, OSError | pa.ArrowException)
