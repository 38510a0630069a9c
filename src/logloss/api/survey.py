"""One pass over tables that hold the predictions of one model or several."""

import contextlib
import dataclasses
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from logloss.analysis.comparison import Comparison, compared
from logloss.analysis.contest import Contest, check_model_count, contest_of
from logloss.api.streaming import TableTally
from logloss.core.errors import InputError
from logloss.core.names import abbreviated
from logloss.data.batch import Batch
from logloss.sources.tables.export import loss_rows
from logloss.sources.tables.layout import Layout
from logloss.sources.tables.notes import chosen_columns, passed_over
from logloss.sources.tables.scan import Chunk, Scan
from logloss.sources.tables.stream import Counts, NotPlain
from logloss.summary.records import Finding, Summary

_UNFAIR = ("swapped_columns", "double_softmax", "hard_labels")  # findings that would spoil a comparison


@dataclasses.dataclass(frozen=True)
class Scored:
    """One model's sums over a table, or over some of its partitions."""

    tally: TableTally
    layout: Layout
    counts: Counts
    model: int = 0

    def __add__(self, other: "Scored") -> "Scored":
        return dataclasses.replace(self, tally=self.tally + other.tally, counts=self.counts + other.counts)

    def check_has_rows(self, place: str) -> None:
        if self.tally.classes is None:
            raise InputError(f"There are no rows left: {self.counts.dropped:,} had a missing value.", place=place)

    def summary(self) -> Summary:
        summary = self.tally.summary()
        return dataclasses.replace(
            summary,
            dropped=self.counts.dropped,
            notes=(*summary.notes, *(Finding(*note) for note in passed_over(self.counts))),
            columns=chosen_columns(self.layout, self.tally.classes or (), self.model),
        )


def _place(scan: Scan, table: int) -> str:
    return scan.tables[table].name if scan.tables[table].sources[0].arrow is None else f"table {table + 1}"


class Survey:
    """Iterate once, or call `run`. Each chunk comes with every model's batch, already added to that model's tally.

    A survey of one partition keeps no rows, so that none travel, and may find that it has none.
    """

    def __init__(
        self,
        scan: Scan,
        progress: Callable[[int, float], None] | None,
        names: Sequence[str] = (),
        partition: bool = False,
    ) -> None:
        self.scan, self._progress, self._partition = scan, progress, partition
        models = scan.layout.models
        self.names = list(names) if len(names) == len(models) else [model.name for model in models]
        if len(models) > 1:
            check_model_count(len(models))
        if len(set(self.names)) < len(models):  # such as old/test.csv and new/test.csv
            self.names = [f"{_place(scan, m.proba.table)}: {abbreviated(m.proba.names)}" for m in models]
        if len(set(self.names)) < len(models):
            raise InputError("The same model is given twice.")
        self._forget()

    def _forget(self) -> None:
        self.scores = [
            Scored(TableTally(not self._partition, **model.options), self.scan.layout, self.scan.counts, index)
            for index, model in enumerate(self.scan.layout.models)
        ]
        self._contest: Contest | None = None

    def __iter__(self) -> Iterator[tuple[Chunk, list[Batch]]]:
        self.scan.restart()  # rows that are handed on cannot be taken back
        return self._read(None)

    def run(self, append: Callable[[Any], None] | None = None) -> "Survey":
        """Read everything. `append` receives each chunk's rows with their losses."""
        if append is None:
            with contextlib.suppress(NotPlain):
                deque(self._read(None), maxlen=0)
                return self
        self.scan.restart()
        self._forget()
        deque(self._read(append), maxlen=0)
        return self

    def _read(self, append: Callable[[Any], None] | None) -> Iterator[tuple[Chunk, list[Batch]]]:
        done = 0
        for chunk in self.scan:
            batches, losses = [], np.empty(len(chunk) if append else 0)
            for score in self.scores:
                with self.scan.naming_places(chunk, score.model):
                    batches.append(score.tally.read(chunk, score.model, losses if append else None))
            if append:
                append(loss_rows(self.scan, chunk, losses))
            if len(batches) > 1:
                contest = contest_of(dict(zip(self.names, batches, strict=True)), chunk.cluster)
                self._contest = contest if self._contest is None else self._contest + contest
            yield chunk, batches
            done += len(chunk)
            if self._progress:
                self._progress(done, chunk.progress)
        if not self._partition:
            self.scores[0].check_has_rows(self.scan.tables[0].name)

    def summary(self, model: int = 0) -> Summary:
        return self.scores[model].summary()

    def comparison(self) -> Comparison:
        assert self._contest is not None
        comparison, counts = compared(self._contest), self.scan.counts
        columns: dict[str, Any] = {}
        faults = []
        for name, score in zip(self.names, self.scores, strict=True):
            summary = score.summary()
            chosen = dict(summary.columns or {})
            columns |= chosen | {f"proba of {name}": chosen["proba"]}
            unfair = (note for note in summary.notes if note.code in _UNFAIR)
            faults += [dataclasses.replace(note, message=f"{name}: {note.message}") for note in unfair]
        del columns["proba"]
        notes = (*faults, *comparison.notes, *(Finding(*note) for note in passed_over(counts)))
        return dataclasses.replace(comparison, dropped=counts.dropped, notes=notes, columns=columns)
