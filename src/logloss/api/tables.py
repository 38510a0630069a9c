"""Summarize, compare, explain and check the calibration of files and data frames."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from logloss.api.reading import Models, TableOptions, comparing, open_source, with_source
from logloss.core.errors import Fix, InputError
from logloss.core.options import Options
from logloss.scoring.driver import run
from logloss.sources.tables.request import Columns
from logloss.sources.tables.table import paths_in
from logloss.stats.calibration import Calibration, calibration_of
from logloss.stats.comparing import check_model_count
from logloss.stats.comparison import Comparison
from logloss.stats.evaluation import Evaluation
from logloss.stats.summary import Summary

if TYPE_CHECKING:
    from logloss.explanation.explanation import Explanation


def evaluate_table(
    source: Any,
    *,
    truth: Columns | None = None,
    proba: Columns | None = None,
    loglik: Columns | None = None,
    predicted: Columns | None = None,
    soft: bool = False,
    weight: str | None = None,
    by: Columns | None = None,
    cluster: Columns | None = None,
    every: str | None = None,
    truth_file: Any = None,
    id: Columns | None = None,
    where: str | None = None,
    na: str | Sequence[str] = (),
    drop_missing: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    query: str | None = None,
    rows: str | os.PathLike[str] | None = None,
    progress: Callable[[int, float], None] | None = None,
    scheduler: Any = None,
    **options: Unpack[Options],
) -> Summary:
    """`evaluate` for a file or a data frame. Files are streamed, so they may be larger than memory.

    Args:
        source: A path, a pattern, "-" for standard input, a pandas, Polars or Arrow table, or a list of them.
            Also a folder, a database, an address such as "s3://...", a lazy frame, a dataset, a stream or a cursor.
            A Dask or Spark DataFrame is scored where its partitions are.
        truth, proba: A column, several, or a pattern such as "p_*". Left out, they are worked out if there is one
            sensible reading; the summary's `columns` shows the choice.
        loglik: In their place, a column with the log-probability of what happened. A list holds one text's tokens.
        predicted: The column of predicted labels that the one probability column is the confidence of.
        soft: A few fractions in a truth of 0 and 1 are meant, and are no summary rows.
        weight, by, cluster: Columns of weights, of groups to summarise too, and of rows that are not independent.
        every: "hour", "day", "week" or "month". Dates and times in `by` and `cluster` are cut to that period, in UTC.
        truth_file, id: Another source that has the truth, and the columns to join on.
        where: A SQL condition for the rows to keep.
        na: More words for a missing value.
        drop_missing: Leave out the rows that have a missing value, and count them, rather than refuse them.
        encoding: Of text files that are not UTF-8.
        sheet: Of a workbook that has several tables.
        query: SQL to run on a DuckDB or SQLite file or a postgresql:// address. By default, its only table is read.
        rows: A CSV or Parquet file to write each row's loss to. It appears whole or not at all.
        progress: Called now and then with the rows scored so far and the share of the work that is done.
        scheduler: The address of a Dask cluster, or a client for one, to spread the files over.
        options: See `Options`. Those that hold something for each row, such as `count`, here name a column.

    Examples:
        >>> summary = logloss.evaluate_table({"label": ["cat", "dog"], "p_dog": [0.1, 0.8], "p_cat": [0.9, 0.2]})
        >>> round(summary.log_loss, 4), summary.columns["proba"]
        (0.1643, {'p_dog': 'dog', 'p_cat': 'cat'})
    """
    keywords: TableOptions = {
        "truth": truth,
        "proba": proba,
        "loglik": loglik,
        "predicted": predicted,
        "soft": soft,
        "weight": weight,
        "by": by,
        "cluster": cluster,
        "every": every,
        "truth_file": truth_file,
        "id": id,
        "where": where,
        "na": na,
        "drop_missing": drop_missing,
        "encoding": encoding,
        "sheet": sheet,
        "query": query,
        "progress": progress,
        "scheduler": scheduler,
        **options,
    }
    with contextlib.ExitStack() as stack:
        append = None
        if rows is not None:
            from logloss.sources.files.export import table_writer

            append = stack.enter_context(table_writer(rows, paths_in([source, truth_file])))
        tables, options = stack.enter_context(open_source([source], keywords, append=append))
        state = run(tables, options, Evaluation)
        summary: Summary = state.results()[0][0]
        return with_source(summary, tables, state.spec)


def compare_table(
    *sources: Any,
    models: Models | None = None,
    reference: str | None = None,
    divergence: bool = False,
    **keywords: Unpack[TableOptions],
) -> Comparison:
    """`compare` for files or data frames, which are streamed.

    Args:
        sources: One for each model, paired by `id` or else by position; or one that holds all the models.
            A dict of sources names the models, as does a dict in `models`.
        models: Each model's columns. If left out with a single source, all that could be a model's are compared.
        reference: The name of the model to set the others against, such as the one in use. By default, the best.
        divergence: Also give each model's mean Kullback-Leibler divergence from the reference.
        keywords: As in `evaluate_table`. `drop_missing` keeps the rows that every model has.

    Examples:
        >>> table = {"label": [1, 0, 1], "old": [0.6, 0.4, 0.5], "new": [0.9, 0.2, 0.7]}
        >>> [model.name for model in logloss.compare_table(table, models=["old", "new"]).models]
        ['new', 'old']
    """
    with open_source(sources, keywords, models) as (tables, options):
        fix = Fix("Give a file for each model, or name each one's columns with {models=}.")
        check_model_count(len(tables.models), fix)
        state = run(tables, options, comparing(tables, reference, summaries=False, divergence=divergence))
        comparison: Comparison = state.results()[0].comparison
        return with_source(comparison, tables, state.spec, None)


def explain_table(source: Any, *, expected: Any = None, **keywords: Unpack[TableOptions]) -> "Explanation":
    """`explain` for a file or a data frame, which it holds in memory. Rows are numbered from 1, after the header.

    Args:
        source, keywords: As in `evaluate_table`.
        expected: The other number. Give it as text to keep trailing zeros, which count as digits.

    Examples:
        >>> logloss.explain_table({"label": [1, 0], "p": [0.9, 0.2]}, expected=0.236965594).matches[0].causes
        ('base_2',)
    """
    from logloss.explanation.explanation import explain_rows
    from logloss.explanation.subject import AllRows

    _refuse_groups(keywords, "An explanation")
    with open_source([source], keywords) as (tables, options):
        state = run(tables, options, Evaluation, AllRows)
        (summary,), rows = state.results()
        rows = dataclasses.replace(rows, has_trials=keywords.get("trials") is not None)
        return explain_rows(rows, with_source(summary, tables, state.spec), expected, first_row=1)


def calibration_table(source: Any, **keywords: Unpack[TableOptions]) -> Calibration:
    """`calibration` for a file or a data frame. With more than two classes, it holds the rows in memory.

    Args:
        source, keywords: As in `evaluate_table`.

    Examples:
        >>> round(logloss.calibration_table({"label": [0, 0, 1, 1], "p": [0.1, 0.6, 0.4, 0.9]}).uncertainty, 4)
        0.6931
    """
    _refuse_groups(keywords, "Calibration")
    with open_source([source], keywords) as (tables, options):
        calibration, spec = calibration_of(tables, options)
        return dataclasses.replace(calibration, dropped=tables.dropped, columns=tables.columns(spec))


def _refuse_groups(keywords: TableOptions, what: str) -> None:
    if keywords.get("by"):
        raise InputError(f"{what} has no groups.", Fix("Leave out {by=}, and pick a group's rows with {where=}."))
