"""What every format is reduced to."""

import abc
import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from logloss.core.errors import Fix, InputError
from logloss.sources.files.database import QueryError, reason
from logloss.sources.files.header import Names
from logloss.sources.files.numbers import DecimalMark

MOST_COLUMNS = 10_000
LONGEST_LINE = 2_000_000  # bytes

LINE_TOO_LONG = f"A line is longer than the limit of {LONGEST_LINE:,} bytes."
NAME_THE_ENCODING = Fix('Name its encoding, such as {encoding="cp1252"} (Excel in the West) or {encoding="utf-16"}.')

Hints = Mapping[int, pa.DataType]


class StoredRows(NamedTuple):
    """Consecutive rows of a part, as they are stored."""

    columns: Sequence[pa.Array]  # These are the columns that were asked for, in that order.
    progress: float  # This share of the part has been read.


class Part(abc.ABC):
    """One file or one table in memory, as a stream of Arrow columns that can be read more than once.

    A format supplies the names, the types and `read`. Everything else works on that stream and so is the same for all
    formats: what a number or a key is, the condition, and joins. A row's position is its place in the stream.

    Attributes:
        name: What messages call it.
        names: The names of the columns.
        types: Their types. In a text format all are strings, so that no value is judged by the first rows.
        index: The column that holds a pandas index with no name, or that index itself if it is a range.
        title_lines: How many lines above the header were passed over, blank ones aside.
        in_memory: Whether it is a data frame or the like, not a file.
        has_order: Whether the order of its rows means something, as that of a query's does not.
        takes_query: Whether it is the result of a query.
        shapes: For each column of stored arrays, the shape of a cell. The cell is read as a flat list.
        epsilons: For each column of floats that are widened for Arrow, the gap after 1 in their stored type.
    """

    index: int | range | None = None
    title_lines = 0
    in_memory = False
    has_order = True
    takes_query = False
    shapes: Mapping[int, tuple[int, ...]] = {}
    epsilons: Mapping[int, float] = {}

    def __init__(self, name: str, names: Iterable[str], types: Sequence[pa.DataType]) -> None:
        self.name, self.names, self.types = name, Names(text.strip() for text in names), types
        if len(self.names) > MOST_COLUMNS:
            problem = f"There are {len(self.names):,} columns, and the limit is {MOST_COLUMNS:,}."
            raise InputError(problem, "Keep the probabilities of so many classes in one list column.", place=name)

    @abc.abstractmethod
    def read(self, columns: Sequence[int], size: int, hints: Hints) -> Iterator[StoredRows]:
        """Every row once and in order, about `size` at a time. There is at least one column, and none comes twice.

        A hint says that a column of text will be made floats or a dictionary. A format may do that itself, in any
        batch where it is faster and the result is the same.
        """

    def head(self, columns: Sequence[int], size: int) -> Iterator[StoredRows]:
        """As `read`, for a sample of the first `size` rows. It may stop after them."""
        return self.read(columns, size, {})

    def holds_integers(self, column: int) -> bool:
        """Whether a column that is read as text has only integers, in a format that types each cell on its own."""
        return False

    def find_decimal_mark(self) -> DecimalMark:
        """The mark in numbers that are stored as text, or None if nothing shows it."""
        return "."

    def locate(self, row: int) -> str:
        """Where a person finds the row at this position."""
        return f"row {row + 1}"

    def place(self, row: int) -> str:
        with reading(self.name):
            return f"{self.name}, {self.locate(row)}"


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Report what a library finds wrong with a file as bad input in that file."""
    try:
        yield
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "in that encoding").replace("utf", "UTF")
        raise InputError(f"The text is not {encoding}.", NAME_THE_ENCODING, place=name) from None
    except (QueryError, pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot be read: {getattr(error, 'strerror', None) or reason(error)}.", place=name) from None
