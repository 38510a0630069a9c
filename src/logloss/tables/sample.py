"""The first rows of a source, from which its columns are worked out."""

import functools
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from logloss.files.database import Database
from logloss.files.source import TEXT, Source
from logloss.tables.arrays import nulls, values
from logloss.tables.cells import NO_LABEL, Cells, is_list

FEWEST_ROWS = 20
MOST_ROWS = 1000
MOST_CELLS = 50_000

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
        if self.texts and self.texts[0][0] in "[(" and _LIST.fullmatch(self.texts[0]):
            return len(re.split(r"[\s,;]+", self.texts[0].strip("[]() \n")))
        return None


def _as_text(cell: str, sql_type: str) -> str:
    """A list may hold a whole vocabulary, and a few rows show its width."""
    only_first = f"CASE WHEN row_number() OVER () <= {FEWEST_ROWS} THEN {cell}::{TEXT} END"
    return only_first if is_list(sql_type) else f"{cell}::{TEXT}"


def sample_size(width: int) -> int:
    return max(FEWEST_ROWS, min(MOST_ROWS, MOST_CELLS // width))


def sample_columns(relation: str, cells: Cells, database: Database) -> list[Column]:
    """Empty if there are no rows."""
    source = cells.source
    width = len(source.names)
    most = sample_size(width)
    row = ", ".join(_as_text(Source.column(index), sql_type) for index, sql_type in enumerate(source.types))
    # One long column keeps the query small however wide the source is.
    query = (
        f"SELECT cell, {cells.number_in('cell')} FROM"
        f" (SELECT unnest([{row}]) AS cell FROM (FROM {relation} LIMIT {most}))"
    )
    with source.reading():
        batches = list(database.batches(query, most * width))
    texts = [(text or "").strip() for batch in batches for text in batch[0].to_pylist()]
    if not texts or (source.has_blank_rows and not any(texts) and len(texts) < most * width):
        return []
    numbers = np.concatenate([np.where(nulls(batch[1]), np.nan, values(batch[1])) for batch in batches])
    missing = {*NO_LABEL, *cells.na}
    return [
        Column(name, [t for t in texts[index::width] if t.lower() not in missing], numbers[index::width])
        for index, name in enumerate(source.names)
    ]
