"""Which columns pair the rows of several tables."""

import re
from collections.abc import Sequence

from logloss.core.errors import Fix, InputError, Option, choose_one
from logloss.core.phrases import listed
from logloss.sources.tables.request import spelled
from logloss.sources.tables.table import Table

_ID = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$")


def is_named_as_id(name: str) -> bool:
    return _ID.search(name) is not None


def choose_ids(tables: Sequence[Table], given: Sequence[str], needed: bool) -> list[tuple[str, ...]]:
    """Each table's id columns: those of the given names that it has, which make one id together.

    With none, rows pair by position. `needed` says that the tables are in no known order, as a truth file is.
    """
    names = list(filter(None, given)) if given or not needed else _guess_id(tables)
    if not names:
        if not given and len(tables) > 1:
            _check_has_order(tables)
        return []
    if unknown := [name for name in names if not any(table.has(name) for table in tables)]:
        tables[0].find(unknown)
    ids = []
    for table in tables:
        own = tuple(dict.fromkeys(table.find([name])[0] for name in names if table.has(name)))
        if not own:
            problem = f"No column is called {listed(names)}. There are {listed(table.names)}."
            raise InputError(problem, Fix("Give this file's name for it as another {id=}."), place=table.name)
        ids.append(own)
    if len(set(map(len, ids))) > 1:
        owns = "; ".join(f"{table.name} has {listed(own)}" for table, own in zip(tables, ids, strict=True))
        raise InputError(f"The files have different numbers of id columns: {owns}.", "Rename the one that is no id.")
    return ids


def _guess_id(tables: Sequence[Table]) -> list[str]:
    """The one shared column that is named as an id, or none if no shared column could be an id."""
    shared = [name for name in tables[0].sample if all(table.has(name) for table in tables)]
    if len(named := list(filter(is_named_as_id, shared))) == 1:
        return named
    if keys := named or [name for name in shared if all(_could_be_id(table, name) for table in tables)]:
        choices: list[Option | Fix] = [spelled("id", [name]) for name in keys]
        choices.append(Fix("{id=''}  # if the rows are in the same order"))
        raise InputError("Nothing says which column pairs the predictions with the truth.", choose_one(choices))
    return []


def _could_be_id(table: Table, name: str) -> bool:
    column = table.sample[table.find([name])[0]]
    return 1 < len(column.labels) == len(column.texts) and not (column.has_fractions or column.list_width)


def _check_has_order(tables: Sequence[Table]) -> None:
    for part in (part for table in tables for part in table.parts if not part.has_order):
        fix = Fix("Join the rows with {id=}; or give the query an ORDER BY, and pair them by position with {id=''}.")
        raise InputError("The rows of a query come in no certain order.", fix, place=part.name)
