"""Summaries of files and data frames."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from logloss.api.reading import TableOptions, open_survey, split
from logloss.core.errors import Fix, InputError
from logloss.core.options import Options
from logloss.sources.engines import engine_of
from logloss.sources.tables.request import Columns
from logloss.sources.tables.table import paths_in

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
    sheet: str | None = None,
    rows: str | os.PathLike[str] | None = None,
    progress: Callable[[int, float], None] | None = None,
    scheduler: Any = None,
    **options: Unpack[Options],
) -> "Summary":
    """`evaluate` for a file or a data frame. Files are streamed, so they may be larger than memory.

    Args:
        source: A path, a pattern, "-" for standard input, a pandas, Polars or Arrow table, or a list of them.
            A Dask or Spark DataFrame is scored where its partitions are.
        truth, proba: A column, several, or a pattern such as "p_*". Left out, they are worked out if there is one
            sensible reading; the summary's `columns` shows the choice.
        weight, by, cluster: Columns of weights, of groups to summarise too, and of rows that are not independent.
        truth_file, id: Another source that has the truth, and the columns to join on.
        where: A SQL condition for the rows to keep.
        na: More words for a missing value.
        drop_missing: Leave out the rows that have a missing value, and count them, rather than refuse them.
        encoding: Of text files that are not UTF-8.
        sheet: Of a workbook that has several tables.
        rows: A CSV or Parquet file to write each row's loss to. It appears whole or not at all.
        progress: Called now and then with the rows scored so far and the share of the work that is done.
        scheduler: The address of a Dask cluster, or a client for one, to spread the files over.
        options: See `Options`.
    """
    keywords: TableOptions = {
        "truth": truth,
        "proba": proba,
        "weight": weight,
        "by": by,
        "cluster": cluster,
        "truth_file": truth_file,
        "id": id,
        "where": where,
        "na": na,
        "drop_missing": drop_missing,
        "encoding": encoding,
        "sheet": sheet,
        "progress": progress,
        **options,
    }
    if scheduler is not None or any(map(engine_of, source if isinstance(source, list | tuple) else [source])):
        from logloss.api.distributed.tables import evaluate_partitions

        if truth_file is not None:
            raise InputError(
                "Tables are not joined on a cluster.", Fix("Join them first, and leave out {truth_file=}.")
            )
        if rows is not None:
            raise InputError("A cluster sends back only sums, not each row's loss.", Fix("Leave out {rows=}."))
        return evaluate_partitions(source, scheduler, *split(keywords))
    if rows is None:
        with open_survey([source], keywords) as survey:
            return survey.run().summary()
    from logloss.sources.files.export import table_writer

    with table_writer(rows, paths_in([source, truth_file])) as append, open_survey([source], keywords) as survey:
        return survey.run(append).summary()
