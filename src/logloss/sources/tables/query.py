"""The SQL that reads a layout's columns from each source."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from logloss.sources.files.database import literals
from logloss.sources.files.source import TEXT, Source
from logloss.sources.tables.cells import NO_LABEL, Cells, is_numeric
from logloss.sources.tables.layout import Layout, Pick
from logloss.sources.tables.table import EVERY_ROW, Table, index_in

# Rows are marked, not filtered, so that a row's position in the result is its position in the file.
STATE = '"#state"'
KEPT, BLANK, UNMATCHED = range(3)

Kind = Literal["number", "numeric truth", "label", "group", "cluster", "id", "witness"]


@dataclass(frozen=True)
class Field:
    """One column of one table, read in one way."""

    table: int
    name: str
    kind: Kind
    list_width: int | None = None

    @property
    def is_number(self) -> bool:
        return self.kind in ("number", "numeric truth")


def fields_of(pick: Pick | None, kind: Kind) -> list[Field]:
    return [Field(pick.table, name, kind, pick.list_width) for name in pick.names] if pick else []


def truth_fields(layout: Layout, pick: Pick | None) -> list[Field]:
    return fields_of(pick, "numeric truth" if layout.truth_is_numbers else "label")


def all_fields(layout: Layout) -> list[Field]:
    def each() -> Iterator[Field]:
        yield from truth_fields(layout, layout.truth)
        for model in layout.models:
            yield from fields_of(model.proba, "number") + truth_fields(layout, model.own_truth)
        yield from fields_of(layout.weight, "number")
        yield from (field for pick in layout.by for field in fields_of(pick, "group"))
        yield from (field for pick in layout.cluster for field in fields_of(pick, "cluster"))
        yield from (field for pick in layout.ids for field in fields_of(pick, "id"))
        yield from (field for picks in layout.witnesses for pick in picks for field in fields_of(pick, "witness"))

    return list(dict.fromkeys(each()))


def alias(position: int) -> str:
    return f'"#field{position}"'


def select(table: Table, cells: Cells, fields: dict[int, Field]) -> str:
    """The given fields, by their position among all, and then the state of the row unless plain rows are all kept."""
    columns = [f"{_value(table, cells, field)} AS {alias(position)}" for position, field in fields.items()]
    if not cells.plain or table.condition != EVERY_ROW:
        blank = f"WHEN {cells.blank()} THEN {BLANK}" if cells.source.has_blank_rows and not cells.plain else ""
        columns.append(f"(CASE {blank} WHEN {table.condition} THEN {KEPT} ELSE {UNMATCHED} END)::UTINYINT AS {STATE}")
    query = f"SELECT {', '.join(columns)} FROM {table.relations[cells.source]}"
    if not cells.plain or table.condition != EVERY_ROW:
        table.database.check_keeps_order(query)
    return query


def is_text_key(cells: Cells, field: Field) -> bool:
    return field.kind in ("group", "cluster") and cells.source.types[index_in(cells.source, field.name)] == TEXT


def precision_of(shared_type: str) -> str:
    """Float32 stays so, since `eps="auto"` and `like=` depend on it."""
    return "FLOAT" if shared_type.startswith("FLOAT") else "DOUBLE"


def _value(table: Table, cells: Cells, field: Field) -> str:
    index, shared_type = index_in(cells.source, field.name), table.shared_type(field.name)
    precision = precision_of(shared_type)
    if field.list_width:
        return cells.numbers(index, f"{precision}[{field.list_width}]", field.list_width)
    if field.is_number:
        return f"({cells.number(index, is_truth=field.kind == 'numeric truth')})::{precision}"
    if field.kind == "id":
        return cells.id(index)
    if field.kind == "witness":  # each tool has its own word for a gap
        return f"if(lower(coalesce({cells.id(index)}, '')) IN ({literals(NO_LABEL)}), '', {cells.id(index)})"
    if (field.kind == "label" and not is_numeric(shared_type)) or (cells.plain and is_text_key(cells, field)):
        return f"{Source.column(index)}::{TEXT}"  # looked at later, once for each distinct value
    key = cells.key(index, as_text=shared_type == TEXT)
    return f"({key})::{shared_type}" if shared_type in ("BIGINT", "DOUBLE") else key  # the sources' types may differ
