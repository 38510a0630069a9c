"""Files and data frames as a source."""

import bisect
import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from logloss.core.class_rules import TABLE, Evidence
from logloss.core.errors import Fix, InputError, about_model
from logloss.core.names import abbreviated
from logloss.core.options import Options, PerRow
from logloss.core.phrases import count, listed
from logloss.core.records import Finding
from logloss.core.spec import Spec
from logloss.data.arguments import read_batch
from logloss.data.arrays import Data
from logloss.data.batch import Batch
from logloss.data.blocks import Array
from logloss.data.buffers import take
from logloss.data.codes import Coded, encode, from_dictionary
from logloss.data.containers import read
from logloss.scoring.accumulator import State
from logloss.scoring.driver import Check
from logloss.sources.tables.confidence import of_positive_class
from logloss.sources.tables.evidence import table_evidence
from logloss.sources.tables.export import loss_rows
from logloss.sources.tables.layout import ColumnSet, Layout, Model
from logloss.sources.tables.periods import check_period
from logloss.sources.tables.request import PER_ROW_ROLES, Request, label_of
from logloss.sources.tables.roles import says_only_prediction, says_truth
from logloss.sources.tables.scan import Chunk, Scan
from logloss.sources.tables.stream import Counts, Numbering, as_array
from logloss.sources.tables.table import Table
from logloss.sources.tables.tensors import by_table_rows, check_axes, tensor_batch, tensor_evidence
from logloss.sources.tables.tokens import mean_of_texts, token_batch

Progress = Callable[[int, float], None]
Work = Callable[[Batch], State]
Append = Callable[[Any], None]


@dataclasses.dataclass(frozen=True)
class ScanResult:
    """What one reading of a table, or of some of its partitions, came to.

    Attributes:
        state: That of the rows that were scored, or None if there were none.
        counts: The rows that were not.
        files: The position at which each file's rows start, with its name.
        length: The number of positions that the rows take up.
    """

    state: State | None
    counts: Counts
    files: tuple[tuple[int, str], ...]
    length: int

    def merge(self, other: "ScanResult") -> "ScanResult":
        later = other.state and other.state.after(self.length)
        files = self.files + tuple((start + self.length, name) for start, name in other.files)
        state = self.state.merge(later) if self.state and later else self.state or later
        return ScanResult(state, self.counts + other.counts, files, self.length + other.length)


