"""A Spark DataFrame as Arrow tables, and a tree of merges that uses only the DataFrame API."""

import contextlib
import functools
import io
import itertools
import operator
import pickle
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from logloss.core.errors import InputError
from logloss.sources.engines.partitions import FAN_IN, HEAD_ROWS, Merge, Outcome, Value, Work, attempt, followed
from logloss.sources.files.part import MOST_COLUMNS
from logloss.sources.tables.frames import NAME

_TABLE_BYTES = 16 << 20  # scored in one call
_BATCH_ROWS = 2**16  # at most
_LEVELS = 2  # the driver then gets one result for each FAN_IN ** 2 partitions
_PIECE_BYTES = 4096  # results travel in pieces, so that a batch of them stays far below Arrow's 2 GB
_PIECES = "part long, piece long, bytes binary"
_ROWS_LIMIT = "spark.sql.execution.arrow.maxRecordsPerBatch"
_BYTES_LIMIT = "spark.sql.execution.arrow.maxBytesPerBatch"
_DENSE = 1  # in a vector's `type` field


class SparkFrame:
    name = NAME

    def __init__(self, frame: Any) -> None:
        if not hasattr(type(frame), "mapInArrow"):
            raise InputError(f"This {type(frame).__name__} is not a Spark SQL DataFrame.", "Try its .to_spark().")
        if frame.isStreaming:
            raise InputError("A streaming DataFrame has no last row.", "Score each batch in foreachBatch().")
        self._names = frame.columns
        self._frame = frame.toDF(*(f"c{index}" for index in range(len(self._names))))  # dots and repeats are no issue
        self._types = [field.dataType for field in self._frame.schema]
        self.vectors: Sequence[str] = [
            name for name, kind in zip(self._names, self._types, strict=True) if _is_vector(kind)
        ]
        frame, names = self._selected(None)
        self._head = frame.limit(HEAD_ROWS).toArrow().rename_columns(names)

    def head(self) -> pa.Table:
        return self._head

    def reduce(
        self, work: Work[Value], merge: Merge[Value], columns: Collection[str] | None, *, only_first: bool = False
    ) -> Value | None:
        from pyspark.sql.functions import shiftright

        frame, names = self._selected(columns)
        results = frame.mapInArrow(functools.partial(_on_partition, work, merge, names, only_first), _PIECES)
        for _ in range(0 if only_first else _LEVELS):
            near = results.repartition(shiftright("part", FAN_IN.bit_length() - 1))
            results = near.sortWithinPartitions("part", "piece").mapInArrow(functools.partial(_up, merge), _PIECES)
        shown = [column for name, column in zip(self._names, self._head.columns, strict=True) if name in names]
        row_bytes = sum(column.nbytes for column in shown) // max(1, len(self._head))
        with _larger_batches(frame, 0 if columns is None else row_bytes):
            pieces = results.take(1) if only_first else results.collect()
        return _merged(merge, sorted(map(tuple, pieces))).result()

    def _selected(self, columns: Collection[str] | None) -> tuple[Any, list[str]]:
        chosen = [index for index, name in enumerate(self._names) if columns is None or name.strip() in columns]
        values = [_readable(self._frame[f"c{i}"], self._types[i], columns is None).alias(f"c{i}") for i in chosen]
        return self._frame.select(values), [self._names[index] for index in chosen]


def _is_vector(kind: Any) -> bool:
    return type(kind).__name__ == "VectorUDT"


def _readable(column: Any, kind: Any, is_sample: bool) -> Any:
    """Vectors as lists, and types that can only be keys as text."""
    from pyspark.sql import functions, types

    if not _is_vector(kind):
        plain = types.NumericType | types.StringType | types.BooleanType | types.DateType | types.TimestampType
        item = kind.elementType if isinstance(kind, types.ArrayType) else kind
        return column if isinstance(item, plain) else column.cast("string")
    from pyspark.ml.functions import vector_to_array

    # Spark's converter is slow, and a dense vector needs none. A sample leaves out wide, sparse features.
    vector = functions.unwrap_udt(column)
    is_wanted = vector["size"] <= MOST_COLUMNS if is_sample else column.isNotNull()
    return functions.when(vector["type"] == _DENSE, vector["values"]).when(is_wanted, vector_to_array(column))


@contextlib.contextmanager
def _larger_batches(frame: Any, row_bytes: int) -> Iterator[None]:
    """Limit Arrow batches by rows alone: Spark weighs a batch after each row, which more than doubles the time.

    The settings stay if the row size is unknown, the user has set them, or the user's own Python functions run too.
    Serverless clusters refuse to show or change most settings, each with an error of its own, and then we do without.
    """
    ours = {_ROWS_LIMIT: min(_BATCH_ROWS, 1 + _TABLE_BYTES // max(1, row_bytes)), _BYTES_LIMIT: 2**31 - 1}
    changed = []
    with contextlib.suppress(Exception):
        with contextlib.redirect_stdout(io.StringIO()) as plan:
            frame.explain()
        settings = frame.sparkSession.conf
        is_theirs = any(settings.get(name, None) is not None for name in ours)
        if row_bytes and not is_theirs and not re.search("Python|Pandas|Arrow", plan.getvalue()):
            for name, value in ours.items():  # The limit on bytes is lifted only once that on rows holds.
                settings.set(name, value)
                changed.append(name)
    try:
        yield
    finally:
        for name in changed:
            with contextlib.suppress(Exception):
                settings.unset(name)


def _on_partition(
    work: Work[Value], merge: Merge[Value], names: list[str], whole: bool, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    from pyspark import TaskContext

    outcome: Outcome[Value] = Outcome()
    for table in _tables(batches):
        outcome = followed(merge, outcome, attempt(work, table.rename_columns(names), len(table)))
        if outcome.error:
            break
    context = TaskContext.get()
    assert context is not None
    if outcome.rows or outcome.error:
        yield from _pieces(context.partitionId(), outcome, whole)


def _tables(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in filter(len, batches):
        held.append(batch)
        size += batch.get_total_buffer_size()
        if size >= _TABLE_BYTES:
            yield pa.Table.from_batches(held).combine_chunks()
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held).combine_chunks()


def _pieces(part: int, outcome: Outcome[Any], whole: bool = False) -> Iterator[pa.RecordBatch]:
    """With `whole`, in one row, for a caller that takes only the first."""
    data = pickle.dumps(outcome)
    step = len(data) if whole else _PIECE_BYTES
    for first in range(0, len(data), step * _BATCH_ROWS):
        starts = range(first, len(data), step)[:_BATCH_ROWS]
        cells = [data[start : start + step] for start in starts]
        yield pa.record_batch({"part": [part] * len(cells), "piece": list(starts), "bytes": cells})


def _up(merge: Merge[Value], batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """One level of the tree, from pieces in order."""
    pieces = (tuple(row.values()) for batch in batches for row in batch.to_pylist())
    for parent, own in itertools.groupby(pieces, lambda piece: piece[0] // FAN_IN):
        yield from _pieces(parent, _merged(merge, own))


def _merged(merge: Merge[Value], pieces: Iterable[tuple[Any, ...]]) -> Outcome[Value]:
    parts = itertools.groupby(pieces, operator.itemgetter(0))
    outcomes = (pickle.loads(b"".join(data for _, _, data in own)) for _, own in parts)
    return functools.reduce(functools.partial(followed, merge), outcomes, Outcome())
