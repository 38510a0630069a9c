"""The compiled walks over a matrix, which implement `formulas.primitives.Cursor`.

Going down, each lane holds one row and a step is one column: best for few columns, or columns that lie together.
Going across, the lanes hold neighbouring columns of a single row, and what belongs to the row is in every lane.
A tiled walk goes down, but reads short rows whole where it only needs their sums.
"""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Literal

from logloss.backends.compiled.jit.arithmetic import CompensatedSum, VectorCode
from logloss.backends.compiled.jit.memory import Buffer, Run
from logloss.backends.compiled.jit.tracing import DOUBLES, INTEGERS, LANES, Traced, Value, Variable
from logloss.backends.formulas.primitives import Reduction, ReductionKind

Walk = Literal["down", "tiled", "across"]

_PLAIN_STEPS = 16  # This many terms of one sign can be added without compensation.


class LaneCursor:
    """At `row`, with `rows` left from there on. Going across, that is always 1."""

    def __init__(self, code: VectorCode, walk: Walk, row: Value, rows: Traced, width: Value) -> None:
        self.ops, self.row, self.rows, self.width = code, row, rows, width
        self.across, self._tiled = walk == "across", walk == "tiled"
        self._stride = LANES if self.across else 1

    def load(self, array: Buffer) -> Value:
        return array.run((self.row,), 0, self.rows).load()

    def store(self, array: Buffer, values: Value) -> None:
        array.run((self.row,), 0, self.rows).store(values)

    def pick(self, matrix: Buffer, column: Value) -> Value:
        return matrix.run((self.row, 0), 0, self.rows).pick(column)

    def steps(self) -> Iterator["LaneStep"]:
        for first in self.ops.range(0, self.width, self._stride):
            yield LaneStep(self, first)

    def reduction(self, kind: ReductionKind) -> Reduction:
        return _ExactSum(self) if kind == "exact_sum" else _Fold(self, kind)

    def finish(self, partial: Value, combine: Callable[[Value, Value], Value]) -> Value:
        """Each row's result, from each lane's."""
        return partial.fold(combine) if self.across else partial

    def sums_except(self, column: Value, terms: Callable[["LaneStep"], list[Value]], count: int) -> list[Value]:
        code, totals, reach = self.ops, [_ExactSum(self) for _ in range(count)], _PLAIN_STEPS * self._stride
        for start in code.range(0, self.width, reach):
            partials = [Variable(code, code.full(0.0)) for _ in totals]
            distance = Variable(code, column - LaneStep(self, start).column)
            for first in code.range(start, code.minimum(start + reach, self.width), self._stride):
                for partial, term in zip(partials, terms(LaneStep(self, first)), strict=True):
                    partial.value = code.where(distance.value == 0.0, partial.value, partial.value + term)
                distance.value -= self._stride
            for total, partial in zip(totals, partials, strict=True):
                total.add(partial.value)
        return [total.result() for total in totals]

    def sum_and_screen(self, matrix: Buffer) -> tuple[Value, Value]:
        """As unsigned integers, negative numbers and NaN are above 1 too, so one maximum screens the cells."""
        code = self.ops
        total, top = Variable(code, code.full(0.0)), Variable(code, code.full(1.0))

        def screen(cells: Value) -> Value:
            operands = [top.value.view(INTEGERS).ir, cells.view(INTEGERS).ir]
            top.value = code.call(f"umax.v{LANES}i64", INTEGERS, operands).view(DOUBLES)
            return cells

        def sum_tile(first_row: int, count: int, column: Value) -> Value:
            """Gathering a column costs an instruction or two a cell. Adding neighbouring lanes of rows costs less."""
            if count == 1:
                minimum = min if isinstance(self.rows, int) else code.minimum
                row = self.row + minimum(self.rows - 1, first_row)
                return screen(matrix.run((row, column), 1, self.width - column).load_short_row())
            upper, lower = (sum_tile(row, count // 2, column) for row in (first_row, first_row + count // 2))
            return upper.shuffle(lower, range(0, 2 * LANES, 2)) + upper.shuffle(lower, range(1, 2 * LANES, 2))

        for column in code.range(0, self.width, LANES if self._tiled else self._stride):
            cells = sum_tile(0, LANES, column) if self._tiled else screen(LaneStep(self, column).load(matrix, 0.0))
            total.value += cells
        return self.finish(total.value, operator.add), top.value != 1.0

    def argmax(self, matrix: Buffer) -> tuple[Value, Value]:
        code = self.ops
        top, best = Variable(code, code.full(-math.inf)), Variable(code, code.full(0.0))
        for step in self.steps():
            value = step.load(matrix, -math.inf)
            best.value = code.where(value > top.value, step.column, best.value)
            top.value = code.maximum(value, top.value)
        highest = self.finish(top.value, code.maximum)
        return highest, self.finish(code.where(top.value == highest, best.value, 0.0), code.maximum)


class LaneStep:
    def __init__(self, at: LaneCursor, first: Value) -> None:
        self._at, self._first = at, first

    @property
    def column(self) -> Value:
        code = self._at.ops
        return code.lane_numbers() + self._first if self._at.across else code.full(self._first)

    def load(self, matrix: Buffer, padding: float) -> Value:
        return self._run(matrix).load(padding if self._at.across else None)

    def store(self, matrix: Buffer, cells: Value) -> None:
        self._run(matrix).store(cells)

    def _run(self, matrix: Buffer) -> Run:
        at = self._at
        axis, count = (1, at.width - self._first) if at.across else (0, at.rows)
        return matrix.run((at.row, self._first), axis, count)


class _Fold:
    def __init__(self, at: LaneCursor, kind: ReductionKind) -> None:
        code = at.ops
        folds: dict[str, tuple[float, Callable[[Value, Value], Value]]] = {
            "sum": (0.0, operator.add),
            "min": (math.inf, code.minimum),
            "max": (-math.inf, code.maximum),
            "any": (False, operator.or_),
        }
        identity, self._combine = folds[kind]
        self._at, self._kind, self._partial = at, kind, Variable(code, code.full(identity))

    def add(self, cells: Value) -> None:
        self._partial.value = self._combine(cells, self._partial.value)

    def result(self) -> Value:
        if self._kind == "any" and self._at.across:
            return self._at.ops.full(self._partial.value.any())
        return self._at.finish(self._partial.value, self._combine)


class _ExactSum(CompensatedSum):
    def __init__(self, at: LaneCursor) -> None:
        super().__init__(at.ops)
        self._at = at

    def result(self) -> Value:
        return self._at.finish(self.rounded(), operator.add)
