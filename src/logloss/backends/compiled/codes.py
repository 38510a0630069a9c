"""Combine integer codes in one pass, where NumPy takes five."""

import numpy as np

from logloss.backends import portable
from logloss.backends.compiled.jit.arithmetic import VectorCode
from logloss.backends.compiled.jit.compile import kernel, trace
from logloss.backends.compiled.jit.memory import Buffer
from logloss.backends.compiled.jit.tracing import INTEGERS, LANES, Value
from logloss.backends.interface import Array

_LEAST_ROWS = 2**14  # Fewer are not worth a kernel.
_MOST_CODES = 2**20  # With an outer code below 2**32, a float then holds the result exactly.
_WHOLE = 2.0**52  # Added to a smaller whole number, this leaves it in the mantissa's bits.


def combine(outer: Array | None, width: int, inner: Array) -> Array:
    if len(inner) < _LEAST_ROWS or width >= _MOST_CODES:
        return portable.combine(outer, width, inner)
    joined = np.empty(len(inner), np.intp)
    _combine(outer, width, inner, joined)
    return joined


def _write_combine(code: VectorCode, outer: Buffer | None, width: Value, inner: Buffer, joined: Buffer) -> None:
    count = joined.shape[0]
    for row in code.range(0, count, LANES):
        own = inner.run((row,), 0, count - row).load()
        cell = code.where((own >= 0.0) & (own < width), code.math("trunc", own), 0.0)
        cell = cell if outer is None else code.fma(outer.run((row,), 0, count - row).load(), width, cell)
        joined.run((row,), 0, count - row).store((cell + _WHOLE).view(INTEGERS) & (2**52 - 1))


_BODY = trace(_write_combine)


@kernel
def _combine(outer: Array | None, width: int, inner: Array, joined: Array) -> None:
    _BODY((outer, width, inner, joined))
