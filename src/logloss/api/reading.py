"""From the keywords of the table functions to a source, and from the source to what a record says of it."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from logloss import backends
from logloss.confirmation import checks_for
from logloss.core.errors import Fix, InputError, Option
from logloss.core.extras import engine_of
from logloss.core.options import Options
from logloss.core.spec import Spec
from logloss.data.truth import read_options
from logloss.scoring.accumulator import AccumulatorType
from logloss.sources.tables.layout import choose_layout
from logloss.sources.tables.lazy import is_lazy
from logloss.sources.tables.request import PER_ROW_ROLES, Columns, Request
from logloss.sources.tables.scan import open_tables
from logloss.sources.tables.source import Append, Progress, TableSource
from logloss.stats.comparing import Comparing, check_reference

Models = Sequence[Columns] | Mapping[str, Columns]
Result = TypeVar("Result")

_ROLES = ("truth", "proba", "loglik", "predicted", "by", "cluster", "id", *PER_ROW_ROLES)


class TableOptions(Request, Options, total=False):
    """The keywords that every function on tables takes. `evaluate_table` describes them."""

    truth_file: Any
    progress: Progress | None
    scheduler: Any


@contextlib.contextmanager
def open_source(
    sources: Sequence[Any], keywords: TableOptions, models: Models | None = (), append: Append | None = None
) -> Iterator[tuple[TableSource, Options]]:
    """With `models` None, a single table has a model for each set of columns that could be one."""
    request, options = _split(keywords)
    names: list[str] = []
    if len(sources) == 1 and isinstance(sources[0], Mapping) and all(map(_is_source, sources[0].values())):
        names, sources = list(map(str, sources[0])), list(sources[0].values())
    if not sources:
        raise TypeError("Give at least one source.")
    if models and request.get("proba"):
        raise InputError("The probabilities are named twice.", Fix("Pass only one of {models=} and {proba=}."))
    if models and request.get("loglik"):
        raise _beside_loglik("models")
    if isinstance(models, Mapping):
        names, models = list(map(str, models)), list(models.values())
    if models:
        models = [_names("models", model) for model in ([models] if isinstance(models, str) else models)]
    with _opened(sources, keywords, request, options, models, names, append) as source:
        if models == () and request.get("loglik") and len(source.models) > 1:
            raise InputError("This is for one model.", Fix("Give {loglik=} one column, or compare the models."))
        source.checks = checks_for(source, request, bool(models))
        yield source, options


@contextlib.contextmanager
def _opened(
    sources: Sequence[Any],
    keywords: TableOptions,
    request: Request,
    options: Options,
    models: Sequence[Columns] | None,
    names: Sequence[str],
    append: Append | None,
) -> Iterator[TableSource]:
    truth_file, scheduler = keywords.get("truth_file"), keywords.get("scheduler")
    parts = (part for source in sources for part in (source if isinstance(source, list | tuple) else [source]))
    if scheduler is None and not any(map(engine_of, parts)):
        with (
            backends.one_off(),
            open_tables(sources if truth_file is None else [truth_file, *sources], request) as tables,
        ):
            layout = choose_layout(tables, request, options, truth_apart=truth_file is not None, models=models)
            yield TableSource(tables, layout, request, options, names, keywords.get("progress"), append)
        return
    from logloss.sources.engines.table_source import open_partitioned

    if truth_file is not None or len(sources) > 1:
        fix = Fix("Join them first, and pass one table with no {truth_file=}.")
        raise InputError("Tables are not joined on a cluster.", fix)
    if append is not None:
        raise InputError("A cluster does not send back each row's loss.", Fix("Leave out {rows=}."))
    with open_partitioned(sources[0], scheduler, request, options, models, names) as source:
        yield source


def comparing(source: TableSource, reference: object, summaries: bool, divergence: bool = False) -> AccumulatorType:
    """The accumulator that sets a table's models, whose names are all text, against the reference."""
    name = None if reference is None else str(reference)
    check_reference(name, source.models, divergence)
    return functools.partial(Comparing, reference=name, summaries=summaries, divergence=divergence)


def with_source(record: Result, source: TableSource, spec: Spec, model: int | None = 0) -> Result:
    """A summary or a comparison, with the columns that were read and the rows that were passed over."""
    said: Any = record
    notes, columns = (*said.notes, *source.notes()), source.columns(spec, model)
    return cast(Result, dataclasses.replace(said, dropped=source.dropped, notes=notes, columns=columns))


def _split(keywords: TableOptions) -> tuple[Request, Options]:
    """What is said of the table, and what of the scoring."""
    given = {name: value for name, value in keywords.items() if name not in ("truth_file", "progress", "scheduler")}
    request = {name: given.pop(name) for name in Request.__optional_keys__ & given.keys()}
    if request.get("cluster") is False or _names("cluster", request.get("cluster")) == [""]:
        request["cluster"] = []
    request |= {role: _names(role, request[role]) for role in _ROLES if request.get(role) is not None}
    if given.get("sample_weight") is not None:
        raise InputError("A table's weights are one of its columns.", Fix("Name it with {weight=}."))
    if request.get("loglik"):
        for name in filter(request.get, ("truth", "proba", "predicted")):
            raise _beside_loglik(name)
        given["log_proba"] = True
    return cast(Request, request), read_options(cast(Options, given))[0]


def _beside_loglik(name: str) -> InputError:
    fix = Fix("Leave out {}, and give {loglik=} a column for each model.", Option(name))
    return InputError("A column with the log-probability of what happened is all that a model needs.", fix)


def _is_source(value: Any) -> bool:
    """As against a column, which is what a dict holds if it is itself a table."""
    return isinstance(value, str | os.PathLike | Mapping) or is_lazy(value) or hasattr(value, "columns")


def _names(role: str, columns: Any) -> list[str]:
    """pandas' columns may be numbers, and several may come as an Index."""
    several = isinstance(columns, Iterable) and not isinstance(columns, str)
    if several and (hasattr(columns, "value_counts") and not hasattr(columns, "get_loc")):
        raise InputError(
            "Expected the name of a column, not its values.",
            Fix("Add it to the table, and name it in {}.", Option(role)),
        )
    return list(map(str, columns if several else [columns]))
