"""Dask and Spark DataFrames, and files spread over a Dask cluster, as a source."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from logloss.core.errors import Fix, InputError
from logloss.core.extras import engine_of, require
from logloss.core.options import Options
from logloss.data.batch import Batch
from logloss.scoring.accumulator import State
from logloss.sources.engines.partitions import Partitions
from logloss.sources.engines.table import Partition, PartitionedTable, TableFacts, Types, open_partitioned_table
from logloss.sources.files.database import open_database
from logloss.sources.tables.fields import all_fields
from logloss.sources.tables.layout import Layout, choose_layout
from logloss.sources.tables.request import Columns, Request, as_list
from logloss.sources.tables.scan import check_query
from logloss.sources.tables.source import ScanResult, TableSource, read_tables
from logloss.sources.tables.table import Table, parts_of

SPARK_PROBA = "probability"  # Spark ML's classifiers put the probabilities here, beside other vectors.


class PartitionedSource(TableSource):
    """A table whose partitions are each read where they are, as a local table would be."""

    on_engine = True

    def __init__(
        self, partitions: Partitions, whole: PartitionedTable, layout: Layout, options: Options, names: Sequence[str]
    ) -> None:
        super().__init__([whole], layout, whole.facts.request, options, names)
        self._partitions, self._whole = partitions, whole

    def _read(self, work: Callable[[Batch], State]) -> ScanResult:
        """One pass, or another if a column turns out to have other types further on, which bears on how it is read."""
        whole, names = self._whole, [field.name for field in all_fields(self.layout)]
        with contextlib.ExitStack() as stack:
            while True:
                read_as = {name: whole.read_as(name) for name in (*names, *dict(whole.facts.types))}
                result = whole.reduce(functools.partial(_read_part, self.layout, self._options, work), _merge, names)
                assert result is not None  # The layout was chosen from some rows.
                whole.facts = dataclasses.replace(whole.facts, types=result[1])
                if all(whole.read_as(name) == kind for name, kind in read_as.items()):
                    return result[0]
                whole = stack.enter_context(
                    open_partitioned_table(self._partitions, TableFacts(self._request, result[1]))
                )


def _read_part(
    layout: Layout, options: Options, work: Callable[[Batch], State], part: Partition
) -> tuple[ScanResult, Types]:
    done = read_tables([part], layout, part.facts.request, options, work)
    return dataclasses.replace(done, files=()) if part.parts[0].in_memory else done, part.facts.types


def _merge(first: tuple[ScanResult, Types], second: tuple[ScanResult, Types]) -> tuple[ScanResult, Types]:
    return first[0].merge(second[0]), first[1] | second[1]


@contextlib.contextmanager
def open_partitioned(
    source: Any,
    scheduler: Any,
    request: Request,
    options: Options,
    models: Sequence[Columns] | None,
    names: Sequence[str],
) -> Iterator[TableSource]:
    """`models` is as in `choose_layout`, and `names` as in `TableSource`."""
    if any(as_list(request.get("id"))):
        raise InputError("Ids are not checked for duplicates on a cluster.", Fix("Leave out {id=}."))
    with _open_partitions(source, scheduler, request) as partitions:
        if SPARK_PROBA in partitions.vectors and not (options.get("logits") or options.get("log_proba")) and not models:
            request = {**request, "proba": request.get("proba") or SPARK_PROBA}
        with open_partitioned_table(partitions, TableFacts(request)) as whole:
            check_query(request, [whole])
            layout = choose_layout([whole], request, options, truth_apart=False, models=models)
            yield PartitionedSource(partitions, whole, layout, options, names)


@contextlib.contextmanager
def _open_partitions(source: Any, scheduler: Any, request: Request) -> Iterator[Partitions]:
    parts = parts_of(source)
    engine = engine_of(parts[0]) if len(parts) == 1 else None
    if engine is None and not all(isinstance(part, str) for part in parts):
        fix = Fix("Pass one Dask or Spark DataFrame, or pass paths with {scheduler=}.")
        raise InputError("These tables cannot be spread over a cluster.", fix)
    require(engine or "dask")
    if engine == "spark":
        from logloss.sources.engines.spark import SparkFrame

        if scheduler is not None:
            raise InputError("A Spark DataFrame runs on its own session.", Fix("Leave out {scheduler=}."))
        yield SparkFrame(parts[0])
        return
    from logloss.sources.engines.dask_tables import DaskFiles, DaskFrame, connect, is_shared

    if engine is None and all(map(is_shared, parts)):
        with open_database() as database:
            _ = Table(parts, database, request).parts  # Only here can one file be seen to be a copy of another.
    with contextlib.nullcontext() if scheduler is None else connect(scheduler) as client:
        yield DaskFrame(parts[0], client) if engine else DaskFiles(parts, client)
