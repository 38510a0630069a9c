"""Which columns pair the rows of several tables."""

import re
from collections.abc import Sequence

from logloss.core.errors import Fix, InputError, choose_one
from logloss.core.phrases import listed
from logloss.sources.tables.request import spelled
from logloss.sources.tables.table import Table

_ID = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$")


def is_named_as_id(name: str) -> bool:
    return _ID.search(name) is not None


def choose_ids(tables: Sequence[Table], given: Sequence[str], needed: bool) -> list[tuple[str, ...]]:
    """Each table's id columns: those of the given names that it has, which make one id together.

    With none, rows pair by position.
    """
    names = list(filter(None, given)) or ([_guess_id(tables)] if needed else [])
    if not names:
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


def _guess_id(tables: Sequence[Table]) -> str:
    shared = [name for name in tables[0].names if name and all(table.has(name) for table in tables)]
    named = list(filter(is_named_as_id, shared))
    if len(named) == 1:
        return named[0]
    choices = [spelled("id", [name]) for name in named or shared]
    fix = choose_one(choices) if shared else Fix("Name each file's with {id=}.")
    raise InputError("Nothing says which column pairs the predictions with the truth.", fix)
