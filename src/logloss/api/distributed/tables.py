"""Dask and Spark DataFrames, and files spread over a Dask cluster."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

from logloss.api.survey import Scored, Survey
from logloss.core.errors import Fix, InputError
from logloss.core.extras import require
from logloss.core.options import Options
from logloss.sources.engines import engine_of
from logloss.sources.engines.partitions import Partitions
from logloss.sources.engines.table import Known, Part, Types, open_whole
from logloss.sources.tables.layout import Layout, choose_layout
from logloss.sources.tables.query import all_fields
from logloss.sources.tables.request import Request
from logloss.sources.tables.scan import Scan
from logloss.sources.tables.table import parts_of
from logloss.summary.records import Summary

SPARK_PROBA = "probability"  # where Spark ML's classifiers put it, beside other vectors


def evaluate_partitions(source: Any, scheduler: Any, request: Request, options: Options) -> Summary:
    with _open_partitions(source, scheduler) as partitions:
        if SPARK_PROBA in partitions.vectors and not options.get("logits"):
            request = {**request, "proba": request.get("proba") or SPARK_PROBA}
        scored = _tallied(partitions, Known(request), options)
    scored.check_has_rows(partitions.name)
    return scored.summary()


@contextlib.contextmanager
def _open_partitions(source: Any, scheduler: Any) -> Iterator[Partitions]:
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
    from logloss.sources.engines.dask_tables import DaskFiles, DaskFrame, connect

    with contextlib.nullcontext() if scheduler is None else connect(scheduler) as client:
        yield DaskFrame(parts[0], client) if engine else DaskFiles(parts, client)


def _tallied(partitions: Partitions, known: Known, options: Options) -> Scored:
    """One pass, or a second if a column turns out to have other types further on, which bears on how it is read."""
    with open_whole(partitions, known) as whole:
        layout = choose_layout([whole], known.request, options, truth_apart=False)
        names = [field.name for field in all_fields(layout)]
        read_as = {name: whole.shared_type(name) for name in (*names, *dict(whole.known.types))}
        result = whole.reduce(functools.partial(_score, layout), _together, names)
        assert result is not None  # the layout was chosen from some rows
        scored, types = result
        whole.known = dataclasses.replace(whole.known, types=types)
        if all(whole.shared_type(name) == kind for name, kind in read_as.items()):
            return scored
    return _tallied(partitions, dataclasses.replace(known, types=types), options)


def _score(layout: Layout, part: Part) -> tuple[Scored, Types]:
    with Scan([part], layout, drop_missing=part.known.request.get("drop_missing", False)) as scan:
        return Survey(scan, None, partition=True).run().scores[0], part.known.types


def _together(first: tuple[Scored, Types], second: tuple[Scored, Types]) -> tuple[Scored, Types]:
    return first[0] + second[0], first[1] | second[1]
