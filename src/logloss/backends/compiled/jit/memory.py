"""Move traced values to and from arrays of any dtype and strides."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from logloss.backends.compiled.jit.tracing import DOUBLE, INT32, INTEGER, INTEGERS, LANES, Code, Traced, Value

_CACHE_LINE, _BYTES_AHEAD, _ROWS_AHEAD = 64, 4096, LANES
_MORE_BYTES_AHEAD = 12_288  # Summing short rows takes so little work that memory must be asked sooner.
_SHORT_COLUMN, _COLUMNS_AHEAD = 8 * _BYTES_AHEAD, 16
_READ_DATA_SOON = (0, 3, 1)


class Buffer:
    """An array that was passed to a kernel. No index is checked."""

    def __init__(self, code: Code, context: Any, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, code.builder, value)
        self.code, self.dtype, self.layout, self.ndim = code, kind.dtype, kind.layout, kind.ndim
        # A record stands for a 16-bit float, which Numba lacks. Its field names the format.
        self.half = next(iter(kind.dtype.fields)) if isinstance(kind.dtype, types.Record) else None
        self.item = ir.IntType(16) if self.half else context.get_data_type(kind.dtype)
        self.itemsize: int = context.get_abi_sizeof(self.item)
        self.shape = [Value(code, size) for size in cgutils.unpack_tuple(code.builder, array.shape)]
        # A stride that the layout fixes is a Python int, so that tracing can leave out the other cases.
        self.strides: list[Traced] = [Value(code, step) for step in cgutils.unpack_tuple(code.builder, array.strides)]
        if kind.layout in "CF":
            self.strides[-1 if kind.layout == "C" else 0] = self.itemsize
        self._data = code.builder.bitcast(array.data, cgutils.voidptr_t)

    def offset(self, index: Sequence[Traced]) -> Traced:
        """In bytes. Axes that the index leaves out count as 0."""
        return sum(position * stride for position, stride in zip(index, self.strides, strict=False))

    def address(self, offset: Traced, kind: Any) -> Any:
        builder = self.code.builder
        return builder.bitcast(builder.gep(self._data, [self.code.convert(offset, INTEGER)]), kind.as_pointer())

    def read(self, offset: Traced, kind: Any) -> Value:
        return Value(self.code, self.code.builder.load(self.address(offset, kind), align=1))

    def write(self, offset: Traced, value: Value) -> None:
        self.code.builder.store(value.ir, self.address(offset, value.ir.type), align=1)

    def prefetch(self, offset: Traced) -> None:
        """Any address is safe to ask for."""
        self.code.call(
            "prefetch.p0", ir.VoidType(), [self.address(offset, ir.IntType(8)), *map(INT32, _READ_DATA_SOON)]
        )

    def __getitem__(self, index: Traced) -> Value:
        """One item of a float64 or integer array. Narrow integers must not be negative."""
        item = self.read(self.offset(index if isinstance(index, tuple) else (index,)), self.item)
        return item if isinstance(self.dtype, types.Float) else item.astype(INTEGER)

    def __setitem__(self, index: Traced, value: Traced) -> None:
        item = Value(self.code, self.code.convert(value, self.item))
        self.write(self.offset(index if isinstance(index, tuple) else (index,)), item)

    def run(self, index: Sequence[Traced], axis: int, count: Traced, lanes: int = LANES) -> "Run":
        return Run(self, index, axis, count, lanes)


class Run:
    """Up to LANES of the `count` items that lie from an index onwards along one axis. Any other lanes are spare."""

    def __init__(self, buffer: Buffer, index: Sequence[Traced], axis: int, count: Traced, lanes: int) -> None:
        self._buffer, self._code, self._index, self._count = buffer, buffer.code, index, count
        self._first, self._stride = buffer.offset(index), buffer.strides[axis]
        self._size, self._vector = buffer.itemsize, ir.VectorType(buffer.item, lanes)
        self._down_a_matrix = buffer.ndim == 2 and axis == 0

    def load(self, padding: float | None = None) -> Value:
        """The items as doubles. Spare lanes get `padding` or, if that is None, the last item."""

        def at_once() -> Value:
            self._prefetch(self._columns_ahead() if self._down_a_matrix else 0)
            return self._widen(self._buffer.read(self._first, self._vector))

        def in_part() -> Value:
            if self._down_a_matrix:
                # The processor cannot foresee reads down a C-order matrix, so each column fetches its share.
                self._prefetch(self._stride * _ROWS_AHEAD + self._index[1] * ((LANES - 1) * self._size))
            if isinstance(self._stride, int):
                spare = self._gather([self._lane_offset(LANES)] * LANES) if padding is None else padding
                return self._code.where(self._live(), self._load_masked(), spare)
            items = self._if_pairs(self._every_other, lambda: self._gather(map(self._lane_offset, range(LANES))))
            return items if padding is None else self._code.where(self._live(), items, padding)

        result: Value = self._code.branch(self._is_full(self._size), at_once, in_part, likely=True)
        return result

    def load_short_row(self) -> Value:
        """As `load` with a padding of 0, but without a branch. The items must be adjacent, and lanes may be fewer."""
        self._prefetch(_MORE_BYTES_AHEAD)
        return self._load_masked()

    def pick(self, columns: Value) -> Value:
        """One item from each row of a run down a matrix's first column, at the column that its lane names."""

        def one_by_one() -> Value:
            numbers, step = columns.astype(ir.VectorType(INT32, LANES)), self._buffer.strides[1]
            return self._gather(self._lane_offset(n) + numbers.lane(n).astype(INTEGER) * step for n in range(LANES))

        return self._if_pairs(
            lambda: self._code.where(columns == 1.0, self._every_other(1), self._every_other()), one_by_one
        )

    def store(self, values: Value) -> None:
        """Write doubles to a float64 array, integers to an int64 one, or flags to a bool one."""
        items = values.astype(self._vector)

        def one_by_one() -> None:
            for lane in reversed(range(LANES)):  # Spare lanes point at the last item, so that is written after them.
                self._buffer.write(self._lane_offset(lane), items.lane(lane))

        self._code.branch(self._is_full(self._size), lambda: self._buffer.write(self._first, items), one_by_one, True)

    def _is_full(self, stride: int) -> Traced:
        """Whether no lane is spare, and the items are `stride` bytes apart."""
        full, spaced = self._count >= LANES, self._stride == stride
        if isinstance(full, bool):
            return full and spaced
        return spaced and full if isinstance(spaced, bool) else full & spaced

    def _live(self) -> Value:
        live: Value = self._code.lane_numbers(INTEGERS).part(0, self._vector.count) < self._count
        return live

    def _lane_offset(self, lane: int) -> Traced:
        """A spare lane points at the last item."""
        minimum = min if isinstance(self._count, int) else self._code.minimum
        return self._first + minimum(self._count - 1, lane) * self._stride

    def _gather(self, offsets: Any) -> Value:
        return self._widen(self._code.vector([self._buffer.read(offset, self._buffer.item).ir for offset in offsets]))

    def _load_masked(self) -> Value:
        """The live lanes of adjacent items, in one instruction that touches no others. The rest are 0."""
        operands = [self._buffer.address(self._first, self._vector), INT32(1), self._live().ir, self._vector(None)]
        name = f"masked.load.v{self._vector.count}{self._buffer.item.intrinsic_name}.p0"
        return self._widen(self._code.call(name, self._vector, operands))

    def _if_pairs(self, of_pairs: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        """Two columns in C order, as `predict_proba` gives them, are read faster by whole rows than item by item."""
        possible = self._down_a_matrix and self._buffer.layout == "C"
        result: Value = self._code.branch(possible and self._is_full(2 * self._size), of_pairs, otherwise)
        return result

    def _every_other(self, skip: int = 0) -> Value:
        """From the item that is `skip` on. The two reads overlap, so that nothing beyond the last is touched."""
        low, high = (self._buffer.read(self._first + (skip + n) * self._size, self._vector) for n in (0, LANES - 1))
        return self._widen(low.shuffle(high, [*range(0, LANES, 2), *range(LANES + 1, 2 * LANES, 2)]))

    def _widen(self, items: Value) -> Value:
        builder, dtype, half, value = self._code.builder, self._buffer.dtype, self._buffer.half, items.ir
        doubles, singles, halves, words = (
            ir.VectorType(item, self._vector.count) for item in (DOUBLE, ir.FloatType(), ir.HalfType(), INT32)
        )
        if half == "bfloat16":  # This is the upper half of a float32.
            value = builder.bitcast(builder.shl(builder.zext(value, words), words([16] * words.count)), singles)
        elif half:
            value = builder.bitcast(value, halves)
        if half or isinstance(dtype, types.Float):
            return items if self._size == 8 else Value(self._code, builder.fpext(value, doubles))
        if isinstance(dtype, types.Boolean):  # NumPy takes any byte but 0 for true, and Pillow's masks hold 255.
            value = builder.icmp_unsigned("!=", value, self._vector(None))
        convert = builder.sitofp if getattr(dtype, "signed", False) else builder.uitofp
        return Value(self._code, convert(value, doubles))

    def _columns_ahead(self) -> Traced:
        """Down short columns, what lies some way on is not read next. The same rows of a later column are."""
        step = self._buffer.strides[1]
        return (
            self._code.where(step < _SHORT_COLUMN, step * _COLUMNS_AHEAD - _BYTES_AHEAD, 0)
            if isinstance(step, Value)
            else 0
        )

    def _prefetch(self, offset: Traced) -> None:
        """Ask for a vector's worth of bytes, some way beyond `offset`."""
        for line in range(_BYTES_AHEAD, _BYTES_AHEAD + self._vector.count * self._size, _CACHE_LINE):
            self._buffer.prefetch(self._first + offset + line)
