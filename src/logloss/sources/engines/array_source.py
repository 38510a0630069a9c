"""Dask arrays and Series as a source, read by the rules for arrays in memory."""

import functools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from logloss.core.class_rules import ARRAYS, Evidence
from logloss.core.errors import Fix, InputError, Option
from logloss.core.options import PER_ROW, Options, PerRow
from logloss.core.spec import ignores_names
from logloss.data.batch import Batch, read_batch, row_shape
from logloss.data.truth import evidence_of
from logloss.scoring.accumulator import State
from logloss.scoring.driver import Check
from logloss.sources.arrays import name_model
from logloss.sources.engines.dask_chunks import Chunks

Part = Mapping[Hashable, Any]  # It holds a chunk of each argument.


class DaskArraySource:
    """Arguments of which some are Dask collections. Each chunk is a batch, and is scored where it is."""

    policy = ARRAYS
    checks: Sequence[Check] = ()

    def __init__(
        self, y_true: Any, models: Mapping[Hashable, Any], options: Options, per_row: PerRow, by: Any, cluster: Any
    ) -> None:
        self.models = tuple(models)
        (by, by_columns), (cluster, cluster_columns) = _split("by", by), _split("cluster", cluster)
        arguments: dict[Hashable, Any] = {"y_true": y_true}
        arguments |= {("y_proba", model): values for model, values in enumerate(models.values())}
        arguments |= by_columns | cluster_columns
        arguments |= {name: given for name, given in per_row.items() if hasattr(given, "__len__")}
        constants = {name: given for name, given in per_row.items() if name not in arguments}
        for y_proba in models.values():
            shapes: list[Any] = [getattr(argument, "shape", ()) for argument in (y_true, y_proba)]
            if all(shapes) and all(isinstance(size, int) for shape in shapes for size in shape):  # Some are unknown.
                row_shape(shapes[0], shapes[1], options)
        self._chunks = Chunks(arguments, _rows_of)
        self._reader = _Reader(len(models), options, constants, by, cluster)

    def evidence(self) -> Iterator[Sequence[Evidence]]:
        for peek in (True, False):
            found = self._chunks.reduce(
                functools.partial(self._reader.evidence, peek), _merge_evidence, only_first=peek
            )
            if found and (found[0].labels or found[0].truth_width or not peek):
                yield found

    def reduce(self, work: Callable[[Batch], State]) -> State:
        state = self._chunks.reduce(functools.partial(self._reader.state, work), State.merge)
        assert state is not None  # There was evidence, and so there are rows.
        return state

    def locate(self, error: InputError) -> None:
        name_model(error, self.models)


class _Keys(NamedTuple):
    """How `by=` or `cluster=` was given, so that a chunk of it can be given in the same way."""

    option: str
    names: tuple[Hashable, ...]
    kind: type | None  # dict or list; None for one argument

    def of(self, part: Part) -> Any:
        columns = {name: part[self.option, name] for name in self.names}
        return columns if self.kind is dict else [*columns.values()] if self.kind else columns.get(0)


def _split(option: str, given: Any) -> tuple[_Keys, dict[Hashable, Any]]:
    kind: type | None
    if isinstance(given, Mapping):
        kind, columns = dict, dict(given)
    elif isinstance(given, list | tuple) and given and (isinstance(given[0], list) or getattr(given[0], "shape", ())):
        kind, columns = list, dict(enumerate(given))
    else:
        kind, columns = None, {} if given is None else {0: given}
    if name := next((column for column in columns.values() if isinstance(column, str)), None):
        raise InputError(
            f"Expected a key for each row, not the name {name!r}.", Fix("Give {} the column itself.", Option(option))
        )
    return _Keys(option, tuple(columns), kind), {(option, name): column for name, column in columns.items()}


class _Reader(NamedTuple):
    """What a worker needs to make a batch of its chunks."""

    models: int
    options: Options
    constants: PerRow  # These are one number for all rows, and so are in no chunk.
    by: _Keys
    cluster: _Keys

    def evidence(self, peek: bool, part: Part) -> Sequence[Evidence] | None:
        batch = read_batch(part["y_true"], self._values(part), self.options, self._per_row(part))
        return None if batch is None else evidence_of(batch, self.options, peek=peek)

    def state(self, work: Callable[[Batch], State], part: Part) -> State | None:
        keys = self.by.of(part), self.cluster.of(part)
        batch = read_batch(part["y_true"], self._values(part), self.options, self._per_row(part), *keys)
        return None if batch is None else work(batch)

    def _per_row(self, part: Part) -> PerRow:
        return {**self.constants, **{name: part[name] for name in PER_ROW if name in part}}

    def _values(self, part: Part) -> list[Any]:
        models = [part["y_proba", model] for model in range(self.models)]
        for y_proba in () if ignores_names(self.options) else models:
            _check_indexes(part["y_true"], y_proba)
        return models


def _merge_evidence(first: Sequence[Evidence], second: Sequence[Evidence]) -> Sequence[Evidence]:
    return list(map(Evidence.merge, first, second))


def _rows_of(part: Part) -> int:
    shape = np.shape(part["y_proba", 0])
    return math.prod(shape[:-1] or shape)


def _check_indexes(y_true: Any, y_proba: Any) -> None:
    """One chunk cannot tell whether the keys are the same in another order, so any two sets of keys are refused."""
    if hasattr(y_true, "iloc") and hasattr(y_proba, "iloc") and not y_true.index.equals(keys := y_proba.index):
        only_counts = keys.dtype.kind == "i" and (np.diff(keys) == 1).all()
        if not only_counts:
            problem = "The truth and the predictions have different indexes."
            raise InputError(problem, "Join them into one frame, or pair them by position with .values.")
