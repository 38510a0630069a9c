"""Vector types for compiled code: `Lanes` holds WIDTH float64 values, and `Mask` one truth value for each.

Kernels spell out their vectors instead of hoping that a loop is vectorised, so speed and the order of operations
hold for every dtype and layout. Operators work lane by lane, and a plain number stands for itself in every lane.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

Lanes: TypeAlias = Any
Mask: TypeAlias = Any

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 16 if "+avx512f" in _FEATURES else 8  # two registers, so that one works while the other waits

DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(64), WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), WIDTH)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


LANES, MASK = _VectorType("Lanes"), _VectorType("Mask")
register_model(_VectorType)(
    lambda manager, vector: models.PrimitiveModel(manager, vector, DOUBLES if vector == LANES else _FLAGS)
)


def vector(builder: Any, items: list[Any]) -> Any:
    result = ir.VectorType(items[0].type, len(items))(ir.Undefined)
    for lane, item in enumerate(items):
        result = builder.insert_element(result, item, cgutils.int32_t(lane))
    return result


def _shuffle(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, WIDTH)(list(order)))


def _define(name: Any, result: Any, emit: Callable[..., Any]) -> Any:
    """Teach Numba an operator or, given a name, a new function. `emit` takes an IR builder and the vector operands."""

    def placeholder(*operands: Any) -> Any:
        raise TypeError(f"{name} exists only in compiled code")

    function = placeholder if isinstance(name, str) else name

    def typer(first: Any, second: Any = None, third: Any = None) -> Any:
        on_vectors = any(isinstance(operand, _VectorType) for operand in (first, second, third))
        return result if on_vectors or function is placeholder else None

    def lower(context: Any, builder: Any, signature: Any, operands: list[Any]) -> Any:
        def as_vector(value: Any, kind: Any) -> Any:
            if isinstance(kind, _VectorType):
                return value
            scalar = context.cast(builder, value, kind, kind if isinstance(kind, types.Boolean) else types.float64)
            return vector(builder, [scalar] * WIDTH)

        return emit(builder, *map(as_vector, operands, signature.args))

    type_callable(function)(lambda context: typer)
    if function is placeholder:
        lower_builtin(function, types.VarArg(types.Any))(lower)
    else:
        for operands in ((LANES,), (MASK,), (MASK, MASK), (LANES, LANES), (LANES, types.Number), (types.Number, LANES)):
            lower_builtin(function, *operands)(lower)
    return function


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *operands: Any) -> Any:
        signature = ir.FunctionType(DOUBLES, [DOUBLES] * len(operands))
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, operands)

    return emit


def _compare(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _choose(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _on_bits(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda builder, *operands: builder.bitcast(
        emit(builder, *(builder.bitcast(operand, _WORDS) for operand in operands)), DOUBLES
    )


def _over_lanes(emit: Callable[..., Any]) -> Callable[..., Any]:
    def butterfly(builder: Any, value: Any) -> Any:
        for distance in (1 << step for step in range(WIDTH.bit_length() - 1)):
            value = emit(builder, value, _shuffle(builder, value, value, [lane ^ distance for lane in range(WIDTH)]))
        return value

    return butterfly


def _pair_sums(builder: Any, first: Any, second: Any) -> Any:
    even, odd = (_shuffle(builder, first, second, range(start, 2 * WIDTH, 2)) for start in (0, 1))
    return builder.fadd(even, odd)


def _any(builder: Any, mask: Any) -> Any:
    return cgutils.is_not_null(builder, builder.bitcast(mask, ir.IntType(WIDTH)))


_B = ir.IRBuilder
for _operators, _result, _emit in (
    ((operator.add, operator.iadd), LANES, _B.fadd),
    ((operator.sub, operator.isub), LANES, _B.fsub),
    ((operator.mul, operator.imul), LANES, _B.fmul),
    ((operator.truediv,), LANES, _B.fdiv),
    ((operator.neg,), LANES, _B.fneg),
    ((abs,), LANES, _llvm("fabs")),
    ((operator.lt,), MASK, _compare("<")),
    ((operator.le,), MASK, _compare("<=")),
    ((operator.gt,), MASK, _compare(">")),
    ((operator.ge,), MASK, _compare(">=")),
    ((operator.eq,), MASK, _compare("==")),
    ((operator.and_, operator.iand), MASK, _B.and_),
    ((operator.or_, operator.ior), MASK, _B.or_),
    ((operator.xor,), MASK, _B.xor),
    ((operator.invert,), MASK, _B.not_),
):
    for _operator in _operators:
        _define(_operator, _result, _emit)

lanes = _define("lanes", LANES, lambda builder, number: number)
mask = _define("mask", MASK, lambda builder, flag: flag)
numbered = _define("numbered", LANES, lambda builder, first: builder.fadd(first, DOUBLES([*map(float, range(WIDTH))])))
where = _define("where", LANES, _B.select)
fma = _define("fma", LANES, _llvm("fma"))  # a * b + c, rounded once
rint = _define("rint", LANES, _llvm("rint"))

# If either operand is NaN, these give the second.
minimum = _define("minimum", LANES, _choose("<"))
maximum = _define("maximum", LANES, _choose(">"))

# These fold the lanes into one value, which the first two leave in every lane.
lane_sum = _define("lane_sum", LANES, _over_lanes(_B.fadd))
lane_max = _define("lane_max", LANES, _over_lanes(_choose(">")))
any_lane = _define("any_lane", types.boolean, _any)
lane = _define(
    "lane",
    types.float64,
    lambda builder, value, index: builder.extract_element(
        value, builder.fptosi(builder.extract_element(index, cgutils.int32_t(0)), cgutils.int32_t)
    ),
)

# The sums of neighbouring lanes: the first operand's, then the second's.
pair_sums = _define("pair_sums", LANES, _pair_sums)

# These treat each lane's 64 bits as an integer.
add_bits = _define("add_bits", LANES, _on_bits(_B.add))
subtract_bits = _define("subtract_bits", LANES, _on_bits(_B.sub))
and_bits = _define("and_bits", LANES, _on_bits(_B.and_))
larger_bits = _define("larger_bits", LANES, _on_bits(lambda b, x, y: b.select(b.icmp_unsigned(">", x, y), x, y)))
to_exponent = _define("to_exponent", LANES, _on_bits(lambda builder, bits: builder.shl(bits, _WORDS([52] * WIDTH))))
from_exponent = _define(
    "from_exponent", LANES, _on_bits(lambda builder, bits: builder.lshr(bits, _WORDS([52] * WIDTH)))
)
