"""Row losses and exact sums of numeric arrays. Only this layer knows how the arithmetic runs."""

from typing import cast

from logloss.backends.interface import Backend


def current() -> Backend:
    """The back end for the work at hand. It is imported on first use, since Numba is slow to load."""
    from logloss.backends import compiled

    return cast(Backend, compiled)