class TableSource:
    """Tables whose columns have been given their roles. They are streamed, a chunk to a batch.

    After a run it also says what was read, and what was passed over.
    """

    policy = TABLE
    checks: Sequence[Check] = ()

    def __init__(
        self,
        tables: Sequence[Table],
        layout: Layout,
        request: Request,
        options: Options,
        names: Sequence[str] = (),
        progress: Progress | None = None,
        append: Append | None = None,
    ) -> None:
        """`names` are the models' own, if they were given any. `append` receives each row with its loss."""
        self.tables, self.layout, self._request, self._options = tables, layout, request, options
        self._progress, self._append = progress, append
        self.models: tuple[Hashable, ...] = _model_names(tables, layout, names)
        self._scanned = ScanResult(None, Counts(), (), 0)
        check_period(tables, layout)
        check_axes(layout, options)

    def evidence(self) -> Iterator[Sequence[Evidence]]:
        # Rows that have been written out cannot be taken back, so the classes must then be right the first time.
        peek = self._append is None
        if self.layout.has_many_axes:
            return tensor_evidence(self.tables, self.layout, self._request, self._options, peek)
        return table_evidence(self.tables, self.layout, self._options, peek)

    def reduce(self, work: Callable[[Batch], State]) -> State:
        self._scanned = self._read(work)
        if self._scanned.state is None:
            problem = f"There are no rows left: {self.dropped:,} had a missing value."
            raise InputError(problem, place=self.tables[0].name)
        return self._scanned.state

    def _read(self, work: Callable[[Batch], State]) -> ScanResult:
        append, self._append = self._append, None
        return read_tables(self.tables, self.layout, self._request, self._options, work, self._progress, append)

    def locate(self, error: InputError) -> None:
        if error.place is None and error.row is None and error.model is not None:
            model = self.layout.models[error.model]
            error.place = self.tables[model.proba.table].name
            if model.labels_beside and self._scanned.state is None:  # The classes are in doubt, and so is the column.
                fix = "If {} is the confidence of the predicted label, pass {predicted=}. If not: {}"
                error.fix = Fix(fix, repr(model.proba.names[0]), error.fix, predicted=self._likely_predicted(model))
            elif self._scanned.state is None and not self._request.get("truth") and self.layout.truth.names:
                taken = f"The truth was taken from {listed(self.layout.truth.names)}"
                error.fix = Fix("{}\n{}; to change that, pass {truth=}.", error.fix, taken)

    def _likely_predicted(self, model: Model) -> Any:
        """It is left to the user if the column that was taken for the truth may be the predicted one."""
        name = model.labels_beside[0].names[0]
        return name if says_truth(self.layout.truth.names[0]) or says_only_prediction(name) else ...

    @property
    def dropped(self) -> int:
        """The number of rows that were left out for a missing value."""
        return self._scanned.counts.dropped

    def notes(self) -> Iterator[Finding]:
        """What else was passed over."""
        counts = self._scanned.counts
        if titles := counts.titles:
            where = titles[0][0] if len(titles) == 1 else count(len(titles), "file")
            yield Finding(
                "title", f"Passed over {count(sum(n for _, n in titles), 'line')} above the header of {where}."
            )
        if left := [count(n, what) for n, what in ((counts.skipped, "file"), (counts.filtered, "row")) if n]:
            yield Finding("filtered", f"The condition left out {' and '.join(left)}.")
        if counts.extra:
            yield Finding(
                "extra_predictions", f"Left out {count(counts.extra, 'extra prediction')}, with no id in the truth."
            )

    def columns(self, spec: Spec, model: int | None = 0) -> dict[str, Any]:
        """The columns that were read, by role, with their classes. With None, those of every model."""
        layout = self.layout
        roles: dict[str, Sequence[ColumnSet]] = {role: [pick] for role, pick in layout.per_row.items()}
        roles |= {"predicted": [m.predicted for m in layout.models if m.predicted]}
        roles |= {"cluster": layout.cluster, "id": layout.ids}
        keys = {
            role: [*dict.fromkeys(n for pick in picks for n in pick.names)] for role, picks in roles.items() if picks
        }
        probas = [
            _with_classes(each.proba, classes.names) for each, classes in zip(layout.models, spec.classes, strict=True)
        ]
        if not layout.truth.names:
            shown = layout.models if model is None else [layout.models[model]]
            return {"loglik": [*dict.fromkeys(each.proba.names[0] for each in shown)], **keys}
        if model is not None:
            return {"truth": list(layout.truth.names), "proba": probas[model], **keys}
        named = {f"proba of {name}": proba for name, proba in zip(self.models, probas, strict=True)}
        return {"truth": list(layout.truth.names), **keys, **named}

    def files(self) -> list[range]:
        """The positions of each file's rows. Data frames count as one file together."""
        starts = [start for start, _ in self._scanned.files] or [0]
        return list(itertools.starmap(range, itertools.pairwise([*starts, self._scanned.length])))

    def line_of(self, position: int) -> str:
        """Where a person finds a row of the first table."""
        parts = self.tables[0].parts
        if len(parts) != len(self._scanned.files):  # The files are with the workers.
            return ", ".join(f"{key} {value}" for key, value in self.place_of(position).items())
        return Numbering(self.tables[0], [rows.start for rows in self.files()]).place(position)

    def place_of(self, position: int) -> dict[str, str]:
        """A row's file, if there are several, and its number there from 1."""
        files = self._scanned.files
        if len(files) < 2:
            return {"row": f"{position + 1:,}"}
        start, name = files[bisect.bisect_right(files, position, key=lambda file: file[0]) - 1]
        return {"file": name, "row": f"{position - start + 1:,}"}


def _with_classes(proba: ColumnSet, classes: Sequence[Any]) -> dict[str, Any]:
    if proba.list_width:
        return {proba.names[0]: list(classes)}
    return dict(zip(proba.names, classes[-len(proba.names) :], strict=True))


def _model_names(tables: Sequence[Table], layout: Layout, given: Sequence[str]) -> tuple[str, ...]:
    def place(index: int) -> str:
        return f"table {index + 1}" if tables[index].parts[0].in_memory else tables[index].given or tables[index].name

    by_place = [f"{place(model.proba.table)}: {abbreviated(model.proba.names)}" for model in layout.models]
    for names in (given, [model.name for model in layout.models], by_place):  # Think of old/test.csv and new/test.csv.
        if len(set(names)) == len(layout.models):
            return tuple(names)
    raise InputError("The same model is given twice.")


