"""What a scan tells its user: the columns that it read, and the rows that it passed over."""

from collections.abc import Iterator, Sequence
from typing import Any

from logloss.core.phrases import count
from logloss.sources.tables.layout import Layout, Pick
from logloss.sources.tables.stream import Counts


def chosen_columns(layout: Layout, classes: Sequence[Any], model: int) -> dict[str, Any]:
    """By role. Each probability column comes with its class, and a list column with all of its classes."""
    proba = layout.models[model].proba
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


def passed_over(counts: Counts) -> Iterator[tuple[str, str]]:
    """A code and a sentence for each kind."""
    if titles := counts.titles:
        where = titles[0][0] if len(titles) == 1 else count(len(titles), "file")
        yield "title", f"Passed over {count(sum(lines for _, lines in titles), 'line')} above the header of {where}."
    if counts.filtered:
        yield "filtered", f"The condition left out {count(counts.filtered, 'row')}."
    if counts.extra:
        yield "extra_predictions", f"Left out {count(counts.extra, 'extra prediction')}, with no id in the truth."
