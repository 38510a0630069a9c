"""The user's SQL condition, split among the tables that have its columns."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import duckdb

from logloss.core.errors import Fix, InputError
from logloss.core.phrases import listed
from logloss.sources.files.database import Database, identifier, literal, reason
from logloss.sources.files.source import TEXT, Source
from logloss.sources.tables.table import Table, index_in

QUOTING = "In SQL, text goes in 'single quotes' and a column name with spaces in \"double quotes\"."
_MATCHES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN")


def apply_condition(where: str | None, tables: Sequence[Table]) -> None:
    """Each part of `a AND b` goes to every table that has all of its columns."""
    shares: list[dict[str, list[str]]] = [{} for _ in tables]
    parts = list(_parts(where, tables[0].database)) if where else []
    as_text = _only_matched_to_text([term for _, term in parts])
    for sql, term in parts:
        names = _column_names(term)
        owners = [share for share, table in zip(shares, tables, strict=True) if all(map(table.has, names))]
        if unknown := [name for name in names if not any(table.has(name) for table in tables)]:
            known = listed([name for table in tables for name in table.names])
            raise InputError(f"The condition names {listed(unknown)}, but the columns are {known}.", QUOTING)
        if not owners:
            raise InputError(f"No one file has all of {listed(names)}.", "Only AND can combine columns of two files.")
        for share in owners:
            share[sql] = names
    for share, table in zip(shares, tables, strict=True):
        named = list({name.lower(): name for names in share.values() for name in names}.values())
        if share:
            _restrict(table, " AND ".join(share), named, as_text)
        _refuse_totals(table, named)


def _restrict(table: Table, condition: str, names: Sequence[str], as_text: Collection[str]) -> None:
    table.condition = condition
    texts = [name for name in names if table.shared_type(name) == TEXT]
    numeric = [name for name in texts if name.lower() not in as_text and table.holds_numbers(name)]
    for source in table.sources:
        named = "".join(f", {_value(table, source, name, name in numeric)} AS {identifier(name)}" for name in names)
        table.relations[source] = f"(SELECT *{named} FROM {source.sql})"
        try:
            table.database.rows(f"DESCRIBE FROM {table.matching(source)}")
        except duckdb.Error as error:
            fix = Fix(
                "A column is text if any cell in it is no number. If such a word means missing, name it with {na=}"
            )
            problem = f"The condition cannot be applied: {reason(error)}."
            raise InputError(problem, Fix("{}.", fix) if TEXT in reason(error) else "", place=source.name) from None


def _value(table: Table, source: Source, name: str, as_number: bool) -> str:
    index, cells = index_in(source, name), table.cells(source)
    if as_number:
        return f"nullif({cells.number(index)}, 'nan'::DOUBLE)"
    return cells.key(index, as_text=True) if source.types[index] == TEXT else Source.column(index)


def _refuse_totals(table: Table, named: Sequence[str]) -> None:
    """Unless the condition leaves the row out, or speaks of its column and so has settled the matter."""
    for source in table.sources:
        if not source.totals or source.totals[0] in (index_in(source, name) for name in named):
            continue
        index, word = source.totals
        with source.reading():
            is_totals = f"{table.cells(source).key(index, as_text=True)} = {literal(word)}"
            if table.database.rows(f"FROM {table.matching(source)} WHERE {is_totals} LIMIT 1"):
                problem = f"The row with {word!r} looks like a totals row, not a prediction."
                fix = Fix("Delete it, or say which rows count with a {where=} on its column.")
                raise InputError(problem, fix, place=f"{source.name}, last rows")


def _parts(where: str, database: Database) -> Iterator[tuple[str, Any]]:
    """Each term of the conjunction as DuckDB's parser writes it back, with its syntax tree."""
    statement = literal(f"SELECT 1 WHERE ({where}\n)")
    tree = json.loads(database.row(f"SELECT json_serialize_sql({statement})")[0])
    if tree["error"] or len(tree["statements"]) != 1 or not tree["statements"][0]["node"].get("where_clause"):
        raise InputError(f"{where!r} is not a condition: {tree.get('error_message', 'it is a query')}.", QUOTING)
    query = tree["statements"][0]["node"]
    whole = query["where_clause"]
    for term in whole["children"] if whole["type"] == "CONJUNCTION_AND" else [whole]:
        query["where_clause"] = term
        sql = database.row(f"SELECT json_deserialize_sql({literal(json.dumps(tree))})")[0]
        yield sql.partition(" WHERE ")[2], term


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(child)


def _column_names(tree: Any) -> list[str]:
    return list(dict.fromkeys(node["column_names"][0] for node in _nodes(tree) if node.get("class") == "COLUMN_REF"))


def _only_matched_to_text(terms: list[Any]) -> set[str]:
    """The columns that are used only as in `version = '1.10'`, which must not match 1.1. A quoted '1' is a number."""
    matched = {id(inner) for node in _nodes(terms) if _matches_text(node) for inner in _nodes(node)}
    uses = [node for node in _nodes(terms) if node.get("class") == "COLUMN_REF"]
    otherwise = _column_names([node for node in uses if id(node) not in matched])
    return set(map(str.lower, _column_names(uses))) - set(map(str.lower, otherwise))


def _matches_text(node: dict[str, Any]) -> bool:
    if "~~" in node.get("function_name", ""):  # LIKE
        return True
    constants = (json.dumps(inner) for inner in _nodes(node) if inner.get("class") == "CONSTANT")
    has_text = any(re.search('"(VARCHAR|STRING)"', text) and not re.search(r'"-?\d+"', text) for text in constants)
    return node.get("type") in _MATCHES and has_text and len(_column_names(node)) == 1
