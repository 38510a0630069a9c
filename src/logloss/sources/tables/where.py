"""The user's SQL condition: parsed, split among the tables that have its columns, and applied to each batch.

DuckDB sees only a batch of the columns that the condition names, and gives back the numbers of the rows that meet it.
"""

import copy
import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from logloss.core.errors import Fix, InputError
from logloss.core.phrases import listed
from logloss.data.buffers import values
from logloss.sources.files.arrays import from_numpy, from_texts
from logloss.sources.files.database import Database, QueryError, literal, reason
from logloss.sources.files.part import Part
from logloss.sources.files.partition_keys import KeyedPart
from logloss.sources.tables.cells import CellReader
from logloss.sources.tables.operands import Node, Operand, choose_operand, column_uses, nodes
from logloss.sources.tables.table import BATCH_CELLS, Table, index_in

QUOTING = "In SQL, text goes in 'single quotes' and a column name with spaces in \"double quotes\"."
_BEYOND_THE_ROW = ("SUBQUERY", "WINDOW", "STAR", "POSITIONAL_REFERENCE", "PARAMETER")
_ROW = "#row"


def apply_condition(where: str | None, tables: Sequence[Table]) -> None:
    """Each term of `a AND b` goes to every table that has all of its columns."""
    if not where:
        return
    syntax = _Syntax(where, tables[0].database)
    for table in tables:
        _skip_files(table, syntax)
    shares: list[list[Node]] = [[] for _ in tables]
    for term in syntax.terms:
        names = _names_in(term)
        if unknown := [name for name in names if not any(table.has(name) for table in tables)]:
            known = listed([name for table in tables for name in table.names])
            raise InputError(f"The condition names {listed(unknown)}, but the columns are {known}.", QUOTING)
        if not (owners := [share for share, table in zip(shares, tables, strict=True) if all(map(table.has, names))]):
            raise InputError(f"No one file has all of {listed(names)}.", "Only AND can combine columns of two files.")
        for share in owners:
            share.append(term)
    for share, table in zip(shares, tables, strict=True):
        table.condition = SqlCondition(table, syntax, share) if share else None


def _names_in(term: Node) -> list[str]:
    return list(dict.fromkeys(use["column_names"][0] for use, _ in column_uses(term)))


def _skip_files(table: Table, syntax: "_Syntax") -> None:
    """Leave out, unopened, the files whose folders fail a term. The others' rows still meet every term in turn."""
    keys = dict(table.folder_keys)
    while keys:
        listing = Table({key: from_texts(cells) for key, cells in keys.items()}, table.database, {"na": table.na})
        if not (terms := [term for term in syntax.terms if _names_in(term) and all(map(listing.has, _names_in(term)))]):
            return
        try:
            listing.condition = SqlCondition(listing, syntax, terms)
            selections = listing.select(listing.parts[0], [0], len(next(iter(keys.values()))))
            kept = [int(index) for selection in selections for index in selection.positions] or [0]
        except InputError:
            return  # The rows will be refused in the same way, and with their place.
        if not (wrong := [key for key in listing.condition.names if _differs(table, kept[0], key)]):
            table.kept = kept
            return
        keys = {key: cells for key, cells in keys.items() if key not in wrong}


def _differs(table: Table, index: int, key: str) -> bool:
    """Whether a file has a column of its own by the key's name, which says something else. The column then counts."""
    part = table.part(index)
    if isinstance(part, KeyedPart) and key in part.keys:
        return False
    cells = CellReader(part, ())
    expected = set(cells.ids(from_texts([table.folder_keys[key][index]])).to_pylist())
    selections = table.select(part, [index_in(part, key)], BATCH_CELLS, filtered=False)
    return any(set(cells.ids(found.columns[0].unique(), "replace").to_pylist()) - expected for found in selections)


