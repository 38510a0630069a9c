"""Write LLVM IR by running ordinary Python on values that record what is done to them.

Numba would type, lower and optimise each small function of a kernel on its own, which takes seconds in all. Tracing
gives LLVM the whole kernel once, and lets the formulas be plain Python that the portable back end runs too.

Vectors are spelled out rather than left to the auto-vectoriser, so that speed and the order of operations hold for
every dtype and layout.
"""

import contextlib
import platform
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

from llvmlite import ir
from numba import config
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in FEATURES else 8  # A vector is two registers, so that one works while the other waits.
# Elsewhere LLVM would call a helper from a C runtime, which a process need not have.
WIDENS_FLOAT16 = "+f16c" in FEATURES or platform.machine().lower() in ("arm64", "aarch64")
HALF = LANES // 2

FLAG, INT32, INTEGER, DOUBLE = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.DoubleType()
FLAGS, INTEGERS, DOUBLES = (ir.VectorType(item, LANES) for item in (FLAG, INTEGER, DOUBLE))

# A `Value`, or a Python number that stands for a constant.
Traced: TypeAlias = Any


def _item_type(kind: Any) -> Any:
    return kind.element if isinstance(kind, ir.VectorType) else kind


def _type_of(operand: Traced) -> Any:
    return operand.ir.type if isinstance(operand, Value) else {bool: FLAG, int: INTEGER, float: DOUBLE}[type(operand)]


def _arithmetic(on_floats: str, on_integers: str, reflected: bool = False) -> Callable[["Value", Traced], "Value"]:
    def operator(self: "Value", other: Traced) -> "Value":
        a, b = self.code.promote(other, self) if reflected else self.code.promote(self, other)
        instruction = on_floats if _item_type(a.type) == DOUBLE else on_integers
        return Value(self.code, getattr(self.code.builder, instruction)(a, b))

    return operator


def _comparison(symbol: str) -> Callable[["Value", Traced], "Value"]:
    def operator(self: "Value", other: Traced) -> "Value":
        builder, (a, b) = self.code.builder, self.code.promote(self, other)
        on_floats = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        return Value(self.code, (on_floats if _item_type(a.type) == DOUBLE else builder.icmp_signed)(symbol, a, b))

    return operator


class Value:
    """A flag, integer or double of the kernel, or a vector of them. Operators mix these as NumPy's do."""

    def __init__(self, code: "Code", value: Any) -> None:
        self.code, self.ir = code, value

    __add__, __radd__ = _arithmetic("fadd", "add"), _arithmetic("fadd", "add", True)
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", True)
    __mul__, __rmul__ = _arithmetic("fmul", "mul"), _arithmetic("fmul", "mul", True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", ""), _arithmetic("fdiv", "", True)
    __and__, __or__, __xor__ = _arithmetic("", "and_"), _arithmetic("", "or_"), _arithmetic("", "xor")
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "lshr")
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # type: ignore[assignment]

    def __neg__(self) -> "Value":
        return Value(self.code, self.code.builder.fneg(self.ir))

    def __invert__(self) -> "Value":
        return self ^ True

    def __abs__(self) -> "Value":
        return self.code.math("fabs", self)

    def __bool__(self) -> NoReturn:
        raise TypeError("A traced value is not known until the kernel runs, so Python cannot branch on it.")

    def astype(self, kind: Any) -> "Value":
        return Value(self.code, self.code.convert(self, kind))

    def view(self, kind: Any) -> "Value":
        """The same bits as another type."""
        return Value(self.code, self.code.builder.bitcast(self.ir, kind))

    def lane(self, index: int) -> "Value":
        return Value(self.code, self.code.builder.extract_element(self.ir, INT32(index)))

    def shuffle(self, other: "Value", order: Sequence[int]) -> "Value":
        """The lanes that `order` names, counting through this vector and on into the other."""
        numbers = ir.VectorType(INT32, len(order))(list(order))
        return Value(self.code, self.code.builder.shuffle_vector(self.ir, other.ir, numbers))

    def part(self, first: int, count: int) -> "Value":
        return self.shuffle(self, range(first, first + count))

    def as_words(self) -> "Value":
        """The same bits as twice as many 32-bit integers."""
        return self.view(ir.VectorType(INT32, 2 * self.ir.type.count))

    def fold(self, combine: Callable[["Value", "Value"], "Value"]) -> "Value":
        """Combine all lanes, and leave the result in each of them."""
        value = self
        for distance in (1 << step for step in range(LANES.bit_length() - 1)):
            value = combine(value, value.shuffle(value, [lane ^ distance for lane in range(LANES)]))
        return value

    def any(self) -> "Value":
        return self if self.ir.type == FLAG else self.view(ir.IntType(LANES)).astype(INTEGER) != 0


