"""Powers of two in eighths, from a table that stays in registers. It halves the exponential's polynomial."""

import numpy as np
from llvmlite import ir

from logloss.backends.compiled.jit.tracing import DOUBLES, FEATURES, INT32, INTEGERS, LANES, Value

IN_REGISTERS = "+avx2" in FEATURES or "+avx512f" in FEATURES  # Elsewhere a look-up costs more than it saves.
ROUND_TO_EIGHTHS = 1.5 * 2.0**49

# Shifted up, the count of eighths adds the whole ones to a float's exponent. The entries make up for the rest of it.
_SHIFT = 49
_TABLE = np.exp2(np.arange(8) / 8).view(np.int64) - (np.arange(8) << _SHIFT)


def power_of_two(rounded: Value) -> Value:
    """2**k, given `ROUND_TO_EIGHTHS` + k."""
    eighths, look_up = rounded.view(INTEGERS), _with_avx512 if "+avx512f" in FEATURES else _with_avx2
    parts = [look_up(eighths.part(first, 8)) for first in range(0, LANES, 8)]
    while len(parts) > 1:
        parts = [a.shuffle(b, range(2 * a.ir.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0].view(DOUBLES)


def _with_avx512(eighths: Value) -> Value:
    kind = eighths.ir.type
    return eighths.code.call("x86.avx512.permvar.di.512", kind, [kind(_TABLE.tolist()), eighths.ir]) + (
        eighths << _SHIFT
    )


def _with_avx2(eighths: Value) -> Value:
    """Eight entries fit a register only by halves. The two shuffles are those that cross no 128-bit lane."""
    code, kind = eighths.code, ir.VectorType(INT32, 8)
    words = eighths.as_words()
    index = words.shuffle(words, [0, 2, 8, 10, 4, 6, 12, 14]).ir
    halves = _TABLE.view(np.int32).reshape(8, 2).T.tolist()
    low, high = (code.call("x86.avx2.permd", kind, [kind(half), index]) for half in halves)
    high = Value(code, code.builder.add(high.ir, code.builder.shl(index, kind([_SHIFT - 32] * 8))))
    return low.shuffle(high, [0, 8, 1, 9, 4, 12, 5, 13, 2, 10, 3, 11, 6, 14, 7, 15]).view(eighths.ir.type)
