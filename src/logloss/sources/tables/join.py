"""Put the rows of several tables side by side, by position or by id, and see that no id comes twice."""

import contextlib
import functools
from collections.abc import Generator, Iterator, Sequence
from typing import NoReturn

import numpy as np
import pyarrow as pa

from logloss.core.errors import Fix, InputError
from logloss.core.phrases import listed
from logloss.data.buffers import nulls, values
from logloss.sources.files.arrays import from_numpy
from logloss.sources.files.database import QueryError, reason
from logloss.sources.files.numbers import is_number
from logloss.sources.tables.fields import Field
from logloss.sources.tables.stream import Counts, FieldRows, Numbering, as_array, batch_rows, read_table
from logloss.sources.tables.table import Table

JOIN_MEMORY = 1 << 30  # With many fewer bytes, DuckDB's join and sort fail rather than spill.
MEMORY_PER_THREAD = 128 << 20
STORE_MEMORY = 128 << 20  # Rows that are only stored can spill at any time.
MOST_HASHES = 1 << 22  # So many are sorted in memory at a time.
EXAMPLES = 3

Stream = Generator[FieldRows, None, None]


def read_joined(numberings: Sequence[Numbering], fields: Sequence[Field], counts: Counts, drop: bool) -> Stream:
    """Every row of the first table, in order, with its partner from each of the others. `fields` are in table order."""
    sides = [[field for field in fields if field.table == side] for side in range(len(numberings))]
    with contextlib.ExitStack() as stack:
        streams = [
            stack.enter_context(contextlib.closing(read_table(*both))) for both in zip(numberings, sides, strict=True)
        ]
        if not any(field.kind == "id" for field in fields):
            paired = 0
            for rows in streams[0] if len(streams) == 1 else _by_position(numberings, streams):
                paired += len(rows)
                yield rows
            counts.filtered = max(numbering.length for numbering in numberings) - paired
        else:
            stores = [_Store(side, *both) for side, both in enumerate(zip(numberings, sides, strict=True))]
            try:
                yield from (
                    _by_id(stores, streams, counts, drop) if len(stores) > 1 else _each_id_once(stores[0], streams[0])
                )
            except QueryError as error:
                problem = f"The ids cannot be compared: {reason(error)}."
                raise InputError(problem, "Check the free space in TMPDIR.") from None
            counts.filtered = max(each.length - each.kept for each in numberings)  # The files share their rows.


def _by_position(numberings: Sequence[Numbering], streams: Sequence[Iterator[FieldRows]]) -> Stream:
    if _have_the_same_rows([numbering.table for numbering in numberings]):
        yield from _in_the_same_places(streams)
        return
    held = [next(stream, None) for stream in streams]
    while len(ready := [rows for rows in held if rows is not None]) == len(streams):
        size = min(map(len, ready))
        yield _side_by_side([rows[:size] for rows in ready])
        held = [
            rows[size:] if len(rows) > size else next(stream, None) for rows, stream in zip(ready, streams, strict=True)
        ]
    for stream in streams:
        yield from (rows[:0] for rows in stream)
    if len({numbering.kept for numbering in numberings}) > 1:
        lengths = ", ".join(f"{numbering.table.name} has {numbering.kept:,}" for numbering in numberings)
        bare = [each.table.name for each in numberings if _has_numbers_for_names(each.table)]
        fix = f"The first line of {bare[0]} was taken for a header: if it is a row, add one." if bare else ""
        raise InputError(f"The files differ in their numbers of rows: {lengths}.", fix or Fix("Join them with {id=}."))


def _has_numbers_for_names(table: Table) -> bool:
    return not table.parts[0].in_memory and all(map(is_number, table.names))


def _side_by_side(sides: Sequence[FieldRows]) -> FieldRows:
    columns = [column for rows in sides for column in rows.columns.columns]
    batch = pa.record_batch(columns, list(map(str, range(len(columns)))))
    return FieldRows(batch, tuple(rows.positions[0] for rows in sides), sides[0].progress)