class _Syntax:
    """A condition as the syntax trees of its terms, from DuckDB's own parser."""

    def __init__(self, where: str, database: Database) -> None:
        self._database, statement = database, literal(f"SELECT 1 WHERE ({where}\n)")
        self._tree = tree = json.loads(database.row(f"SELECT json_serialize_sql({statement})")[0])
        if tree["error"] or len(tree["statements"]) != 1 or not tree["statements"][0]["node"].get("where_clause"):
            raise InputError(f"{where!r} is not a condition: {tree.get('error_message', 'it is a query')}.", QUOTING)
        whole = tree["statements"][0]["node"]["where_clause"]
        self.terms: list[Node] = whole["children"] if whole["type"] == "CONJUNCTION_AND" else [whole]
        if any(node.get("class") in _BEYOND_THE_ROW for node in nodes(tree)) or self._is_volatile(whole):
            raise InputError(
                "The condition looks beyond the row that it is applied to.",
                Fix("Write {where=} with no subquery, window or random number."),
            )

    def _is_volatile(self, term: Node) -> bool:
        called = {node["function_name"].lower() for node in nodes(term) if node.get("is_operator") is False}
        volatile = "SELECT function_name FROM duckdb_functions() WHERE stability = 'VOLATILE'"
        return bool(called) and any(name in called for (name,) in self._database.rows(volatile))

    def sql(self, term: Node) -> str:
        self._tree["statements"][0]["node"]["where_clause"] = term
        (query,) = self._database.row(f"SELECT json_deserialize_sql({literal(json.dumps(self._tree))})")
        return str(query.partition(" WHERE ")[2])


class SqlCondition:
    """The terms that apply to one table. Each use of a column in them is an operand, read in the way that fits."""

    def __init__(self, table: Table, syntax: _Syntax, terms: Sequence[Node]) -> None:
        self._table, self._syntax, self._terms = table, syntax, terms
        self._operands: dict[Operand, str] = {}
        self._sql = " AND ".join(map(self._bind, terms))
        self.names: Sequence[str] = [operand.name for operand in self._operands]

    def __str__(self) -> str:
        return " AND ".join(map(self._syntax.sql, self._terms))

    def _bind(self, term: Node) -> str:
        """The term as SQL on operands. A function gets a number or a date if it takes one, and otherwise the text."""
        for functions_take_text in (False, True):
            rewritten, operands = copy.deepcopy(term), dict(self._operands)
            for use, parent in list(column_uses(rewritten)):
                operand = choose_operand(self._table, use, parent, functions_take_text)
                use["column_names"][0] = operands.setdefault(operand, f"{operand.name} ({len(operands) + 1})")
            sql = self._syntax.sql(rewritten)
            try:
                self._try_on_no_rows(sql, operands)
            except QueryError as error:
                problem = f"The condition cannot be applied: {reason(error)}."
            else:
                self._operands = operands
                return sql
        fix = Fix("A column is text if any cell in it is no number. If such a word means missing, name it with {na=}.")
        has_text = any(operand.is_text for operand in operands)
        raise InputError(problem, fix if has_text else "", place=self._table.name)

    def _try_on_no_rows(self, sql: str, operands: dict[Operand, str]) -> None:
        part = self._table.parts[0]
        empty = [pa.nulls(0, self._table.stored_type(part, operand.name)) for operand in operands]
        self._run(sql, operands, part, empty, range(0))

    def select(self, part: Part, columns: Sequence[pa.Array], rows: range) -> NDArray[np.int64]:
        try:
            return self._run(self._sql, self._operands, part, columns, rows)
        except QueryError as error:
            raise InputError(f"The condition cannot be applied: {reason(error)}.", place=part.name) from None

    def _run(
        self, sql: str, operands: dict[Operand, str], part: Part, columns: Sequence[pa.Array], rows: range
    ) -> NDArray[np.int64]:
        read = [
            operand.read(self._table, part, column, rows.start)
            for operand, column in zip(operands, columns, strict=True)
        ]
        batch = pa.record_batch([*read, from_numpy(np.arange(len(rows)))], [*operands.values(), _ROW])
        kept = self._table.database.on_batch(f'SELECT "{_ROW}" FROM batch WHERE {sql}', batch)
        return np.sort(values(kept[0].combine_chunks()), kind="stable") if kept else np.empty(0, np.int64)
