"""Stored arrays with many axes. A row of the table is a text or an image, and is read by the rules for tensors."""

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from logloss.core.class_rules import Evidence
from logloss.core.errors import Fix, InputError, Option
from logloss.core.options import Options
from logloss.data.arguments import read_batch
from logloss.data.batch import Batch
from logloss.data.buffers import values
from logloss.data.containers import read
from logloss.data.truth import evidence_of
from logloss.sources.tables.layout import ColumnSet, Layout
from logloss.sources.tables.request import PER_ROW_ROLES, Request
from logloss.sources.tables.scan import Chunk, Scan
from logloss.sources.tables.table import Table


def check_axes(layout: Layout, options: Options) -> None:
    """A table's first axis holds its rows, so only arrays with more than two can be shifted or turned."""
    axis = options.get("axis")
    if not layout.has_many_axes and (name := "shift" if options.get("shift") else "axis" * (axis is not None)):
        problem = "A table's rows stand alone, each with its truth beside its own predictions."
        raise InputError(problem, Fix("Leave out {}, or pass arrays with more than two axes.", Option(name)))
    if any(axis in (0, -1 - len(model.proba.shape)) for model in layout.models):
        raise InputError(
            "Stored arrays are read in chunks along their first axis.", "Move the classes to another axis."
        )
    if layout.has_many_axes and not all(len(model.proba.shape) > 1 for model in layout.models):
        raise InputError("Only some of the models' predictions have more than two axes.", "Give all of them one shape.")


def tensor_batch(chunk: Chunk, layout: Layout, options: Options) -> Batch:
    """The chunk with its arrays' axes put back."""

    def keys(columns: pa.RecordBatch | None, picks: Sequence[ColumnSet]) -> Any:
        return columns and {pick.names[0]: _shaped(own, pick) for pick, own in zip(picks, columns.columns, strict=True)}

    models = [read(_shaped(proba, model.proba)) for proba, model in zip(chunk.probas, layout.models, strict=True)]
    models = [
        data._replace(epsilon=m.proba.epsilon or data.epsilon) for data, m in zip(models, layout.models, strict=True)
    ]
    batch = read_batch(
        _shaped(chunk.truth, layout.truth),
        models,
        options,
        {PER_ROW_ROLES[role]: _shaped(column, layout.per_row[role]) for role, column in chunk.per_row.items()},
        keys(chunk.by, layout.by),
        keys(chunk.cluster, layout.cluster) if layout.has_clusters else False,
    )
    assert batch is not None  # No chunk is empty.
    return batch


def _shaped(column: Any, pick: ColumnSet) -> Any:
    if not pick.shape:
        return column
    return (values(column) if isinstance(column, pa.Array) else column).reshape(-1, *pick.shape)


@contextlib.contextmanager
def by_table_rows() -> Iterator[None]:
    """Make an error about a token or a pixel one about its row of the table."""
    try:
        yield
    except InputError as error:
        if error.row is not None and error.item_shape:
            error.row, within = divmod(error.row, math.prod(error.item_shape))
            position = ", ".join(map(str, np.unravel_index(within, error.item_shape)))
            error.problem, error.item_shape = f"At position {position}: {error.problem}", ()
        raise


def tensor_evidence(
    tables: Sequence[Table], layout: Layout, request: Request, options: Options, peek: bool
) -> Iterator[Sequence[Evidence]]:
    """With `peek`, that of the first chunk, and then that of all."""

    def of_each_chunk(scan: Scan) -> Iterator[Sequence[Evidence]]:
        for chunk in scan:
            with scan.naming_places(chunk), by_table_rows():
                evidence = evidence_of(tensor_batch(chunk, layout, options), options, peek=False)
            yield evidence

    for only_first in (True, False)[not peek :]:
        with Scan(tables, layout, request, options) as scan:
            found = list(itertools.islice(of_each_chunk(scan), 1 if only_first else None))
        if found:
            yield [functools.reduce(Evidence.merge, own) for own in zip(*found, strict=True)]
