"""CSV, TSV and their relatives."""

import functools
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import duckdb

from logloss.core.errors import Fix, InputError
from logloss.sources.files.database import Database, literal
from logloss.sources.files.dialect import Dialect, Outline, Record, find_outline
from logloss.sources.files.header import Names
from logloss.sources.files.paths import File
from logloss.sources.files.source import LONGEST_LINE, NAME_THE_ENCODING, NOT_UTF8, TEXT, Source, reading
from logloss.sources.files.text import first_lines, has_quotes, is_untidy, last_lines, open_text, tidy_copy
from logloss.sources.files.totals import find_totals

HEAD_LINES = 200
_NO_SEPARATOR = "\x1f"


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
    # Such files are often written without quoting, and one quote in a text would swallow the rows up to the next.
    if outline.dialect.separator in "\t|" and has_quotes(file) and _each_line_is_a_row(file, outline, database):
        outline = replace(outline, dialect=replace(outline.dialect, quoted=False))
    rows = _Rows(file, outline, line_word)
    return Source(
        file.name,
        _relation(file, outline),
        Names(outline.names),
        (TEXT,) * outline.width,
        locate=rows.locate,
        explain=rows.explain,
        decimal_mark=outline.decimal_mark,
        has_blank_rows=outline.width > 1,
        title_lines=len(outline.titles),
        totals=find_totals(outline, tail),
    )


def _relation(file: File, outline: Outline) -> str:
    dialect, names = outline.dialect, [f"c{index}" for index in range(outline.width)]
    if dialect.quoted:
        return _read_csv(file, outline, names, dialect.separator, '"', dialect.escape)
    inner = literal(dialect.escape + '"')
    cells = (f"""if(trim({c}) LIKE '"%"', nullif(replace(trim({c})[2:-2], {inner}, '"'), ''), {c})""" for c in names)
    return f"(SELECT {', '.join(cells)} FROM {_read_csv(file, outline, names, dialect.separator)})"


def _read_csv(file: File, outline: Outline, names: list[str], separator: str, quote: str = "", escape: str = "") -> str:
    columns = ", ".join(f"{name}: '{TEXT}'" for name in names)
    return (
        f"read_csv({file.sql}, {file.sql_options}, auto_detect = false, columns = {{{columns}}}, header = false,"
        f" skip = {outline.header.last_line}, delim = {literal(separator)}, quote = {literal(quote)},"
        f" escape = {literal(escape)}, strict_mode = true, max_line_size = {LONGEST_LINE})"
    )


def _each_line_is_a_row(file: File, outline: Outline, database: Database) -> bool:
    """If so, no cell holds a separator or a line end."""
    separators = f"strlen(line) - strlen(replace(line, {literal(outline.dialect.separator)}, ''))"
    lines = _read_csv(file, outline, ["line"], _NO_SEPARATOR)
    try:
        return not database.rows(f"FROM {lines} WHERE {separators} <> {outline.width - 1} LIMIT 1")
    except duckdb.InvalidInputException:  # the real reading will say what is wrong
        return False


def _has_odd_quotes(header: str, dialect: Dialect) -> bool:
    """When DuckDB skips a line with a stray quote, it skips rows up to the next quote as well."""
    cells = header.strip("\r\n").split(dialect.separator)
    return not all(re.fullmatch(r'[^"\r\n]*|"[^"\r\n\\]*"', cell) for cell in cells)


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
            return InputError(
                problem, Fix('Naming the encoding, as in {encoding="utf-8"}, has the lines tidied.'), place=name
            )
        shown = self._outline.dialect.separator.join(record.cells)
        return InputError(
            f"{shown[:80]!r} has {len(record.cells)} cell{'s' * (len(record.cells) > 1)}, where rows have {width}.",
            "Delete the line if it is a note or a total; put quotes around a value that holds the separator.",
            place=f"{name}, {self._line_word} {record.line}",
        )
