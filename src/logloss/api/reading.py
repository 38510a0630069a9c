"""From the keywords of the table functions to a survey of their sources."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from logloss.core.errors import Fix, InputError, Option
from logloss.core.options import Options, check_options
from logloss.sources.tables.request import Columns, Request
from logloss.sources.tables.scan import open_scan

if TYPE_CHECKING:
    from logloss.api.survey import Survey

Models = Sequence[Columns] | Mapping[str, Columns]
_ROLES = ("truth", "proba", "weight", "by", "cluster", "id")


class TableOptions(Request, Options, total=False):
    """The keywords of `evaluate_table`."""

    truth_file: Any
    progress: Callable[[int, float], None] | None


def split(keywords: TableOptions) -> tuple[Request, Options]:
    """What is said of the table, and what of the scoring."""
    given = {name: value for name, value in keywords.items() if name not in ("truth_file", "progress")}
    request = {name: given.pop(name) for name in Request.__optional_keys__ & given.keys()}
    request |= {role: _names(role, request[role]) for role in _ROLES if request.get(role) is not None}
    check_options(given)
    if given.get("sample_weight") is not None:
        raise InputError("A table's weights are one of its columns.", Fix("Name it with {weight=}."))
    return cast(Request, request), cast(Options, given)


def _is_source(value: Any) -> bool:
    """As against a column, which is what a dict holds if it is itself a table."""
    return isinstance(value, str | os.PathLike | Mapping) or hasattr(value, "columns")


def _names(role: str, columns: Any) -> list[str]:
    """pandas' columns may be numbers, and several may come as an Index."""
    several = isinstance(columns, Iterable) and not isinstance(columns, str)
    if several and (hasattr(columns, "value_counts") and not hasattr(columns, "get_loc")):
        raise InputError(
            "Expected the name of a column, not its values.",
            Fix("Add it to the table, and name it in {}.", Option(role)),
        )
    return list(map(str, columns if several else [columns]))


@contextlib.contextmanager
def open_survey(sources: Sequence[Any], keywords: TableOptions, models: Models | None = ()) -> Iterator["Survey"]:
    """With `models` None, a single source has a model for each set of columns that could be one."""
    request, options = split(keywords)
    names: list[str] = []
    if len(sources) == 1 and isinstance(sources[0], Mapping) and all(map(_is_source, sources[0].values())):
        names, sources = list(map(str, sources[0])), list(sources[0].values())
    if not sources:
        raise TypeError("Give at least one source.")
    if models and request.get("proba"):
        raise InputError("The probabilities are named twice.", Fix("Pass only one of {models=} and {proba=}."))
    if isinstance(models, Mapping):
        names, models = list(map(str, models)), list(models.values())
    if models:
        models = [_names("models", model) for model in ([models] if isinstance(models, str) else models)]
    with open_scan(sources, request, options, truth_file=keywords.get("truth_file"), models=models) as scan:
        from logloss.api.survey import Survey  # only now, so that Numba loads while the file is being read

        yield Survey(scan, keywords.get("progress"), names)
