"""Tell the summary rows that people add below a table from its data."""

import itertools
import re
from collections.abc import Sequence

from logloss.sources.files.dialect import Outline

_LAST_ROWS = 8
_SURE = re.compile(
    r"(grand |sub ?)?(totals?|sum|average|avg|mean|median|std|stdev|overall"
    r"|summe|gesamt|mittelwert|moyenne|promedio|合计|合計|总计|平均)\W*",
    re.IGNORECASE,
)
_UNSURE = re.compile(r"(all|sd|min|max|count)\W*", re.IGNORECASE)  # these may be a name or a class too

Row = list[str]


def find_totals(outline: Outline, tail: Sequence[bytes]) -> tuple[int, str] | None:
    """The column and the text that mark one of the last rows as a summary, and that no other row is seen to have."""
    lines = (line.decode(errors="replace") for line in tail)
    ending = [record.cells for record in outline.dialect.records(lines) if record.filled]
    last = ending[-_LAST_ROWS:]
    seen = [*(record.cells for record in outline.body if record.cells not in last), *ending]
    closing = list(itertools.takewhile(_opens_with_word, reversed(last)))
    for back, row in enumerate(reversed(last), 1):
        (column, word), above = _opening(row), seen[:-back]
        if column >= outline.width or not _opens_with_word(row) or _cells(seen, column).count(word) > 1:
            continue
        under_numbers = all(re.fullmatch(r"[-\d.,]+", cell) for cell in _cells(above, column))
        is_closing = back <= len(closing) and (_SURE.fullmatch(word) or len(closing) > 1 or _mean_of_flags(row, above))
        if under_numbers or is_closing:
            return column, word
    if seen[1:] and last and not last[-1][0] and all(_cells(seen[:-1], 0)):  # formulas below the columns, unlabelled
        return _mean_of_flags(last[-1][: outline.width], seen[:-1])
    return None


def _cells(rows: Sequence[Row], column: int) -> list[str]:
    return [row[column] if column < len(row) else "" for row in rows]


def _opening(row: Row) -> tuple[int, str]:
    return next((column, cell) for column, cell in enumerate(row) if cell)


def _opens_with_word(row: Row) -> bool:
    return any(words.fullmatch(_opening(row)[1]) for words in (_SURE, _UNSURE))


def _mean_of_flags(row: Row, above: Sequence[Row]) -> tuple[int, str] | None:
    """A fraction below a column of 0 and 1."""
    fractions = ((column, cell) for column, cell in enumerate(row) if re.fullmatch(r"0?[.,]\d+", cell))
    return next(((column, cell) for column, cell in fractions if set(_cells(above, column)) == {"0", "1"}), None)
