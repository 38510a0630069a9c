"""Several arguments with one item for each row, some of them lazy, cut into chunks that line up."""

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import dask
import numpy as np

from logloss.core.errors import InputError
from logloss.sources.engines.dask_tree import frame_tasks, reduce_tree, tasks
from logloss.sources.engines.partitions import Merge, Outcome, Value, Work, attempt

_LINE_UP = "Call .compute_chunk_sizes() on arrays, and take Dask Series from one DataFrame."


class _Source(NamedTuple):
    """Arguments that are cut alike."""

    names: tuple[Hashable, ...]
    chunks: Sequence[Any]  # delayed; each is one argument's chunk, or a tuple if there are several names
    lengths: Sequence[float]  # NaN where Dask does not know


class Chunks:
    """Work gets a dict with a chunk of each argument. `rows_of` counts the rows that errors number in one."""

    def __init__(self, arguments: Mapping[Hashable, Any], rows_of: Callable[[Any], int]) -> None:
        lazy = {name: value for name, value in arguments.items() if dask.is_dask_collection(value)}
        frames = {name: value for name, value in lazy.items() if hasattr(value, "map_partitions")}
        sources = _from_arrays({name: value for name, value in lazy.items() if name not in frames})
        sources += [_from_frames(frames)] if frames else []
        self._rows_of = rows_of
        self._names = [source.names for source in sources]
        eager = {name: value for name, value in arguments.items() if name not in lazy}
        unknown = all(math.isnan(length) for source in sources for length in source.lengths)
        if unknown and not eager and len({len(source.chunks) for source in sources}) == 1:
            whole = [slice(None)] * len(sources)
            self._cuts = [({}, whole, *chunks) for chunks in zip(*(s.chunks for s in sources), strict=True)]
        else:
            self._cuts = _cut_at_every_edge(list(map(_measured, sources)), eager)

    def reduce(self, work: Work[Value], merge: Merge[Value], *, only_first: bool = False) -> Value | None:
        task = functools.partial(_on_chunks, work, self._rows_of, self._names)
        return reduce_tree(tasks(task, self._cuts[:1] if only_first else self._cuts), merge)


def _from_arrays(arrays: Mapping[Hashable, Any]) -> list[_Source]:
    for array in arrays.values():
        if not getattr(array, "ndim", 0) or not hasattr(array, "rechunk"):
            raise InputError(f"A Dask {type(array).__name__} has no rows to score.", "Pass Dask arrays or Series.")
    whole_rows = [array.rechunk(dict.fromkeys(range(1, array.ndim), -1)) for array in arrays.values()]
    # Optimised together, so that work which they share is done once.
    return [
        _Source((name,), list(array.to_delayed(optimize_graph=False).ravel()), array.chunks[0])
        for name, array in zip(arrays, dask.optimize(*whole_rows), strict=True)
    ]


def _from_frames(frames: Mapping[Hashable, Any]) -> _Source:
    """As one expression: computed apart, two columns of a shuffled frame need not come in the same order."""
    if len({frame.npartitions for frame in frames.values()}) > 1:
        raise InputError("The Dask Series or DataFrames have different partitions.", _LINE_UP)
    chunks = frame_tasks(_packed, *frames.values())
    return _Source(tuple(frames), chunks, [math.nan] * len(chunks))


def _packed(*parts: Any) -> Any:
    return parts if len(parts) > 1 else parts[0]


def _length(chunk: Any) -> int:
    return len(chunk[0] if isinstance(chunk, tuple) else chunk)


def _measured(source: _Source) -> _Source:
    if not any(map(math.isnan, source.lengths)):
        return source
    return source._replace(lengths=dask.compute(*map(dask.delayed(_length), source.chunks)))


def _cut_at_every_edge(sources: Sequence[_Source], eager: Mapping[Hashable, Any]) -> list[tuple[Any, ...]]:
    """Each cut then lies within one chunk of every source, so that no rows need joining."""
    edges = [np.cumsum([0, *source.lengths]) for source in sources]
    totals = {source.names[0]: int(own[-1]) for source, own in zip(sources, edges, strict=True)}
    totals |= {name: len(value) for name, value in eager.items()}
    if len(set(totals.values())) > 1:
        raise InputError(f"The numbers of rows differ: {_listed(totals)}.")
    cuts: list[tuple[Any, ...]] = []
    for start, stop in itertools.pairwise(np.unique(np.concatenate(edges)).tolist()):
        at = [int(np.searchsorted(own, start, side="right")) - 1 for own in edges]
        rows = [slice(start - int(own[index]), stop - int(own[index])) for own, index in zip(edges, at, strict=True)]
        held = {name: _rows(value, slice(start, stop)) for name, value in eager.items()}
        chunks = (source.chunks[index] for source, index in zip(sources, at, strict=True))
        cuts.append((dask.delayed(held, traverse=False) if held else {}, rows, *chunks))
    return cuts


def _rows(value: Any, rows: slice) -> Any:
    return getattr(value, "iloc", value)[rows]


def _listed(lengths: Mapping[Hashable, int]) -> str:
    return ", ".join(f"{name[0] if isinstance(name, tuple) else name} has {n:,}" for name, n in lengths.items())


def _on_chunks(
    work: Work[Value],
    rows_of: Callable[[Any], int],
    names: Sequence[tuple[Hashable, ...]],
    held: Mapping[Hashable, Any],
    cuts: Sequence[slice],
    *chunks: Any,
) -> Outcome[Value]:
    part = dict(held)
    for own, rows, chunk in zip(names, cuts, chunks, strict=True):
        values = dict(zip(own, chunk if len(own) > 1 else [chunk], strict=True))
        part |= {name: _rows(value, rows) for name, value in values.items()}
        for lengths in ({name: len(value) for name, value in each.items()} for each in (values, part)):
            if len(set(lengths.values())) > 1:
                return Outcome(error=InputError(f"The chunks do not line up: in one, {_listed(lengths)}.", _LINE_UP))
    return attempt(work, part, count) if (count := rows_of(part)) else Outcome()
