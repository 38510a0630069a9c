"""How a condition reads each column that it names, so that dates compare as dates and numbers as numbers.

What a column is compared with usually says how. Only if it does not is the whole column looked at first.
"""

import enum
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from logloss.core.errors import Fix, InputError
from logloss.data.buffers import nulls, values
from logloss.sources.files.arrays import from_texts, is_among, matches, with_nulls
from logloss.sources.files.numbers import NO_NUMBER, is_number, trimmed
from logloss.sources.files.part import Part
from logloss.sources.tables.cells import TEXT, CellReader, decoded, is_dated, is_numeric
from logloss.sources.tables.contents import OTHER_DATE, Content
from logloss.sources.tables.table import Table
from logloss.sources.tables.texts import ISO_DATE, as_keys, as_text

Node = dict[str, Any]

_ORDERINGS = ("LESSTHAN", "GREATERTHAN", "BETWEEN")
_LONG_INTEGER = re.compile("-?[0-9]{16,}")  # A float cannot tell such a number from its neighbours.
_NUMBERS = {Content.INTEGER, Content.OTHER_NUMBER}
_READ_THE_DATE = "Say how to read it, as in strptime({}, '%d/%m/%Y'), and write other dates as '2024-05-31'."


class Reading(enum.Enum):
    STORED = enum.auto()
    NUMBER = enum.auto()
    INTEGER = enum.auto()
    DATE = enum.auto()
    KEY = enum.auto()
    TEXT = enum.auto()


@dataclass(frozen=True)
class Operand:
    """One column, read in one way."""

    name: str
    reading: Reading

    @property
    def is_text(self) -> bool:
        return self.reading in (Reading.KEY, Reading.TEXT)

    def read(self, table: Table, part: Part, column: pa.Array, start: int) -> pa.Array:
        """The column as SQL is to see it, with null for what is missing. Its first row is at the position `start`."""
        cells, column = CellReader(part, table.na), decoded(column)
        if self.reading is Reading.STORED:
            column = cells.keys(column, column.type) if is_numeric(column.type) else column
            return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column  # DuckDB has no such type.
        if self.reading is Reading.KEY:
            return cells.keys(column, TEXT)
        if self.reading is Reading.TEXT:
            return with_nulls(trimmed(as_text(column)), nulls(cells.ids(column)))
        if self.reading is Reading.INTEGER:
            digits = with_nulls(keys := cells.ids(column), is_among(keys, NO_NUMBER))
            is_short = matches(digits, "-?[0-9]{1,18}") | nulls(digits)
            return digits.cast(pa.int64() if is_short.all() else pa.decimal128(38))
        if self.reading is Reading.DATE:
            read, is_bad = cells.dates(column)
            wanted, fix = "a date in ISO order", _READ_THE_DATE.format(self.name)
        else:
            numbers = cells.numbers(column, is_truth=True)
            read, is_bad = with_nulls(numbers, np.isnan(values(numbers))), nulls(numbers)
            wanted, fix = "a number", ""
        if not is_bad.any():
            return read
        row = int(is_bad.argmax())
        text = as_text(column.slice(row, 1))[0].as_py()[:60]
        raise InputError(
            f"{self.name!r} holds {text!r}, where the condition needs {wanted}.",
            fix or Fix("Correct it, or if it means that the value is missing, name it with {na=}.", na=text),
            start + row,
            part.place(start + row),
        )


