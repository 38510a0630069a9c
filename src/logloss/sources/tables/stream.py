"""Batches of fields from one table, in which every row carries its position."""

from collections import Counter
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from logloss.sources.files.arrays import from_numpy
from logloss.sources.files.part import Part, reading
from logloss.sources.tables import table as tables
from logloss.sources.tables.cells import CellReader
from logloss.sources.tables.fields import INDEX, Field
from logloss.sources.tables.table import Positions, Table, index_in


@dataclass(frozen=True)
class FieldRows:
    """Some rows, with a column for each field.

    Attributes:
        columns: The fields, in order.
        positions: For each table that has been joined, where the rows lie in it.
        progress: The share of the work that is done.
    """

    columns: pa.RecordBatch
    positions: tuple[Positions, ...]
    progress: float

    def __len__(self) -> int:
        return len(self.positions[0])

    def __getitem__(self, rows: slice) -> "FieldRows":
        return FieldRows(self.columns[rows], tuple(positions[rows] for positions in self.positions), self.progress)

    def take(self, rows: NDArray[np.intp]) -> "FieldRows":
        positions = tuple(as_array(positions)[rows] for positions in self.positions)
        return FieldRows(self.columns.take(from_numpy(rows)), positions, self.progress)


def as_array(positions: Positions) -> NDArray[np.integer[Any]]:
    return np.arange(positions.start, positions.stop) if isinstance(positions, range) else positions


@dataclass
class Counts:
    """What was read but not scored.

    Attributes:
        dropped: Rows with a missing value.
        filtered: Rows that do not meet the condition.
        extra: Predictions whose id the truth does not have.
        skipped: Files that the condition rules out by their folders, and that were not opened.
        titles: Each file with lines above its header, and how many.
    """

    dropped: int = 0
    filtered: int = 0
    extra: int = 0
    skipped: int = 0
    titles: tuple[tuple[str, int], ...] = ()

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass
class Numbering:
    """Numbers the rows of a table through all its parts, those that the condition leaves out too.

    Attributes:
        starts: The position of the first row of each part that has been reached.
        length: How many rows have been read.
        kept: How many of them meet the condition.
    """

    table: Table
    starts: list[int] = field(default_factory=list)
    length: int = 0
    kept: int = 0

    def parts_at(self, positions: Any) -> Any:
        return np.searchsorted(self.starts, positions, side="right") - 1

    def find(self, position: int) -> tuple[Part, int]:
        index = int(self.parts_at(position))
        return self.table.parts[index], position - self.starts[index]

    def place(self, position: int) -> str:
        part, row = self.find(position)
        return part.place(row)


def batch_rows(fields: Sequence[Field]) -> int:
    return max(1, tables.BATCH_CELLS // sum(field.list_width or 1 for field in fields))


def read_table(numbering: Numbering, fields: Sequence[Field]) -> Generator[FieldRows, None, None]:
    """The rows that meet the condition. A batch may be empty, so that a long search can still be interrupted."""
    table, names = numbering.table, [str(index) for index in range(len(fields))]
    for done, part in enumerate(table.parts):
        numbering.starts.append(start := numbering.length)
        cells = CellReader(part, table.na)
        readers = [field.reader(table, cells) for field in fields]
        places = [part.index if field.name == INDEX else index_in(part, field.name) for field in fields]
        columns, uses = [place for place in places if isinstance(place, int)], Counter(places)
        hints = {
            at: f.hint for f, at in zip(fields, places, strict=True) if isinstance(at, int) and f.hint and uses[at] == 1
        }
        for selection in table.select(part, columns, batch_rows(fields), hints):
            rows, stored = selection.positions, iter(selection.columns)
            numbering.length += selection.length
            numbering.kept += len(rows)
            found = (
                from_numpy(at.start + at.step * as_array(rows)) if isinstance(at, range) else next(stored)
                for at in places
            )
            with reading(part.name):
                batch = pa.record_batch([read(column) for read, column in zip(readers, found, strict=True)], names)
            positions = range(start + rows.start, start + rows.stop) if isinstance(rows, range) else start + rows
            yield FieldRows(batch, (positions,), (done + selection.progress) / len(table.parts))
