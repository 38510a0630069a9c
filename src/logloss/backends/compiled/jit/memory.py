"""Move `Lanes` to and from arrays of any dtype and strides."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from logloss.backends.compiled.jit.lanes import DOUBLES, LANES, WIDTH, vector

_INDEX, _INT = cgutils.intp_t, cgutils.int32_t
_PAIR = types.UniTuple(types.intp, 2)
_LANE_NUMBERS = ir.VectorType(_INDEX, WIDTH)(list(range(WIDTH)))
_CACHE_LINE, _BYTES_AHEAD, _ROWS_AHEAD = 64, 4096, WIDTH
_READ_DATA_SOON = (0, 3, 1)


def _intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(typer))


def _call(builder: Any, name: str, result: Any, operands: list[Any]) -> Any:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def _prefetch(builder: Any, address: Any) -> None:
    """Any address is safe to ask for."""
    operands = [builder.bitcast(address, cgutils.voidptr_t), *map(_INT, _READ_DATA_SOON)]
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), operands)


class _Run:
    """Up to WIDTH items of an array, from an index onwards along one axis. Spare lanes point at the last item."""

    def __init__(self, context: Any, builder: Any, signature: Any, operands: list[Any]) -> None:
        kind, index_kind, axis, count_kind = signature.args[:4]
        array = context.make_array(kind)(context, builder, operands[0])
        index = zip(cgutils.unpack_tuple(builder, operands[1]), index_kind, strict=True)
        self.builder, self.dtype, self.axis = builder, kind.dtype, axis.literal_value
        self.index = [context.cast(builder, position, its_kind, types.intp) for position, its_kind in index]
        self.count = context.cast(builder, operands[3], count_kind, types.intp)
        self.first = builder.bitcast(
            cgutils.get_item_pointer(context, builder, kind, array, self.index), cgutils.voidptr_t
        )
        self.item = context.get_data_type(kind.dtype)
        self.size = context.get_abi_sizeof(self.item)
        self.strides = cgutils.unpack_tuple(builder, array.strides)
        self.adjacent = (kind.layout, self.axis) in (("C", kind.ndim - 1), ("F", 0))
        if self.adjacent:
            self.strides[self.axis] = _INDEX(self.size)
        self.stride = self.strides[self.axis]
        self.down_packed_rows = (kind.layout, kind.ndim, self.axis) == ("C", 2, 0)

    def is_one_vector(self) -> Any:
        together = self.builder.icmp_signed("==", self.stride, _INDEX(self.size))
        return self.builder.and_(self.builder.icmp_signed(">=", self.count, _INDEX(WIDTH)), together)

    def live(self) -> Any:
        return self.builder.icmp_signed("<", _LANE_NUMBERS, vector(self.builder, [self.count] * WIDTH))

    def at(self, offset: Any, kind: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(self.first, [offset]), kind.as_pointer())

    def as_vector(self) -> Any:
        return self.at(_INDEX(0), ir.VectorType(self.item, WIDTH))

    def offset(self, lane: int) -> Any:
        live = self.builder.icmp_signed(">", self.count, _INDEX(lane))
        return self.builder.mul(
            self.builder.select(live, _INDEX(lane), self.builder.sub(self.count, _INDEX(1))), self.stride
        )

    def gather(self, offsets: list[Any]) -> Any:
        return self.widened(vector(self.builder, [self.builder.load(self.at(o, self.item), align=1) for o in offsets]))

    def masked(self) -> Any:
        """The live lanes of adjacent items, in one instruction that touches no others. The rest are 0."""
        kind, live = ir.VectorType(self.item, WIDTH), self.live()
        name = f"llvm.masked.load.v{WIDTH}{self.item.intrinsic_name}.p0"
        return self.widened(_call(self.builder, name, kind, [self.as_vector(), _INT(1), live, kind(None)]))

    def if_pairs(self, of_pairs: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """Two columns in C order, as `predict_proba` gives them, are read faster by whole rows than item by item."""
        if not self.down_packed_rows:
            return otherwise()
        builder, result = self.builder, cgutils.alloca_once(self.builder, DOUBLES)
        whole = builder.icmp_signed(">=", self.count, _INDEX(WIDTH))
        with builder.if_else(
            builder.and_(whole, builder.icmp_signed("==", self.stride, _INDEX(2 * self.size)))
        ) as arms:
            for arm, emit in zip(arms, (of_pairs, otherwise), strict=True):
                with arm:
                    builder.store(emit(), result)
        return builder.load(result)

    def every_other(self, skip: int = 0) -> Any:
        """From the item that is `skip` on. The two reads overlap, so that nothing beyond the last is touched."""
        kind = ir.VectorType(self.item, WIDTH)
        halves = (self.builder.load(self.at(_INDEX((skip + n) * self.size), kind), align=1) for n in (0, WIDTH - 1))
        order = ir.VectorType(_INT, WIDTH)([*range(0, WIDTH, 2), *range(WIDTH + 1, 2 * WIDTH, 2)])
        return self.widened(self.builder.shuffle_vector(*halves, order))

    def column(self) -> Any:
        return self.if_pairs(self.every_other, lambda: self.gather([self.offset(lane) for lane in range(WIDTH)]))

    def widened(self, items: Any) -> Any:
        if isinstance(self.dtype, types.Float):
            return items if self.size == 8 else self.builder.fpext(items, DOUBLES)
        if isinstance(self.dtype, types.Boolean):  # NumPy takes any byte but 0 for true, and Pillow's masks hold 255.
            return self.builder.uitofp(self.builder.icmp_unsigned("!=", items, items.type(None)), DOUBLES)
        return (self.builder.sitofp if getattr(self.dtype, "signed", False) else self.builder.uitofp)(items, DOUBLES)

    def prefetch(self, offset: Any) -> None:
        """Ask for a vector's worth of bytes, some way beyond `offset`."""
        for line in range(_BYTES_AHEAD, _BYTES_AHEAD + WIDTH * self.size, _CACHE_LINE):
            _prefetch(self.builder, self.builder.gep(self.first, [self.builder.add(offset, _INDEX(line))]))


