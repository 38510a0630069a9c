"""A table in partitions. What no one partition can know is settled once, and all of them then read by it."""

import contextlib
import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np

from logloss.core.errors import InputError
from logloss.sources.engines.partitions import Merge, Partitions, Value
from logloss.sources.files.database import Database, open_database
from logloss.sources.files.header import Names
from logloss.sources.files.source import TEXT
from logloss.sources.tables.request import Request
from logloss.sources.tables.sample import Column, sample_size
from logloss.sources.tables.table import Table
from logloss.sources.tables.where import apply_condition

Types = frozenset[tuple[str, str]]  # each column in use, with each type that it has in some partition
Sample = dict[str, Column]

_MOST_LABELS = 2**17


@dataclasses.dataclass(frozen=True)
class Known:
    """Of the whole table."""

    request: Request
    types: Types = frozenset()
    names: Names | None = None
    holds_numbers: Mapping[str, bool] = dataclasses.field(default_factory=dict)  # the condition's text columns


class Part(Table):
    """One partition. `known` grows by the types that it meets."""

    def __init__(self, source: Any, database: Database, known: Known) -> None:
        super().__init__(source, database, known.request)
        self.names = known.names or self.names
        self.known = dataclasses.replace(known, names=self.names)

    def types_of(self, name: str) -> set[str]:
        """Asking also marks the column as in use, so that `Whole` has the partitions read it."""
        types = self.known.types | {(name, kind) for kind in super().types_of(name)}
        self.known = dataclasses.replace(self.known, types=types)
        return {kind for column, kind in types if column == name}

    def holds_numbers(self, name: str) -> bool:
        settled = self.known.holds_numbers.get(name)
        return super().holds_numbers(name) if settled is None else settled


def on_part(job: Callable[[Part], Value], known: Known, source: Any) -> Value:
    with open_database(one_thread=True) as database:
        part = Part(source, database, known)
        try:
            apply_condition(known.request.get("where"), [part])
            return job(part)
        except InputError as error:
            if error.row is not None and not isinstance(source, str):
                error.place = None  # the merge numbers the row through all the partitions
            raise


class Whole(Part):
    """Holds only the head of the table, and asks the partitions whatever that leaves open."""

    def __init__(self, partitions: Partitions, database: Database, known: Known) -> None:
        super().__init__(partitions.head(), database, known)
        self._partitions = partitions
        self.name = partitions.name

    def reduce(
        self, job: Callable[[Part], Value], merge: Merge[Value], names: Collection[str] | None, only_first: bool = False
    ) -> Value | None:
        """`job` of each partition, with the condition applied. `names` are the columns that it needs."""
        used = None if names is None else {self.find([name])[0] for name in (*names, *dict(self.known.types))}
        return self._partitions.reduce(functools.partial(on_part, job, self.known), merge, used, only_first=only_first)

    def _widening(
        self, job: Callable[[Part], Value], merge: Merge[Value], names: Collection[str] | None
    ) -> Iterator[Value | None]:
        """For as long as the caller goes on: the first partition's answer, then that of all."""
        return (self.reduce(job, merge, names, only_first) for only_first in (True, False))

    def first_rows(self) -> Sample:
        enough, sample = sample_size(len(self.names)) // 4, None
        for sample in itertools.chain([super().first_rows()], self._widening(Table.first_rows, _longer, None)):
            if _rows(sample) >= enough:
                break
        return sample or {}

    def distinct(self, name: str, filtered: bool = True) -> Iterator[str]:
        seen: set[str] = set()
        for labels in self._widening(functools.partial(_distinct, name, filtered), _together, [name]):
            yield from (label for label in labels or () if label not in seen)
            seen.update(labels or ())

    def holds_numbers(self, name: str) -> bool:
        if self.shared_type(name) != TEXT:
            return False
        unfiltered = dataclasses.replace(self.known, request={**self.known.request, "where": None})
        work = functools.partial(on_part, operator.methodcaller("holds_numbers", name), unfiltered)
        holds = super().holds_numbers(name) and bool(self._partitions.reduce(work, operator.and_, self.find([name])))
        self.known = dataclasses.replace(self.known, holds_numbers={**self.known.holds_numbers, name: holds})
        return holds


@contextlib.contextmanager
def open_whole(partitions: Partitions, known: Known) -> Iterator[Whole]:
    with open_database(one_thread=True) as database:
        whole = Whole(partitions, database, known)
        apply_condition(known.request.get("where"), [whole])
        yield whole


def _rows(sample: Sample | None) -> int:
    return len(next(iter(sample.values())).numbers) if sample else 0


def _longer(first: Sample, second: Sample) -> Sample:
    if not first or not second or _rows(first) >= sample_size(len(first)):
        return first or second
    return {
        name: Column(name, column.texts + second[name].texts, np.concatenate([column.numbers, second[name].numbers]))
        for name, column in first.items()
    }


def _distinct(name: str, filtered: bool, part: Part) -> list[str]:
    return list(itertools.islice(part.distinct(name, filtered), _MOST_LABELS))


def _together(first: list[str], second: list[str]) -> list[str]:
    return list(dict.fromkeys(first + second))[:_MOST_LABELS]
