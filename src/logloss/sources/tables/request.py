"""What the user says about a table."""

import re
from collections.abc import Sequence
from typing import Any, TypeAlias, TypedDict

from logloss.core.errors import Option
from logloss.core.options import PER_ROW

Columns: TypeAlias = str | Sequence[str]  # names, comma-separated lists of names, or patterns such as `p_*`

# These keywords each name a column that arrays give in the option beside it.
PER_ROW_ROLES = {("weight" if option == "sample_weight" else option): option for option in PER_ROW}

_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)?\.[0-9]*[1-9]0*")
LEAVING_OUT = ("mask", "count")  # A row with 0 in either of these is not scored.


class Request(TypedDict, total=False):
    """Columns that are left out are worked out where there is one sensible reading."""

    truth: Columns | None
    proba: Columns | None
    loglik: Columns | None
    predicted: Columns | None
    soft: bool
    weight: str | None
    count: Any
    trials: Any
    mask: Any
    length: Any
    by: Columns | None
    cluster: Columns | None
    id: Columns | None
    every: str | None
    where: str | None
    na: str | Sequence[str]
    drop_missing: bool
    encoding: str | None
    sheet: str | None
    query: str | None


def as_list(texts: str | Sequence[str] | None) -> list[str]:
    if texts is None:
        return []
    return [str(text) for text in (texts if isinstance(texts, Sequence) and not isinstance(texts, str) else [texts])]


def as_label(text: str) -> int | str:
    """`1` and `1.0` are the integer; `01` is a code."""
    return int(text.partition(".")[0]) if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.0*)?", text) else text


def label_of(cell: Any) -> Any:
    """What a cell of the truth stands for. Text has no types, so its numbers and booleans are read as such."""
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    return {"true": True, "false": False}.get(
        text.lower(), float(text) if _FRACTION.fullmatch(text) else as_label(text)
    )


def spelled(option: str, values: Sequence[object]) -> Option:
    """An option that takes one value or several."""
    return Option(option, values[0] if len(values) == 1 else list(values))
