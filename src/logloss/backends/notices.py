"""Tell whoever asks that a kernel is about to be compiled. Listening does not import Numba."""

import contextlib
from collections.abc import Callable, Iterator

_listeners: list[Callable[[], None]] = []


@contextlib.contextmanager
def on_compile(listener: Callable[[], None]) -> Iterator[None]:
    """Within this block, call `listener` before each compile, on whichever thread compiles."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def announce_compile() -> None:
    for listener in list(_listeners):
        listener()
