"""Parts with the same columns, end to end: their rows that meet the condition, and the ways to name their columns."""

import difflib
import fnmatch
import functools
import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from logloss.core.errors import InputError
from logloss.core.phrases import listed
from logloss.data.buffers import values
from logloss.sources.files.addresses import redacted, scheme_of
from logloss.sources.files.arrays import from_numpy, from_texts
from logloss.sources.files.database import Database
from logloss.sources.files.formats import Choices, open_file
from logloss.sources.files.header import Names, folded
from logloss.sources.files.numbers import NO_LABEL
from logloss.sources.files.part import Hints, Part, reading
from logloss.sources.files.partition_keys import KeyedPart, keys_in
from logloss.sources.files.paths import KEEP_ONE, check_together, expand
from logloss.sources.tables.cells import CODED_TEXT, FLOAT, TEXT, CellReader, decoded, is_numeric
from logloss.sources.tables.contents import Content, contents_of
from logloss.sources.tables.lazy import open_object
from logloss.sources.tables.lists import item_type
from logloss.sources.tables.records import score_type
from logloss.sources.tables.request import Columns, Request, as_list
from logloss.sources.tables.roles import suggests_truth
from logloss.sources.tables.sample import (
    FEWEST_ROWS,
    Column,
    Sample,
    fingerprint,
    longer,
    rows_in,
    sample_columns,
    sample_size,
)
from logloss.sources.tables.texts import as_text

BATCH_CELLS = 1 << 20
_MOST_REQUESTS = 16  # So many objects of a store are opened at once.
_PLAIN_TYPES = {pa.string_view().id: TEXT, pa.large_string().id: TEXT, pa.binary_view().id: pa.large_binary()}

Positions = range | NDArray[np.integer[Any]]


class Condition(Protocol):
    """Chooses rows by the cells of the columns called `names`. As text, it is what the user wrote."""

    names: Sequence[str]

    def select(self, part: Part, columns: Sequence[pa.Array], rows: range) -> NDArray[np.int64]:
        """The indexes of the rows that count, among those at these positions."""


class Selection(NamedTuple):
    """The rows of one batch that meet the condition, each with its position in its part."""

    columns: Sequence[pa.Array]
    positions: Positions
    length: int  # The batch had this many rows.
    progress: float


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
    check_together([part for part in parts if isinstance(part, str)])
    return parts


def name_of(names: Sequence[str]) -> str:
    return names[0] + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")


class _WithSettings(dict[str, Column]):
    """A sample whose settings can be looked up by name, but are not among the columns that a guess goes through."""

    def __init__(self, sample: Sample, settings: Sequence[Column]) -> None:
        self._settings = {column.name: column for column in settings}
        super().__init__((name, column) for name, column in sample.items() if name not in self._settings)

    def __missing__(self, name: str) -> Column:
        return self._settings[name]


