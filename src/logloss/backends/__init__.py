"""Row losses and exact sums of numeric arrays. Only this layer knows how the arithmetic runs.

`formulas` holds each formula once, and `compiled` and `portable` are the two ways to run them. The choice between
those follows from the call and its input, never from the compile cache or earlier calls, so the same call always gives
the same bits.
"""

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Literal, cast

from logloss.backends.interface import Backend

Name = Literal["compiled", "portable"]

_chosen: ContextVar[Name] = ContextVar("backend", default="compiled")


def current() -> Backend:
    """The back end for the work at hand."""
    return _load(_chosen.get())


@contextlib.contextmanager
def use(backend: Name) -> Iterator[None]:
    """Choose the back end within this block, for this thread and for the work that it hands to `in_parallel`."""
    token = _chosen.set(backend)
    try:
        yield
    finally:
        _chosen.reset(token)


@functools.cache
def _load(name: Name) -> Backend:
    """A back end is imported on first use, since Numba is slow to load."""
    if name == "compiled" and _jit_is_disabled():
        name = "portable"
    return cast(Backend, importlib.import_module(f"{__name__}.{name}"))


def _jit_is_disabled() -> bool:
    """Numba takes the setting from a file as well, so its own answer counts unless the environment says yes."""
    with contextlib.suppress(ValueError):
        if "numba" not in sys.modules and int(os.environ.get("NUMBA_DISABLE_JIT", "0")):
            return True
    import numba

    return bool(numba.config.DISABLE_JIT)