def _have_the_same_rows(tables: Sequence[Table]) -> bool:
    """Whether tables to which different terms of the condition apply are of one length, and so pair before it."""
    if len({str(table.condition) for table in tables}) == 1 or any(table.skipped for table in tables):
        return False
    return len({table.count_rows() for table in tables}) == 1


def _in_the_same_places(streams: Sequence[Iterator[FieldRows]]) -> Stream:
    """The rows at the positions that every table has kept."""
    streams = [filter(len, stream) for stream in streams]
    held = [next(stream, None) for stream in streams]
    while len(ready := [rows for rows in held if rows is not None]) == len(streams):
        positions = [as_array(rows.positions[0]) for rows in ready]
        shared = functools.reduce(functools.partial(np.intersect1d, assume_unique=True), positions)
        yield _side_by_side([rows.take(own.searchsorted(shared)) for rows, own in zip(ready, positions, strict=True)])
        end = min(own[-1] for own in positions)
        rests = (rows[own.searchsorted(end, "right") :] for rows, own in zip(ready, positions, strict=True))
        held = [rows if len(rows) else next(stream, None) for rows, stream in zip(rests, streams, strict=True)]
    for stream in streams:
        yield from (rows[:0] for rows in stream)


class _Store:
    """Rows of one table in DuckDB, each with its position. What does not fit in memory goes to disk."""

    def __init__(self, side: int, numbering: Numbering, fields: Sequence[Field]) -> None:
        self.name, self.numbering, self.fields = f"side{side}", numbering, fields
        self.database = numbering.table.database
        self.ids = [f"{self.name}.f{index}" for index, field in enumerate(fields) if field.kind == "id"]
        self.types: list[pa.DataType] = []

    def add(self, rows: FieldRows, only_ids: bool = False) -> None:
        chosen = [index for index, field in enumerate(self.fields) if field.kind == "id" or not only_ids]
        columns = [self._storable(self.fields[index], rows.columns[index]) for index in chosen]
        names = [*(f"f{index}" for index in chosen), "position"]
        batch = pa.record_batch([*columns, from_numpy(as_array(rows.positions[0]))], names)
        verb = f"INSERT INTO {self.name}" if self.types else f"CREATE OR REPLACE TABLE {self.name} AS"
        self.database.on_batch(f"{verb} FROM batch", batch)
        self.types = self.types or rows.columns.schema.types

    @staticmethod
    def _storable(field: Field, column: pa.Array) -> pa.Array:
        """DuckDB has no float16, and a numeric truth has integers only in those batches that have no gap."""
        if field.list_width:
            return column.cast(pa.list_(pa.float32(), field.list_width)) if _is_half(column.type) else column
        if _is_half(column.type):
            return column.cast(pa.float32())
        return column.cast(pa.float64(), safe=False) if field.is_number and pa.types.is_integer(column.type) else column

    def check_ids(self, may_be_missing: bool) -> None:
        ids, no_id = ", ".join(self.ids), " OR ".join(f"{column} IS NULL" for column in self.ids)
        (first,) = self.database.row(f"SELECT min(position) FROM {self.name} WHERE {no_id}")
        if first is not None and not may_be_missing:
            fix = Fix("Leave such rows out with {drop_missing=True}.")
            raise InputError("The id is missing.", fix, place=self.numbering.place(first))
        if self._has_distinct_hashes(f"SELECT hash({ids}) AS hash FROM {self.name} WHERE NOT ({no_id})"):
            return
        self.make_room_to_join()
        grouped = f"SELECT {ids}, max(position) AS position FROM {self.name} WHERE NOT ({no_id}) GROUP BY ALL"
        count, examples, first = self.examples(f"{grouped} HAVING count(*) > 1")
        if count:
            raise InputError(
                f"{count:,} duplicate id{'s' * (count > 1)}: {examples}.",
                Fix("Keep one row for each with {where=}, or give more columns of the id with {id=}."),
                place=self.numbering.place(first),
            )

    def _has_distinct_hashes(self, query: str) -> bool:
        """Distinct hashes prove distinct ids, at a fraction of the cost."""
        if (shares := self.numbering.kept // MOST_HASHES + 1) > 1:
            self.database.rows(f"CREATE OR REPLACE TABLE hashes AS {query}")
            query = "FROM hashes"
        for share in range(shares):
            batches = self.database.stream(f"FROM ({query}) WHERE hash % {shares} = {share}", 1 << 20)
            ordered = np.concatenate([np.empty(0, np.uint64), *(values(batch[0]) for batch in batches)])
            ordered.sort()
            if (ordered[1:] == ordered[:-1]).any():
                return False
        return True

    def make_room_to_join(self) -> None:
        self.database.limit_memory(JOIN_MEMORY + MEMORY_PER_THREAD * self.database.threads)

    def examples(self, query: str) -> tuple[int, str, int]:
        """How many rows the query has, the first few of their ids, and the position of the first."""
        key = f"concat_ws(',', {', '.join(self.ids)})"
        count, keys, first = self.database.row(
            f"SELECT count(*), min_by({key}, position, {EXAMPLES}), min(position) FROM ({query}) AS {self.name}"
        )
        return count, listed(keys or ()) + (" and more" if count > EXAMPLES else ""), first

    def matching(self, other: "_Store") -> str:
        return " AND ".join(f"{ours} = {theirs}" for ours, theirs in zip(self.ids, other.ids, strict=True))


def _is_half(kind: pa.DataType) -> bool:
    return bool(pa.types.is_float16(getattr(kind, "value_type", kind)))


def _each_id_once(store: _Store, stream: Iterator[FieldRows]) -> Stream:
    store.database.limit_memory(STORE_MEMORY)
    for rows in stream:
        store.add(rows, only_ids=True)
        yield rows
    if store.types:
        store.check_ids(may_be_missing=True)


def _by_id(stores: Sequence[_Store], streams: Sequence[Iterator[FieldRows]], counts: Counts, drop: bool) -> Stream:
    first, *others = stores
    first.make_room_to_join()
    for store, stream in zip(stores, streams, strict=True):
        for rows in stream:
            store.add(rows)
            yield rows[:0]
        store.check_ids(may_be_missing=drop)
    fields = [f"{store.name}.f{index}" for store in stores for index in range(len(store.fields))]
    types = [kind for store in stores for kind in store.types]
    joins = " ".join(f"LEFT JOIN {other.name} ON {first.matching(other)}" for other in others)
    selected = ", ".join([*fields, *(f"{store.name}.position" for store in stores)])
    query = f"SELECT {selected} FROM {first.name} {joins} ORDER BY {first.name}.position"
    counts.extra, done = sum(other.numbering.kept for other in others), 0  # Those with a partner are taken off below.
    batches = first.database.stream(query, batch_rows([field for store in stores for field in store.fields]))
    for batch in batches:
        found, positions = batch.columns[: len(fields)], batch.columns[len(fields) :]
        for other, theirs in zip(others, positions[1:], strict=True):
            if theirs.null_count and not drop:
                batches.close()
                _refuse_unmatched(first, other)
            counts.extra -= len(theirs) - theirs.null_count
        done += len(batch)
        columns = [column.cast(kind) if _is_half(kind) else column for column, kind in zip(found, types, strict=True)]
        names = list(map(str, range(len(columns))))
        rows = FieldRows(pa.record_batch(columns, names), tuple(map(values, positions)), done / first.numbering.kept)
        if any(theirs.null_count for theirs in positions):
            rows = rows.take(np.flatnonzero(~np.any(list(map(nulls, positions)), axis=0)))
            counts.dropped += len(batch) - len(rows)
        yield rows


def _refuse_unmatched(first: _Store, other: _Store) -> NoReturn:
    count, examples, position = first.examples(f"FROM {first.name} ANTI JOIN {other.name} ON {first.matching(other)}")
    raise InputError(
        f"{count:,} id{' has' if count == 1 else 's have'} no prediction in {other.numbering.table.name}: {examples}.",
        Fix("Add the predictions, or leave those rows out with {drop_missing=True}."),
        place=first.numbering.place(position),
    )
