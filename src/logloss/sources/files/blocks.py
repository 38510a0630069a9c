"""Cut text into blocks of whole lines, which can be parsed side by side."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.sources.files.file import File
from logloss.sources.files.part import LINE_TOO_LONG, LONGEST_LINE, NAME_THE_ENCODING

_HEAD_CHUNK = 1 << 16


class TextBlock(NamedTuple):
    """Lines of a file, the first of which starts `offset` bytes into its text."""

    data: bytes
    offset: int
    progress: float
    is_last: bool = False


def whole_lines(file: File, size: int, start: int = 0, quoted: bool = False) -> Iterator[TextBlock]:
    """The text from the offset `start` on. Damage and overlong lines are refused wherever they lie.

    If `quoted`, a block ends where its quotes are balanced, if it can. That is only a guess at where a row ends.
    """
    rest, offset = b"", 0
    for chunk, progress in file.chunks(size):
        if offset < start:
            skipped = min(len(chunk), start - offset)
            chunk, offset = chunk[skipped:], offset + skipped
        data = rest + chunk
        _check(file, data, offset)
        end = _line_end_before(data, 0, len(data))
        if quoted and b'"' in data:
            end = _balanced_end(data, end)
        if end:
            yield TextBlock(data[:end], offset, progress)
        rest, offset = data[end:], offset + end
    yield TextBlock(rest, offset, 1.0, is_last=True)


def _line_end_before(data: bytes, start: int, stop: int) -> int:
    """The offset after the last line end in this range, or 0. A return at the very end may be half of one."""
    newline = data.rfind(b"\n", start, stop)
    return max(newline, data.rfind(b"\r", max(start, newline), min(stop, len(data) - 1))) + 1


def _balanced_end(data: bytes, end: int) -> int:
    codes = np.frombuffer(data, np.uint8, end)
    if np.count_nonzero(is_quote := codes == ord('"')) % 2 == 0:
        return end
    ends = np.flatnonzero(codes == ord("\n"))
    balanced = ends[np.searchsorted(np.flatnonzero(is_quote), ends) % 2 == 0]
    return int(balanced[-1]) + 1 if len(balanced) else end


def _check(file: File, data: bytes, offset: int) -> None:
    if (nul := data.find(b"\0")) >= 0:
        problem = "There are NUL bytes, so the file is damaged or is not text in this encoding."
        fix = Fix("Make or copy it again. If it is sound: {}", NAME_THE_ENCODING)
        raise InputError(problem, fix, place=f"{file.name}, line {line_at(file, offset + nul)}")
    start = 0
    while len(data) - start > LONGEST_LINE:
        if not (end := _line_end_before(data, start, start + LONGEST_LINE + 1)):
            raise InputError(LINE_TOO_LONG, place=f"{file.name}, line {line_at(file, offset + start)}")
        start = end


def first_lines(file: File, most: int) -> list[bytes]:
    """With their line ends. Long lines make them fewer."""
    lines: list[bytes] = []
    for block in whole_lines(file, _HEAD_CHUNK):
        lines += block.data.splitlines(keepends=True)
        if len(lines) >= most or block.offset > 4 * LONGEST_LINE:
            break
    return lines[:most]


def line_at(file: File, offset: int) -> int:
    """The number, from 1, of the line that has the byte at this offset."""
    line, previous = 1, b""
    for chunk, _ in file.chunks(1 << 20):
        before, offset = chunk[:offset], offset - len(chunk)
        line += before.count(b"\n") + before.count(b"\r") - (previous + before).count(b"\r\n")
        previous = before[-1:]
        if offset <= 0:
            break
    return line
