"""CSV, TSV and their relatives, through Arrow's parser, a block on each thread."""

import contextlib
import csv
import io
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from logloss.core.errors import InputError
from logloss.data.buffers import nulls, values
from logloss.sources.files.arrays import Mask, from_texts, to_mask
from logloss.sources.files.blocks import TextBlock, first_lines, line_at, whole_lines
from logloss.sources.files.dialect import Dialect, find_outline
from logloss.sources.files.file import File
from logloss.sources.files.numbers import NO_NUMBER, SPACES, DecimalMark, is_number, shown_mark
from logloss.sources.files.part import Hints, Part, StoredRows
from logloss.sources.files.rows import BadRow, OpenRow, has_plain_quotes, split_rows

HEAD_LINES = 200
_MARK_CELLS = 5000  # of the first lines, which nearly always show the decimal mark
_BLOCK_BYTES = 4 << 20
_BLOCK_BYTES_PER_COLUMN = 16 << 10  # A visit to a column has a fixed cost, so a wide file needs larger blocks.
_BYTES_IN_FLIGHT = 36 << 20
_NULLS = sorted({spelling for word in NO_NUMBER for spelling in (word, word.upper())})

_ONLY_SPACES = "^(" + "|".join("".join(f"\\x{byte:02x}" for byte in space.encode()) for space in SPACES) + ")*$"

Columns = list[pa.Array]


class DelimitedFile(Part):
    line_word = "line"

    def __init__(self, file: File, threads: int, dialect: Dialect | None = None, mark: DecimalMark = None) -> None:
        """The dialect and the decimal mark are worked out unless they are given."""
        head = first_lines(file, HEAD_LINES)
        outline = find_outline([line.decode("utf-8-sig", "replace") for line in head], dialect)
        if outline is None:
            raise InputError("The file is empty: it has no rows.", place=file.name)
        header = outline.header
        if outline.lacks_header:
            problem = "This row holds numbers, and no header is above it."
            raise InputError(
                problem, "Add a row of column names.", place=f"{file.name}, {self.line_word} {header.line}"
            )
        b"".join(head[header.line - 1 : header.last_line]).decode()  # The names must be text, used or not.
        super().__init__(file.name, outline.names, [pa.string()] * outline.width)
        self.title_lines = len(outline.titles)
        self.index = 0 if self.names[0] in ("", "Unnamed: 0") else None
        self._file, self._threads, self._outline = file, threads, outline
        self._start = sum(map(len, head[: header.last_line]))
        self._line_bytes = 1 + sum(map(len, head)) // len(head)
        cells = islice((cell for record in outline.body for cell in record.cells), _MARK_CELLS)
        self._mark = mark or shown_mark(from_texts(list(cells)))
        self._has_sought_mark = False

    def find_decimal_mark(self) -> DecimalMark:
        if not self._mark and not self._has_sought_mark:
            batches = self.read(range(len(self.names)), _BLOCK_BYTES, {})
            texts = (pa.concat_arrays(cells.columns) for cells in batches)
            # A column that is not in use may hold any bytes.
            marks = (shown_mark(some.filter(pc.string_is_ascii(some))) for some in texts)
            self._mark, self._has_sought_mark = next(filter(None, marks), None), True
        return self._mark

    def read(self, columns: Sequence[int], size: int, hints: Hints) -> Iterator[StoredRows]:
        return (StoredRows(found, block.progress) for block, found in self._parsed(columns, size, hints))

    def locate(self, row: int) -> str:
        for block, (column,) in self._parsed([0], _BLOCK_BYTES, {}):
            if row < len(column):
                offset, _ = next(islice(self._split(block), row, None))
                return f"{self.line_word} {line_at(self._file, block.offset + offset)}"
            row -= len(column)
        raise OSError("it changed while it was read")

    def _parsed(self, columns: Sequence[int], size: int, hints: Hints) -> Iterator[tuple[TextBlock, Columns]]:
        """A block is parsed on the guess that it starts a row, and again if the one before it ends within quotes."""
        dialect, width = self._outline.dialect, self._outline.width
        hints = {column: kind for column, kind in hints.items() if self._may_take(column, kind)}
        plain = _Parser(dialect, width, self._outline.usual_cells, columns, hints, self._mark)
        careful = _Parser(Dialect(","), width, width, columns, hints, self._mark)
        most = min(max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * len(columns)), _BYTES_IN_FLIGHT // (self._threads + 1))
        blocks = whole_lines(self._file, min(size * self._line_bytes, most), self._start, quoted=True)
        rest = b""
        for block, found in _ahead(plain.parse_if_plain, blocks, self._threads):
            if rest or found is None:
                block = block._replace(data=rest + block.data, offset=block.offset - len(rest))
                text, rest = self._tidied(block)
                found = careful.parse(text) if text else []
            if found and len(found[0]):
                yield block, found

    def _may_take(self, column: int, kind: pa.DataType) -> bool:
        """A block that fails to parse as floats is parsed again, so the first row must give hope."""
        first = (record.cells[column] for record in self._outline.body[:1] if column < len(record.cells))
        return kind != pa.float64() or bool(self._mark and all(is_number(c) and "%" not in c for c in first))

    def _split(self, block: TextBlock) -> Iterator[tuple[int, list[str]]]:
        try:
            yield from split_rows(block.data, self._outline.dialect, self._outline.width, block.is_last)
        except BadRow as bad:
            place = f"{self.name}, {self.line_word} {line_at(self._file, block.offset + bad.offset)}"
            raise InputError(bad.problem, bad.fix, place=place) from None

    def _tidied(self, block: TextBlock) -> tuple[bytes, bytes]:
        """The block's rows as standard CSV, and the start of a row that goes on in the next block."""
        text, rest = io.StringIO(), b""
        try:
            csv.writer(text).writerows(cells for _, cells in self._split(block))
        except OpenRow as row:
            rest = block.data[row.offset :]
        return text.getvalue().encode("latin-1"), rest