@_intrinsic
def load(typing: Any, array: Any, index: Any, axis: Any, count: Any, spare: Any) -> Any:
    """Read `count` items from `index` along `axis`. Spare lanes get `spare` or, if that is None, the last item."""

    def emit(context: Any, builder: Any, signature: Any, operands: list[Any]) -> Any:
        run = _Run(context, builder, signature, operands)
        result = cgutils.alloca_once(builder, DOUBLES)
        with builder.if_else(run.is_one_vector(), likely=True) as (at_once, in_part):
            with at_once:
                run.prefetch(_INDEX(0))
                builder.store(run.widened(builder.load(run.as_vector(), align=1)), result)
            with in_part:
                if array.ndim == 2 and run.axis == 0:
                    # The processor cannot foresee reads down a C-order matrix, so each column fetches its share.
                    share = builder.mul(run.index[1], _INDEX((WIDTH - 1) * run.size))
                    run.prefetch(builder.add(builder.mul(run.stride, _INDEX(_ROWS_AHEAD)), share))
                items = run.masked() if run.adjacent else run.column()
                if spare != types.none:
                    items = builder.select(run.live(), items, vector(builder, [operands[4]] * WIDTH))
                elif run.adjacent:
                    items = builder.select(run.live(), items, run.gather([run.offset(WIDTH)] * WIDTH))
                builder.store(items, result)
        return builder.load(result)

    return LANES(array, index, axis, count, spare), emit


@_intrinsic
def load_along_row(typing: Any, matrix: Any, index: Any, count: Any) -> Any:
    """As `load` with a spare of 0, but without a branch: for short rows, whose items must be adjacent."""

    def emit(context: Any, builder: Any, signature: Any, operands: list[Any]) -> Any:
        along = types.none(matrix, index, types.literal(1), count)
        run = _Run(context, builder, along, [*operands[:2], None, operands[2]])
        run.prefetch(builder.mul(run.strides[0], _INDEX(_ROWS_AHEAD)))
        return run.masked()

    return LANES(matrix, index, count), emit


