"""A task for each partition, and a tree of merges above them."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dask

from logloss.sources.engines.partitions import FAN_IN, Merge, Outcome, Value, followed


def tasks(task: Callable[..., Outcome[Value]], arguments: Iterable[Sequence[Any]]) -> list[Any]:
    call = dask.delayed(task)
    return [call(*each) for each in arguments]


def frame_tasks(task: Callable[..., Any], *frames: Any) -> list[Any]:
    """`task` of each partition. Dask fuses it with the reading, so no rows wait for it or move to it."""
    from dask.dataframe import map_partitions

    return list(map_partitions(task, *frames, meta=(None, object), enforce_metadata=False).to_delayed())


def reduce_tree(level: Sequence[Any], merge: Merge[Value], scheduler: Any = None) -> Value | None:
    """Merge the tasks' outcomes in order, on `scheduler` or else the one in use."""
    combine = dask.delayed(functools.partial(_merged, merge))
    while len(level) > 1:
        level = [combine(*level[start : start + FAN_IN]) for start in range(0, len(level), FAN_IN)]
    outcome: Outcome[Value] = level[0].compute(scheduler=scheduler) if level else Outcome()
    return outcome.result()


def _merged(merge: Merge[Value], *outcomes: Outcome[Value]) -> Outcome[Value]:
    return functools.reduce(functools.partial(followed, merge), outcomes)
