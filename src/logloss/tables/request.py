"""What the user says about a table."""

import re
from collections.abc import Sequence
from typing import TypeAlias, TypedDict

Columns: TypeAlias = str | Sequence[str]  # names, comma-separated lists of names, or patterns such as `p_*`


class Request(TypedDict, total=False):
    """Columns that are left out are worked out where there is one sensible reading."""

    truth: Columns | None
    proba: Columns | None
    weight: str | None
    by: Columns | None
    cluster: Columns | None
    id: Columns | None
    where: str | None
    na: str | Sequence[str]
    drop_missing: bool
    encoding: str | None


def as_list(texts: str | Sequence[str] | None) -> list[str]:
    if texts is None:
        return []
    return [str(text) for text in (texts if isinstance(texts, Sequence) and not isinstance(texts, str) else [texts])]


def as_label(text: str) -> int | str:
    """`1` and `1.0` are the integer; `01` is a code."""
    return int(text.partition(".")[0]) if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.0*)?", text) else text


def spelled(option: str, values: Sequence[object]) -> str:
    """An option as it is typed in Python. The command line respells it as a flag."""
    return f"{option}={values[0] if len(values) == 1 else list(values)!r}"


def choose_one(choices: Sequence[str], most: int = 12) -> str:
    more = [f"and {len(choices) - most:,} more"] if len(choices) > most else []
    return "\n  ".join(["Choose one:", *choices[:most], *more])