@_intrinsic
def store(typing: Any, array: Any, index: Any, axis: Any, count: Any, values: Any) -> Any:
    """Write the first `count` lanes from `index` along `axis`: `Lanes` to float64, a `Mask` to bool. None takes all."""

    def emit(context: Any, builder: Any, signature: Any, operands: list[Any]) -> Any:
        if array == types.none:
            return context.get_dummy_value()
        run = _Run(context, builder, signature, operands)
        items = operands[4] if values == LANES else builder.zext(operands[4], ir.VectorType(run.item, WIDTH))
        with builder.if_else(run.is_one_vector(), likely=True) as (at_once, one_by_one):
            with at_once:
                builder.store(items, run.as_vector(), align=1)
            with one_by_one:
                for lane in reversed(range(WIDTH)):  # so that the last item is written after the spare lanes
                    builder.store(
                        builder.extract_element(items, _INT(lane)), run.at(run.offset(lane), run.item), align=1
                    )
        return context.get_dummy_value()

    return types.none(array, index, axis, count, values), emit


@_intrinsic
def pick(typing: Any, matrix: Any, row: Any, count: Any, columns: Any) -> Any:
    """Read one item from each of `count` rows, at the column that its lane names."""

    def emit(context: Any, builder: Any, signature: Any, operands: list[Any]) -> Any:
        corner = context.make_tuple(builder, _PAIR, [operands[1], _INDEX(0)])
        down = types.none(matrix, _PAIR, types.literal(0), count)
        run = _Run(context, builder, down, [operands[0], corner, None, operands[2]])

        def by_choice() -> Any:
            is_second = builder.fcmp_ordered("==", operands[3], DOUBLES([1.0] * WIDTH))
            return builder.select(is_second, run.every_other(1), run.every_other())

        def one_by_one() -> Any:
            numbers = builder.fptosi(operands[3], ir.VectorType(_INT, WIDTH))
            step = _INDEX(run.size) if matrix.layout == "C" else run.strides[1]
            across = (builder.zext(builder.extract_element(numbers, _INT(lane)), _INDEX) for lane in range(WIDTH))
            return run.gather([builder.add(run.offset(lane), builder.mul(n, step)) for lane, n in enumerate(across)])

        return run.if_pairs(by_choice, one_by_one)

    return LANES(matrix, row, count, columns), emit


@_intrinsic
def add_to_sums(typing: Any, table: Any, cell: Any, terms: Any) -> Any:
    """`add_exactly` for a whole tuple at once: `table[cell, 0]` holds the sums, and `table[cell, 1]` their errors."""

    def emit(context: Any, builder: Any, signature: Any, operands: list[Any]) -> Any:
        array, kind = (
            context.make_array(table)(context, builder, operands[0]),
            ir.VectorType(ir.DoubleType(), len(terms)),
        )
        items = (
            cgutils.get_item_pointer(context, builder, table, array, [operands[1], _INDEX(n), _INDEX(0)])
            for n in (0, 1)
        )
        totals, errors = (builder.bitcast(item, kind.as_pointer()) for item in items)
        total, term = builder.load(totals, align=8), vector(builder, cgutils.unpack_tuple(builder, operands[2]))
        new = builder.fadd(total, term)
        taken = builder.fsub(new, total)
        lost = builder.fadd(builder.fsub(total, builder.fsub(new, taken)), builder.fsub(term, taken))
        builder.store(builder.fadd(builder.load(errors, align=8), lost), errors, align=8)
        builder.store(new, totals, align=8)
        return context.get_dummy_value()

    return types.none(table, types.intp, terms), emit


@_intrinsic
def prefetch_cell(typing: Any, table: Any, cell: Any) -> Any:
    """Ask for `table[cell]`."""

    def emit(context: Any, builder: Any, signature: Any, operands: list[Any]) -> Any:
        array = context.make_array(table)(context, builder, operands[0])
        index = [operands[1], *[_INDEX(0)] * (table.ndim - 1)]
        _prefetch(builder, cgutils.get_item_pointer(context, builder, table, array, index))
        return context.get_dummy_value()

    return types.none(table, types.intp), emit