def read_tables(
    tables: Sequence[Table],
    layout: Layout,
    request: Request,
    options: Options,
    work: Callable[[Batch], State],
    progress: Progress | None = None,
    append: Append | None = None,
) -> ScanResult:
    """Read every row once."""
    state, done = None, 0
    has_tokens = any(model.proba.tokens for model in layout.models)
    score = _score_tokens if has_tokens else _score_tensors if layout.has_many_axes else _score_rows
    with Scan(tables, layout, request, options) as scan:
        for chunk in scan:
            with _naming_places(scan, chunk):
                scored, losses = score(chunk, layout, options, work, append is not None)
                state = scored if state is None else state.merge(scored)
            if append and losses is not None:
                append(loss_rows(scan, chunk, losses))
            done += len(chunk)
            if progress:
                progress(done, chunk.progress)
    files = zip(scan.numberings[0].starts, (part.name for part in tables[0].parts), strict=True)
    return ScanResult(state, scan.counts, tuple(files), scan.numberings[0].length)


@contextlib.contextmanager
def _naming_places(scan: Scan, chunk: Chunk) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        with scan.naming_places(chunk, error.model or 0):
            raise


def _score_rows(chunk: Chunk, layout: Layout, options: Options, work: Work, each: bool) -> tuple[State, Array | None]:
    """What a chunk comes to and, with `each`, the loss of each of its rows."""
    batch = _batch(chunk, layout, options)
    batch.out = np.empty(len(batch)) if each else None
    return work(batch), batch.out


def _score_tokens(chunk: Chunk, layout: Layout, options: Options, work: Work, each: bool) -> tuple[State, Array | None]:
    cluster = chunk.cluster if layout.has_clusters else False
    batch, text = token_batch(chunk.probas, options, _per_row(chunk), chunk.by, cluster)
    batch.positions, batch.out = as_array(chunk.positions[0])[text], np.empty(len(batch)) if each else None
    batch.ids = take(chunk.ids, text).columns if chunk.ids else ()
    try:
        state = work(batch)
    except InputError as error:
        error.row = None if error.row is None else int(text[error.row])
        raise
    return state, None if batch.out is None else mean_of_texts(batch.out, text, len(chunk))


def _score_tensors(
    chunk: Chunk, layout: Layout, options: Options, work: Work, each: bool
) -> tuple[State, Array | None]:
    with by_table_rows():
        batch = tensor_batch(chunk, layout, options)
        row = np.arange(len(chunk)).repeat(len(batch) // len(chunk))
        batch.positions, batch.out = as_array(chunk.positions[0])[row], np.empty(len(batch)) if each else None
        batch.ids = take(chunk.ids, row).columns if chunk.ids else ()
        state = work(batch)
    if batch.out is None:
        return state, None
    with np.errstate(invalid="ignore"):
        return state, mean_of_texts(batch.out[counted := ~np.isnan(batch.out)], row[counted], len(chunk))


def _per_row(chunk: Chunk) -> PerRow:
    return {PER_ROW_ROLES[role]: numbers for role, numbers in chunk.per_row.items()}


def _batch(chunk: Chunk, layout: Layout, options: Options) -> Batch:
    def named(values: Any, pick: ColumnSet) -> Data:
        data = read(values)
        return data._replace(names=None if pick.list_width else pick.names, epsilon=pick.epsilon or data.epsilon)

    truth = None if chunk.truth is None else named(chunk.truth, layout.truth)
    if truth is not None and isinstance(coded := truth.rows, Coded):
        labels = np.fromiter(map(label_of, coded.levels), object, len(coded.levels))
        truth = truth._replace(rows=from_dictionary(coded.codes[:], labels))
    models = [named(values, model.proba) for values, model in zip(chunk.probas, layout.models, strict=True)]
    for model, column in enumerate(chunk.predicted):
        if column is not None:
            with about_model(model):
                predicted = encode(read(column).rows)
                models[model] = of_positive_class(models[model], predicted, layout.pair, options.get("logits", False))
    batch = read_batch(truth, models, options, _per_row(chunk), chunk.by, chunk.cluster)
    assert batch is not None  # No chunk is empty.
    batch.positions, batch.ids = chunk.positions[0], chunk.ids.columns if chunk.ids else ()
    batch.other_labels = [
        encode(read(labels, keys=True).rows) for labels in (chunk.other_labels.columns if chunk.other_labels else ())
    ]
    return batch
