"""A record for each group, by key."""

import datetime
import decimal
import functools
import itertools
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from logloss.core.phrases import count, label
from logloss.core.records import Serializable, plain
from logloss.data.blocks import Array
from logloss.data.codes import as_objects
from logloss.stats.frames import Fields

SHOWN = 20  # With more classes or groups than this, only the worst are shown.
SHOWN_IN_ORDER = 400  # Dates and numbers are read as a series, and a year of days is shown whole.
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?")
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d.*)?)?")

Result = TypeVar("Result", bound=Serializable)


class Groups(Mapping[Hashable, Result]):
    """Each group's record, in order of key. They are made when asked for, so a million groups stay cheap.

    Args:
        keys: An array for each key, with an item for each group. Groups are numbered by their place in these.
        make: The record of the group with a given number.
        fields: The fields of the groups with some numbers. Each group may have several rows, one after another.
        badness: What the worst groups have most of.
    """

    def __init__(
        self, keys: Sequence[Array], make: Callable[[int], Result], fields: Callable[[Array], Fields], badness: Array
    ) -> None:
        self.key_columns, self._make, self._fields, self._badness = keys, make, fields, badness

    @functools.cached_property
    def order(self) -> Array:
        """The groups' numbers, in order of key."""
        return np.lexsort([_sortable(column) for column in reversed(self.key_columns)])

    @functools.cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return dict(zip(keys_at(self.key_columns, self.order), self.order.tolist(), strict=True))

    def __getitem__(self, key: Hashable) -> Result:
        return self._make(self._numbers[key])

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._badness)

    def __repr__(self) -> str:
        first = "; ".join(map(label, keys_at(self.key_columns, slice(8))))
        return f"<{count(len(self), 'group')}: {first}{'; ...' * (len(self) > 8)}>"

    def table(self) -> tuple[list[Array], Fields]:
        """The keys and the fields of every group, in order of key."""
        fields = self._fields(self.order)
        groups = self.order.repeat(len(fields["rows"]) // len(self))
        return [column[groups] for column in self.key_columns], fields

    @functools.cached_property
    def is_series(self) -> bool:
        """Whether the first key is a date or a number, so that its order means something."""
        column = self.key_columns[0]
        if column.dtype.kind in "biufMm":
            return column.dtype.kind != "b"
        return all(key is None or is_date(key) or is_number(key) for key in as_objects(column))

    def shown_numbers(self, most_in_order: int) -> Array:
        """All groups in order of key or, if there are many, the worst. Those come worst first, unless in a series."""
        if len(self) <= SHOWN or (len(self) <= most_in_order and self.is_series):
            return self.order
        worst = np.argsort(-self._badness, kind="stable")[:SHOWN]
        return self.order[np.isin(self.order, worst)] if self.is_series else worst

    def shown(self, most_in_order: int) -> list[tuple[Hashable, Result]]:
        groups = self.shown_numbers(most_in_order)
        return list(zip(keys_at(self.key_columns, groups), map(self._make, groups.tolist()), strict=True))


def shown(groups: Mapping[Hashable, Result], most_in_order: int = SHOWN_IN_ORDER) -> list[tuple[Hashable, Result]]:
    """Those of a record's groups that there is room for."""
    return groups.shown(most_in_order) if isinstance(groups, Groups) else list(groups.items())


def keys_at(columns: Sequence[Array], groups: Array | slice = slice(None)) -> list[Any]:
    """The keys of some groups, as plain values. Several keys make a tuple."""
    values = [as_objects(column[groups]) for column in columns]
    return values[0] if len(values) == 1 else list(zip(*values, strict=True))


def named_key(by: Sequence[str], key: Any) -> dict[str, Any]:
    """A key for JSON: from each key's name to its value."""
    return {name: plain(value) for name, value in zip(by, key if len(by) > 1 else [key], strict=True)}


def as_dicts(by: Sequence[str], groups: Iterable[tuple[Hashable, Serializable]]) -> list[dict[str, Any]]:
    return [{"key": named_key(by, key), **group.to_dict()} for key, group in groups]


def is_date(key: Any) -> bool:
    return isinstance(key, datetime.date | np.datetime64) or (isinstance(key, str) and bool(_ISO_DATE.fullmatch(key)))


def is_number(key: Any) -> bool:
    """The keys of a text file are text, so text that spells a number counts."""
    if isinstance(key, str):
        return bool(_NUMBER.fullmatch(key))
    return isinstance(key, int | float | decimal.Decimal) and not isinstance(key, bool)


def _sortable(column: Array) -> Array:
    """Values that sort as the keys should: numbers by size, then the rest, and the missing key last."""
    if column.dtype.kind in "biufMm":
        return column
    keys = as_objects(column)
    distinct = dict.fromkeys(key for key in keys if key is not None)
    numbers = sorted(filter(is_number, distinct), key=lambda key: (decimal.Decimal(key), str(key)))
    others = list(itertools.filterfalse(set(numbers).__contains__, distinct))
    try:
        others.sort()
    except TypeError:
        others.sort(key=str)
    ranks = {key: rank for rank, key in enumerate([*numbers, *others, None])}
    return np.fromiter(map(ranks.__getitem__, keys), np.intp, len(keys))
