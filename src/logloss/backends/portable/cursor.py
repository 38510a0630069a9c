"""The portable walk over a matrix, which implements `formulas.primitives.Cursor` in one step over all columns.

Matrices are transposed to (column, row), so that what belongs to a row broadcasts against its cells.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from logloss.backends import devices
from logloss.backends.formulas.primitives import Mask, Reduction, ReductionKind, Vector
from logloss.backends.portable.ops import HOST, ArrayOps
from logloss.backends.portable.summation import exact_sum

_LEAST_COLUMNS_IN_PLACE = 64  # NumPy is slow along short rows, so a narrower matrix is copied column by column.


class ArrayCursor:
    pools_cells = False

    def __init__(self, ops: ArrayOps, width: int) -> None:
        self.ops, self.width, self._xp = ops, width, ops.xp
        self._copies_columns = ops is HOST and width < _LEAST_COLUMNS_IN_PLACE

    def convert(self, array: Any) -> Vector:
        """An input as an operand: floats on the device, and transposed."""
        if array.ndim == 1:
            return self.ops.convert(array)
        if self._copies_columns:
            return np.ascontiguousarray(devices.to_host(array).T, np.float64)
        return self.ops.convert(array).T

    def load(self, array: Vector, padding: float = 0.0) -> Vector:
        return array

    def store(self, matrix: list[Vector], cells: Vector) -> None:
        """Some libraries' arrays cannot be written to, so an output is a list that receives the cells."""
        matrix.append(cells)

    @functools.cached_property
    def column(self) -> Vector:
        return self._xp.arange(self.width, dtype=self.ops.dtype, device=self.ops.device)[:, None]

    def pick(self, matrix: Vector, column: Vector) -> Vector:
        index = self.ops.as_indices(column)
        return self._xp.take_along_axis(matrix, index[None, :], axis=0)[0, :]

    def steps(self) -> Iterator["ArrayCursor"]:
        """The cursor serves as its own single step."""
        yield self

    def pooled_sum(self, term: Callable[["ArrayCursor"], Vector]) -> Vector:
        return self._sum_exactly(term(self))

    def reduction(self, kind: ReductionKind) -> Reduction:
        return _SingleStep(self._sum_exactly if kind == "exact_sum" else self._over_columns(kind))

    def sums_except(self, column: Vector, terms: Callable[["ArrayCursor"], list[Vector]], count: int) -> list[Vector]:
        # The mask is laid out as the cells are, so that all three operands are read in order.
        own = self.column == column if self._copies_columns else (column[:, None] == self.column.T).T
        return [self._sum_exactly(self.ops.where(own, 0.0, term), signed=count > 1) for term in terms(self)]

    def sum_and_screen(self, matrix: Vector) -> tuple[Vector, Mask]:
        xp = self._xp
        return xp.sum(matrix, axis=0), ~((xp.min(matrix) >= 0.0) & (xp.max(matrix) <= 1.0))

    def argmax(self, matrix: Vector) -> tuple[Vector, Vector]:
        top = self._xp.max(matrix, axis=0)
        return top, self._xp.max(self.ops.where(matrix == top, self.column, 0.0), axis=0)

    def _over_columns(self, name: str) -> Callable[[Vector], Vector]:
        return functools.partial(getattr(self._xp, name), axis=0)

    def _sum_exactly(self, cells: Vector, signed: bool = False) -> Vector:
        # In float32, the remainders of a large vocabulary are still too large to be added plainly.
        splits = 1 if self.ops.bits == 64 else 2
        high, low = exact_sum(self.ops, cells, self._over_columns("sum"), signed=signed, splits=splits)
        return high + low


class _SingleStep:
    def __init__(self, reduce: Callable[[Vector], Vector]) -> None:
        self._reduce = reduce

    def add(self, cells: Vector) -> None:
        self._result = self._reduce(cells)

    def result(self) -> Vector:
        return self._result
