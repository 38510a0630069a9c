"""Find the separator and the header of a delimited file from its first lines.

Libraries' own detection is not used because it drops rows without a word. DuckDB's takes `#N/A,0.2` for a comment, and
the first rows for a title if later ones have more cells.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from logloss.sources.files.numbers import SPACES, is_number
from logloss.sources.files.part import LONGEST_LINE

SEPARATORS = "\t;|,"  # A tie goes to the one least likely to be part of a value.
MOST_TITLE_ROWS = 50

# The first kind of number is hardly a column's name, and the second is none where all its neighbours are numbers too.
_BELOW_ONE = re.compile(r"[-+]?(0?[.,][0-9]*[1-9]|[0-9][.,][0-9]*[eE]-)")
_MEASURED = re.compile(r".*([.,][0-9]*[1-9]|[eE][-+]?[0-9])")
_NOT_A_NAME = re.compile(r"#.*|na|n/a|nan|null|none|true|false|yes|no", re.IGNORECASE)


def fits(cells: Sequence[str], width: int) -> bool:
    """Whether these trimmed cells are a row. Separators after the last cell do no harm."""
    return len(cells) >= width and not any(cells[width:])


class TextRow(NamedTuple):
    """The trimmed cells on the lines from `line` to `last_line`, which count from 1."""

    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def may_head_index(self) -> bool:
        """Whether only the first cell is empty, as it is above a pandas index."""
        return not self.cells[0] and all(self.cells[1:])

    @property
    def has_number(self) -> bool:
        return any(map(is_number, self.cells))


@dataclass(frozen=True)
class Dialect:
    """What lies between cells, and what comes before a quote within quotes."""

    separator: str
    escape: str = '"'

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        csv.field_size_limit(max(csv.field_size_limit(), 8 * LONGEST_LINE))
        escape = None if self.escape == '"' else self.escape
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, escapechar=escape, strict=strict)

    def records(self, lines: Iterable[str]) -> Iterator[TextRow]:
        reader, start = self.reader(lines), 1
        for cells in reader:
            yield TextRow(start, reader.line_num, [cell.strip(SPACES) for cell in cells])
            start = reader.line_num + 1


@dataclass(frozen=True)
class Outline:
    """How the first lines read in one dialect."""

    dialect: Dialect
    titles: Sequence[TextRow]
    header: TextRow
    body: Sequence[TextRow]
    width: int

    @property
    def names(self) -> tuple[str, ...]:
        return ("",) * (self.width - len(self.header.cells)) + tuple(self.header.cells[: self.width])

    @property
    def fit(self) -> int:
        """Rows that fit the header, less rows that do not."""
        return sum(1 if fits(record.cells, self.width) else -1 for record in self.body)

    @property
    def lacks_header(self) -> bool:
        numbers = list(filter(is_number, cells := self.header.cells))
        is_row = len(numbers) == len(cells) and (any(map(_MEASURED.match, cells)) or cells in (["0.0"], ["1.0"]))
        return is_row or any(map(_BELOW_ONE.match, numbers))

    @property
    def usual_cells(self) -> int:
        """How many cells most rows have, with the empty ones after the last column."""
        lengths = Counter(len(record.cells) for record in self.body)
        return max([self.width, *(length for length, _ in lengths.most_common(1))])


def find_outline(lines: Sequence[str], dialect: Dialect | None = None) -> Outline | None:
    """The reading under which most rows fit a header; None if the lines are blank."""
    if dialect and (outline := _outline(dialect, lines)):
        return outline
    text = "".join(lines)
    escape = "\\" if re.search(r'\\"[^"\r\n\t;|,]', text) else '"'  # Spark escapes with a backslash.

    def outlines(separators: str) -> list[Outline]:
        found = (_outline(Dialect(separator, escape), lines) for separator in separators if separator in text)
        return [outline for outline in found if outline]

    if candidates := outlines(SEPARATORS) or [outline for outline in outlines(" ") if outline.fit > 0]:
        return max(candidates, key=lambda outline: (not outline.lacks_header, outline.fit))
    one_column = [record for record in Dialect(",", escape).records(lines) if record.filled]
    return Outline(Dialect(",", escape), [], one_column[0], one_column[1:], 1) if one_column else None


def _outline(dialect: Dialect, lines: Sequence[str]) -> Outline | None:
    records = [record for record in dialect.records(lines) if record.filled]
    several = [record for record in records if len(record.cells) > 1]
    if not several:
        return None
    width = Counter(len(record.cells) for record in several).most_common(1)[0][0]
    in_use = len({index for record in several for index, cell in enumerate(record.cells[:width]) if cell})
    wide = [
        index
        for index, record in enumerate(records[:MOST_TITLE_ROWS])
        if len(record.cells) >= width - 1 and record.filled + record.may_head_index > max(1, in_use // 2)
    ]
    for turn, index in enumerate(wide):
        header, body = records[index], records[index + 1 :]
        # A title can be as wide as the table. It takes a sign of a title, and a better header, to pass over a row.
        like_title = header.has_number or header.filled != width or (body and body[0].line > header.last_line + 1)
        rivals = wide[turn + 1 :] if header.filled > width else wide[turn + 1 : turn + 2]
        if not (like_title and any(_is_row_of_names(records[rival], records[rival + 1 :]) for rival in rivals)):
            return Outline(dialect, records[:index], header, body, _width(header, body, width))
    return None


def _is_row_of_names(record: TextRow, below: Sequence[TextRow]) -> bool:
    names = [cell for cell in record.cells if cell]
    if record.has_number or any(map(_NOT_A_NAME.fullmatch, names)) or len(set(names)) < len(names):
        return False
    return bool(below) and below[0].has_number and not any(set(names) & set(row.cells) for row in below)


def _width(header: TextRow, body: Sequence[TextRow], usual: int) -> int:
    """As many columns as names, and one more for R's row names, above which it writes nothing."""
    named = max(index for index, cell in enumerate(header.cells) if cell) + 1
    if usual != len(header.cells) + 1 or not any(any(row.cells[usual - 1 :]) for row in body):
        return max(named, min(len(header.cells), usual))
    has_row_names = len({row.cells[0] for row in body}) == len(body) and all(len(row.cells) == usual for row in body)
    return usual if has_row_names else len(header.cells)
