"""What every engine provides, and how results and bad rows come back from it."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import Any, Generic, Protocol, TypeVar

from logloss.backends.threads import one_thread
from logloss.core.errors import InputError
from logloss.sources.tables.sample import MOST_ROWS

Value = TypeVar("Value")
Work = Callable[[Any], Value | None]  # of a partition; None if it has nothing to add
Merge = Callable[[Value, Value], Value]  # of the earlier rows' value and the later rows'

FAN_IN = 32  # results that one task merges
HEAD_ROWS = MOST_ROWS  # the most that the driver is shown, to work out the columns


class Partitions(Protocol):
    """A table in parts. Each is a path, a pandas frame or an Arrow table."""

    name: str  # for messages
    vectors: Sequence[str]  # the columns that hold Spark ML vectors

    def head(self) -> Any:
        """The first file, or the first rows, which may be none."""

    def reduce(
        self, work: Work[Value], merge: Merge[Value], columns: Collection[str] | None, *, only_first: bool = False
    ) -> Value | None:
        """`work` of each part, merged in order. A part has at least the named columns, or else all."""


@dataclasses.dataclass(frozen=True)
class Outcome(Generic[Value]):
    """Of a run of rows. A refusal travels as a value: engines would retry it, wrap it, and report the quickest."""

    rows: int = 0
    value: Value | None = None
    error: InputError | None = None  # the first; its row counts from the start of the run

    def result(self) -> Value | None:
        if self.error:
            raise self.error
        return self.value


def attempt(work: Work[Value], part: Any, rows: int) -> Outcome[Value]:
    try:
        with one_thread():
            return Outcome(rows, work(part))
    except InputError as error:
        return Outcome(error=dataclasses.replace(error))  # without the traceback, which holds the rows


def followed(merge: Merge[Value], earlier: Outcome[Value], later: Outcome[Value]) -> Outcome[Value]:
    if earlier.error:
        return earlier
    if later.error:
        row = later.error.row
        return Outcome(error=dataclasses.replace(later.error, row=None if row is None else earlier.rows + row))
    first, second, rows = earlier.value, later.value, earlier.rows + later.rows
    if first is None or second is None:
        return Outcome(rows, second if first is None else first)
    return attempt(lambda _: merge(first, second), None, rows)
