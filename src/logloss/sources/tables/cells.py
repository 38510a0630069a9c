"""Read a stored column as numbers, dates or keys, by the same rules in every format.

A number is NaN where the cell is missing and null where it holds something else, so one column tells all three apart.
"""

import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logloss.core.errors import InputError
from logloss.data.buffers import nulls, values
from logloss.sources.files.arrays import Mask, from_numpy, from_texts, is_among, matches, with_nulls
from logloss.sources.files.numbers import NO_NUMBER, is_number, parse_numbers, trimmed
from logloss.sources.files.part import Part
from logloss.sources.tables.lists import MISSING, flatten
from logloss.sources.tables.records import flatten_records
from logloss.sources.tables.texts import ISO_DATE, as_keys, as_text

TEXT = pa.string()
CODED_TEXT = pa.dictionary(pa.int32(), TEXT)
FLOAT = pa.float64()
TIME = pa.timestamp("us", "UTC")


def is_numeric(kind: pa.DataType) -> bool:
    """Decimals are not: they go through text, which unlike Arrow's own cast gives the nearest float."""
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind))


def is_dated(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def decoded(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


class CellReader:
    """Reads the columns of one part. `na` holds the user's own words for "missing", in lower case."""

    def __init__(self, part: Part, na: Sequence[str]) -> None:
        self._part, self.place, self.na = part, part.name, tuple(na)

    @functools.cached_property
    def _na_numbers(self) -> list[float]:
        """-999 is missing however it is spelt or stored."""
        texts = from_texts([word for word in self.na if is_number(word)])
        return [number for number in parse_numbers(texts, lambda: ".").to_pylist() if number is not None]

    def _is_na_number(self, numbers: pa.Array) -> Mask:
        stored = values(numbers)
        with np.errstate(over="ignore"):
            return np.isin(stored, np.array(self._na_numbers, stored.dtype if stored.dtype.kind == "f" else None))

    def numbers(self, column: pa.Array, precision: pa.DataType = FLOAT, *, is_truth: bool = False) -> pa.Array:
        if column.type == precision and not column.null_count and not self.na:
            return column
        column = decoded(column)
        if is_numeric(column.type):
            numbers = column if pa.types.is_floating(column.type) else column.cast(FLOAT, safe=False)
            is_missing = nulls(column)
        else:
            texts = as_text(column)
            numbers = parse_numbers(texts, self._part.find_decimal_mark, is_truth)
            is_missing = is_among(trimmed(texts), self.na) if self.na else np.zeros(len(texts), np.bool_)
        if self.na:
            is_missing |= self._is_na_number(numbers) & ~nulls(numbers)
        if is_missing.any():
            numbers = from_numpy(np.where(is_missing, np.nan, values(numbers)), nulls(numbers) & ~is_missing)
        return numbers.cast(precision)

    def truth(self, column: pa.Array, precision: pa.DataType) -> pa.Array:
        """As `numbers`, but integers stay as they are, and yes and no count."""
        is_ready = pa.types.is_integer(column.type) and not column.null_count and not self.na
        return column if is_ready else self.numbers(column, precision, is_truth=True)

    def lists(
        self,
        column: pa.Array,
        precision: pa.DataType,
        width: int,
        labels: Sequence[str] | None = None,
        *,
        is_truth: bool = False,
    ) -> pa.Array:
        """Lists of exactly `width` numbers. A list of another length is read as one of nulls.

        With `labels`, the lists are of records, whose scores are put in that order.
        """
        column = decoded(column)
        items, lengths = flatten_records(column, labels, self.na) if labels else flatten(column, self.na)
        if is_numeric(items.type):
            items = self.numbers(items, precision)
        else:
            items = parse_numbers(as_text(items), lambda: ".", is_truth).cast(precision)
        if (lengths != width).any():
            starts = np.cumsum(np.maximum(lengths, 0)) - np.maximum(lengths, 0)
            places = np.where((lengths == width)[:, None], starts[:, None] + np.arange(width), len(items))
            is_bad = np.repeat((lengths != width) & (lengths != MISSING), width)
            items = pa.concat_arrays([items, from_numpy(np.array([np.nan])).cast(precision)])
            items = items.take(from_numpy(places.ravel(), is_bad))
        return pa.FixedSizeListArray.from_arrays(items, width)

    def dates(self, column: pa.Array) -> tuple[pa.Array, Mask]:
        """Instants in UTC, and where a cell is neither one nor missing. Only ISO 8601 text has one reading."""
        if is_dated((column := decoded(column)).type):
            return column.cast(TIME, safe=False), np.zeros(len(column), np.bool_)
        keys = self.keys(column, TEXT)
        is_date = matches(keys.dictionary, ISO_DATE)
        texts = pc.utf8_slice_codeunits(with_nulls(keys.dictionary, ~is_date), 0, len("2024-01-01 00:00:00.000000"))
        is_other = ~is_date & ~is_among(keys.dictionary, NO_NUMBER)
        dates = texts.cast(pa.timestamp("us")).cast(TIME).take(keys.indices)
        return dates, np.append(is_other, False).take(values(keys.indices), mode="clip") & ~nulls(keys)

    def keys(self, column: pa.Array, shared: pa.DataType) -> pa.Array:
        """Groups or clusters, of the type that all parts share, with text as a dictionary. Missing ones are null."""
        if shared != TEXT:
            return self._numeric_keys(decoded(column), shared)
        coded = column if column.type == CODED_TEXT else as_text(column).dictionary_encode()
        levels = self.ids(coded.dictionary)
        if levels.equals(coded.dictionary) and not levels.null_count:
            return coded
        distinct = levels.dictionary_encode()
        return pa.DictionaryArray.from_arrays(distinct.indices.take(coded.indices), distinct.dictionary)

    def _numeric_keys(self, column: pa.Array, shared: pa.DataType) -> pa.Array:
        if pa.types.is_floating(column.type):
            column = with_nulls(column, np.isnan(values(column)))
        if self.na and is_numeric(column.type) and not pa.types.is_boolean(column.type):
            column = with_nulls(column, self._is_na_number(column))
        try:
            # Through text, 0.1 in float32 is the same key as 0.1 in float64.
            is_narrow = pa.types.is_floating(column.type) and column.type != shared
            return (column.cast(TEXT) if is_narrow else column).cast(shared)
        except pa.ArrowInvalid:
            problem = "A key has more digits than a float holds, and another part of the table stores it as floats."
            raise InputError(problem, "Store it as integers or as text in every part.", place=self.place) from None

    def ids(self, column: pa.Array, errors: str = "strict") -> pa.Array:
        """Keys as plain text. `NA` is a place as often as a gap, so it is missing only if `na` says so."""
        texts = as_text(column, errors)
        if not pa.types.is_integer(column.type):
            texts = with_nulls(keys := as_keys(texts), values(pc.binary_length(keys)) == 0)
        if not self.na:
            return texts
        return with_nulls(texts, is_among(texts, [*self.na, *as_keys(from_texts(self.na)).to_pylist()]))

    def labels(self, column: pa.Array, shared: pa.DataType) -> pa.Array:
        """Text stays as it is, to be looked at later, once for each distinct value."""
        if shared != TEXT:
            return self.keys(column, shared)
        if column.type != CODED_TEXT or column.dictionary.null_count:
            return as_text(column).dictionary_encode()
        return pa.DictionaryArray.from_arrays(column.indices, as_text(column.dictionary), safe=False)
