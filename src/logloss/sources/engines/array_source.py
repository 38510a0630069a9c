"""Dask arrays and Series as a source, read by the rules for arrays in memory."""

import contextlib
import functools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from logloss.core.class_rules import ARRAYS, Evidence
from logloss.core.errors import Fix, InputError, Option
from logloss.core.extras import engine_of
from logloss.core.options import PER_ROW, Options, PerRow
from logloss.core.spec import ignores_names
from logloss.data.arguments import read_batch
from logloss.data.axes import find_axes, fitting_axes
from logloss.data.batch import Batch
from logloss.data.containers import read
from logloss.data.truth import evidence_of
from logloss.scoring.accumulator import State
from logloss.scoring.driver import Check
from logloss.sources.arrays import name_model
from logloss.sources.engines.dask_chunks import Chunks

Part = Mapping[Hashable, Any]  # It holds a chunk of each argument.


class DaskArraySource:
    """Arguments of which some are Dask collections. Each chunk is a batch, and is scored where it is."""

    policy, on_engine = ARRAYS, True
    checks: Sequence[Check] = ()

    def __init__(
        self, y_true: Any, models: Mapping[Hashable, Any], options: Options, per_row: PerRow, by: Any, cluster: Any
    ) -> None:
        self.models = tuple(models)
        (by, by_columns), (cluster, cluster_columns) = _split("by", by), _split("cluster", cluster)
        arguments: dict[Hashable, Any] = {("y_proba", model): values for model, values in enumerate(models.values())}
        arguments = {"y_true": y_true, **arguments, **by_columns, **cluster_columns}
        arguments.update(per_row.items())
        for y_proba in models.values():
            _check_shapes(y_true, y_proba, options)
        axes = len(getattr(arguments["y_proba", 0], "shape", ())) - (y_true is not None)
        for_all = {name: given for name, given in arguments.items() if _is_for_all(name, given, axes)}
        constants = {name: given.compute() if engine_of(given) == "dask" else given for name, given in for_all.items()}
        self._reader = _Reader(len(models), options, constants, by, cluster)
        self._chunks = Chunks({name: arguments[name] for name in arguments if name not in for_all}, self._reader.rows)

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


def _check_shapes(y_true: Any, y_proba: Any, options: Options) -> None:
    truth, values = (getattr(argument, "shape", ()) for argument in (y_true, y_proba))
    if len(values) > 1 and options.get("axis") in (0, -len(values)):
        raise InputError("Dask arrays are read in chunks along their first axis.", "Move the classes to another axis.")
    if options.get("shift") and len(values) <= 2:
        problem = "Dask arrays are read in chunks along their first axis, so that cannot be the one that is shifted."
        raise InputError(problem, Fix("Pass y_true[1:] and y_proba[:-1] without {shift=True}."))
    if truth and values and all(isinstance(size, int) for size in (*truth, *values)):  # Some are unknown.
        fitting_axes(truth, values, options)


def _is_for_all(name: Hashable, given: Any, axes: int) -> bool:
    """Whether an argument is the same for every chunk, as one that broadcasts along the first axis is."""
    if name == "y_true" or (isinstance(name, tuple) and name[0] == "y_proba"):
        return given is None
    if not hasattr(given, "__len__"):
        return True
    shape: tuple[int, ...] = np.shape(given) if axes > 1 or hasattr(given, "shape") else ()
    return len(shape) > 1 and (shape[0] == 1 or len(shape) < axes)


class _Reader(NamedTuple):
    """What a worker needs to make a batch of its chunks."""

    models: int
    options: Options
    constants: Part  # These are the same for all chunks, and so are in none.
    by: _Keys
    cluster: _Keys

    def rows(self, part: Part) -> int:
        y_true, y_proba = part.get("y_true"), part["y_proba", 0]
        shape: tuple[int, ...] = np.shape(y_proba)
        if y_true is not None and len(shape) > 2:
            with contextlib.suppress(InputError):  # Reading the batch then refuses it.
                return math.prod(find_axes(read(y_true), read(y_proba), self.options).rows)
        return math.prod(shape if y_true is None else shape[:-1] or shape)

    def evidence(self, peek: bool, part: Part) -> Sequence[Evidence] | None:
        batch = self._batch({**self.constants, **part}, None, False)
        return None if batch is None else evidence_of(batch, self.options, peek=peek)

    def state(self, work: Callable[[Batch], State], part: Part) -> State | None:
        part = {**self.constants, **part}
        batch = self._batch(part, self.by.of(part), self.cluster.of(part))
        return None if batch is None else work(batch)

    def _batch(self, part: Part, by: Any, cluster: Any) -> Batch | None:
        per_row = {name: part[name] for name in PER_ROW if name in part}
        return read_batch(part["y_true"], self._values(part), self.options, per_row, by, cluster)

    def _values(self, part: Part) -> list[Any]:
        models = [part["y_proba", model] for model in range(self.models)]
        if not ignores_names(self.options):
            _check_indexes([part["y_true"], *part.values()])
        return models


def _merge_evidence(first: Sequence[Evidence], second: Sequence[Evidence]) -> Sequence[Evidence]:
    return list(map(Evidence.merge, first, second))


def _check_indexes(arguments: Sequence[Any]) -> None:
    """One chunk cannot tell whether the keys are the same in another order, so any two sets of keys are refused.

    An index that only counts the rows is no set of keys, unless it counts other rows than the first one does.
    """

    def counts(index: Any) -> bool:
        return bool(index.dtype.kind == "i" and (np.diff(index) == 1).all())

    indexes = [argument.index for argument in arguments if hasattr(argument, "iloc") and len(argument)]
    for index in indexes[1:]:
        if not (indexes[0].equals(index) or (counts(index) and (index[0] == 0 or not counts(indexes[0])))):
            fix = "Join them into one frame, or pair them by position with .values."
            raise InputError("The Series have different indexes.", fix)
