"""Where the rows of delimited text begin and end.

Arrow's parser is lenient with quotes: a stray one swallows rows without a word. So it gets a block only if
`has_plain_quotes` vouches for it, and otherwise the lines that `split_rows` has made of it.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from logloss.sources.files.dialect import Dialect, fits
from logloss.sources.files.numbers import NO_NUMBER, SPACES, is_number
from logloss.sources.files.part import LONGEST_LINE

_OFTEN_UNQUOTED = "\t|"  # Files with these separators are often written with no quoting at all.
_QUOTE_QUOTES = 'Put quotes around a cell that holds a quote, and write that one as "".'


@dataclass
class BadRow(Exception):
    """A row that cannot be read, which starts `offset` bytes into its block."""

    offset: int
    problem: str
    fix: str


@dataclass
class OpenRow(Exception):
    """The block ends within quotes, in a row that starts `offset` bytes into it."""

    offset: int


def has_plain_quotes(data: bytes, dialect: Dialect, width: int) -> bool:
    """Whether quotes only wrap whole cells, all are closed, and none may have swallowed a row."""
    if b'"' not in data:
        return True
    codes = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    if dialect.escape != '"':
        quotes = quotes[codes[quotes - 1] != ord(dialect.escape)]
    is_edge = np.zeros(256, np.bool_)
    is_edge[list(f'{dialect.separator}\r\n"'.encode())] = True  # A doubled quote closes the cell and opens it again.
    if len(quotes) % 2 or not (is_edge[codes[quotes[::2] - 1]].all() and is_edge[codes[quotes[1::2] + 1]].all()):
        return False
    is_end = codes == ord("\n")
    if b"\r" in data:
        is_end |= codes == ord("\r")
    # The parity of the quotes between line ends tells which of them end a row.
    ends = np.flatnonzero(is_end)
    rows = np.flatnonzero(np.searchsorted(quotes, ends) % 2 == 0)
    tall = np.flatnonzero(np.diff(rows) > 1)
    spans = zip(ends[rows[tall]].tolist(), ends[rows[tall + 1]].tolist(), strict=True)
    return not any(b - a > LONGEST_LINE or _swallows_rows(_lines(data[a:b]), dialect, width) for a, b in spans)


def _lines(data: bytes) -> list[str]:
    """Latin-1 gives each byte a character, so offsets hold and any text comes back as it was."""
    return [line.decode("latin-1") for line in data.splitlines(keepends=True)]


def _swallows_rows(lines: Sequence[str], dialect: Dialect, width: int) -> bool:
    """Whether most of the lines that quotes make one row would each be a row, with numbers where it has numbers."""
    wide = [line for line in lines if line.count(dialect.separator) >= width - 1]
    if len(wide) < 2:
        return False
    whole = next(dialect.records(lines)).cells
    numeric = [column for column, cell in enumerate(whole[:width]) if is_number(cell)]
    fractional = [column for column in numeric if not whole[column].isdigit()]

    def is_row(line: str) -> bool:
        cells = [cell.strip(SPACES + '"') for cell in line.split(dialect.separator)]
        if not fits(cells, width) or not all(is_number(cells[i]) or cells[i].lower() in NO_NUMBER for i in numeric):
            return False
        return not (fractional and all(re.fullmatch("[2-9]|[0-9]{2,}", cells[i]) for i in fractional))  # 2, 3, 4

    rows = sum(map(is_row, wide))
    return rows >= 2 and 2 * rows > sum(not line.isspace() for line in lines)


def split_rows(data: bytes, dialect: Dialect, width: int, is_last: bool) -> Iterator[tuple[int, list[str]]]:
    """The offset and the cells, in Latin-1, of each row that is not blank."""
    lines, index, offset = _lines(data), 0, 0
    while index < len(lines):
        line = lines[index]
        if '"' in line:
            cells, height = _quoted_row(lines, index, offset, dialect, width, is_last)
        else:
            cells, height = line.rstrip("\r\n").split(dialect.separator), 1
        if dialect.separator == " " and len(cells) != width:
            cells = list(filter(None, cells))  # The columns are lined up with spaces.
        if width == 1 or not _is_blank(cells):
            if len(cells) < width or (len(cells) > width and not _is_blank(cells[width:])):
                shown = dialect.separator.join(cells).encode("latin-1").decode(errors="replace")
                raise BadRow(
                    offset,
                    f"{shown[:80]!r} has {len(cells)} cell{'s' * (len(cells) > 1)}, where rows have {width}.",
                    "Delete the line if it is a note or a total; put quotes around a value that holds the separator.",
                )
            yield offset, cells[:width]
        offset += len(line) if height == 1 else sum(map(len, lines[index : index + height]))
        index += height


def _is_blank(cells: Sequence[str]) -> bool:
    text = "".join(cells)
    return not (text if text.isascii() else text.encode("latin-1").decode(errors="replace")).strip(SPACES)


def _quoted_row(
    lines: Sequence[str], index: int, offset: int, dialect: Dialect, width: int, is_last: bool
) -> tuple[list[str], int]:
    """The cells of the row that starts at this line, and how many lines it takes."""
    padding = re.compile(rf'(?<=[^"\\]") +(?={re.escape(dialect.separator)}|[\r\n]|$)')
    is_exhausted = False

    def following() -> Iterator[str]:
        nonlocal is_exhausted
        room = LONGEST_LINE
        for position in range(index, len(lines)):
            if (room := room - len(lines[position])) < 0:
                return
            yield padding.sub("", lines[position])
        is_exhausted = True

    reader = dialect.reader(following(), strict=True)
    bare = [_unwrapped(cell, dialect) for cell in lines[index].rstrip("\r\n").split(dialect.separator)]
    may_be_bare = dialect.separator in _OFTEN_UNQUOTED
    try:
        cells = next(reader)
    except csv.Error:
        if is_exhausted and not is_last:
            raise OpenRow(offset) from None
        problem = "A quote is never closed, or has text after it."
        may_be_bare |= reader.line_num == 1 and not is_exhausted  # Text after a quote loses no row.
    else:
        spans = reader.line_num > 1
        if not (spans and _swallows_rows(lines[index : index + reader.line_num], dialect, width)):
            is_better_bare = may_be_bare and len(cells) < width and fits(bare, width)
            return (bare, 1) if is_better_bare else (cells, reader.line_num)
        problem = f"Quotes make one row of {reader.line_num:,} lines that look like rows of their own."
    if may_be_bare and fits([cell.strip() for cell in bare], width):
        return bare, 1
    raise BadRow(offset, problem, f"{_QUOTE_QUOTES} If the text does span lines, save the table as Parquet.")


def _unwrapped(cell: str, dialect: Dialect) -> str:
    text = cell.strip(" ")
    return text[1:-1].replace(dialect.escape + '"', '"') if len(text) > 1 and text[0] == text[-1] == '"' else cell
