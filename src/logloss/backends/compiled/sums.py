"""Kernels that add rows to a table of exact sums, shaped (cell, 2, field): each sum, and then its rounding error."""

import functools
import math
from typing import Any

import numpy as np

from logloss.backends.compiled.jit.arithmetic import CompensatedSum, VectorCode
from logloss.backends.compiled.jit.compile import Kernel, kernel, trace
from logloss.backends.compiled.jit.memory import Buffer
from logloss.backends.compiled.jit.tracing import DOUBLE, LANES, Traced, Value
from logloss.backends.formulas.sums import moment_terms, two_sum
from logloss.backends.interface import ROWS, Array

_ROWS_AHEAD = 128  # A large table is not in cache, and memory takes about as long to answer as these rows take to add.
_FEW_CELLS = 2
_ROWS_IN_CACHE = 2048


def add_moments(table: Array, cells: Array, losses: Array, weights: Array | None, counts: Array | None = None) -> None:
    add = _moments_kernel(table.shape[2], len(table) <= _FEW_CELLS)
    add(
        table, _standardize(cells, np.intp), losses, _standardize(weights, np.float64), _standardize(counts, np.float64)
    )


def add_terms(table: Array, cells: Array, losses: Array, terms: Array) -> None:
    _add_terms(table, _standardize(cells, np.intp), losses, _standardize(terms, np.float64))


def add_tables(table: Array, cells: Array, other: Array) -> None:
    _add_tables(table, _standardize(cells, np.intp), _standardize(other, np.float64))


def _standardize(array: Any, dtype: type) -> Any:
    """One dtype and layout, so that each kernel here is compiled once."""
    return None if array is None else array.astype(dtype, order="C", copy=not array.flags.writeable)


def _add(table: Buffer, cell: Value, field: Traced, term: Value, error: Value | None = None) -> None:
    """Add a term to a field, or a vector of terms to the fields from that one on."""
    sums, errors = (table.offset((cell, half, field)) for half in (0, 1))
    total, lost = two_sum(table.read(sums, term.ir.type), term)
    table.write(errors, table.read(errors, term.ir.type) + (lost if error is None else lost + error))
    table.write(sums, total)


def _write_add_tables(code: VectorCode, table: Buffer, cells: Buffer, other: Buffer) -> None:
    for row in code.range(0, cells.shape[0]):
        for field in code.range(0, table.shape[2]):
            _add(table, cells[row], field, other[row, 0, field], other[row, 1, field])


def _write_add_terms(code: VectorCode, table: Buffer, cells: Buffer, losses: Buffer, terms: Buffer) -> None:
    for row in code.range(0, cells.shape[0]):
        with code.when(losses[row] == losses[row]):
            table[cells[row], 0, ROWS] += 1.0
            for field in code.range(0, terms.shape[1]):
                _add(table, cells[row], field + 1, terms[row, field])


def _write_moments_by_row(
    fields: int,
    code: VectorCode,
    table: Buffer,
    cells: Buffer,
    losses: Buffer,
    weights: Buffer | None,
    counts: Buffer | None,
) -> None:
    count = losses.shape[0]
    for row in code.range(0, count):
        table.prefetch(table.offset((cells[code.minimum(row + _ROWS_AHEAD, count - 1)],)))
        loss = losses[row]
        with code.when(loss == loss, likely=True):
            weight, times = (None if each is None else each[row] for each in (weights, counts))
            terms = [term.ir for term in moment_terms(code, loss, weight, times, fields)]
            if fields % 2 and times is None:  # A vector of odd length is slow to load and store.
                table[cells[row], 0, ROWS] += 1.0
                _add(table, cells[row], ROWS + 1, code.vector(terms))
            else:
                _add(table, cells[row], ROWS, code.vector([DOUBLE(1.0) if times is None else times.ir, *terms]))


def _write_moments_by_cell(
    fields: int,
    code: VectorCode,
    table: Buffer,
    cells: Buffer,
    losses: Buffer,
    weights: Buffer | None,
    counts: Buffer | None,
) -> None:
    """A vectorised pass for each cell. With few cells, adding by row would wait on the last row's store."""
    count = losses.shape[0]
    for first in code.range(0, count, _ROWS_IN_CACHE):
        for cell in code.range(0, table.shape[0]):
            sums = [CompensatedSum(code, whole=field == ROWS and counts is None) for field in range(fields)]
            for row in code.range(first, code.minimum(first + _ROWS_IN_CACHE, count), LANES):
                loss = losses.run((row,), 0, count - row).load(math.nan)
                weight, times = (
                    None if each is None else each.run((row,), 0, count - row).load(0.0) for each in (weights, counts)
                )
                counted = (loss == loss) & (cells.run((row,), 0, count - row).load(0.0) == cell)
                terms = [1.0 if times is None else times, *moment_terms(code, loss, weight, times, fields)]
                for total, term in zip(sums, terms, strict=True):
                    total.add(code.where(counted, term, 0.0))
            for field, total in enumerate(sums):
                _add(table, cell, field, *total.folded())


@functools.cache
def _moments_kernel(fields: int, by_cell: bool) -> Kernel:
    body = trace(functools.partial(_write_moments_by_cell if by_cell else _write_moments_by_row, fields))

    def add_moments(table: Array, cells: Array, losses: Array, weights: Array | None, counts: Array | None) -> None:
        body((table, cells, losses, weights, counts))

    return kernel(add_moments, fields, "by_cell" if by_cell else "by_row")


_TABLES_BODY, _TERMS_BODY = trace(_write_add_tables), trace(_write_add_terms)


@kernel
def _add_tables(table: Array, cells: Array, other: Array) -> None:
    _TABLES_BODY((table, cells, other))


@kernel
def _add_terms(table: Array, cells: Array, losses: Array, terms: Array) -> None:
    _TERMS_BODY((table, cells, losses, terms))
