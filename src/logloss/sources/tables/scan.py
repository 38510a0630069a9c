"""Read tables by a layout, as chunks that are ready to score."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from logloss.core.errors import Fix, InputError
from logloss.core.options import Options
from logloss.core.phrases import listed
from logloss.data.buffers import matrix, nulls, values
from logloss.sources.files.arrays import Mask, from_texts, matches
from logloss.sources.files.database import open_database
from logloss.sources.files.numbers import THOUSANDS
from logloss.sources.files.part import Part
from logloss.sources.tables.agreement import choose_checks
from logloss.sources.tables.cells import CellReader
from logloss.sources.tables.fields import Field, Kind, all_fields, fields_of, per_row_fields, truth_fields
from logloss.sources.tables.gaps import GapFinder
from logloss.sources.tables.join import read_joined
from logloss.sources.tables.layout import ColumnSet, Layout
from logloss.sources.tables.read_ahead import read_ahead
from logloss.sources.tables.records import EVERY_SCORE
from logloss.sources.tables.request import Request
from logloss.sources.tables.stream import Counts, FieldRows, Numbering, batch_rows
from logloss.sources.tables.table import Positions, Table, index_in
from logloss.sources.tables.texts import as_text
from logloss.sources.tables.where import apply_condition


@dataclass(frozen=True)
class Chunk:
    """Rows with nothing missing. Numbers are NumPy arrays, and labels and keys are Arrow's.

    Attributes:
        probas: The values of each model. Lists of tokens stay Arrow's.
        predicted: For each model, the labels that its values are the confidence of, if they are.
        positions: For each table, where the rows lie in it.
        progress: The share of the work that is done.
    """

    truth: Any
    probas: tuple[NDArray[Any], ...]
    per_row: dict[str, NDArray[Any]]
    predicted: tuple[pa.Array | None, ...]
    other_labels: pa.RecordBatch | None
    by: pa.RecordBatch | None
    cluster: pa.RecordBatch | None
    ids: pa.RecordBatch | None
    positions: tuple[Positions, ...]
    progress: float

    def __len__(self) -> int:
        return len(self.positions[0])


@contextlib.contextmanager
def open_tables(sources: Sequence[Any], request: Request) -> Iterator[list[Table]]:
    with open_database() as database:
        tables = [Table(source, database, request) for source in sources]
        apply_condition(request.get("where"), tables)
        check_query(request, tables)
        yield tables


def check_query(request: Request, tables: Sequence[Table]) -> None:
    if request.get("query") is not None and not any(part.takes_query for table in tables for part in table.parts):
        fix = Fix("Leave out {query=}, and choose rows with {where=}.")
        raise InputError("Only a DuckDB or SQLite file or a PostgreSQL address takes a query.", fix)


class Scan(contextlib.ExitStack):
    """One pass over tables, in which each row is handed on, counted as left out, or refused with its place.

    Reading starts on entry. Iterate once, and to the end: `counts` is complete only then, and some refusals come last.
    """

    def __init__(self, tables: Sequence[Table], layout: Layout, request: Request, options: Options) -> None:
        super().__init__()
        titles = tuple((part.name, part.title_lines) for table in tables for part in table.parts if part.title_lines)
        self.tables, self.layout, self.counts = tables, layout, Counts(titles=titles)
        self.counts.skipped = sum(table.skipped for table in tables)
        self.numberings = [Numbering(table) for table in tables]
        self._drop_missing = request.get("drop_missing", False)
        self._checks = choose_checks(tables, layout, request) if len(tables) > 1 else []
        self._needed = all_fields(layout)
        compared = (field for check in self._checks for field in check.fields)
        self._fields = sorted(dict.fromkeys([*self._needed, *compared]), key=lambda field: field.table)
        self._position = {field: index for index, field in enumerate(self._fields)}
        # Several columns of numbers are handled as one matrix, as a visit to each would take longer than reading them.
        picks = [(model.proba, fields_of(model.proba, "number")) for model in layout.models]
        self._matrices = {pick: [self._position[f] for f in fields] for pick, fields in picks if len(fields) > 1}
        self._truth, self._gaps = truth_fields(layout, layout.truth), GapFinder(layout, options, tables[0].na)

    def __enter__(self) -> "Scan":
        self._joined = Counts()  # The thread that reads has counts of its own.
        batches = read_joined(self.numberings, self._fields, self._joined, self._drop_missing)
        self._batches = self.enter_context(read_ahead(batches, self.tables[0].database.interrupt))
        return self

    def __iter__(self) -> Iterator[Chunk]:
        for rows in filter(len, self._batches):
            matrices = {pick: matrix(rows.columns.select(own)) for pick, own in self._matrices.items()}
            complete = rows
            if (gaps := self._find_gaps(rows, matrices)) is not None:
                self.counts.dropped += int(np.count_nonzero(gaps))
                complete = rows.take(kept := np.flatnonzero(~gaps))
                matrices = {pick: whole[kept] for pick, whole in matrices.items()}
            self._compare(rows, complete)
            if len(complete):
                yield self._chunk(complete, matrices)
        self.counts += self._joined
        for check in self._checks:
            check.finish(self.numberings)

    def _compare(self, rows: FieldRows, complete: FieldRows) -> None:
        for check in self._checks:
            if len(seen := rows if check.sees_dropped_rows else complete):
                check.update(seen, {field: seen.columns[self._position[field]] for field in check.fields})

    def place(self, chunk: Chunk, row: int, model: int = 0) -> str:
        """The file and line of a row, and of its truth if that is elsewhere."""
        sides = dict.fromkeys((self.layout.models[model].proba.table, 0))
        return " and ".join(self.numberings[side].place(int(chunk.positions[side][row])) for side in sides)

    @contextlib.contextmanager
    def naming_places(self, chunk: Chunk, model: int = 0) -> Iterator[None]:
        """Give an error about this chunk its file and line, and its row in the first table."""
        try:
            yield
        except InputError as error:
            name = self.tables[self.layout.models[model].proba.table].name
            if error.place is None and error.row is not None:
                error.place, error.row = self.place(chunk, error.row, model), int(chunk.positions[0][error.row])
            error.place = error.place or name
            raise

    def _find_gaps(self, rows: FieldRows, matrices: dict[ColumnSet, NDArray[Any]]) -> Mask | None:
        """The rows with a missing value, if there are any and they may be dropped. Any other fault is refused."""
        sound = {f for pick, whole in matrices.items() if not np.isnan(whole.max()) for f in self._matrices[pick]}
        suspects = [field for field in self._needed if self._position[field] not in sound]
        columns = {field: rows.columns[self._position[field]] for field in (*self._truth, *suspects)}
        gaps = self._gaps.find(columns, suspects)
        if faults := [gap for gap in gaps if not (gap.is_missing and self._drop_missing)]:
            field, marks, is_missing = min(faults, key=lambda gap: gap.rows.argmax())
            self._refuse(field, int(rows.positions[field.table][int(marks.argmax())]), is_missing)
        return np.any([gap.rows for gap in gaps], axis=0) if gaps else None

    def _refuse(self, field: Field, position: int, is_missing: bool) -> NoReturn:
        self.close()
        part, row = self.numberings[field.table].find(position)
        table = self.tables[field.table]
        if part.has_order:
            text = table.cell(part, row, field.name)
        else:  # Another reading may have another row in this place.
            text = "" if is_missing else _first_unreadable(table, part, field)
        shown = repr(text if len(text) <= 60 else text[:60] + "...")
        if is_missing:
            problem = f"{field.name!r} is missing{f' ({shown})' if text.strip() else ''}."
            fix: str = Fix("Fill it in, or leave such rows out with {drop_missing=True}.")
        elif self.tables[field.table].has(text.strip()):
            problem = f"{field.name!r} holds {shown}, so this line is a second header, as files that were joined have."
            fix = "Their columns may be in different orders. Give the files one by one."
        elif not field.list_width and matches(from_texts([text.strip()]), THOUSANDS)[0]:
            problem = f"{field.name!r} holds {shown}, and nothing in the file shows that this has a decimal mark."
            fix = "Save numbers with no mark between the thousands, or with more or fewer than three decimals."
        elif field.kind == "tokens":
            problem = f"{field.name!r} holds {shown}, which is not a list of numbers and nulls."
            fix = "Give each token its log-probability or, if it is not to be scored, null. NaN is neither. "
            fix += 'pandas and Dask make NaN of such nulls, unless they read with dtype_backend="pyarrow".'
        elif field.list_labels:
            problem = f"{field.name!r} holds {shown}, not one score for each of {listed(field.list_labels)}."
            fix = EVERY_SCORE
        else:
            wanted = f"a list of {field.list_width} numbers" if field.list_width else "a number"
            wanted = "a class like those above it" if field.kind == "numeric truth" and not field.list_width else wanted
            problem = f"{field.name!r} holds {shown}, which is not {wanted}."
            fix = Fix(
                "Correct it, or if it means that the value is missing, use {na=} with {drop_missing=True}.",
                na=text[:60],
            )
        raise InputError(problem, fix, position, part.place(row))

    def _chunk(self, rows: FieldRows, matrices: dict[ColumnSet, NDArray[Any]]) -> Chunk:
        layout = self.layout

        def gather(fields: Sequence[Field]) -> Any:
            columns = rows.columns.select([self._position[field] for field in fields])
            if len(fields) > 1:
                return matrix(columns)
            if fields[0].kind == "tokens":
                return columns[0]
            return values(columns[0]) if fields[0].is_number else _present_labels(self._gaps.labels(columns[0]))

        def keys(picks: Sequence[ColumnSet], kind: Kind) -> pa.RecordBatch | None:
            fields = [field for pick in picks for field in fields_of(pick, kind)]
            columns = rows.columns.select([self._position[field] for field in fields])
            return columns.rename_columns([field.name for field in fields]) if fields else None

        return Chunk(
            gather(self._truth) if self._truth else None,
            tuple(
                matrices[m.proba] if m.proba in matrices else gather(fields_of(m.proba, "number"))
                for m in layout.models
            ),
            {role: gather(per_row_fields(layout, role)) for role in layout.per_row},
            tuple(gather(fields_of(m.predicted, "label")) if m.predicted else None for m in layout.models),
            keys(layout.other_labels, "group"),
            keys(layout.by, "group"),
            keys(layout.cluster, "cluster"),
            keys(layout.ids[:1], "id"),
            rows.positions,
            rows.progress,
        )


def _first_unreadable(table: Table, part: Part, field: Field) -> str:
    read = field.reader(table, CellReader(part, table.na))
    for (column,), *_ in table.select(part, [index_in(part, field.name)], batch_rows([field])):
        if (is_bad := nulls(read(column))).any():
            return str(as_text(column.slice(int(is_bad.argmax()), 1), "replace")[0].as_py())
    return ""


def _present_labels(labels: pa.Array) -> pa.Array:
    """Text as a dictionary that has no label whose rows have all been left out."""
    if not pa.types.is_dictionary(labels.type):
        return labels
    used = labels.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, labels.dictionary.take(used.dictionary), safe=False)
