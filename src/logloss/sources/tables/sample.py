"""The first rows of a source, from which its columns are worked out."""

import functools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from logloss.sources.files.database import Database, literals
from logloss.sources.files.source import TEXT, Source
from logloss.sources.tables.cells import NO_LABEL, Cells, is_list, is_numeric

FEWEST_ROWS = 20
MOST_ROWS = 1000
MOST_CELLS = 50_000

_PLAIN = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_DOUBTFUL = re.compile(r"[^\w\[(]*(\d[\d\s.,'_]*(e[-+\u2212]?\d+)?|inf|infinity)\W*", re.IGNORECASE)
_LIST = re.compile(r"[\[(]([-+\d.eE\s,;]|nan|null|inf)*\d([-+\d.eE\s,;]|nan|null|inf)*[\])]", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    texts: list[str]  # without the missing ones
    numbers: NDArray[np.float64]  # one for each row; NaN unless the cell holds a number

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
    def list_width(self) -> int | None:
        """How many numbers the cells hold, if they are lists."""
        if (
            self.texts
            and self.texts[0][0] in "[("
            and _LIST.fullmatch(self.texts[0])
            and self.texts[0][0] + self.texts[0][-1] in ("[]", "()")
        ):
            return len(re.split(r"[\s,;]+", self.texts[0].strip("[]() \n")))
        return None

    @property
    def lists_fractions(self) -> bool:
        """Whether the first list's numbers are all in [0, 1]."""
        return all(0 <= float(number[0]) <= 1 + 1e-6 for number in _PLAIN.finditer(self.texts[0]))


def sample_size(width: int) -> int:
    return max(FEWEST_ROWS, min(MOST_ROWS, MOST_CELLS // width))


def sample_columns(relation: str | None, cells: Cells, database: Database) -> list[Column]:
    """Of a relation or, with None, of the source's table in memory. Empty if there are no rows."""
    source = cells.source
    most = sample_size(len(source.names))
    with source.reading():
        found = (relation is None and _in_memory(source, most)) or _by_query(relation, source, most, database)
    columns = [[(text or "").strip() for text in column] for column in found]
    rows = len(columns[0]) if columns else 0
    if not rows or (source.has_blank_rows and rows < most and not any(map(any, columns))):
        return []
    missing = {*NO_LABEL, *cells.na}
    numbers = _numbers({text for column in columns for text in column}, cells, database)
    return [
        Column(name, [t for t in texts if t.lower() not in missing], np.array([numbers[text] for text in texts]))
        for name, texts in zip(source.names, columns, strict=True)
    ]


def _in_memory(source: Source, most: int) -> list[Sequence[str | None]] | None:
    """None unless all columns are numbers or text. Opening DuckDB takes longer than scoring a small table."""
    if source.arrow is None or not all(is_numeric(kind) or kind == TEXT for kind in source.types):
        return None
    return [column.cast(pa.large_string()).to_pylist() for column in source.arrow.slice(0, most).columns]


def _by_query(relation: str | None, source: Source, most: int, database: Database) -> list[Sequence[str | None]]:
    def as_text(index: int, sql_type: str) -> str:
        """A list may hold a whole vocabulary, and a few rows show its width."""
        text = Source.column(index) + f"::{TEXT}" * (sql_type != TEXT)
        return f"CASE WHEN row_number() OVER () <= {FEWEST_ROWS} THEN {text} END" if is_list(sql_type) else text

    row = ", ".join(as_text(index, sql_type) for index, sql_type in enumerate(source.types))
    return list(zip(*database.rows(f"SELECT {row} FROM (FROM {relation or source.sql} LIMIT {most})"), strict=True))


def _numbers(texts: set[str], cells: Cells, database: Database) -> dict[str, float]:
    """NaN for what is no number. Only doubtful cells need the full rules, whose SQL is slow to prepare."""
    numbers, doubtful, may_be_plain = dict.fromkeys(texts, math.nan), [], cells.may_be_plain
    for text in texts:
        if may_be_plain and _PLAIN.fullmatch(text):
            numbers[text] = float(text)
        elif _DOUBTFUL.fullmatch(text):
            doubtful.append(text)
    if doubtful:
        number = f"coalesce({cells.number_in('cell')}, 'nan')"
        numbers.update(database.rows(f"SELECT cell, {number} FROM unnest([{literals(doubtful)}]) AS _(cell)"))
    return numbers
