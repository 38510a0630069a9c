"""A table in partitions. What no one partition can know is settled once, and all of them then read by it."""

import contextlib
import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import pyarrow as pa

from logloss.core.errors import InputError
from logloss.sources.engines.partitions import Merge, Partitions, Value
from logloss.sources.files.database import Database, open_database
from logloss.sources.files.header import Names
from logloss.sources.tables.contents import Content
from logloss.sources.tables.request import Request
from logloss.sources.tables.sample import Sample, longer, rows_in, sample_size
from logloss.sources.tables.table import Table
from logloss.sources.tables.where import apply_condition

Types = frozenset[tuple[str, pa.DataType]]

_MOST_LABELS = 2**17


@dataclasses.dataclass(frozen=True)
class TableFacts:
    """What is known of the whole table, and goes to every partition so that all of them read alike.

    Attributes:
        request: What the user has said of it.
        types: Each column in use, with each type that it has in some partition.
        names: The names of all its columns.
        contents: What the cells look like in those text columns for which the condition needs to know.
    """

    request: Request
    types: Types = frozenset()
    names: Names | None = None
    contents: Mapping[str, frozenset[Content]] = dataclasses.field(default_factory=dict)


class Partition(Table):
    """One partition. `facts` grows by the types that it meets."""

    def __init__(self, source: Any, database: Database, facts: TableFacts) -> None:
        super().__init__(source, database, facts.request)
        self.names = facts.names or self.names
        self.facts = dataclasses.replace(facts, names=self.names)

    def types_of(self, name: str) -> set[pa.DataType]:
        """Asking also marks the column as in use, so that `PartitionedTable` has the partitions read it."""
        types = self.facts.types | {(name, kind) for kind in super().types_of(name)}
        self.facts = dataclasses.replace(self.facts, types=types)
        return {kind for column, kind in types if column == name}

    def contents(self, name: str) -> frozenset[Content]:
        return self.facts.contents[name] if name in self.facts.contents else super().contents(name)


def on_part(job: Callable[[Partition], Value], facts: TableFacts, source: Any) -> Value:
    with open_database(one_thread=True) as database:
        part = Partition(source, database, facts)
        try:
            apply_condition(facts.request.get("where"), [part])
            return job(part)
        except InputError as error:
            if error.row is not None and not isinstance(source, str):
                error.place = None  # the merge numbers the row through all the partitions
            raise


class PartitionedTable(Partition):
    """Holds only the head of the table, and asks the partitions whatever that leaves open."""

    def __init__(self, partitions: Partitions, database: Database, facts: TableFacts) -> None:
        super().__init__(partitions.head(), database, facts)
        self._partitions = partitions
        self.name = partitions.name

    def reduce(
        self,
        job: Callable[[Partition], Value],
        merge: Merge[Value],
        names: Collection[str] | None,
        only_first: bool = False,
    ) -> Value | None:
        """`job` of each partition, with the condition applied. `names` are the columns that it needs."""
        used = None if names is None else {self.find([name])[0] for name in (*names, *dict(self.facts.types))}
        return self._partitions.reduce(functools.partial(on_part, job, self.facts), merge, used, only_first=only_first)

    def _widening(
        self, job: Callable[[Partition], Value], merge: Merge[Value], names: Collection[str] | None
    ) -> Iterator[Value | None]:
        """For as long as the caller goes on: the first partition's answer, then that of all."""
        return (self.reduce(job, merge, names, only_first) for only_first in (True, False))

    def first_rows(self) -> Sample:
        enough, sample = sample_size(len(self.names)) // 4, None
        for sample in itertools.chain([super().first_rows()], self._widening(Table.first_rows, longer, None)):
            if rows_in(sample or {}) >= enough:
                break
        return sample or {}

    def distinct(self, name: str, filtered: bool = True, mask: str | None = None) -> Iterator[str]:
        seen: set[str] = set()
        for labels in self._widening(
            functools.partial(_distinct, name, filtered, mask), _together, [name, mask or name]
        ):
            yield from (label for label in labels or () if label not in seen)
            seen.update(labels or ())

    def contents(self, name: str) -> frozenset[Content]:
        if name not in self.facts.contents:
            unfiltered = dataclasses.replace(self.facts, request={**self.facts.request, "where": None})
            work = functools.partial(on_part, operator.methodcaller("contents", name), unfiltered)
            found = self._partitions.reduce(work, operator.or_, [name]) or frozenset()
            self.facts = dataclasses.replace(self.facts, contents={**self.facts.contents, name: found})
        return self.facts.contents[name]

    def read_as(self, name: str) -> tuple[pa.DataType, pa.DataType]:
        """All that a column's types bear on."""
        return self.shared_type(name), self.precision(name)


@contextlib.contextmanager
def open_partitioned_table(partitions: Partitions, facts: TableFacts) -> Iterator[PartitionedTable]:
    with open_database(one_thread=True) as database:
        whole = PartitionedTable(partitions, database, facts)
        apply_condition(facts.request.get("where"), [whole])
        yield whole


def _distinct(name: str, filtered: bool, mask: str | None, part: Partition) -> list[str]:
    return list(itertools.islice(part.distinct(name, filtered, mask), _MOST_LABELS))


def _together(first: list[str], second: list[str]) -> list[str]:
    return list(dict.fromkeys(first + second))[:_MOST_LABELS]
