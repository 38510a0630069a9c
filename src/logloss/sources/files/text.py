"""Read a file as lines of text, and write a copy that DuckDB cannot misread."""

import codecs
import io
import re
from typing import TextIO

from logloss.core.errors import Fix, InputError
from logloss.sources.files.database import Database
from logloss.sources.files.paths import File
from logloss.sources.files.source import LINE_TOO_LONG, LONGEST_LINE

BLANK = " \t\r\n\x1a"  # the last is the end-of-file mark of DOS

_SMALL_FILE = 1 << 24  # bytes; a file that someone may have edited by hand
_GLANCE = 1 << 14


def open_text(file: File, encoding: str = "utf-8-sig", newline: str | None = "") -> TextIO:
    return io.TextIOWrapper(file.open(), encoding=encoding, newline=newline)


def first_lines(file: File, most_lines: int) -> list[str]:
    """With their line ends. Long lines make them fewer."""
    lines: list[str] = []
    room = LONGEST_LINE
    with open_text(file) as text:
        while len(lines) < most_lines and room > 0 and (line := text.readline(LONGEST_LINE + 1)):
            if len(line) > LONGEST_LINE:
                raise InputError(LINE_TOO_LONG, place=f"{file.name}, line {len(lines) + 1}")
            lines.append(line)
            room -= len(line) // 4
    return lines


def last_lines(file: File) -> list[bytes]:
    """The whole lines among the last bytes. None of a large gzip file, as that would mean reading it all.

    A zstd file is read to its end whatever its size, because DuckDB does not notice if one is cut short.
    """
    size, room = file.path.stat().st_size, LONGEST_LINE + _GLANCE
    if file.compression == "gzip" and size > _SMALL_FILE:
        return []
    with file.open() as stream:
        if not file.compression:
            stream.seek(max(0, size - room))
        tail = b""
        while block := stream.read(room):
            tail = tail[-room:] + block
    rest = tail.rstrip(b"\r\n")
    if len(rest) - max(rest.rfind(b"\n"), rest.rfind(b"\r")) > LONGEST_LINE:  # DuckDB may drop it without a word
        raise InputError(LINE_TOO_LONG, place=f"{file.name}, last line")
    return tail[-_GLANCE:].splitlines(keepends=True)[1:]


def has_quotes(file: File) -> bool:
    with file.open() as stream:
        return any(b'"' in block for block in iter(lambda: stream.read(1 << 20), b""))


def is_untidy(file: File, tail: list[bytes]) -> bool:
    """DuckDB needs one kind of line end, and counts a line of spaces as a row. A large file is judged by its ends."""
    size = _SMALL_FILE if file.path.stat().st_size <= _SMALL_FILE else _GLANCE
    text = file.head(size)
    if len(text) == size:
        text = text.rstrip(b"\r") + b"..." + b"".join(tail)
    pairs = text.count(b"\r\n")
    kinds = bool(pairs) + (text.count(b"\r") > pairs) + (text.count(b"\n") > pairs)
    return kinds > 1 or re.search(rb"[\r\n][ \t\x1a]+([\r\n]|$)", text) is not None


def tidy_copy(file: File, database: Database, encoding: str = "utf-8-sig", blank_first: int = 0) -> File:
    """The same lines in UTF-8 with one kind of line end, those that hold only spaces and the first few emptied."""
    try:
        if codecs.lookup(encoding).name == "utf-8":
            encoding = "utf-8-sig"
        text = open_text(file, encoding, newline=None)
    except LookupError:
        raise InputError(f"There is no text encoding called {encoding!r}.") from None
    path = database.scratch_file()
    with text, path.open("w", encoding="utf-8", newline="\n") as copy:
        try:
            for _ in range(blank_first):
                text.readline()
                copy.write("\n")
            while lines := text.readlines(1 << 20):
                copy.write("".join([line if line.strip(BLANK) else "\n" for line in lines]))
        except UnicodeError:
            if encoding == "utf-8-sig":
                raise
            raise InputError(
                f"The text is not {encoding}.", Fix("Name another with {encoding=}."), place=file.name
            ) from None
    return File(file.name, path)
