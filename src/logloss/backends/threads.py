"""Run blocks of work on ordinary threads, which unlike Numba's own are safe under callers' threads and `fork`."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

from logloss.backends.cpus import cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_alone = ContextVar("alone", default=False)


def thread_count() -> int:
    """The CPUs that this process may use, capped by OMP_NUM_THREADS, which joblib and Dask set in their workers."""
    if _alone.get():
        return 1
    cpus = cpu_count()
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cpus, int(cap)) if cap.isdecimal() and int(cap) > 0 else cpus


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Keep work on the calling thread, for callers that already run one task per core."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="logloss")


if hasattr(os, "register_at_fork"):  # A child inherits the pool but not its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item], most_threads: int = 1024) -> list[Result]:
    """`work` of each item, in order. If any fail, the earliest item's error is raised, whatever the thread count."""
    helpers = min(thread_count(), most_threads, len(items)) - 1 if len(items) > 1 else 0
    if not helpers:
        return [work(item) for item in items]
    waiting = iter(range(len(items)))
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def drain() -> None:
        while not errors and (index := next(waiting, None)) is not None:
            try:
                results[index] = work(items[index])
            except BaseException as error:
                errors[index] = error

    started = []
    with contextlib.suppress(RuntimeError):  # No thread starts at interpreter exit, so the caller does it all.
        for _ in range(helpers):
            started.append(_pool().submit(copy_context().run, drain))  # The context holds the choice of back end.
    drain()
    for helper in started:
        if not helper.cancel():
            helper.result()
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(items))]
