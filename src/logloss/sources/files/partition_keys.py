"""Folders such as `day=2024-01-01` as columns, as Hive, Spark, pandas, Polars, DuckDB and Dask write them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from logloss.sources.files.arrays import from_numpy, from_texts
from logloss.sources.files.numbers import DecimalMark
from logloss.sources.files.part import Hints, Part, StoredRows

_KEY = re.compile(r"(?<![^/\\])([^/\\=?]+)=([^/\\]*)(?=[/\\])")
_NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "NULL")


def keys_in(path: str) -> dict[str, str]:
    """The keys that a file's folders give it. A missing value is empty, as it is in a text file."""
    return {unquote(key).strip(): "" if value in _NO_VALUE else unquote(value) for key, value in _KEY.findall(path)}


class KeyedPart(Part):
    """A file, and a column of text for each key that it has no column of its own for."""

    def __init__(self, part: Part, keys: Mapping[str, str]) -> None:
        self.keys = {key: value for key, value in keys.items() if not part.names.positions(key)}
        types = [pa.dictionary(pa.int32(), pa.string())] * len(self.keys)
        super().__init__(part.name, [*part.names, *self.keys], [*part.types, *types])
        self._part, self._values = part, dict(enumerate(self.keys.values(), len(part.names)))
        self.index, self.title_lines, self.shapes = part.index, part.title_lines, part.shapes
        self.epsilons, self.has_order, self.takes_query = part.epsilons, part.has_order, part.takes_query

    def read(self, columns: Sequence[int], size: int, hints: Hints) -> Iterator[StoredRows]:
        own = {column: kind for column, kind in hints.items() if column not in self._values}
        return self._with_keys(columns, self._part.read(self._stored(columns), size, own))

    def head(self, columns: Sequence[int], size: int) -> Iterator[StoredRows]:
        return self._with_keys(columns, self._part.head(self._stored(columns), size))

    def _stored(self, columns: Sequence[int]) -> list[int]:
        return [column for column in columns if column not in self._values] or [0]

    def _with_keys(self, columns: Sequence[int], batches: Iterator[StoredRows]) -> Iterator[StoredRows]:
        for stored, progress in batches:
            found, zeros = iter(stored), from_numpy(np.zeros(len(stored[0]), np.int32))
            arrays = [
                pa.DictionaryArray.from_arrays(zeros, from_texts([self._values[column]]), safe=False)
                if column in self._values
                else next(found)
                for column in columns
            ]
            yield StoredRows(arrays, progress)

    def holds_integers(self, column: int) -> bool:
        return column not in self._values and self._part.holds_integers(column)

    def find_decimal_mark(self) -> DecimalMark:
        return self._part.find_decimal_mark()

    def locate(self, row: int) -> str:
        return self._part.locate(row)