def nodes(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from nodes(child)


def column_uses(tree: Any, parent: Node | None = None) -> Iterator[tuple[Node, Node]]:
    """Each mention of a column, with the expression that it is directly in."""
    if isinstance(tree, dict) and tree.get("class") == "COLUMN_REF":
        yield tree, parent or {}
    elif isinstance(tree, dict | list):
        around = tree if isinstance(tree, dict) and "class" in tree else parent
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from column_uses(child, around)


def choose_operand(table: Table, use: Node, parent: Node, functions_take_text: bool) -> Operand:
    """Text that the column is matched to may be respelt in `parent`, as the column's own will be."""
    name = table.find([use["column_names"][0]])[0]
    kind, is_compared = parent.get("type", ""), parent.get("type", "").startswith("COMPARE_")
    is_ordered = is_compared and any(word in kind for word in _ORDERINGS)
    is_alone = is_compared and len(list(column_uses(parent))) == 1
    constants = [node["literal"] for node in nodes(parent) if node.get("class") == "CONSTANT"] if is_alone else []
    if any(node.get("class") == "FUNCTION" for node in nodes(parent)):
        constants = []  # They are a function's arguments, not what the column is compared with.
    strings = [constant["text"] for constant in constants if constant["kind"] == "STRING"]
    reading = _by_constants(name, constants, strings, is_ordered)
    types = table.types_of(name) - {pa.null()}
    if table.shared_type(name) != TEXT or (len(types) == 1 and not _is_text(next(iter(types)))):
        # SQL would round '1.5' for a column of integers, and cut a time short for a column of days.
        is_lossy = all(map(is_dated if reading is Reading.DATE else pa.types.is_integer, types))
        is_numbers = strings and all(map(is_number, strings)) and not any(map(_LONG_INTEGER.match, strings))
        reading = reading if reading is Reading.DATE else Reading.NUMBER if is_numbers else None
        return Operand(name, reading if reading and is_lossy else Reading.STORED)
    if reading is Reading.KEY:
        for constant in (constant for constant in constants if constant["kind"] == "STRING"):
            constant["text"] = as_keys(from_texts([constant["text"]]))[0].as_py()
    wants_text = "~~" in parent.get("function_name", "") or _casts_to_text(parent)  # `~~` is LIKE.
    if wants_text or (functions_take_text and parent.get("class") == "FUNCTION"):
        return Operand(name, Reading.TEXT)
    reading = reading or _by_contents(table, name, is_ordered)
    if reading is Reading.DATE and strings and all(re.fullmatch("[0-9]{4}-[0-9]{2}", text) for text in strings):
        return Operand(name, Reading.KEY if table.contents(name) == {Content.DATE} else reading)  # ISO text sorts well.
    return Operand(name, reading)


def _is_text(kind: pa.DataType) -> bool:
    return bool(kind == TEXT or pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _casts_to_text(node: Node) -> bool:
    return node.get("class") == "CAST" and node["type_expr"].get("type_name", "").lower() in (
        "varchar",
        "text",
        "string",
    )


def _by_constants(name: str, constants: list[Node], strings: list[str], is_ordered: bool) -> Reading | None:
    """None if there are none, or if they leave it open."""
    texts = [constant["text"] for constant in constants if "text" in constant]
    if any(re.fullmatch(ISO_DATE, text) for text in strings):
        return Reading.DATE
    for text in (text for text in strings if is_ordered and re.fullmatch(OTHER_DATE, text, re.IGNORECASE)):
        raise InputError(f"The condition has {text!r}, which is no date in ISO order.", _READ_THE_DATE.format(name))
    if strings and not is_ordered:
        return Reading.KEY  # The version '1.10' is not 1.1.
    if not texts or any(map(_LONG_INTEGER.fullmatch, texts)):
        return None
    is_numbers = all(map(is_number, strings)) if strings else True
    return Reading.NUMBER if is_numbers else None


def _by_contents(table: Table, name: str, is_ordered: bool) -> Reading:
    found = table.contents(name)
    if found == {Content.INTEGER} or (
        is_ordered and Content.CODE in found and found <= {Content.INTEGER, Content.CODE}
    ):
        return Reading.INTEGER
    if found <= _NUMBERS:
        return Reading.NUMBER
    # Words may be put in order, but among numbers or dates the first one is refused with its line.
    if found == {Content.DATE} or (is_ordered and found & {Content.DATE, Content.DATE_IN_ANOTHER_ORDER}):
        return Reading.DATE
    return Reading.NUMBER if is_ordered and found & _NUMBERS else Reading.KEY
