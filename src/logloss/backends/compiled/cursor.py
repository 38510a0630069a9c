"""The compiled walks over a matrix, which implement `formulas.primitives.Cursor`.

Going down, each lane holds one row and a step is one column: best for few columns, or columns that lie together.
Going across, the lanes hold neighbouring columns of a single row, and what belongs to the row is in every lane.
A tiled walk goes down, but reads short rows whole where it only needs their sums. A pooled walk is a tiled one
over rows with no gaps between them, whose cells may also be read straight through.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Literal

from logloss.backends.compiled.jit.arithmetic import CompensatedSum, VectorCode
from logloss.backends.compiled.jit.memory import Buffer, Run
from logloss.backends.compiled.jit.tracing import HALF, INTEGER, LANES, Traced, Value, Variable
from logloss.backends.formulas.primitives import Reduction, ReductionKind

Walk = Literal["down", "tiled", "pooled", "across"]

_PLAIN_STEPS = 16  # This many terms of one sign can be added without compensation.


class LaneCursor:
    """At `row`, with `rows` left from there on. Going across, that is always 1."""

    def __init__(self, code: VectorCode, walk: Walk, row: Value, rows: Traced, width: Value) -> None:
        self.ops, self.row, self.rows, self.width = code, row, rows, width
        self.across, self._tiled = walk == "across", walk in ("tiled", "pooled")
        self.pools_cells = walk == "pooled" and isinstance(rows, int)  # No lane is spare then.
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

    def pooled_sum(self, term: Callable[["LaneStep"], Value]) -> Value:
        code, total, cells, reach = self.ops, CompensatedSum(self.ops), self.width * LANES, _PLAIN_STEPS * LANES
        for start in code.range(0, cells, reach):
            partial = Variable(code, code.full(0.0))
            for first in code.range(start, code.minimum(start + reach, cells), LANES):
                partial.value += term(WholeStep(self, first))
            total.add(partial.value)
        return total.rounded()

    def reduction(self, kind: ReductionKind) -> Reduction:
        return _ExactSum(self) if kind == "exact_sum" else _Fold(self, kind)

    def finish(self, partial: Value, combine: Callable[[Value, Value], Value]) -> Value:
        """Each row's result, from each lane's."""
        return partial.fold(combine) if self.across else partial

    def sums_except(self, column: Value, terms: Callable[["LaneStep"], list[Value]], count: int) -> list[Value]:
        code, totals, reach = self.ops, [_ExactSum(self) for _ in range(count)], _PLAIN_STEPS * self._stride

        def add_run(start: Value, masked: bool) -> None:
            partials = [Variable(code, code.full(0.0)) for _ in totals]
            stop, together = (code.minimum(start + reach, self.width), 1) if masked else (start + reach, 2)
            for first in code.range(start, stop, together * self._stride):
                for index in range(together):
                    step = LaneStep(self, first) if masked else WholeStep(self, first + index * LANES)
                    for partial, term in zip(partials, terms(step), strict=True):
                        added = code.fusable("fadd", partial.value, term)
                        partial.value = code.where(step.column == column, partial.value, added) if masked else added
            for total, partial in zip(totals, partials, strict=True):
                total.add(partial.value)

        # Going across, only the last run and the one with the column need masks.
        own_run = column.lane(0).astype(INTEGER) & -reach
        for start in code.range(0, self.width, reach):
            masked = not self.across or (start == own_run) | (start + reach > self.width)
            code.branch(masked, functools.partial(add_run, start, True), functools.partial(add_run, start, False))
        return [total.result() for total in totals]

    def sum_and_screen(self, matrix: Buffer) -> tuple[Value, Value]:
        code = self.ops
        if not self._tiled:
            total, screen = Variable(code, code.full(0.0)), _Screen(code, LANES)
            for step in self.steps():
                total.value += screen.add(step.load(matrix, 0.0))
            return self.finish(total.value, operator.add), screen.result()
        # Gathering a column costs an instruction or two a cell. Each row is summed in a register of its own instead.
        screen, minimum = _Screen(code, HALF), min if isinstance(self.rows, int) else code.minimum
        rows = [Variable(code, code.full(0.0).part(0, HALF)) for _ in range(LANES)]
        for column in code.range(0, self.width, HALF):
            for index, total in enumerate(rows):
                row = self.row + minimum(self.rows - 1, index)
                total.value += screen.add(matrix.run((row, column), 1, self.width - column, HALF).load_short_row())
        low, high = (_sum_each([total.value for total in half]) for half in (rows[:HALF], rows[HALF:]))
        return low.shuffle(high, range(LANES)), screen.result()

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


class WholeStep(LaneStep):
    """A full vector of cells along a row. In a pooled walk it runs on into the next rows."""

    def _run(self, matrix: Buffer) -> Run:
        return matrix.run((self._at.row, self._first), 1, LANES)


def _sum_each(vectors: list[Value]) -> Value:
    """A vector of the sums of as many vectors as each has lanes, by a transposition that adds as it goes."""
    count, distance = len(vectors), 1
    while len(vectors) > 1:
        own = [count + lane if lane & distance else lane for lane in range(count)]
        partner = [count + lane - distance if lane & distance else lane + distance for lane in range(count)]
        vectors = [a.shuffle(b, own) + a.shuffle(b, partner) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
        distance *= 2
    return vectors[0]


class _Screen:
    """Looks for cells outside [0, 1 + 2**-20), with one instruction that every processor has.

    Those are the floats whose upper half, as an unsigned integer, is above that of 1. Negative ones and NaN are too.
    """

    def __init__(self, code: VectorCode, lanes: int) -> None:
        self._code, self._ones = code, code.full(1.0).part(0, lanes)
        self._top = Variable(code, self._ones.as_words())

    def add(self, cells: Value) -> Value:
        top = self._top.value.ir
        self._top.value = self._code.call(f"umax.v{top.type.count}i32", top.type, [top, cells.as_words().ir])
        return cells

    def result(self) -> Value:
        top = self._top.value.view(self._ones.ir.type)
        outside = ~((top >= 1.0) & (top < 1.0 + 2.0**-20))
        return outside.shuffle(outside, range(LANES))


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
