"""Batches of a layout's fields from several tables, joined by id or by position. What does not fit goes to disk."""

from collections.abc import Iterator, Sequence
from typing import NoReturn

import duckdb
import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.core.phrases import listed
from logloss.data.buffers import values
from logloss.sources.files.database import reason
from logloss.sources.tables.query import KEPT, STATE, UNMATCHED, Field, alias, select
from logloss.sources.tables.stream import Counts, Numbering, RawBatch, batch_rows

BASE_MEMORY = 1 << 30  # bytes; with much less, DuckDB's join and sort fail rather than spill
MEMORY_PER_THREAD = 128 << 20
MOST_HASHES = 1 << 24  # that are sorted in memory
EXAMPLES = 3


class Join:
    """Every row of the first table, in order, with its partner from each of the others."""

    def __init__(self, numberings: Sequence[Numbering], fields: Sequence[Field], counts: Counts, drop: bool) -> None:
        self._numberings, self._fields, self._counts, self._drop = numberings, fields, counts, drop
        self._database = numberings[0].table.database
        self._sides = range(len(numberings))
        self._ids = [
            [alias(position) for position, field in enumerate(fields) if field.table == side and field.kind == "id"]
            for side in self._sides
        ]

    def batches(self) -> Iterator[RawBatch]:
        database = self._database
        database.limit_memory(BASE_MEMORY + MEMORY_PER_THREAD * database.threads)
        try:
            sizes = [self._load(side) for side in self._sides]
            if not self._ids[0]:
                self._check_lengths(sizes)
            self._counts.extra += sum(sizes[1:])  # less those that turn out to have a partner
            done = 0
            for columns in database.batches(self._query(), batch_rows(self._fields)):
                for side, positions in enumerate(columns.columns[len(self._fields) + 1 :], 1):
                    if positions.null_count and not self._drop:
                        self._refuse_unmatched(side)
                    self._counts.extra -= len(positions) - positions.null_count
                done += len(columns)
                yield RawBatch(columns, None, done / sizes[0])
        except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
            raise InputError(f"The join ran out of room: {reason(error)}.", "Check the free space in TMPDIR.") from None

    def _load(self, side: int) -> int:
        """Copy the table's fields, make the view `kept<side>` of the rows that count, and return their number."""
        numbering, database = self._numberings[side], self._database
        own = {position: field for position, field in enumerate(self._fields) if field.table == side}
        position = 0
        for source in numbering.table.sources:
            verb = f"INSERT INTO side{side}" if numbering.starts else f"CREATE OR REPLACE TABLE side{side} AS"
            numbering.starts.append(position)
            with source.reading():
                position += database.row(f"{verb} {select(numbering.table, numbering.table.cells(source), own)}")[0]
        order = "" if self._ids[side] else ", row_number() OVER (ORDER BY rowid) AS rank"
        rows = f"SELECT rowid AS position, *{order} FROM side{side} WHERE {STATE} = {KEPT}"
        database.rows(f"CREATE OR REPLACE VIEW kept{side} AS {rows}")
        states = dict(database.rows(f"SELECT {STATE}, count(*) FROM side{side} GROUP BY ALL"))
        self._counts.filtered = max(self._counts.filtered, states.get(UNMATCHED, 0))  # the files share their rows
        size = int(states.get(KEPT, 0))
        if self._ids[side]:
            self._check_ids(side, size)
        return size

    def _check_ids(self, side: int, size: int) -> None:
        numbering, ids = self._numberings[side], ", ".join(self._ids[side])
        no_id = " OR ".join(f"{column} IS NULL" for column in self._ids[side])
        (first,) = self._database.row(f"SELECT min(position) FROM kept{side} WHERE {no_id}")
        if first is not None and not self._drop:
            raise InputError(
                "The id is missing.", Fix("Leave such rows out with {drop_missing=True}."), place=numbering.place(first)
            )
        if size <= MOST_HASHES:  # distinct hashes prove distinct ids, at a fraction of the cost
            hashes = self._database.batches(f"SELECT hash({ids}) FROM kept{side}", 1 << 20)
            ordered = np.concatenate([np.empty(0, np.uint64), *(values(batch[0]) for batch in hashes)])
            ordered.sort()
            if (ordered[1:] != ordered[:-1]).all():
                return
        grouped = f"SELECT {ids}, max(position) AS position FROM kept{side} WHERE NOT ({no_id}) GROUP BY ALL"
        count, examples, first = self._examples(f"{grouped} HAVING count(*) > 1", side)
        if count:
            raise InputError(
                f"{count:,} duplicate id{'s' * (count > 1)}: {examples}.",
                Fix("Keep one row for each with {where=}, or give more columns of the id with {id=}."),
                place=numbering.place(first),
            )

    def _check_lengths(self, sizes: Sequence[int]) -> None:
        if len(set(sizes)) > 1:
            lengths = ", ".join(f"{n.table.name} has {size:,}" for n, size in zip(self._numberings, sizes, strict=True))
            raise InputError(f"The files differ in their numbers of rows: {lengths}.", Fix("Join them with {id=}."))

    def _refuse_unmatched(self, side: int) -> NoReturn:
        lonely = f"SELECT kept0.* FROM kept0 ANTI JOIN kept{side} ON {self._condition(side)}"
        count, examples, first = self._examples(lonely, 0)
        others = self._numberings[side].table.name
        raise InputError(
            f"{count:,} id{' has' if count == 1 else 's have'} no prediction in {others}: {examples}.",
            Fix("Add the predictions, or leave those rows out with {drop_missing=True}."),
            place=self._numberings[0].place(first),
        )

    def _examples(self, query: str, side: int) -> tuple[int, str, int]:
        """How many rows the query has, the first few of their ids, and the position of the first."""
        key = f"concat_ws(',', {', '.join(self._ids[side])})"
        count, keys, first = self._database.row(
            f"SELECT count(*), min_by({key}, position, {EXAMPLES}), min(position) FROM ({query})"
        )
        return count, listed(keys or ()) + (" and more" if count > EXAMPLES else ""), first

    def _condition(self, side: int) -> str:
        pairs = zip(self._ids[0] or ["rank"], self._ids[side] or ["rank"], strict=True)
        return " AND ".join(f"kept0.{left} = kept{side}.{right}" for left, right in pairs)

    def _query(self) -> str:
        columns = [*map(alias, range(len(self._fields))), *(f"kept{side}.position" for side in self._sides)]
        joins = " ".join(f"LEFT JOIN kept{side} ON {self._condition(side)}" for side in self._sides[1:])
        return f"SELECT {', '.join(columns)} FROM kept0 {joins} ORDER BY kept0.position"
