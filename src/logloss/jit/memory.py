"""Move `Lanes` to and from arrays of any dtype and strides."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from logloss.jit.lanes import DOUBLES, LANES, WIDTH, vector

_INDEX = cgutils.intp_t
_CACHE_LINE = 64
_READ_DATA_SOON = (0, 3, 1)
_ZERO = _INDEX(0)
_PAIR = types.UniTuple(types.intp, 2)
import os

_PREFETCH_DISTANCE = int(os.environ.get("PF", 2048))


def _intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(typer))


class _Run:
    """Up to WIDTH items of an array, from an index onwards along one axis. Spare lanes point at the last item."""

    def __init__(self, context: Any, builder: Any, signature: Any, operands: list[Any]) -> None:
        kind, index_kind, axis, count_kind = signature.args[:4]
        array = context.make_array(kind)(context, builder, operands[0])
        index = cgutils.unpack_tuple(builder, operands[1])
        index = [context.cast(builder, i, i_kind, types.intp) for i, i_kind in zip(index, index_kind, strict=True)]
        self.builder, self.index = builder, index
        self.count = context.cast(builder, operands[3], count_kind, types.intp)
        self.first = cgutils.get_item_pointer(context, builder, kind, array, index)
        self.item = context.get_data_type(kind.dtype)
        self.size = context.get_abi_sizeof(self.item)
        self.strides = cgutils.unpack_tuple(builder, array.strides)
        self.stride = self.strides[axis.literal_value]
        self.whole = builder.icmp_signed(">=", self.count, _INDEX(WIDTH))
        if (kind.layout, axis.literal_value) not in (("C", kind.ndim - 1), ("F", 0)):
            adjacent = builder.icmp_signed("==", self.stride, _INDEX(self.size))
            self.whole = builder.and_(self.whole, adjacent)

    def as_vector(self) -> Any:
        return self.builder.bitcast(self.first, ir.VectorType(self.item, WIDTH).as_pointer())

    def has(self, lane: int) -> Any:
        return self.builder.icmp_signed(">", self.count, _INDEX(lane))

    def address(self, lane: int, further: Any = _ZERO) -> Any:
        step = self.builder.select(self.has(lane), _INDEX(lane), self.builder.sub(self.count, _INDEX(1)))
        return self.offset(self.builder.add(self.builder.mul(step, self.stride), further))

    def offset(self, size: Any) -> Any:
        start = self.builder.bitcast(self.first, cgutils.voidptr_t)
        return self.builder.bitcast(self.builder.gep(start, [size]), self.first.type)

    def prefetch(self, distance: Any) -> None:
        """Ask for a vector's worth of bytes, `distance` after the first item. Any address is safe to ask for."""
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(self.builder.module, signature, "llvm.prefetch.p0")
        for line in range(0, WIDTH * self.size, _CACHE_LINE):
            address = self.builder.bitcast(self.offset(self.builder.add(distance, _INDEX(line))), cgutils.voidptr_t)
            self.builder.call(function, [address, *map(cgutils.int32_t, _READ_DATA_SOON)])


def _widen(builder: Any, items: Any, dtype: Any) -> Any:
    if isinstance(dtype, types.Float):
        return items if dtype.bitwidth == 64 else builder.fpext(items, DOUBLES)
    return builder.sitofp(items, DOUBLES) if getattr(dtype, "signed", False) else builder.uitofp(items, DOUBLES)


@_intrinsic
def load(typing: Any, array: Any, index: Any, axis: Any, count: Any, spare: Any) -> Any:
    """Read `count` items from `index` along `axis`. Spare lanes get `spare` or, if that is None, the last item."""

    def emit(context: Any, builder: Any, signature: Any, operands: list[Any]) -> Any:
        run = _Run(context, builder, signature, operands)
        result = cgutils.alloca_once(builder, DOUBLES)
        with builder.if_else(run.whole, likely=True) as (at_once, one_by_one):
            with at_once:
                if _PREFETCH_DISTANCE:
                    run.prefetch(_INDEX(_PREFETCH_DISTANCE))
                builder.store(_widen(builder, builder.load(run.as_vector(), align=1), array.dtype), result)
            with one_by_one:
                if array.ndim == 2 and axis.literal_value == 0:
                    # The processor cannot foresee reads down a C-order matrix, so each column fetches its share.
                    share = builder.mul(run.index[1], _INDEX((WIDTH - 1) * run.size))
                    run.prefetch(
                        builder.add(builder.mul(run.stride, _INDEX(int(os.environ.get("AH", 2)) * WIDTH)), share)
                    )
                items = vector(builder, [builder.load(run.address(lane), align=1) for lane in range(WIDTH)])
                items = _widen(builder, items, array.dtype)
                if spare != types.none:
                    live = vector(builder, [run.has(lane) for lane in range(WIDTH)])
                    items = builder.select(live, items, vector(builder, [operands[4]] * WIDTH))
                builder.store(items, result)
        return builder.load(result)

    return LANES(array, index, axis, count, spare), emit


@_intrinsic
def store(typing: Any, array: Any, index: Any, axis: Any, count: Any, values: Any) -> Any:
    """Write the first `count` lanes from `index` along `axis`: `Lanes` to float64, a `Mask` to bool. None takes all."""

    def emit(context: Any, builder: Any, signature: Any, operands: list[Any]) -> Any:
        if array == types.none:
            return context.get_dummy_value()
        run = _Run(context, builder, signature, operands)
        items = operands[4] if values == LANES else builder.zext(operands[4], ir.VectorType(run.item, WIDTH))
        with builder.if_else(run.whole, likely=True) as (at_once, one_by_one):
            with at_once:
                builder.store(items, run.as_vector(), align=1)
            with one_by_one:
                for lane in reversed(range(WIDTH)):  # so that the last item is written after the spare lanes
                    builder.store(builder.extract_element(items, cgutils.int32_t(lane)), run.address(lane), align=1)
        return context.get_dummy_value()

    return types.none(array, index, axis, count, values), emit


@_intrinsic
def pick(typing: Any, matrix: Any, row: Any, count: Any, columns: Any) -> Any:
    """Read one item from each of `count` rows, at the column that its lane names."""

    def emit(context: Any, builder: Any, signature: Any, operands: list[Any]) -> Any:
        corner = context.make_tuple(builder, _PAIR, [operands[1], _INDEX(0)])
        down = types.none(matrix, _PAIR, types.literal(0), count)
        run = _Run(context, builder, down, [operands[0], corner, None, operands[2]])
        numbers = builder.fptosi(operands[3], ir.VectorType(cgutils.int32_t, WIDTH))
        items = []
        for lane in range(WIDTH):
            column = builder.zext(builder.extract_element(numbers, cgutils.int32_t(lane)), _INDEX)
            items.append(builder.load(run.address(lane, builder.mul(column, run.strides[1])), align=1))
        return _widen(builder, vector(builder, items), matrix.dtype)

    return LANES(matrix, row, count, columns), emit
