"""Dask arrays and Series as a source, read by the rules for arrays in memory."""

import contextlib
import functools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from logloss.core.class_rules import ARRAYS, Evidence
from logloss.core.errors import Fix, InputError
from logloss.core.extras import engine_of
from logloss.core.options import PER_ROW, Options, PerRow
from logloss.core.spec import ignores_names
from logloss.data.alignment import is_scalar
from logloss.data.arguments import read_batch
from logloss.data.axes import Axes, Shape, fitting_axes
from logloss.data.batch import Batch
from logloss.data.class_axis import ClassAxes, find_axes, first_settled, settled_by
from logloss.data.containers import read
from logloss.data.keys import KeyColumns, split_keys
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
        for y_proba in models.values():
            _check_shapes(y_true, y_proba, options)
        values: dict[Hashable, Any] = {("y_proba", model): own for model, own in enumerate(models.values())}
        arguments: dict[Hashable, Any] = {"y_true": y_true, **values}
        arguments.update(per_row.items())
        reader = _Reader(len(models), options, {})
        if any(_only_contents_tell(y_true, y_proba, options) for y_proba in models.values()):
            reader = reader._replace(settled=_settle_axes(*_in_chunks(reader, arguments)))
        rows = _shape_of_rows(y_true, values["y_proba", 0], options, reader.settled)
        (by, by_columns), (cluster, cluster_columns) = _split("by", by, rows), _split("cluster", cluster, rows)
        reader = reader._replace(by=by, cluster=cluster)
        self._reader, self._chunks = _in_chunks(reader, arguments | by_columns | cluster_columns)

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
    """The names of the keys in `by=` or `cluster=`. None if it is one argument, which each chunk is to read anew."""

    option: str
    names: tuple[Hashable, ...] | None = None

    def of(self, part: Part) -> Any:
        if self.names is None:
            return part.get((self.option, 0))
        return KeyColumns((name, part[self.option, position]) for position, name in enumerate(self.names))


def _split(option: str, given: Any, rows: Shape) -> tuple[_Keys, dict[Hashable, Any]]:
    if given is None or given is False or engine_of(given):
        return _Keys(option), {(option, 0): given}
    named = split_keys(given, rows, option)
    columns: dict[Hashable, Any] = {(option, position): column for position, (_, column) in enumerate(named)}
    return _Keys(option, tuple(name for name, _ in named)), columns


def _in_chunks(reader: "_Reader", arguments: Mapping[Hashable, Any]) -> tuple["_Reader", Chunks]:
    """The reader gets the arguments that are the same for all chunks."""
    axes = len(getattr(arguments["y_proba", 0], "shape", ())) - (arguments["y_true"] is not None)
    for_all = {name: given for name, given in arguments.items() if _is_for_all(name, given, axes)}
    constants = {name: given.compute() if engine_of(given) == "dask" else given for name, given in for_all.items()}
    reader = reader._replace(constants=constants)
    return reader, Chunks({name: arguments[name] for name in arguments if name not in for_all}, reader.rows)


def _shape(argument: Any) -> Shape:
    """With -1 for a size that Dask does not know."""
    shape = argument.shape if hasattr(argument, "shape") else (len(argument), *np.shape(argument[:1])[1:])
    return tuple(size if isinstance(size, int) else -1 for size in shape)


def _only_contents_tell(y_true: Any, y_proba: Any, options: Options) -> bool:
    """Whether the class axis depends on what the chunks hold, as it does for one-hot truth."""
    if y_true is None or "axis" in options or options.get("multilabel") or len(values := _shape(y_proba)) <= 2:
        return False
    return _shape(y_true)[1:] == values[1:]


def _settle_axes(reader: "_Reader", chunks: Chunks) -> ClassAxes:
    """The first chunk that fits only one axis decides for all. It is nearly always the first of all."""
    found = chunks.reduce(reader.class_axes, first_settled, only_first=True)
    return found if found and None not in found else chunks.reduce(reader.class_axes, first_settled) or ()


def _shape_of_rows(y_true: Any, y_proba: Any, options: Options, settled: ClassAxes) -> Shape:
    values = _shape(y_proba)
    if y_true is None:
        return values
    if len(values) > 2:
        options = {"axis": settled[0], **options} if settled else options
        with contextlib.suppress(InputError):  # Reading a batch then refuses it.
            return values[:1] + fitting_axes((1, *_shape(y_true)[1:]), (1, *values[1:]), options)[0].rows[1:]
    return values[:1]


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
    if is_scalar(given) or not hasattr(given, "__len__"):
        return True
    shape: tuple[int, ...] = np.shape(given) if axes > 1 or hasattr(given, "shape") else ()
    return len(shape) > 1 and (shape[0] == 1 or len(shape) < axes)


class _Reader(NamedTuple):
    """What a worker needs to make a batch of its chunks."""

    models: int
    options: Options
    constants: Part  # These are the same for all chunks, and so are in none.
    by: _Keys = _Keys("by")
    cluster: _Keys = _Keys("cluster")
    settled: ClassAxes = ()

    def rows(self, part: Part) -> int:
        shape: tuple[int, ...] = np.shape(part["y_proba", 0])
        if "y_true" not in part:
            return math.prod(shape)
        axes = self._axes(part, 0) if len(shape) > 2 else None
        return math.prod(axes.rows if axes else shape[:-1] or shape)

    def class_axes(self, part: Part) -> ClassAxes:
        found = ((self._axes(part, model), np.shape(part["y_proba", model])) for model in range(self.models))
        return tuple(None if axes is None else settled_by(axes, shape) for axes, shape in found)

    def _axes(self, part: Part, model: int) -> Axes | None:
        """None if this chunk does not tell. Unless another does, reading the batch refuses it."""
        part, settled = {**self.constants, **part}, self.settled[model] if self.settled else None
        with contextlib.suppress(InputError):
            return find_axes(read(part["y_true"]), read(part["y_proba", model]), self.options, _per_row(part), settled)
        return None

    def evidence(self, peek: bool, part: Part) -> Sequence[Evidence] | None:
        batch = self._batch({**self.constants, **part}, None, False)
        return None if batch is None else evidence_of(batch, self.options, peek=peek)

    def state(self, work: Callable[[Batch], State], part: Part) -> State | None:
        part = {**self.constants, **part}
        batch = self._batch(part, self.by.of(part), self.cluster.of(part))
        return None if batch is None else work(batch)

    def _batch(self, part: Part, by: Any, cluster: Any) -> Batch | None:
        return read_batch(part["y_true"], self._values(part), self.options, _per_row(part), by, cluster, self.settled)

    def _values(self, part: Part) -> list[Any]:
        models = [part["y_proba", model] for model in range(self.models)]
        if not ignores_names(self.options):
            _check_indexes([part["y_true"], *part.values()])
        return models


def _per_row(part: Part) -> PerRow:
    return {name: part[name] for name in PER_ROW if name in part}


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
