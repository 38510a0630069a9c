"""Batches of a layout's fields from one table, and the thread that reads ahead of their use."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from logloss.data.buffers import has_nulls
from logloss.sources.files.source import Source
from logloss.sources.tables.direct import is_tidy, read_directly
from logloss.sources.tables.query import Field, is_text_key, select
from logloss.sources.tables.table import Table

BATCH_CELLS = 1 << 20
READ_AHEAD = 64 << 20  # bytes: roughly what is read while Numba loads

Positions = range | NDArray[np.integer[Any]]


@dataclass(frozen=True)
class RawBatch:
    """The fields in order, and then any state of each row or, after a join, its position in each table."""

    columns: pa.RecordBatch
    start: int | None  # the position of the first row; None after a join
    progress: float  # the share of the work that is done


@dataclass
class Counts:
    """Rows that were read but not scored."""

    dropped: int = 0  # for a missing value
    filtered: int = 0  # by the condition
    extra: int = 0  # predictions whose id the truth does not have
    titles: tuple[tuple[str, int], ...] = ()  # each file with lines above its header, and how many

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass
class Numbering:
    """Numbers the rows of a table through all its sources, blank and filtered ones too."""

    table: Table
    starts: list[int] = field(default_factory=list)

    def sources_of(self, positions: Any) -> Any:
        return np.searchsorted(self.starts, positions, side="right") - 1

    def find(self, position: int) -> tuple[Source, int]:
        index = int(self.sources_of(position))
        return self.table.sources[index], position - self.starts[index]

    def place(self, position: int) -> str:
        source, row = self.find(position)
        return source.place(row)


class NotPlain(Exception):
    """Plain casts failed after rows had been handed on. The reader must forget those and start again without them."""


def batch_rows(fields: Sequence[Field]) -> int:
    return max(1, BATCH_CELLS // sum(field.list_width or 1 for field in fields))


def read_table(numbering: Numbering, fields: Sequence[Field], plain: bool) -> Iterator[RawBatch]:
    table, position = numbering.table, 0
    for done, source in enumerate(table.sources):
        numbering.starts.append(position)
        with source.reading():
            for columns in _read_source(table, source, fields, plain):
                yield RawBatch(columns, position, (done + table.database.progress()) / len(table.sources))
                position += len(columns)


def _read_source(table: Table, source: Source, fields: Sequence[Field], plain: bool) -> Iterator[pa.RecordBatch]:
    """All of a source's rows, from one query. Plain casts are faster, and read only the columns in use."""
    if (ready := read_directly(table, source, fields)) is not None:
        yield from ready.to_batches(batch_rows(fields))
        return
    cells, begun = table.cells(source), False
    if plain and cells.may_be_plain:
        query = select(table, replace(cells, plain=True), dict(enumerate(fields)))
        numbers = [index for index, field in enumerate(fields) if field.is_number]
        keys = [index for index, field in enumerate(fields) if is_text_key(cells, field)]
        # DuckDB may move even a `try_cast` into its parser, where it raises. Any other error comes again below.
        with contextlib.suppress(duckdb.Error, pa.ArrowException, OSError):
            for columns in table.database.batches(query, batch_rows(fields)):
                if not _is_plain(columns, numbers, keys):
                    break
                begun = True
                yield columns
            else:
                return
    if begun:
        raise NotPlain
    yield from table.database.batches(select(table, cells, dict(enumerate(fields))), batch_rows(fields))


def _is_plain(columns: pa.RecordBatch, numbers: list[int], keys: list[int]) -> bool:
    return not any(map(has_nulls, columns.select(numbers).columns)) and all(is_tidy(columns[k].unique()) for k in keys)


@contextlib.contextmanager
def read_ahead(batches: Iterator[RawBatch], interrupt: Callable[[], object]) -> Iterator[Iterator[RawBatch]]:
    """Starts at once. DuckDB works only while it is waited for, and waiting here leaves Ctrl-C to Python."""
    ready: deque[RawBatch | BaseException | None] = deque()
    changed = threading.Condition()
    held, stopped = 0, False

    def produce() -> None:
        nonlocal held
        ending: BaseException | None = None
        try:
            for batch in batches:
                with changed:
                    ready.append(batch)
                    held += batch.columns.get_total_buffer_size()
                    changed.notify()
                    while held >= READ_AHEAD and not stopped:
                        changed.wait()
                if stopped:
                    break
        except BaseException as error:
            ending = error
        with changed:
            ready.append(ending)
            changed.notify()

    def consume() -> Iterator[RawBatch]:
        nonlocal held
        while True:
            with changed:
                changed.wait_for(lambda: ready)
                item = ready.popleft()
                if not isinstance(item, RawBatch):
                    break
                held -= item.columns.get_total_buffer_size()
                changed.notify()
            yield item
        if item:
            raise item

    reader = threading.Thread(target=produce, name="logloss-reader", daemon=True)
    reader.start()
    try:
        yield consume()
    finally:
        with changed:
            stopped = True
            changed.notify()
        while reader.is_alive():
            interrupt()
            reader.join(0.01)
