"""Read `by=` and `cluster=`: one key for each row, or several."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from logloss.core.errors import Fix, InputError, Option
from logloss.data.alignment import per_row
from logloss.data.codes import Coded, encode
from logloss.data.containers import frame_columns, is_frame, read


class Keys(NamedTuple):
    """The columns that say which group, or which cluster, each row is in."""

    names: tuple[str, ...]
    columns: tuple[Coded, ...]


NO_KEYS = Keys((), ())


def read_keys(given: Any, shape: tuple[int, ...], index: Any, option: str) -> Keys:
    if given is None:
        return NO_KEYS
    names, columns = [], []
    named = _named_columns(given, shape)
    for position, (name, column) in enumerate(named):
        if isinstance(column, str):
            raise InputError(
                f"Expected a key for each row, not the name {column!r}.",
                Fix("Give {} the column itself.", Option(option)),
            )
        data = read(column, keys=True)
        name = data.names[0] if name is None and data.names else name
        names.append(str(name) if name is not None else option if len(named) == 1 else f"{option}_{position}")
        columns.append(encode(per_row(data, shape, index, "keys")))
    unique = [name if names.count(name) == 1 else f"{name}_{position}" for position, name in enumerate(names)]
    return Keys(tuple(unique), tuple(columns))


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
        if not keys_of_rows and getattr(given[0], "ndim", None) != 0 and (len(given), len(given[0])) != shape:
            return [(None, column) for column in given]
    return [(None, given)]
