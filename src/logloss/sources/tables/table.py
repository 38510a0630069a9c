"""Sources with the same columns, end to end, and the ways to name those columns."""

import difflib
import fnmatch
import functools
import math
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from logloss.core.errors import InputError
from logloss.core.phrases import listed
from logloss.sources.files.database import Database
from logloss.sources.files.formats import open_file
from logloss.sources.files.header import Names, folded
from logloss.sources.files.paths import expand
from logloss.sources.files.source import TEXT, Source
from logloss.sources.tables.cells import NO_LABEL, Cells
from logloss.sources.tables.frames import open_frame
from logloss.sources.tables.request import Columns, Request, as_list
from logloss.sources.tables.sample import Column, sample_columns

EVERY_ROW = "true"
_ALL_MISSING = '"NULL"'  # DuckDB's type for such a column


def paths_in(source: Any) -> list[str]:
    """The files that a path, a pattern or a list or dict of them stands for."""
    parts = _expanded(source)
    named = [item for part in parts if isinstance(part, Mapping) for item in part.values()]
    parts += _expanded([item for item in named if isinstance(item, str | os.PathLike)])
    return [part for part in parts if isinstance(part, str)]


def _expanded(source: Any) -> list[Any]:
    if isinstance(source, list | tuple):
        return [part for item in source for part in _expanded(item)]
    return list(expand(source)) if isinstance(source, str | os.PathLike) else [source]


def parts_of(source: Any) -> list[Any]:
    """The files and the tables in memory that make one table."""
    parts = _expanded(source)
    if not parts:
        raise InputError("There are no files to read.")
    for path, times in Counter(os.path.realpath(part) for part in parts if isinstance(part, str)).most_common(1):
        if times > 1:
            raise InputError(f"{os.path.basename(path)} is named twice, so its rows would count twice.")
    return parts


def name_of(names: Sequence[str]) -> str:
    return names[0] + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")


class Table:
    """A path, a pattern, a table in memory, or a list of them."""

    def __init__(self, source: Any, database: Database, request: Request) -> None:
        self.database = database
        self.na = [word.strip().lower() for word in as_list(request.get("na"))]
        self.sources = [
            open_file(part, database, request.get("encoding"), request.get("sheet"))
            if isinstance(part, str)
            else open_frame(part, database)
            for part in parts_of(source)
        ]
        self.condition = EVERY_ROW
        self.relations = {source: source.sql for source in self.sources}  # what the condition is applied to
        self.names = self.sources[0].names
        self.name = name_of([source.name for source in self.sources])

    def cells(self, source: Source) -> Cells:
        return Cells(source, self.na)

    def matching(self, source: Source) -> str:
        """SQL for the rows of a source that meet the condition."""
        return f"(FROM {self.relations[source]} WHERE {self.condition})"

    @functools.cached_property
    def sample(self) -> dict[str, Column]:
        if sample := self.first_rows():
            return sample
        meeting = "" if self.condition == EVERY_ROW else f" that meet {self.condition}"
        raise InputError(f"There are no rows{meeting}.", place=self.name)

    def first_rows(self) -> dict[str, Column]:
        """Of each column that has a name. Empty if no row meets the condition."""
        for source in self.sources:
            relation = None if self.condition == EVERY_ROW else self.matching(source)
            if columns := sample_columns(relation, self.cells(source), self.database):
                found = {name: source.names.positions(name) for name in self.names if name}
                absent = Column("", [], columns[0].numbers * math.nan)  # reading it will name the file that lacks it
                return {name: replace(columns[at[0]] if at else absent, name=name) for name, at in found.items()}
        return {}

    def has(self, name: str) -> bool:
        return bool(self.names.positions(name))

    def find(self, columns: Columns, taken: Collection[str] = ()) -> list[str]:
        """The columns that names, lists and patterns stand for. A pattern passes over those that are `taken`."""
        found: list[str] = []
        for text in as_list(columns):
            for name in [text] if self.has(text) else text.split(","):
                pattern = folded(name).replace("[", "[[]")
                if self.has(name) or not ("*" in name or "?" in name):
                    found.append(self.names[index_of(name, self.names, self.name)])
                elif matches := [n for n in self.names if n not in taken and fnmatch.fnmatchcase(folded(n), pattern)]:
                    found += filter(None, matches)
                else:
                    raise InputError(f"No column matches {name!r}. There are {listed(self.names)}.", place=self.name)
        if len(set(found)) < len(found):
            raise InputError(f"A column comes twice among {listed(found)}.", place=self.name)
        return found

    def types_of(self, name: str) -> set[str]:
        return {source.types[index_in(source, name)] for source in self.sources}

    def shared_type(self, name: str) -> str:
        """A column's type if all the sources agree on it; otherwise it is compared as text."""
        types = self.types_of(name) - {_ALL_MISSING} or {TEXT}
        if len(types) > 1 and all(re.fullmatch(r"U?(TINYINT|SMALLINT|INTEGER)|BIGINT|DOUBLE", kind) for kind in types):
            return "DOUBLE" if "DOUBLE" in types else "BIGINT"  # pandas makes floats of a part that has a gap
        return types.pop() if len(types) == 1 else TEXT

    def holds_numbers(self, name: str) -> bool:
        """Whether text is all numbers. Judged on every row, lest a late word be dropped. Codes like 007 stay text."""
        if self.shared_type(name) != TEXT:
            return False
        for source in self.sources:
            index = index_in(source, name)
            is_code = f"regexp_full_match({Source.column(index)}::{TEXT}, '0[0-9]+|[0-9]{{16,}}')"
            other = f"FROM {source.sql} WHERE {self.cells(source).number(index)} IS NULL OR {is_code} LIMIT 1"
            with source.reading():
                if self.database.rows(f"SELECT 1 {other}"):
                    return False
        return True

    def distinct(self, name: str, filtered: bool = True) -> Iterator[str]:
        """A column's values as text, each once, as far into the table as the caller goes."""
        seen: set[str] = set()
        missing = {*NO_LABEL, *self.na}
        for source in self.sources:
            rows = self.matching(source) if filtered else source.sql
            query = f"SELECT {Source.column(index_in(source, name))}::{TEXT} FROM {rows}"
            with source.reading():
                for batch in self.database.batches(query, 1 << 17):
                    texts = (value.strip() for value in batch[0].unique().to_pylist() if value)
                    fresh = [text for text in dict.fromkeys(texts) if text not in seen and text.lower() not in missing]
                    seen.update(fresh)
                    yield from fresh


def index_in(source: Source, name: str) -> int:
    return index_of(name, source.names, source.name)


def index_of(name: str, names: Names, place: str) -> int:
    matches = names.positions(name)
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are called {name!r}.", "Give each its own name.", place=place)
    if not matches:
        close = difflib.get_close_matches(name, names, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"There are {listed(names)}."
        raise InputError(f"No column is called {name!r}. {hint}", place=place)
    return matches[0]
