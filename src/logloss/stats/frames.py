"""Records as tables."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from logloss.core.records import Record
from logloss.data.blocks import Array
from logloss.data.codes import as_objects

if TYPE_CHECKING:
    import pyarrow as pa

# An array for each field of some records, with an item for each record. An interval has two, for its ends.
Fields = dict[str, Any]


class Tabular(Record, abc.ABC):
    """A record that is also a table, with a row for each group, or one without groups, and for each model."""

    by: tuple[str, ...]

    @abc.abstractmethod
    def _table(self) -> tuple[Sequence[Array], Fields]:
        """The rows' keys, with an array for each name in `by`, and their fields."""

    def to_arrow(self) -> "pa.Table":
        """A table of the keys and the scalar fields, in order of key. An interval becomes `low` and `high`.

        A key that is named like a field gets an underscore after its name.

        Examples:
            >>> summary = logloss.evaluate([1, 0, 1], [0.9, 0.2, 0.5], by={"site": ["web", "web", "app"]})
            >>> summary.to_arrow().select(["site", "rows"]).to_pydict()
            {'site': ['app', 'web'], 'rows': [1, 2]}
        """
        import pyarrow as pa

        keys, fields = self._table()
        columns: dict[str, Array] = {}
        for name, values in fields.items():
            if name.endswith("interval"):
                columns |= {
                    name.replace("interval", end): own for end, own in zip(("low", "high"), values, strict=True)
                }
            else:
                columns[name] = values
        named: dict[str, Any] = {}
        for name, key in zip(self.by, keys, strict=True):
            while name in columns or name in named:
                name += "_"
            named[name] = key
        return pa.table({name: _as_arrow(values, is_key=name in named) for name, values in (named | columns).items()})

    def to_pandas(self) -> Any:
        """`to_arrow()` as a pandas DataFrame.

        Examples:
            >>> logloss.evaluate([1, 0], [0.9, 0.2]).to_pandas()["rows"].tolist()
            [2]
        """
        return self.to_arrow().to_pandas()


def fields_of(records: Sequence[Any]) -> Fields:
    """The numbers and intervals of a few records."""
    values = {
        field.name: [getattr(record, field.name) for record in records] for field in dataclasses.fields(records[0])
    }
    return {
        name: np.transpose(own)
        for name, own in values.items()
        if name[0] != "_" and (isinstance(own[0], int | float) or (name.endswith("interval") and own[0] is not None))
    }


def plain_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a single record, as Python's numbers."""
    return {name: tuple(map(float, own)) if isinstance(own, tuple) else own.item() for name, own in fields.items()}


def _as_arrow(values: Array, is_key: bool) -> "pa.Array":
    import pyarrow as pa

    if values.dtype.kind in "biuf":
        return pa.array(values, from_pandas=is_key)  # A key's NaN is a missing key.
    items = as_objects(values)
    if len(set(map(type, items)) - {type(None)}) == 1:
        try:
            return pa.array(items)
        except (pa.ArrowException, OverflowError):
            pass
    return pa.array([None if item is None else str(item) for item in items], pa.string())
