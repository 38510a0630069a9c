"""From a scan to its summary, by way of sums that those of other partitions can be added to."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from logloss.api.streaming import TableTally
from logloss.errors import InputError
from logloss.summary.records import Finding, Summary
from logloss.tables.export import loss_rows
from logloss.tables.layout import Layout
from logloss.tables.notes import chosen_columns, passed_over
from logloss.tables.scan import Scan
from logloss.tables.stream import Counts


@dataclasses.dataclass
class Scored:
    tally: TableTally
    rows: int  # ignored ones too
    layout: Layout
    counts: Counts

    def __add__(self, other: "Scored") -> "Scored":
        return Scored(self.tally + other.tally, self.rows + other.rows, self.layout, self.counts + other.counts)

    def summary(self, place: str) -> Summary:
        if not self.rows:
            raise InputError(f"There are no rows left: {self.counts.dropped:,} had a missing value.", place=place)
        summary = self.tally.summary()
        return dataclasses.replace(
            summary,
            dropped=self.counts.dropped,
            notes=(*summary.notes, *(Finding(*note) for note in passed_over(self))),
            columns=chosen_columns(self, self.tally.classes or ()),
        )


def score_scan(
    scan: Scan,
    kind: type[TableTally] = TableTally,
    append: Callable[[Any], None] | None = None,
    progress: Callable[[int, float], None] | None = None,
) -> Scored:
    """`append` receives each chunk's rows with their losses."""
    tally, done = kind(**scan.layout.models[0].options), 0
    for chunk in scan:
        losses = np.empty(len(chunk)) if append else None
        with scan.naming_places(chunk):
            tally.update(chunk.truth, chunk.probas[0], chunk.weight, by=chunk.by, cluster=chunk.cluster, out=losses)
        if append and losses is not None:
            append(loss_rows(scan, chunk, losses))
        done += len(chunk)
        if progress:
            progress(done, chunk.progress)
    return Scored(tally, done, scan.layout, scan.counts)
