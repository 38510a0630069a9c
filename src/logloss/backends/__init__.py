"""Row losses and exact sums of numeric arrays. Only this layer knows how the arithmetic runs.

`formulas` holds each formula once, and `compiled` and `portable` are the two ways to run them. The choice between
those follows from the call and its input, never from the compile cache or earlier calls, so the same call always gives
the same bits.
"""

import contextlib
import dataclasses
import functools
import importlib
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Literal, cast

from logloss.backends.interface import Backend

Name = Literal["compiled", "portable"]

# NumPy scores this much in a small part of the time that Numba takes to load, let alone to compile.
SMALL_ROWS, SMALL_VALUES = 500_000, 2**21


@dataclasses.dataclass
class _Choice:
    """The back end of one call, and the work that the call has met so far."""

    backend: Name
    fixed: bool = False
    rows: int = 0
    values: int = 0


_choice: ContextVar[_Choice | None] = ContextVar("backend", default=None)


def current(rows: int = 0) -> Backend:
    """The back end for the work at hand. Work that comes before `expect` gives its number of rows."""
    choice = _choice.get()
    return _load("compiled" if choice is None or (rows > SMALL_ROWS and not choice.fixed) else choice.backend)


@contextlib.contextmanager
def one_off(wanted: bool = True) -> Iterator[None]:
    """Within this block, or this decorated function, compile nothing unless the input turns out to be large."""
    outer = _choice.get()
    with _choosing(_Choice("portable") if wanted and not (outer and outer.fixed) else outer):
        yield


def expect(rows: int, values: int) -> None:
    """Say that a batch of this size is next. One-off work that has outgrown NumPy is compiled from here on."""
    if (choice := _choice.get()) and not choice.fixed:
        choice.rows, choice.values = choice.rows + rows, choice.values + values
        if choice.rows > SMALL_ROWS or choice.values > SMALL_VALUES:
            choice.backend = "compiled"


def use(backend: Name) -> contextlib.AbstractContextManager[None]:
    """Within this block, use one back end whatever the call and its input are."""
    return _choosing(_Choice(backend, fixed=True))


@contextlib.contextmanager
def _choosing(choice: _Choice | None) -> Iterator[None]:
    """The choice holds for this thread, and for the work that it hands to `in_parallel`."""
    token = _choice.set(choice)
    try:
        yield
    finally:
        _choice.reset(token)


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