class _Parser:
    """Parses some columns of rows that have `cells` cells, of which those past `width` must be empty."""

    def __init__(
        self, dialect: Dialect, width: int, cells: int, columns: Sequence[int], hints: Hints, mark: DecimalMark
    ) -> None:
        self._dialect, self._width, self._wanted = dialect, width, len(columns)
        self._names = list(map(str, range(cells)))
        self._syntax = pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            escape_char=dialect.escape != '"' and dialect.escape,
            ignore_empty_lines=width > 1,
        )
        read = [*columns, *range(width, cells)]
        self._conversions = [
            pyarrow.csv.ConvertOptions(
                check_utf8=False,  # Text is checked when it is used.
                column_types={str(column): types.get(column, pa.string()) for column in read},
                include_columns=list(map(str, read)),
                null_values=_NULLS,
                decimal_point=mark or ".",
            )
            for types in (hints, dict[int, pa.DataType]())
        ]

    def parse(self, data: bytes) -> Columns:
        reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=self._names)
        hinted, as_text = self._conversions
        try:
            table = pyarrow.csv.read_csv(pa.py_buffer(data), reading, self._syntax, hinted)
        except pa.ArrowInvalid:
            table = pyarrow.csv.read_csv(pa.py_buffer(data), reading, self._syntax, as_text)
        return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]

    def parse_if_plain(self, block: TextBlock) -> Columns | None:
        """None if the block needs a careful look: it has odd quotes, or a row that is blank or of another length."""
        if not has_plain_quotes(block.data, self._dialect, self._width):
            return None
        with contextlib.suppress(pa.ArrowInvalid):
            found = self.parse(block.data)
            wanted, extra = found[: self._wanted], found[self._wanted :]
            if not any(values(pc.binary_length(column)).any() for column in extra) and not _may_have_blank_row(wanted):
                return wanted
        return None


def _may_have_blank_row(columns: Columns) -> bool:
    if any(pa.types.is_floating(column.type) and not column.null_count for column in columns):
        return False
    blank = np.ones(len(columns[0]), np.bool_)
    return all((blank := blank & _may_be_blank(column)).any() for column in columns)


def _may_be_blank(column: pa.Array) -> Mask:
    if pa.types.is_dictionary(column.type):
        return _may_be_blank(column.dictionary).take(values(column.indices))
    if pa.types.is_floating(column.type):
        return nulls(column)
    return to_mask(pc.match_substring_regex(column.view(pa.binary()), _ONLY_SPACES))


def _ahead(
    work: Callable[[TextBlock], Columns | None], blocks: Iterator[TextBlock], threads: int
) -> Iterator[tuple[TextBlock, Columns | None]]:
    """Each block with its result, in order. A sample needs only the first, so the threads start after that."""
    for block in blocks if threads == 1 else islice(blocks, 1):
        yield block, work(block)
    pool = ThreadPoolExecutor(threads, "logloss-parser")
    try:
        pending: deque[tuple[TextBlock, Future[Columns | None]]] = deque()
        for block in blocks:
            pending.append((block, pool.submit(work, block)))
            if len(pending) > threads:
                done, future = pending.popleft()
                yield done, future.result()
        yield from ((done, future.result()) for done, future in pending)
    finally:
        # The garbage collector may close this generator inside `threading`'s own lock, where a join would deadlock.
        pool.shutdown(wait=False, cancel_futures=True)