class Table:
    """A path, a pattern, a table in memory, or a list of them, as one table. Columns match by name across its parts."""

    def __init__(self, source: Any, database: Database, request: Request) -> None:
        """No file is opened yet, so that a condition on the folders' keys can spare some."""
        self.database, self.every = database, request.get("every")
        self.na = [word.strip().lower() for word in as_list(request.get("na"))]
        self.condition: Condition | None = None
        self._choices = Choices(request.get("encoding"), request.get("sheet"), request.get("query"))
        self._sources = parts_of(source)
        given = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
        # This is the path as the user gave it, which for a folder or a pattern is no part's own.
        self.given = redacted(os.fspath(given)) if isinstance(given, str | os.PathLike) else None
        self._opened: dict[int, Part] = {}
        self.kept: Sequence[int] = range(len(self._sources))

    @functools.cached_property
    def folder_keys(self) -> dict[str, list[str]]:
        """Each key that the folders of all the files have, with its value for each file."""
        keys = [keys_in(redacted(source)) if isinstance(source, str) else {} for source in self._sources]
        return {name: [own[name] for own in keys] for name in keys[0] if all(name in own for own in keys)}

    def part(self, index: int) -> Part:
        """The part with this number among all, skipped or not."""
        if index not in self._opened:
            source = self._sources[index]
            is_path = isinstance(source, str)
            part = open_file(source, self.database, self._choices) if is_path else open_object(source, self.database)
            self._opened[index] = part
        return self._opened[index]

    @functools.cached_property
    def parts(self) -> list[Part]:
        """Those that the condition does not rule out by their folders."""
        if any(isinstance(source, str) and scheme_of(source) for source in self._sources[1:]):
            with ThreadPoolExecutor(_MOST_REQUESTS, "logloss-opener") as pool:
                list(pool.map(self.part, self.kept))
        parts = list(map(self.part, self.kept))
        self._refuse_copies([part for part in parts if not part.in_memory])
        return parts

    @property
    def skipped(self) -> int:
        return len(self._sources) - len(self.kept)

    @functools.cached_property
    def names(self) -> Names:
        return self.part(self.kept[0]).names

    @functools.cached_property
    def name(self) -> str:
        return self.given if self.given and len(self._sources) > 1 else name_of([part.name for part in self.parts])

    def _refuse_copies(self, files: Sequence[Part]) -> None:
        """A copy starts with the same rows, whatever its name and format, and even if one has grown since."""
        seen: dict[int, Part] = {}
        for part in files if len(files) > 1 else ():
            mark = fingerprint(self._sample_of(part, FEWEST_ROWS))
            if mark is not None and (first := seen.setdefault(mark, part)) is not part:
                problem = f"{part.name} starts with the same rows as {first.name}, so they would count twice."
                raise InputError(problem, KEEP_ONE)

    def select(
        self,
        part: Part,
        columns: Sequence[int],
        size: int,
        hints: Hints | None = None,
        *,
        filtered: bool = True,
        is_sample: bool = False,
    ) -> Iterator[Selection]:
        """A part's rows that meet the condition, or all of them. Every reading of a table goes through here."""
        condition = self.condition if filtered else None
        tested = [index_in(part, name) for name in condition.names] if condition else []
        wanted, start = list(dict.fromkeys([*columns, *tested])), 0
        hints = {column: kind for column, kind in (hints or {}).items() if column not in tested}
        with reading(part.name):
            batches = part.head(wanted, size) if is_sample and not condition else part.read(wanted, size, hints)
            for stored, progress in batches:
                found, length = dict(zip(wanted, map(_plain, stored), strict=True)), len(stored[0])
                chosen, positions = [found[column] for column in columns], range(start, start + length)
                kept = condition.select(part, [found[column] for column in tested], positions) if condition else None
                if kept is None or len(kept) == length:
                    yield Selection(chosen, positions, length, progress)
                else:
                    indexes = from_numpy(kept)
                    yield Selection([column.take(indexes) for column in chosen], start + kept, length, progress)
                start += length

    @functools.cached_property
    def sample(self) -> Sample:
        if sample := self.first_rows():
            return _WithSettings(sample, list(filter(self._is_setting, sample.values())))
        raise InputError(f"There are no rows{f' that meet {self.condition}' * bool(self.condition)}.", place=self.name)

    def _is_setting(self, column: Column) -> bool:
        """Whether it is a folder's key such as `lr=0.01` or `target=churn`, or a model's input such as its mask."""
        part = self.parts[0]
        if column.shape and len(self.names) > 1 and not suggests_truth(column.name):
            return not pa.types.is_floating(item_type(self.stored_type(part, column.name)) or FLOAT)
        is_key = isinstance(part, KeyedPart) and column.name in part.keys
        return is_key and (column.has_fractions or len(set(self.folder_keys.get(column.name, ()))) < 2)

    def first_rows(self) -> Sample:
        """The sample of each column that has a name. It is empty if no row meets the condition."""
        sample: Sample = {}
        for part in self.parts:
            if room := sample_size(len(self.names)) - rows_in(sample):
                sample = longer(sample, self._sample_of(part, room))
        return sample

    def _sample_of(self, part: Part, most: int) -> Sample:
        found = {name: part.names.positions(name) for name in self.names if name}
        columns = [positions[0] for positions in found.values() if positions] or [0]
        size = max(most, BATCH_CELLS // len(columns) // 16) if self.condition else most
        sample: Sample = {}
        for selection in self.select(part, columns, size, is_sample=True):
            if rows := min(len(selection.positions), most - rows_in(sample)):
                stored = iter(selection.columns)
                # A column that this part lacks is empty here, and reading it will name the part.
                cells = [next(stored)[:rows] if positions else pa.nulls(rows) for positions in found.values()]
                with reading(part.name):
                    sample = longer(sample, sample_columns(list(found), cells, part, self.na))
            if rows_in(sample) >= most:
                break
        return sample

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

    def types_of(self, name: str) -> set[pa.DataType]:
        return {self.stored_type(part, name) for part in self.parts}

    @staticmethod
    def stored_type(part: Part, name: str) -> pa.DataType:
        kind = _plain_type(part.types[index_in(part, name)])
        return kind.value_type if pa.types.is_dictionary(kind) else kind

    def shared_type(self, name: str) -> pa.DataType:
        """The type in which all the parts' values can be compared: a numeric one if there is one, or else text."""
        types = self.types_of(name) - {pa.null()}
        if not types or not all(map(is_numeric, types)):
            return TEXT
        if len(types) == 1:
            return types.pop()
        if types & {pa.bool_(), pa.uint64()}:
            return TEXT
        return (
            FLOAT if any(map(pa.types.is_floating, types)) else pa.int64()
        )  # pandas makes floats of a part with a gap.

    def cell_shape(self, name: str) -> tuple[int, ...]:
        """That of a stored array without its first axis. Any other column has none."""
        if not self.sample[name].shape:
            return ()
        for part in self.parts:
            if (own := part.shapes.get(index_in(part, name), ())) != self.sample[name].shape:
                problem = (
                    f"Each row of {name!r} has shape {own}, but {self.sample[name].shape} in {self.parts[0].name}."
                )
                raise InputError(problem, "Pad the parts to one shape, with a label to ignore.", place=part.name)
        return self.sample[name].shape

    def epsilon(self, name: str) -> float | None:
        """That of a column's float type, if Arrow has no such type."""
        found = {part.epsilons.get(index) for part in self.parts for index in part.names.positions(name)}
        return found.pop() if len(found) == 1 else None

    def holds_integers(self, name: str) -> bool:
        return all(part.holds_integers(index_in(part, name)) for part in self.parts)

    def precision(self, name: str) -> pa.DataType:
        """The floats that a column or its lists are read as. Narrow ones stay so, as `eps="auto"` depends on it."""
        types = {score_type(kind) or item_type(kind) or kind for kind in self.types_of(name)} - {pa.null()}
        return types.pop() if types in ({pa.float16()}, {pa.float32()}) else FLOAT

    def contents(self, name: str) -> frozenset[Content]:
        """What the cells of a column look like, judged on every row."""
        # A key must be read as it was when files were skipped by it.
        keys = from_texts(self.folder_keys.get(name, []) if self.skipped else [])
        batches = itertools.chain([(self.parts[0], keys)], self._batches(self.parts, name, False))
        found = (contents_of(CellReader(part, self.na), cells) for part, cells in batches)
        return frozenset().union(*found)

    def distinct(self, name: str, filtered: bool = True, mask: str | None = None) -> Iterator[str]:
        """A column's values as text, each once, as far into the table as the caller goes. A mask leaves some out."""
        seen: set[str] = set()
        missing = {*NO_LABEL, *self.na}
        parts = self.parts if filtered else map(self.part, range(len(self._sources)))
        for part, column in self._masked(parts, name, filtered, mask) if mask else self._batches(parts, name, filtered):
            with reading(part.name):
                texts = (text.strip() for text in as_text(column).unique().to_pylist() if text)
            fresh = [text for text in dict.fromkeys(texts) if text not in seen and text.lower() not in missing]
            seen.update(fresh)
            yield from fresh

    def _batches(self, parts: Iterable[Part], name: str, filtered: bool) -> Iterator[tuple[Part, pa.Array]]:
        for part in parts:
            index = index_in(part, name)
            if isinstance(part, KeyedPart) and name in part.keys and not (filtered and self.condition):
                yield part, from_texts([part.keys[name]])  # The file need not be read for that.
                continue
            for selection in self.select(part, [index], BATCH_CELLS // 4, {index: CODED_TEXT}, filtered=filtered):
                yield part, selection.columns[0]

    def _masked(self, parts: Iterable[Part], name: str, filtered: bool, mask: str) -> Iterator[tuple[Part, pa.Array]]:
        for part in parts:
            columns = [index_in(part, name), index_in(part, mask)]
            for (cells, flags), *_ in self.select(part, columns, BATCH_CELLS // 4, filtered=filtered):
                yield part, cells.filter(from_numpy(values(CellReader(part, self.na).truth(flags, FLOAT)) != 0))

    def count_rows(self) -> int:
        """With those that fail the condition."""
        return sum(rows.length for part in self.parts for rows in self.select(part, [0], BATCH_CELLS, filtered=False))

    def cell(self, part: Part, row: int, name: str) -> str:
        """The text of one cell, for a message."""
        for selection in self.select(part, [index_in(part, name)], BATCH_CELLS // 16, filtered=False):
            if row in selection.positions:
                cell = decoded(selection.columns[0].slice(row - selection.positions[0], 1))
                return str(as_text(cell, "replace")[0].as_py() or "")
        return ""


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """A type that Arrow's functions take. Many have no code for views or for the types of other libraries."""
    if isinstance(kind, pa.BaseExtensionType) and kind != pa.uuid():
        return _plain_type(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _plain_type(kind.value_type))
    return _PLAIN_TYPES.get(kind.id, kind)


def _plain(column: pa.Array) -> pa.Array:
    return column if column.type == (kind := _plain_type(column.type)) else column.cast(kind)


def index_in(part: Part, name: str) -> int:
    return index_of(name, part.names, part.name)


def index_of(name: str, names: Names, place: str) -> int:
    matches = names.positions(name)
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are called {name!r}.", "Give each its own name.", place=place)
    if not matches:
        close = difflib.get_close_matches(name, names, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"There are {listed(names)}."
        raise InputError(f"No column is called {name!r}. {hint}", place=place)
    return matches[0]