class Variable:
    """What a loop or a branch may change. LLVM keeps it in a register."""

    def __init__(self, code: "Code", initial: Traced) -> None:
        self._code, self._type = code, _type_of(initial)
        self._address = cgutils.alloca_once(code.builder, self._type)
        self.value = initial

    @property
    def value(self) -> Value:
        return Value(self._code, self._code.builder.load(self._address))

    @value.setter
    def value(self, new: Traced) -> None:
        self._code.builder.store(self._code.convert(new, self._type), self._address)


class Code:
    """The kernel that is being written. Python runs the body of each of its loops and branches exactly once."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def convert(self, operand: Traced, kind: Any) -> Any:
        """The IR of an operand as another type. A scalar fills every lane."""
        item, builder = _item_type(kind), self.builder
        if not isinstance(operand, Value):
            constant = item(float(operand) if item == DOUBLE else int(operand))
            return constant if kind == item else kind([constant] * kind.count)
        value, source = operand.ir, _item_type(operand.ir.type)
        if source != item:
            instruction = builder.sitofp if item == DOUBLE else builder.fptosi if source == DOUBLE else builder.zext
            value = instruction(value, item if value.type == source else kind)
        if value.type == kind:
            return value
        first = builder.insert_element(kind(ir.Undefined), value, INT32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(INT32, kind.count)(None))

    def promote(self, *operands: Traced) -> list[Any]:
        """The IR of the operands, in the one type that holds them all."""
        kinds = [_type_of(operand) for operand in operands]
        item = max(map(_item_type, kinds), key=(FLAG, INTEGER, DOUBLE).index)
        count = max(kind.count if isinstance(kind, ir.VectorType) else 0 for kind in kinds)
        return [self.convert(operand, ir.VectorType(item, count) if count else item) for operand in operands]

    def full(self, operand: Traced) -> Value:
        """A vector of doubles, or of flags if the operand is one."""
        return Value(self, self.convert(operand, FLAGS if _type_of(operand) == FLAG else DOUBLES))

    def vector(self, items: Sequence[Any]) -> Value:
        """A vector of the given IR values."""
        result = ir.VectorType(items[0].type, len(items))(ir.Undefined)
        for lane, item in enumerate(items):
            result = self.builder.insert_element(result, item, INT32(lane))
        return Value(self, result)

    def lane_numbers(self, kind: Any = DOUBLES) -> Value:
        return Value(self, kind([float(lane) if kind == DOUBLES else lane for lane in range(LANES)]))

    def where(self, condition: Value, chosen: Traced, otherwise: Traced) -> Value:
        return Value(self, self.builder.select(condition.ir, *self.promote(condition, chosen, otherwise)[1:]))

    def minimum(self, a: Traced, b: Traced) -> Value:
        """If either operand is NaN this gives the second, as x86 does in one instruction. So does `maximum`."""
        return self.where(a < b, a, b)

    def maximum(self, a: Traced, b: Traced) -> Value:
        return self.where(a > b, a, b)

    def call(self, name: str, result: Any, operands: Sequence[Any]) -> Value:
        """Call one of LLVM's intrinsics on IR values."""
        signature = ir.FunctionType(result, [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}")
        return Value(self, self.builder.call(function, operands))

    def math(self, name: str, *operands: Traced) -> Value:
        values = self.promote(*operands)
        kind = values[0].type
        return self.call(f"{name}.{'' if kind == DOUBLE else f'v{kind.count}'}f64", kind, values)

    def range(self, start: Traced, stop: Traced, step: int = 1) -> Iterator[Value]:
        bounds = (self.convert(bound, INTEGER) for bound in (start, stop, step))
        with cgutils.for_range_slice(self.builder, *bounds, INTEGER) as (index, _):
            yield Value(self, index)

    @contextlib.contextmanager
    def when(self, condition: Value, likely: bool | None = None) -> Iterator[None]:
        with self.builder.if_then(condition.ir, likely):
            yield

    def branch(
        self, condition: Value | bool, then: Callable[[], Any], otherwise: Callable[[], Any], likely: bool | None = None
    ) -> Any:
        """Run one of two functions, which both return a `Value` or both None. A plain bool traces only one."""
        if isinstance(condition, bool):
            return then() if condition else otherwise()
        results = []
        with self.builder.if_else(condition.ir, likely) as arms:
            for arm, function in zip(arms, (then, otherwise), strict=True):
                with arm:
                    results.append((function(), self.builder.block))
        if results[0][0] is None:
            return None
        chosen = self.builder.phi(results[0][0].ir.type)
        for result, block in results:
            chosen.add_incoming(result.ir, block)
        return Value(self, chosen)

    @contextlib.contextmanager
    def escapable(self) -> Iterator[Callable[[], None]]:
        """A block, and a function that jumps to its end from any depth. The jump must end the branch that holds it."""
        end = self.builder.append_basic_block()
        yield lambda: self.builder.branch(end)
        self.builder.branch(end)
        self.builder.position_at_end(end)
