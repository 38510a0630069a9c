"""What every format is reduced to."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import duckdb
import pyarrow as pa

from logloss.core.errors import Fix, InputError
from logloss.sources.files.database import reason
from logloss.sources.files.header import Names

MOST_COLUMNS = 10_000
LONGEST_LINE = 2_000_000  # bytes
TEXT = "VARCHAR"

NOT_UTF8 = "The text is not UTF-8."
NAME_THE_ENCODING = Fix('Name its encoding, such as {encoding="cp1252"} (Excel in the West) or {encoding="utf-16"}.')
LINE_TOO_LONG = f"A line is longer than the limit of {LONGEST_LINE:,} bytes, or a quote is never closed."


def row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True, eq=False)
class Source:
    """One file, or one table in memory, as a relation."""

    name: str
    relation: str  # SQL that can follow FROM
    names: Names
    types: tuple[str, ...]  # DuckDB's; all TEXT in a text format, so that no value is judged by the first rows
    locate: Callable[[int], str] = row_number  # where a person finds the row with this index
    explain: Callable[[str], InputError] | None = None  # a better message for a malformed file
    decimal_mark: Literal[".", ","] = "."
    has_blank_rows: bool = False  # a row of empty cells is layout, not data
    title_lines: int = 0  # skipped above the header, blank ones aside
    totals: tuple[int, str] | None = None  # the column and the word that mark the last row as a summary
    arrow: pa.Table | None = None  # the rows, if they are in memory

    def __post_init__(self) -> None:
        if len(self.names) > MOST_COLUMNS:
            problem = f"There are {len(self.names):,} columns, and the limit is {MOST_COLUMNS:,}."
            raise InputError(problem, "Keep the probabilities of so many classes in one list column.", place=self.name)

    @staticmethod
    def column(index: int) -> str:
        """Columns go by number in SQL, whatever their names hold."""
        return f'"#{index}"'

    @property
    def sql(self) -> str:
        return f"{self.relation} AS source({', '.join(map(self.column, range(len(self.names))))})"

    def place(self, row: int) -> str:
        return f"{self.name}, {self.locate(row)}"

    def reading(self) -> contextlib.AbstractContextManager[None]:
        return reading(self.name, self.explain)


@contextlib.contextmanager
def reading(name: str, explain: Callable[[str], InputError] | None = None) -> Iterator[None]:
    """Report what a library finds wrong with a file as bad input in that file."""
    try:
        yield
    except UnicodeError:
        raise InputError(NOT_UTF8, NAME_THE_ENCODING, place=name) from None
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        message = str(error)
        if re.search("interrupt", reason(error), re.IGNORECASE):
            raise
        if re.search("invalid (unicode|UTF-8)", message, re.IGNORECASE):
            raise InputError(NOT_UTF8, NAME_THE_ENCODING, place=name) from None
        if re.search("maximum.(line|object).size.*exceeded", message, re.IGNORECASE):
            raise InputError(LINE_TOO_LONG, place=name) from None
        if explain and re.search("CSV (Error on Line|Parser state machine)", message):
            raise explain(message) from None
        cause = getattr(error, "strerror", None) or reason(error)
        raise InputError(f"Cannot be read: {cause}.", place=name) from None
