"""What the cells of a text column look like, which decides how a condition may compare them."""

import enum

import pyarrow as pa

from logloss.sources.files.arrays import is_among, matches
from logloss.sources.files.numbers import NO_NUMBER, NUMBER
from logloss.sources.tables.cells import TEXT, CellReader
from logloss.sources.tables.texts import ISO_DATE

MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
OTHER_DATE = (
    rf"([a-z]+,? )?([0-9]{{1,4}}[-/. ]+([0-9]{{1,2}}|{MONTH})|{MONTH}[-/. ]+[0-9]{{1,2}})"
    r"[-/., ]+[0-9]{1,4}([ T,].*)?"
    rf"|([0-9]{{1,2}}[-/]|{MONTH}[-/. ]+)[0-9]{{4}}|{MONTH}-[0-9]{{2}}"
)


class Content(enum.Enum):
    """Each value is a pattern, and a cell has the first content that fits."""

    CODE = "0[0-9]+"
    INTEGER = "[-+]?[0-9]{1,38}"
    OTHER_NUMBER = NUMBER
    DATE = ISO_DATE
    DATE_IN_ANOTHER_ORDER = OTHER_DATE
    WORD = "(?s:.*)"


def contents_of(cells: CellReader, column: pa.Array) -> set[Content]:
    """Missing cells have none."""
    texts, found = cells.keys(column, TEXT).dictionary, set()
    is_open = ~is_among(texts, NO_NUMBER)
    for content in Content:
        if is_open.any() and (fits := is_open & matches(texts, content.value)).any():
            found.add(content)
            is_open &= ~fits
    return found
