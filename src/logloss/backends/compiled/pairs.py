"""Two models' losses against each other in one pass, where NumPy takes seven."""

import numpy as np

from logloss.backends import portable
from logloss.backends.compiled.jit.arithmetic import VectorCode
from logloss.backends.compiled.jit.compile import kernel, trace
from logloss.backends.compiled.jit.memory import Buffer
from logloss.backends.compiled.jit.tracing import LANES, Value
from logloss.backends.formulas.pairs import pair_terms
from logloss.backends.interface import Array

_LEAST_ROWS = 2**14  # Fewer are not worth a kernel.


def pair(ours: Array, theirs: Array, scale: float) -> tuple[Array, Array, Array]:
    if len(ours) < _LEAST_ROWS:
        return portable.pair(ours, theirs, scale)
    terms = np.empty(len(ours)), np.empty(len(ours)), np.empty(len(ours))
    _pair(ours, theirs, scale, *terms)
    return terms


def _write_pair(code: VectorCode, ours: Buffer, theirs: Buffer, scale: Value, *outputs: Buffer) -> None:
    count = ours.shape[0]
    for row in code.range(0, count, LANES):
        first, second, *runs = (each.run((row,), 0, count - row) for each in (ours, theirs, *outputs))
        for run, terms in zip(runs, pair_terms(first.load(), second.load(), scale), strict=True):
            run.store(terms)


_BODY = trace(_write_pair)


@kernel
def _pair(ours: Array, theirs: Array, scale: float, differences: Array, gaps: Array, swings: Array) -> None:
    _BODY((ours, theirs, scale, differences, gaps, swings))
