"""What a scan tells its user: the columns that it read, and the rows that it passed over."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from logloss.tables.layout import Layout, Pick
from logloss.tables.stream import Counts


class Read(Protocol):
    """A finished scan, or those of several partitions together."""

    layout: Layout
    counts: Counts


def chosen_columns(scan: Read, classes: Sequence[Any], model: int = 0) -> dict[str, Any]:
    """By role. Each probability column comes with its class, and a list column with all of its classes."""
    layout, proba = scan.layout, scan.layout.models[model].proba
    if proba.list_width:
        meanings = {proba.names[0]: list(classes)}
    else:
        meanings = dict(zip(proba.names, classes[-len(proba.names) :], strict=True))
    roles: dict[str, Sequence[Pick]] = {
        "weight": [layout.weight] if layout.weight else [],
        "cluster": layout.cluster,
        "id": layout.ids,
    }
    others = {
        role: list(dict.fromkeys(n for pick in picks for n in pick.names)) for role, picks in roles.items() if picks
    }
    return {"truth": list(layout.truth.names), "proba": meanings, **others}


def passed_over(scan: Read) -> Iterator[tuple[str, str]]:
    """A code and a sentence for each kind."""
    if titles := scan.counts.titles:
        lines = sum(count for _, count in titles)
        where = titles[0][0] if len(titles) == 1 else f"{len(titles):,} files"
        yield "title", f"Passed over {_count(lines, 'line')} above the header of {where}."
    if scan.counts.filtered:
        yield "filtered", f"The condition left out {_count(scan.counts.filtered, 'row')}."
    if scan.counts.extra:
        yield "extra_predictions", f"Left out {_count(scan.counts.extra, 'extra prediction')}, with no id in the truth."


def _count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"
