"""Columns in which each cell holds a list: Arrow's lists, Spark ML's vectors, and lists written as text."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from logloss.data.buffers import nulls, values
from logloss.sources.files.arrays import from_numpy, is_among
from logloss.sources.files.numbers import NO_NUMBER, SPACES, trimmed
from logloss.sources.files.part import MOST_COLUMNS
from logloss.sources.tables.texts import as_text

MISSING = -1  # This stands for the length of a list that is not there.
_DENSE = 1  # Spark has this in the `type` field of a dense vector.


def item_type(kind: pa.DataType) -> pa.DataType | None:
    """The type of a stored list's items, or None if this is no type of lists."""
    if pa.types.is_struct(kind) and kind.names == ["type", "size", "indices", "values"]:
        return pa.float64()
    return kind.value_type if hasattr(kind, "value_field") and not pa.types.is_map(kind) else None


def flatten(column: pa.Array, na: tuple[str, ...] = ()) -> tuple[pa.Array, NDArray[Any]]:
    """The items of all the lists end to end, and each list's length."""
    if item_type(column.type) is None:
        texts = trimmed(as_text(column))
        is_missing = nulls(texts) | is_among(texts, NO_NUMBER + na)
        # NumPy prints lists with no commas.
        spaced = pc.replace_substring(pc.replace_substring(texts.filter(from_numpy(~is_missing)), ",", " "), ";", " ")
        items, found = flatten(pc.ascii_split_whitespace(pc.utf8_trim(spaced, "[]()" + SPACES)))
        lengths = np.full(len(column), MISSING)
        lengths[~is_missing] = found
        return items, lengths
    if pa.types.is_struct(column.type):
        return _fill_vectors(column)
    return pc.list_flatten(column), np.where(nulls(column), MISSING, values(pc.list_value_length(column)))


def _fill_vectors(vectors: pa.Array) -> tuple[pa.Array, NDArray[Any]]:
    """A sparse vector is filled out with zeros, unless it is too wide to be probabilities."""
    kinds, sizes, indices, stored = vectors.flatten()
    numbers, counts = flatten(stored)
    is_sparse = (values(kinds) != _DENSE) & ~nulls(vectors)
    if not is_sparse.any():
        return numbers, counts
    lengths = np.where(is_sparse, np.where(values(sizes) <= MOST_COLUMNS, values(sizes), MISSING), counts)
    counts, room = np.maximum(counts, 0), np.maximum(lengths, 0)
    row = np.repeat(np.arange(len(vectors)), counts)
    places = np.arange(len(row)) - (np.cumsum(counts) - counts)[row]
    places[is_sparse[row]] = values(flatten(indices.filter(from_numpy(is_sparse)))[0])
    filled, is_kept = np.zeros(room.sum()), places < room[row]
    filled[((np.cumsum(room) - room)[row] + places)[is_kept]] = values(numbers)[is_kept]
    return from_numpy(filled), lengths
