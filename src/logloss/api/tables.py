"""Summaries of files and data frames."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from logloss.errors import InputError
from logloss.options import Options, check_options
from logloss.tables.export import loss_rows
from logloss.tables.notes import chosen_columns, passed_over
from logloss.tables.request import Columns, Request
from logloss.tables.scan import Scan, open_scan
from logloss.tables.table import paths_in

if TYPE_CHECKING:
    from logloss.summary.records import Summary


def evaluate_table(
    source: Any,
    *,
    truth: Columns | None = None,
    proba: Columns | None = None,
    weight: str | None = None,
    by: Columns | None = None,
    cluster: Columns | None = None,
    truth_file: Any = None,
    id: Columns | None = None,
    where: str | None = None,
    na: str | Sequence[str] = (),
    drop_missing: bool = False,
    encoding: str | None = None,
    rows: str | os.PathLike[str] | None = None,
    progress: Callable[[int, float], None] | None = None,
    **options: Unpack[Options],
) -> "Summary":
    """`evaluate` for a file or a data frame. Files are streamed, so they may be larger than memory.

    Args:
        source: A path, a pattern, "-" for standard input, a pandas, Polars or Arrow table, or a list of them.
        truth, proba: A column, several, or a pattern such as "p_*". Left out, they are worked out if there is one
            sensible reading; the summary's `columns` shows the choice.
        weight, by, cluster: Columns of weights, of groups to summarise too, and of rows that are not independent.
        truth_file, id: Another source that has the truth, and the columns to join on.
        where: A SQL condition for the rows to keep.
        na: More words for a missing value.
        drop_missing: Leave out the rows that have a missing value, and count them, rather than refuse them.
        encoding: Of text files that are not UTF-8.
        rows: A CSV or Parquet file to write each row's loss to. It appears whole or not at all.
        progress: Called now and then with the rows scored so far and the share of the work that is done.
        options: See `Options`.
    """
    check_options(options)
    if options.get("sample_weight") is not None:
        raise InputError("A table's weights are one of its columns.", "Name it with weight=.")
    request = Request(truth=truth, proba=proba, weight=weight, by=by, cluster=cluster, id=id, where=where, na=na)
    request.update(Request(drop_missing=drop_missing, encoding=encoding))
    with contextlib.ExitStack() as stack:
        if rows is not None:
            from logloss.files.export import table_writer

            append = stack.enter_context(table_writer(rows, paths_in([source, truth_file])))
        scan = stack.enter_context(open_scan([source], request, options, truth_file=truth_file))
        return _summarize(scan, None if rows is None else append, progress)


def _summarize(
    scan: Scan, append: Callable[[Any], None] | None, progress: Callable[[int, float], None] | None
) -> "Summary":
    # Imported only now, so that Numba, and SciPy for the interval, load while the file is being read.
    import scipy.special  # noqa: F401

    from logloss.api.streaming import TableTally
    from logloss.summary.records import Finding

    tally, done = TableTally(**scan.layout.models[0].options), 0
    for chunk in scan:
        losses = np.empty(len(chunk)) if append else None
        with scan.naming_places(chunk):
            tally.update(chunk.truth, chunk.probas[0], chunk.weight, by=chunk.by, cluster=chunk.cluster, out=losses)
        if append and losses is not None:
            append(loss_rows(scan, chunk, losses))
        done += len(chunk)
        if progress:
            progress(done, chunk.progress)
    if not done:
        problem = f"There are no rows left: {scan.counts.dropped:,} had a missing value."
        raise InputError(problem, place=scan.tables[0].name)
    summary = tally.summary()
    return dataclasses.replace(
        summary,
        dropped=scan.counts.dropped,
        notes=(*summary.notes, *(Finding(*note) for note in passed_over(scan))),
        columns=chosen_columns(scan, tally.classes or ()),
    )
