"""CSV, TSV and their relatives."""

import functools
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from logloss.errors import InputError
from logloss.files.database import Database, literal
from logloss.files.dialect import Dialect, Outline, Record, find_outline
from logloss.files.paths import File
from logloss.files.source import LONGEST_LINE, NAME_THE_ENCODING, NOT_UTF8, TEXT, Source, reading
from logloss.files.text import first_lines, is_untidy, last_lines, open_text, tidy_copy

HEAD_LINES = 200

_TOTALS = re.compile(
    r"(grand |sub ?)?(totals?|sum|average|avg|mean|overall"
    r"|summe|gesamt|mittelwert|moyenne|promedio|合计|合計|总计|平均)\W*",
    re.IGNORECASE,
)


def open_delimited(file: File, database: Database, line_word: str = "line") -> Source:
    head, tail = first_lines(file, HEAD_LINES), last_lines(file)
    if any("\0" in line for line in head):
        raise InputError(NOT_UTF8, NAME_THE_ENCODING, place=file.name)
    outline = find_outline(head)
    if outline is None:
        raise InputError("The file is empty: it has no rows.", place=file.name)
    if outline.lacks_header:
        place = f"{file.name}, {line_word} {outline.header.line}"
        raise InputError(
            "This row holds numbers, and no header is above it.", "Add a row of column names.", place=place
        )
    skipped = outline.header.last_line
    if outline.titles or is_untidy(file, tail) or _has_odd_quotes("".join(head[:skipped]), outline.dialect):
        file = tidy_copy(file, database, blank_first=skipped)
    columns = ", ".join(f"c{index}: '{TEXT}'" for index in range(outline.width))
    rows = _Rows(file, outline, line_word)
    return Source(
        file.name,
        f"read_csv({file.sql}, {file.sql_options}, auto_detect = false, columns = {{{columns}}}, header = false,"
        f" skip = {skipped}, delim = {literal(outline.dialect.separator)}, quote = '\"',"
        f" escape = {literal(outline.dialect.escape)}, strict_mode = true, max_line_size = {LONGEST_LINE})",
        outline.names,
        (TEXT,) * outline.width,
        locate=rows.locate,
        explain=rows.explain,
        decimal_mark=outline.decimal_mark,
        has_blank_rows=outline.width > 1,
        title_lines=len(outline.titles),
        totals=_totals(outline, tail),
    )


def _has_odd_quotes(header: str, dialect: Dialect) -> bool:
    """When DuckDB skips a line with a stray quote, it skips rows up to the next quote as well."""
    cells = header.strip("\r\n").split(dialect.separator)
    return not all(re.fullmatch(r'[^"\r\n]*|"[^"\r\n\\]*"', cell) for cell in cells)


def _totals(outline: Outline, tail: Sequence[bytes]) -> tuple[int, str] | None:
    """A word such as Total that opens the last row, and is not an ordinary value of its column."""
    lines = (line.decode(errors="replace") for line in tail)
    ending = [record for record in outline.dialect.records(lines) if record.filled]
    if not ending:
        return None
    column, word = next((index, cell) for index, cell in enumerate(ending[-1].cells) if cell)
    others = (record.cells[column : column + 1] for record in (*outline.body[:-1], *ending[:-1]))
    return (column, word) if _TOTALS.fullmatch(word) and column < outline.width and [word] not in others else None


class _Rows:
    """Goes through the file again to word an error, since DuckDB counts rows and people count lines."""

    def __init__(self, file: File, outline: Outline, line_word: str) -> None:
        self._file, self._outline, self._line_word = file, outline, line_word
        self.locate = functools.cache(self._locate)

    def _records(self) -> Iterator[Record]:
        with reading(self._file.name), open_text(self._file) as text:
            for record in self._outline.dialect.records(text):
                if record.line > self._outline.header.last_line and (record.cells or self._outline.width == 1):
                    yield record

    def _locate(self, row: int) -> str:
        record = next(islice(self._records(), row, None), None)
        return f"{self._line_word} {record.line}" if record else f"row {row + 1}"

    def explain(self, message: str) -> InputError:
        """Why DuckDB gave up on the file."""
        name, width = self._file.name, self._outline.width
        if line := re.search(r"Line: (\d+).*unterminated quote", message, re.DOTALL):
            problem = "A quote is never closed, or has text after it."
            return InputError(problem, 'Within quotes, write a quote as "".', place=f"{name}, near line {line[1]}")
        record = next((record for record in self._records() if not record.fits(width)), None)
        if record is None or not record.filled:
            problem = "The line ends change partway through, or a line holds only spaces."
            return InputError(problem, 'Naming the encoding, as in encoding="utf-8", has the lines tidied.', place=name)
        shown = self._outline.dialect.separator.join(record.cells)
        return InputError(
            f"{shown[:80]!r} has {len(record.cells)} cell{'s' * (len(record.cells) > 1)}, where rows have {width}.",
            "Delete the line if it is a note or a total; put quotes around a value that holds the separator.",
            place=f"{name}, {self._line_word} {record.line}",
        )
