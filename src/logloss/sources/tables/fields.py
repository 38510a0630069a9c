"""The columns that a layout needs, each with the way in which it is read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import pyarrow as pa

from logloss.sources.tables.cells import CODED_TEXT, FLOAT, TEXT, CellReader
from logloss.sources.tables.layout import ColumnSet, Layout
from logloss.sources.tables.periods import period_keys
from logloss.sources.tables.table import Table
from logloss.sources.tables.tokens import read_tokens

Kind = Literal["number", "numeric truth", "array", "label", "group", "cluster", "id", "stored", "tokens"]
INDEX = ""  # This name, which no column goes by, stands for a pandas index.


@dataclass(frozen=True)
class Field:
    """One column of one table, read in one way."""

    table: int
    name: str
    kind: Kind
    list_width: int | None = None
    list_labels: tuple[str, ...] | None = None

    @property
    def is_number(self) -> bool:
        return self.kind in ("number", "numeric truth", "array")

    @property
    def hint(self) -> pa.DataType | None:
        """What a format may turn the column's text into by itself."""
        if self.is_number:
            return None if self.list_width else FLOAT
        return CODED_TEXT if self.kind in ("label", "group") else None

    def reader(self, table: Table, cells: CellReader) -> Callable[[pa.Array], pa.Array]:
        if self.kind == "stored":
            return lambda column: column
        if self.kind == "array":
            return _without_booleans
        if self.kind == "tokens":
            return partial(read_tokens, na=cells.na)
        if width := self.list_width:
            is_truth = self.kind == "numeric truth"
            return partial(
                cells.lists,
                precision=table.precision(self.name),
                width=width,
                labels=self.list_labels,
                is_truth=is_truth,
            )
        if self.is_number:
            return partial(
                cells.numbers if self.kind == "number" else cells.truth, precision=table.precision(self.name)
            )
        if self.kind == "id":
            return cells.ids
        if self.kind == "group" and table.holds_integers(self.name):
            return lambda column: cells.ids(column).cast(pa.int64())
        if table.every and self.kind != "label" and table.shared_type(self.name) == TEXT:
            return partial(period_keys, cells, table.every, self.name)
        return partial(cells.labels if self.kind == "label" else cells.keys, shared=table.shared_type(self.name))


def _without_booleans(arrays: pa.Array) -> pa.Array:
    """Arrow packs them into bits, which NumPy cannot view."""
    is_packed = pa.types.is_boolean(arrays.type.value_type)
    return arrays.cast(pa.list_(pa.uint8(), arrays.type.list_size)) if is_packed else arrays


def fields_of(pick: ColumnSet | None, kind: Kind) -> list[Field]:
    if pick and pick.shape:
        return [Field(pick.table, pick.names[0], "array", pick.list_width)]
    if pick and pick.tokens:
        return [Field(pick.table, pick.names[0], "tokens", pick.tokens)]
    return [Field(pick.table, name, kind, pick.list_width, pick.list_labels) for name in pick.names] if pick else []


def truth_fields(layout: Layout, pick: ColumnSet) -> list[Field]:
    return fields_of(pick, "numeric truth" if layout.truth_is_numbers else "label")


def per_row_fields(layout: Layout, role: str) -> list[Field]:
    """A mask may be spelt in words, as a yes-or-no truth may."""
    return fields_of(layout.per_row[role], "numeric truth" if role == "mask" else "number")


def all_fields(layout: Layout) -> list[Field]:
    def each() -> Iterator[Field]:
        yield from truth_fields(layout, layout.truth)
        yield from (field for model in layout.models for field in fields_of(model.proba, "number"))
        yield from (field for role in layout.per_row for field in per_row_fields(layout, role))
        yield from (field for model in layout.models for field in fields_of(model.predicted, "label"))
        yield from (field for pick in layout.other_labels for field in fields_of(pick, "group"))
        yield from (field for pick in layout.by for field in fields_of(pick, "group"))
        yield from (field for pick in layout.cluster for field in fields_of(pick, "cluster"))
        yield from (field for pick in layout.ids for field in fields_of(pick, "id"))

    return list(dict.fromkeys(each()))
