"""PostgreSQL, through ADBC. Its client reads the usual `PG...` variables and `~/.pgpass`."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from logloss.core.extras import require
from logloss.sources.databases.query import Query
from logloss.sources.files.addresses import for_libpq
from logloss.sources.files.database import Database
from logloss.sources.files.part import Hints

_BATCH_BYTES = 4 << 20


class PostgresQuery(Query):
    tables_query = (
        "SELECT CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE nspname::text END, relname::text"
        " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
        " WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND has_table_privilege(c.oid, 'SELECT')"
        " AND nspname !~ '^pg_' AND nspname <> 'information_schema'"
    )

    def __init__(self, address: str, database: Database, query: str | None) -> None:
        require("sql")
        super().__init__(address, database, query)

    @contextlib.contextmanager
    def connect(self) -> Iterator[Any]:
        from adbc_driver_postgresql import dbapi

        with dbapi.connect(for_libpq(self._address), autocommit=True) as connection, connection.cursor() as cursor:
            for statement in ("BEGIN READ ONLY", "SET LOCAL TIME ZONE 'UTC'", "SET LOCAL DateStyle = ISO"):
                cursor.execute(statement)
            yield cursor

    def describe(self, cursor: Any, query: str) -> pa.Schema:
        schema = cursor.adbc_execute_schema(f"SELECT * FROM (\n{query}\n) AS logloss_rows")
        return pa.schema(field if _is_plain(field.type) else pa.field(field.name, pa.string()) for field in schema)

    def fetch(self, cursor: Any, sql: str, size: int) -> pa.RecordBatchReader:
        cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
        cursor.execute(sql)
        return cursor.fetch_record_batch()

    def cancel(self, cursor: Any) -> None:
        cursor.adbc_cancel()

    def expressions(self, columns: Sequence[int], hints: Hints, is_sample: bool) -> list[str]:
        """The server spells what Arrow would get as bytes, such as a UUID or an enum."""
        return [_expression(f"c{column}", self.types[column]) for column in columns]


def _expression(name: str, kind: pa.DataType) -> str:
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):  # Arrow has no infinite date, so that is a missing one.
        return f"CASE WHEN isfinite({name}) THEN {name} END"
    return f"{name}::text" if kind == pa.string() else name


def _is_plain(kind: pa.DataType) -> bool:
    if pa.types.is_list(kind):
        return (
            pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type) or _is_text(kind.value_type)
        )
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_date, pa.types.is_timestamp)
    return any(test(kind) for test in tests)


def _is_text(kind: pa.DataType) -> bool:
    """The driver gives `numeric` as text in a type of its own."""
    return bool(getattr(kind, "storage_type", kind) in (pa.string(), pa.bool_()))
