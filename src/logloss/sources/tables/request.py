"""What the user says about a table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

from logloss.core.errors import Option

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
    sheet: str | None


def as_list(texts: str | Sequence[str] | None) -> list[str]:
    if texts is None:
        return []
    return [str(text) for text in (texts if isinstance(texts, Sequence) and not isinstance(texts, str) else [texts])]


def labels_in(options: Mapping[str, Any], *names: str) -> list[Any]:
    """The labels that these options name, whether each takes one or several."""
    values = (options[name] for name in names if options.get(name) is not None)
    lists = (value if isinstance(value, Iterable) and not isinstance(value, str) else [value] for value in values)
    return [label for labels in lists for label in labels]


def as_label(text: str) -> int | str:
    """`1` and `1.0` are the integer; `01` is a code."""
    return int(text.partition(".")[0]) if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.0*)?", text) else text


def spelled(option: str, values: Sequence[object]) -> Option:
    """An option that takes one value or several."""
    return Option(option, values[0] if len(values) == 1 else list(values))
