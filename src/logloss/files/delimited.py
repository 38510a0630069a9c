"""CSV, TSV and their relatives."""

import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import duckdb

from logloss.errors import InputError
from logloss.files.database import Database, literal
from logloss.files.dialect import Dialect, Outline, Record, find_outline
from logloss.files.header import Names
from logloss.files.paths import File
from logloss.files.source import LONGEST_LINE, NAME_THE_ENCODING, NOT_UTF8, TEXT, Source, reading
from logloss.files.text import first_lines, is_untidy, last_lines, open_text, tidy_copy

HEAD_LINES = 200

_TOTALS = re.compile(
    r"(grand |sub ?)?(totals?|sum|average|avg|mean|overall|all|median|sd|std|stdev|min|max|count"
    r"|summe|gesamt|mittelwert|moyenne|promedio|合计|合計|总计|平均)\W*",
    re.IGNORECASE,
)
_COMMON_WORDS = re.compile("all|sd|min|max|count", re.IGNORECASE)  # these may be a name or a class too
_SUMMARY_ROWS = 8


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
    relation = _relation(file, outline)
    if outline.dialect.separator in "\t|" and _has_free_text(outline):
        # Such files are often written without quoting, and one quote in a text would swallow the rows up to the next.
        bare = replace(outline, dialect=replace(outline.dialect, quoted=False))
        with contextlib.suppress(duckdb.InvalidInputException):  # some cell does hold a separator or a line end
            database.rows(f"SELECT count(c{outline.width - 1}) FROM {_relation(file, bare)}")
            outline, relation = bare, _relation(file, bare)
    rows = _Rows(file, outline, line_word)
    return Source(
        file.name,
        relation,
        Names(outline.names),
        (TEXT,) * outline.width,
        locate=rows.locate,
        explain=rows.explain,
        decimal_mark=outline.decimal_mark,
        has_blank_rows=outline.width > 1,
        title_lines=len(outline.titles),
        totals=_totals(outline, tail),
    )


def _relation(file: File, outline: Outline) -> str:
    dialect, names = outline.dialect, [f"c{index}" for index in range(outline.width)]
    columns = ", ".join(f"{name}: '{TEXT}'" for name in names)
    quote, escape = ('"', dialect.escape) if dialect.quoted else ("", "")
    read = (
        f"read_csv({file.sql}, {file.sql_options}, auto_detect = false, columns = {{{columns}}}, header = false,"
        f" skip = {outline.header.last_line}, delim = {literal(dialect.separator)}, quote = {literal(quote)},"
        f" escape = {literal(escape)}, strict_mode = true, max_line_size = {LONGEST_LINE})"
    )
    if dialect.quoted:
        return read
    inner = literal(dialect.escape + '"')
    cells = (f"""if({c} LIKE '"%"', nullif(replace({c}[2:-2], {inner}, '"'), ''), {c}) AS {c}""" for c in names)
    return f"(SELECT {', '.join(cells)} FROM {read})"


def _has_free_text(outline: Outline) -> bool:
    return any(" " in cell or '"' in cell for record in outline.body for cell in record.cells)


def _has_odd_quotes(header: str, dialect: Dialect) -> bool:
    """When DuckDB skips a line with a stray quote, it skips rows up to the next quote as well."""
    cells = header.strip("\r\n").split(dialect.separator)
    return not all(re.fullmatch(r'[^"\r\n]*|"[^"\r\n\\]*"', cell) for cell in cells)


def _totals(outline: Outline, tail: Sequence[bytes]) -> tuple[int, str] | None:
    """The column and the text that mark one of the last rows as a summary, and that no other row is seen to have.

    That is a word such as Total at its start or, if it starts with a gap, a fraction below a column of 0 and 1.
    """
    lines = (line.decode(errors="replace") for line in tail)
    ending = [record.cells for record in outline.dialect.records(lines) if record.filled]
    seen = [*(record.cells for record in outline.body if record.cells not in ending[-_SUMMARY_ROWS:]), *ending]
    for back, cells in enumerate(reversed(ending[-_SUMMARY_ROWS:]), 1):
        others, above = [row for row in seen if row is not cells], seen[:-back]
        first, word = next((index, cell) for index, cell in enumerate(cells) if cell)
        if first < outline.width and _TOTALS.fullmatch(word) and not any(row[first:][:1] == [word] for row in others):
            is_among_numbers = all(re.fullmatch(r"[-\d.,]*", "".join(row[first:][:1])) for row in above)
            if is_among_numbers or (back == 1 and not _COMMON_WORDS.fullmatch(word)):
                return first, word
        if first and above and all(row[0] for row in above):
            for column, cell in enumerate(cells[: outline.width]):
                if re.fullmatch(r"0?[.,]\d+", cell) and all(row[column:][:1] in (["0"], ["1"]) for row in above):
                    return column, cell
    return None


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
