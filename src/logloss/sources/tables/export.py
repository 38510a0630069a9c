"""Each row's loss, with enough beside it to find the row again."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from logloss.sources.tables.scan import Chunk, Scan
from logloss.sources.tables.stream import as_array


def loss_rows(scan: Scan, chunk: Chunk, losses: NDArray[np.float64]) -> pa.RecordBatch:
    """The file if there are several, the row's number in it from 1, the columns in use, and `loss`."""
    layout, numbering = scan.layout, scan.numberings[0]
    positions = as_array(chunk.positions[0])
    parts = numbering.parts_at(positions)
    columns: list[tuple[str, Any]] = []
    if len(numbering.table.parts) > 1:
        columns.append(("file", pa.array([part.name for part in numbering.table.parts]).take(parts)))
    columns.append(("row", positions - np.take(numbering.starts, parts) + 1))
    for keys in (chunk.ids, chunk.by, chunk.cluster):
        columns += zip(keys.schema.names, keys.columns, strict=True) if keys else ()
    for pick, array in (
        (layout.truth, chunk.truth),
        (layout.models[0].proba, chunk.probas[0]),
        *((pick, chunk.per_row[role]) for role, pick in layout.per_row.items()),
    ):
        if pick and pick.width == 1 and not pick.tokens:
            if isinstance(array, np.ndarray) and array.dtype.kind != "f":
                array = array.astype(np.float64)  # Other chunks may have floats.
            columns.append(
                (pick.names[0], array.dictionary_decode() if isinstance(array, pa.DictionaryArray) else array)
            )
    named: dict[str, Any] = {}
    for name, array in columns:
        while name in named or name == "loss":
            name += "_"
        named[name] = array
    return pa.record_batch({**named, "loss": pa.array(losses, from_pandas=True)})
