"""The first rows of a table, from which its columns are worked out."""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from logloss.data.buffers import nulls, values
from logloss.sources.files.arrays import from_texts, is_among, with_nulls
from logloss.sources.files.numbers import NO_LABEL, parse_numbers, trimmed
from logloss.sources.files.part import Part
from logloss.sources.tables.cells import TEXT, CellReader, decoded
from logloss.sources.tables.lists import MISSING, flatten, item_type
from logloss.sources.tables.records import labels_in_records, score_type
from logloss.sources.tables.texts import as_keys, as_text

FEWEST_ROWS = 20
MOST_ROWS = 1000
MOST_CELLS = 50_000
_FEWEST_TELLING_ROWS = 8  # Parts of a table may share fewer distinct first rows by chance.
_MOST_BYTES = 1 << 20  # A sample of bytes that is larger holds pictures or the like, not labels.


@dataclass(frozen=True, eq=False)
class Column:
    """The first cells of one column.

    Attributes:
        name: The column's name.
        texts: The cells as trimmed text, without the missing ones.
        numbers: One for each row. It is NaN unless the cell holds a number.
        shape: That of a cell, if it is a stored array. The texts then show only its first numbers.
    """

    name: str
    texts: list[str]
    numbers: NDArray[np.float64]
    shape: tuple[int, ...] = ()

    @functools.cached_property
    def labels(self) -> list[str]:
        """The distinct values, the commonest first."""
        return [text for text, _ in Counter(self.texts).most_common()]

    @functools.cached_property
    def known(self) -> NDArray[np.float64]:
        return self.numbers[~np.isnan(self.numbers)]

    @property
    def is_numeric(self) -> bool:
        """A few bad cells do not change what a column is; they get a message of their own later."""
        return len(self.known) > 0 and 2 * len(self.known) >= len(self.texts)

    @property
    def has_fractions(self) -> bool:
        return self.is_numeric and bool((self.known != np.round(self.known)).any())

    @property
    def is_in_unit_range(self) -> bool:
        return self.is_numeric and bool(((self.known >= -1e-6) & (self.known <= 1 + 1e-6)).mean() >= 0.9)

    @functools.cached_property
    def _first_list(self) -> NDArray[np.float64] | None:
        """The numbers in the first cell, if it holds a list of them."""
        if not self.texts or self.texts[0][0] + self.texts[0][-1] not in ("[]", "()"):
            return None
        numbers = parse_numbers(flatten(from_texts(self.texts[:1]))[0], lambda: ".", truth_words=True)
        return None if numbers.null_count or np.isnan(values(numbers)).all() else values(numbers)

    @property
    def list_width(self) -> int | None:
        """How many numbers the cells hold, if they are lists."""
        if self.shape or self.list_labels:
            return len(self.list_labels) if self.list_labels else math.prod(self.shape)
        return None if self._first_list is None else len(self._first_list)

    @functools.cached_property
    def list_labels(self) -> tuple[str, ...] | None:
        """The classes in the first cell, if it lists each with its score."""
        return labels_in_records(self.texts[0]) if self.texts else None

    @property
    def lists_fractions(self) -> bool:
        """Whether the first list's numbers are all in [0, 1], and are not booleans."""
        if self.list_labels:
            return len(self.list_labels) > 1
        if self._first_list is None or not any(map(str.isdigit, self.texts[0])):
            return False
        return not ((self._first_list < 0) | (self._first_list > 1 + 1e-6)).any()


Sample = dict[str, Column]


def sample_size(width: int) -> int:
    return max(FEWEST_ROWS, min(MOST_ROWS, MOST_CELLS // width))


def sample_columns(names: Sequence[str], columns: Sequence[pa.Array], part: Part, na: Sequence[str]) -> Sample:
    """The first rows of a part's columns, all read as text. They are parsed together, as a table may have thousands."""
    if not names:
        return {}
    rows = len(columns[0])
    cells = trimmed(as_text(pa.concat_arrays([_as_text(column) for column in columns]), "replace"))
    numbers = CellReader(part, na).numbers(cells)
    known = np.where(nulls(numbers), np.nan, values(numbers)).reshape(-1, rows)
    texts = with_nulls(cells, is_among(cells, [*NO_LABEL, *na])).to_pylist()
    shapes = {part.names[column]: shape for column, shape in part.shapes.items()}
    return {
        name: Column(
            name, list(filter(None, texts[index * rows : (index + 1) * rows])), known[index], shapes.get(name, ())
        )
        for index, name in enumerate(names)
    }


def _as_text(column: pa.Array) -> pa.Array:
    if column.type == TEXT:
        return column
    if score_type(column.type) or score_type(item_type(column.type) or TEXT):
        return pa.concat_arrays([first := as_text(column[:FEWEST_ROWS]), pa.nulls(len(column) - len(first), TEXT)])
    if item_type(column.type) is not None:  # A list may hold a whole vocabulary, and a few rows show its width.
        items, lengths = flatten(column[:FEWEST_ROWS])
        words = iter(as_text(items, "replace").to_pylist() if not pa.types.is_nested(items.type) else ())
        lists = [None if n == MISSING else f"[{', '.join(w or 'null' for w in islice(words, n))}]" for n in lengths]
        return from_texts(lists + [None] * (len(column) - len(lists)))
    if pa.types.is_nested((column := decoded(column)).type) or column.nbytes > _MOST_BYTES:
        return pa.nulls(len(column), TEXT)
    return as_text(column, "replace")


def longer(first: Sample, second: Sample) -> Sample:
    """The first sample, followed by the second if the first is short."""
    if not first or not second:
        return first or second
    if rows_in(first) >= sample_size(len(first)):
        return first
    return {
        name: replace(
            column, texts=column.texts + second[name].texts, numbers=np.append(column.numbers, second[name].numbers)
        )
        for name, column in first.items()
    }


def rows_in(sample: Sample) -> int:
    return len(next(iter(sample.values())).numbers) if sample else 0


def fingerprint(sample: Sample) -> int | None:
    """A hash that the same rows have in any format, or None if they are too few or too alike to tell anything."""
    numbers = np.nan_to_num([column.numbers for column in sample.values()], nan=np.inf).T
    if len({row.tobytes() for row in numbers}) < _FEWEST_TELLING_ROWS:
        return None
    words = [text for column in sample.values() if not column.is_numeric for text in column.texts]
    return hash((numbers.tobytes(), *as_keys(from_texts(words)).to_pylist()))
