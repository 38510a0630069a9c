"""The tables that run on Dask: a Dask DataFrame, or files spread over a cluster."""

import contextlib
import functools
import importlib.metadata
import os
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from logloss.core.errors import Fix, InputError
from logloss.sources.engines.dask_tree import frame_tasks, reduce_tree, tasks
from logloss.sources.engines.partitions import HEAD_ROWS, Merge, Outcome, Value, Work, attempt
from logloss.sources.files.addresses import redacted, scheme_of
from logloss.sources.files.partition_keys import keys_in
from logloss.sources.tables.frames import NAME
from logloss.sources.tables.table import name_of


class DaskFrame:
    name = NAME
    vectors: Sequence[str] = ()

    def __init__(self, frame: Any, scheduler: Any = None) -> None:
        if getattr(frame, "ndim", None) != 2 or not hasattr(frame, "columns"):
            raise InputError(f"A Dask {type(frame).__name__} is not a table.", "Pass a Dask DataFrame.")
        self._frame, self._scheduler = frame, scheduler

    def head(self) -> Any:
        # Not `Frame.head`, which warns if the partition is short.
        return self._frame.partitions[0].map_partitions(_top, meta=self._frame).compute(scheduler=self._scheduler)

    def reduce(
        self, work: Work[Value], merge: Merge[Value], columns: Collection[str] | None, *, only_first: bool = False
    ) -> Value | None:
        frame = self._frame.partitions[0] if only_first else self._frame
        if columns is not None:
            frame = frame[[name for name in frame.columns if str(name).strip() in columns] or list(frame.columns[:1])]
        return reduce_tree(frame_tasks(functools.partial(_on_frame, work), frame), merge, self._scheduler)


def _top(part: Any) -> Any:
    return part.head(HEAD_ROWS)


def _on_frame(work: Work[Value], part: Any) -> Outcome[Value]:
    return attempt(work, part, len(part)) if len(part) else Outcome()


def is_shared(path: str) -> bool:
    """Whether a worker may find it too, as it cannot a pipe."""
    return scheme_of(path) is not None or os.path.isfile(path)


class DaskFiles:
    """A task for each file. Workers must find the files where the driver does."""

    vectors: Sequence[str] = ()

    def __init__(self, paths: Sequence[str], scheduler: Any) -> None:
        if odd := [path for path in paths if not is_shared(path)]:
            raise InputError(
                f"Workers cannot read {odd[0]!r}, which is no regular file.", Fix("Leave out {scheduler=}.")
            )
        self._paths = [path if scheme_of(path) else os.path.abspath(path) for path in paths]
        self._scheduler, self.name = scheduler, name_of(list(map(redacted, paths)))

    def head(self) -> list[str]:
        """The first file, and the last if its folders have other keys: a key that varies may be the truth."""
        first, last = self._paths[0], self._paths[-1]
        return [first] if keys_in(first) == keys_in(last) else [first, last]

    def reduce(
        self, work: Work[Value], merge: Merge[Value], columns: Collection[str] | None, *, only_first: bool = False
    ) -> Value | None:
        paths = [(path,) for path in (self._paths[:1] if only_first else self._paths)]
        return reduce_tree(tasks(functools.partial(_on_file, work), paths), merge, self._scheduler)


def _on_file(work: Work[Value], path: str) -> Outcome[Value]:
    if not is_shared(path):
        fix = "Every worker needs the files at the same path, as on a shared drive."
        return Outcome(error=InputError("A worker cannot find this file.", fix, place=path))
    return attempt(work, path, 0)


@contextlib.contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A client for an address or a cluster. A client that is passed in is left open."""
    from distributed import Client

    with contextlib.ExitStack() as stack:
        try:
            is_client = isinstance(scheduler, Client)
            client = scheduler if is_client else stack.enter_context(Client(scheduler, set_as_default=False))
        except (OSError, ValueError) as error:
            problem = f"No Dask scheduler answers at {scheduler}: {error}."
            raise InputError(problem, Fix("Give {scheduler=} the address that `dask scheduler` prints.")) from None
        _check_versions(client)
        yield client


def _check_versions(client: Any) -> None:
    ours = importlib.metadata.version("logloss")
    for worker, theirs in client.run(importlib.metadata.version, "logloss", on_error="return").items():
        if theirs != ours:
            has = f"logloss {theirs}" if isinstance(theirs, str) else "no logloss"
            fix = "Install this same logloss, with its dask extra, on each machine."
            raise InputError(f"The worker at {worker} has {has}, and this is {ours}.", fix)
