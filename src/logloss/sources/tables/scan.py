"""Read tables by a layout, as chunks that are ready to score."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from logloss.core.errors import Fix, InputError
from logloss.core.names import name_key
from logloss.data.buffers import has_nulls, in_any_column, matrix, nulls, take, values
from logloss.sources.files.database import open_database
from logloss.sources.files.source import TEXT, Source
from logloss.sources.tables.cells import NO_LABEL
from logloss.sources.tables.join import Join
from logloss.sources.tables.layout import Layout, Pick
from logloss.sources.tables.query import KEPT, UNMATCHED, Field, Kind, all_fields, fields_of, truth_fields
from logloss.sources.tables.request import Request
from logloss.sources.tables.stream import Counts, Numbering, Positions, RawBatch, read_ahead, read_table
from logloss.sources.tables.table import Table, index_in
from logloss.sources.tables.where import apply_condition

Mask = NDArray[np.bool_]

_THOUSANDS = re.compile(r"[-+]?\d{1,3}([.,\s']\d{3})+([.,]\d+)?")


@dataclass(frozen=True)
class Chunk:
    """Rows with nothing missing. Numbers are NumPy arrays; labels and keys are Arrow."""

    truth: Any
    probas: tuple[NDArray[Any], ...]  # one for each model
    weight: NDArray[Any] | None
    by: pa.RecordBatch | None
    cluster: pa.RecordBatch | None
    ids: pa.RecordBatch | None
    positions: tuple[Positions, ...]  # of the rows, in each table
    progress: float  # the share of the work that is done

    def __len__(self) -> int:
        return len(self.truth)


@contextlib.contextmanager
def open_tables(sources: Sequence[Any], request: Request) -> Iterator[list[Table]]:
    with open_database() as database:
        tables = [Table(source, database, request) for source in sources]
        apply_condition(request.get("where"), tables)
        yield tables


class Scan(contextlib.ExitStack):
    """Reading starts on entry. Iterate once; `counts` is complete after that."""

    def __init__(self, tables: Sequence[Table], layout: Layout, *, drop_missing: bool = False) -> None:
        super().__init__()
        titles = tuple((s.name, s.title_lines) for table in tables for s in table.sources if s.title_lines)
        self.tables, self.layout, self.counts = tables, layout, Counts(titles=titles)
        self.numberings = [Numbering(table) for table in tables]
        self._drop_missing = drop_missing
        self._fields = all_fields(layout)
        self._position = {field: index for index, field in enumerate(self._fields)}
        # Several columns of numbers are handled as one matrix: a visit to each would take longer than reading them.
        picks = [(model.proba, fields_of(model.proba, "number")) for model in layout.models]
        self._matrices = {pick: [self._position[f] for f in fields] for pick, fields in picks if len(fields) > 1}
        self._no_label = {*NO_LABEL} - {word.lower() for word in layout.class_words} | {*tables[0].na}

    def __enter__(self) -> "Scan":
        return self._start(plain=True)

    def restart(self) -> None:
        """Read from the first row again, by the full rules for cells, which never raise `NotPlain`."""
        self.close()
        self.counts.dropped = self.counts.filtered = self.counts.extra = 0
        self.numberings = [Numbering(table) for table in self.tables]
        self._start(plain=False)

    def _start(self, plain: bool) -> "Scan":
        if len(self.tables) == 1:
            batches = read_table(self.numberings[0], self._fields, plain)
        else:
            batches = Join(self.numberings, self._fields, self.counts, self._drop_missing).batches()
        self._batches = self.enter_context(read_ahead(batches, self.tables[0].database.interrupt))
        return self

    def __iter__(self) -> Iterator[Chunk]:
        for batch in self._batches:
            rows = self._complete(self._kept(batch))
            if len(rows.columns):
                yield self._chunk(rows, batch.progress)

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

    def _kept(self, batch: RawBatch) -> "_Rows":
        columns, extras = (
            batch.columns,
            batch.columns.select(range(len(self._fields), batch.columns.num_columns)).columns,
        )
        if batch.start is None:
            rows = _Rows(columns, tuple(map(values, extras)))
            if not any(extra.null_count for extra in extras):
                return rows
            unmatched = np.any([nulls(extra) for extra in extras], axis=0)
            self.counts.dropped += int(unmatched.sum())
            return rows.without(unmatched)
        rows = _Rows(columns, (range(batch.start, batch.start + len(columns)),))
        if not extras or not (state := values(extras[0])).any():
            return rows
        self.counts.filtered += int((state == UNMATCHED).sum())
        return rows.without(state != KEPT)

    def _complete(self, rows: "_Rows") -> "_Rows":
        """Without the rows that have a missing value, if that is allowed."""
        faults: list[tuple[int, int, bool]] = []
        gaps = np.zeros(len(rows.columns), np.bool_)
        rows = replace(rows, matrices={pick: matrix(rows.columns.select(own)) for pick, own in self._matrices.items()})
        sound = [self._matrices[pick] for pick, whole in rows.matrices.items() if not np.isnan(whole.max(initial=0))]
        for index in sorted(set(range(len(self._fields))).difference(*sound)):
            field, column = self._fields[index], rows.columns[index]
            if field.kind == "label" and pa.types.is_string(column.type):
                column = column.dictionary_encode()
                rows = replace(rows, columns=rows.columns.set_column(index, "label", column))
            if field.is_number and has_nulls(column):
                faults.append((int(nulls(column).argmax()), index, False))
            elif (missing := self._missing(field, column)) is not None:
                gaps |= missing
                faults += [] if self._drop_missing else [(int(missing.argmax()), index, True)]
        if faults:
            row, index, is_missing = min(faults)
            field = self._fields[index]
            self._refuse(field, int(rows.positions[field.table][row]), is_missing)
        self.counts.dropped += (dropped := int(np.count_nonzero(gaps)))
        return rows.without(gaps) if dropped else rows

    def _missing(self, field: Field, column: pa.Array) -> Mask | None:
        if field.is_number:
            numbers = values(column)
            if numbers.dtype.kind != "f" or not numbers.size or not np.isnan(numbers.max()):
                return None
            return in_any_column(np.isnan(numbers))
        if pa.types.is_dictionary(column.type):
            words: Mask = np.array([text.strip().lower() in self._no_label for text in column.dictionary.to_pylist()])
            if words.any():
                return nulls(column) | words.take(values(column.indices), mode="clip")
        # Rows with no group make a group of their own, and the join has dealt with missing ids.
        return nulls(column) if column.null_count and field.kind in ("label", "cluster") else None

    def _refuse(self, field: Field, position: int, is_missing: bool) -> NoReturn:
        self.close()  # frees the connection, to look the cell up
        source, row = self.numberings[field.table].find(position)
        cell = Source.column(index_in(source, field.name))
        with source.reading():
            (text,) = self.tables[0].database.row(f"SELECT {cell}::{TEXT} FROM {source.sql} LIMIT 1 OFFSET {row}")
        shown = repr(text if len(text or "") <= 60 else text[:60] + "...")
        if is_missing:
            problem = f"{field.name!r} is missing{f' ({shown})' if text and text.strip() else ''}."
            fix: str = Fix("Fill it in, or leave such rows out with {drop_missing=True}.")
        else:
            wanted = f"a list of {field.list_width} numbers" if field.list_width else "a number"
            wanted = "a class like those above it" if field.kind == "numeric truth" and not field.list_width else wanted
            problem = f"{field.name!r} holds {shown}, which is not {wanted}."
            fix = Fix(
                "Correct it, or if it means that the value is missing, use {na=} with {drop_missing=True}.",
                na=text[:60],
            )
            if _THOUSANDS.fullmatch(text.strip()):
                problem, fix = f"{field.name!r} holds {shown}.", "Save numbers with no mark between the thousands."
        raise InputError(problem, fix, position, source.place(row))

    def _chunk(self, rows: "_Rows", progress: float) -> Chunk:
        layout = self.layout

        def gather(fields: Sequence[Field]) -> Any:
            columns = rows.columns.select([self._position[field] for field in fields])
            return matrix(columns) if len(fields) > 1 else values(columns[0]) if fields[0].is_number else columns[0]

        def keys(picks: Sequence[Pick], kind: Kind) -> pa.RecordBatch | None:
            fields = [field for pick in picks for field in fields_of(pick, kind)]
            columns = rows.columns.select([self._position[field] for field in fields])
            return columns.rename_columns([field.name for field in fields]) if fields else None

        def proba(pick: Pick) -> Any:
            return rows.matrices[pick] if pick in rows.matrices else gather(fields_of(pick, "number"))

        chunk = Chunk(
            gather(truth_fields(layout, layout.truth)),
            tuple(proba(model.proba) for model in layout.models),
            gather(fields_of(layout.weight, "number")) if layout.weight else None,
            keys(layout.by, "group"),
            keys(layout.cluster, "cluster"),
            keys(layout.ids[:1], "id"),
            rows.positions,
            progress,
        )
        for first, *others in layout.witnesses:
            for other in others:
                self._check_same_rows(rows, first, other)
        for index, model in enumerate(layout.models):
            if (
                model.own_truth
                and (differ := _differ(chunk.truth, gather(truth_fields(layout, model.own_truth)))).any()
            ):
                fix = "" if layout.ids else Fix("If the rows are in another order, join them with {id=}.")
                raise InputError(
                    "The files disagree on the truth.", fix, place=self.place(chunk, int(differ.argmax()), index)
                )
        return chunk

    def _check_same_rows(self, rows: "_Rows", *picks: Pick) -> None:
        first, second = (rows.columns[self._position[fields_of(pick, "witness")[0]]] for pick in picks)
        if first.equals(second):
            return
        row = next(row for row, (ours, theirs) in enumerate(zip(first, second, strict=True)) if ours != theirs)
        name = picks[0].names[0]
        raise InputError(
            f"The files disagree on {name!r} ({first[row].as_py()!r} and {second[row].as_py()!r}).",
            Fix("Join them with {id=}, or pair the rows by position all the same with {id=''}.", id=name),
            place=" and ".join(self.numberings[p.table].place(int(rows.positions[p.table][row])) for p in picks),
        )


@dataclass(frozen=True)
class _Rows:
    columns: pa.RecordBatch
    positions: tuple[Positions, ...]
    matrices: dict[Pick, NDArray[Any]] = dataclasses.field(default_factory=dict)

    def without(self, unwanted: Mask) -> "_Rows":
        wanted = np.flatnonzero(~unwanted)
        columns = take(self.columns, wanted)
        for index, column in enumerate(columns.columns):
            if pa.types.is_dictionary(column.type):  # forget the labels that have gone
                columns = columns.set_column(index, "label", column.dictionary_decode().dictionary_encode())
        return _Rows(columns, tuple(wanted + p.start if isinstance(p, range) else p[wanted] for p in self.positions))


def _differ(first: Any, second: Any) -> Mask:
    if not isinstance(first, np.ndarray):
        first, second = (
            np.array([name_key(label) for label in labels.dictionary.to_pylist()])[values(labels.indices)]
            for labels in (first.dictionary_encode(), second.dictionary_encode())
        )
    return in_any_column(first != second)
