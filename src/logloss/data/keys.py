"""Read `by=` and `cluster=`: one key for each row, or several."""

import math
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from logloss.core.errors import Fix, InputError, Option
from logloss.core.extras import engine_of
from logloss.data.alignment import as_column, broadcasts, per_row
from logloss.data.axes import Axes
from logloss.data.blocks import Rows, repeated
from logloss.data.codes import Coded, encode, with_rows
from logloss.data.containers import frame_columns, is_frame, read


class Keys(NamedTuple):
    """The columns that say which group, or which cluster, each row is in."""

    names: tuple[str, ...]
    columns: tuple[Coded, ...]
    per_batch: bool = False  # The keys number this batch's texts or images, and mean nothing in another batch.

    def map_rows(self, change: Callable[[Rows], Rows]) -> "Keys":
        return self._replace(columns=tuple(with_rows(column, change) for column in self.columns))


class KeyColumns(list[tuple[Hashable, Any]]):
    """The name, or None, and the column of each key that `by=` or `cluster=` holds."""


NO_KEYS = Keys((), ())


def read_clusters(given: Any, axes: Axes, index: Any) -> Keys:
    """Tokens of a text and pixels of an image are not independent, so by default each of those is a cluster."""
    if given is not None or len(axes.rows) == 1:
        return read_keys(given, axes, index, "cluster")
    return numbered_clusters(repeated(np.arange(axes.rows[0]), math.prod(axes.rows[1:])), axes.rows[0])


def numbered_clusters(numbers: Rows, count: int) -> Keys:
    return Keys(("cluster",), (Coded(numbers, np.arange(count)),), per_batch=True)


def read_keys(given: Any, axes: Axes, index: Any, option: str) -> Keys:
    if given is None or given is False:
        return NO_KEYS
    names, columns = [], []
    named = split_keys(given, axes.rows, option)
    for position, (name, column) in enumerate(named):
        data = read(column, keys=True)
        name = data.names[0] if name is None and data.names else name
        names.append(str(name) if name is not None else option if len(named) == 1 else f"{option}_{position}")
        distinct = data._replace(rows=encode(as_column(data.rows)))  # There are fewer before they are broadcast.
        columns.append(per_row(distinct, axes, index, "keys"))
    unique = [name if names.count(name) == 1 else f"{name}_{position}" for position, name in enumerate(names)]
    return Keys(tuple(unique), tuple(columns))


def split_keys(given: Any, shape: tuple[int, ...], option: str) -> KeyColumns:
    """For rows of this shape. What has been split once stays so, since a chunk's shape could suggest another way."""
    named = given if isinstance(given, KeyColumns) else KeyColumns(_named_columns(given, shape))
    for _, column in named:
        if isinstance(column, str):
            fix = Fix("Give {} the column itself.", Option(option))
            raise InputError(f"Expected a key for each row, not the name {column!r}.", fix)
    return named


def _named_columns(given: Any, shape: tuple[int, ...]) -> list[tuple[Hashable, Any]]:
    if isinstance(given, Mapping):
        return list(given.items())
    if is_frame(given):
        return frame_columns(given)
    if isinstance(given, np.ndarray) and given.ndim == 2 and len(shape) == 1:
        return [(None, column) for column in given.T]
    if (
        isinstance(given, list | tuple)
        and given
        and hasattr(given[0], "__len__")
        and not isinstance(given[0], str | bytes)
    ):
        keys_of_rows = isinstance(given[0], tuple) and len(given) == shape[0]
        if not keys_of_rows and getattr(given[0], "ndim", None) != 0 and not _is_nested_like(given, shape):
            return [(None, column) for column in given]
    return [(None, given)]


def _is_nested_like(given: Any, shape: tuple[int, ...]) -> bool:
    """Whether nested lists are one key in the rows' shape, or in one that broadcasts, as against a list of keys."""
    if engine_of(given[0]):
        return False
    nested = (len(given), *np.shape(given[0]))
    is_list_of_one = nested == (1, shape[0]) != shape
    return len(nested) == len(shape) and broadcasts(nested, shape) and not is_list_of_one
