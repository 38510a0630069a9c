"""Branch-free logarithm and exponential, and sums and products that keep their rounding errors."""

import functools
import math
import struct
from collections.abc import Callable, Sequence

from logloss.backends.compiled.jit import tables
from logloss.backends.compiled.jit.tracing import DOUBLES, INTEGERS, LANES, Code, Traced, Value, Variable
from logloss.backends.formulas.sums import two_sum


def _bits(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")


# ln 2 in two parts. The first has 40 bits, so its product with any exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.6931471805592082, 7.371002565167799e-13
_LOG2_E = 1 / math.log(2)

# Adding these bits carries into the exponent exactly when the mantissa is at least sqrt(2).
_CARRY_AT_ROOT_TWO = _bits(1.0) - _bits(math.sqrt(0.5))
_MANTISSA_BITS = 52
_WHOLE = 2.0**52  # From here to 2**53, the mantissa's bits are the integer part.
_ROUND_AND_BIAS = 1.5 * 2.0**52 + 1023
_LIFT = 60  # Times 2**60, no number is subnormal.

# Chebyshev fits (mpmath.chebyfit), highest power first.
# (2 atanh(s) / s - 2) / s**2 in s**2, for |s| <= 0.2: 6e-17 of the logarithm.
_ATANH = (
    0.151136808935312,
    0.15284232657100633,
    0.18184588603804439,
    0.22222183180681265,
    0.2857142883267973,
    0.3999999999934565,
    0.6666666666666693,
)
# (exp(r) - 1) / r, for |r| <= 0.347: 7e-16 of the exponential.
_EXPM1 = (
    2.7620088445409746e-07,
    2.763265575933203e-06,
    2.4801521295954376e-05,
    0.0001984119061583585,
    0.0013888888917213717,
    0.008333333367332009,
    0.04166666666662413,
    0.16666666666615607,
    0.5000000000000001,
    1.0000000000000013,
)
# The same for |r| <= 0.0434, by least squares on Chebyshev's nodes: 9e-16 of the exponential.
_NARROW_EXPM1 = (
    0.0013889786783719783,
    0.008333985141625788,
    0.04166666656834613,
    0.1666666660548905,
    0.5000000000000308,
    1.0000000000001434,
)
_MOST_CHAINED = 6
_VANISHING = -1023 * math.log(2)  # This exponential's power of two has the bits of 0.


def _power_of_two(rounded: Value) -> Value:
    return (rounded.view(INTEGERS) << _MANTISSA_BITS).view(DOUBLES)


class VectorCode(Code):
    """A kernel's code, with the operations of `formulas.primitives.Ops`."""

    largest_exponent = 640.0
    fmin = Code.minimum

    def rint(self, x: Value) -> Value:
        return self.math("rint", x)

    def fma(self, a: Traced, b: Traced, c: Traced) -> Value:
        """a * b + c, rounded once."""
        return self.math("fma", a, b, c)

    def fusable(self, instruction: str, a: Value, b: Value) -> Value:
        """A product or a sum that LLVM may fuse with another that is marked so, and with no other."""
        return Value(self, getattr(self.builder, instruction)(a.ir, b.ir, flags=("contract",)))

    def exp(self, x: Value) -> Value:
        """The result is exactly 0 from -709.1 down."""
        if not tables.IN_REGISTERS:
            r, rounded = self._reduce_exponent(x, _ROUND_AND_BIAS)
            series, power = self._polynomial(_EXPM1, r), _power_of_two(rounded)
        else:
            r, rounded = self._reduce_exponent(x, tables.ROUND_TO_EIGHTHS)
            series, power = self._polynomial(_NARROW_EXPM1, r), tables.power_of_two(rounded)
        return self.fusable("fmul", self.fma(series, r, 1.0), power)

    def expm1(self, x: Value) -> Value:
        r, rounded = self._reduce_exponent(x, _ROUND_AND_BIAS)
        power = _power_of_two(rounded)
        return self.fma(self._polynomial(_EXPM1, r) * r, power, power - 1.0)

    def _reduce_exponent(self, x: Value, rounder: float) -> tuple[Value, Value]:
        """r and `rounder` + k, such that e**x = 2**k * e**r. The rounder's last place is the grid that k lies on."""
        x = self.maximum(x, _VANISHING)
        rounded = self.fma(x, _LOG2_E, rounder)
        doublings = rounded - rounder
        return self.fma(doublings, -_LN2_LOW, self.fma(doublings, -_LN2_HIGH, x)), rounded

    def log1p(self, x: Value) -> Value:
        total = 1.0 + x
        return 0.0 - self.neg_log(total, self.where(x < 1.0, x - (total - 1.0), 0.0), normal=True)

    def log_odds(self, likely: Value, unlikely: Value, normal: bool) -> Value:
        """The series needs a division anyway, and that can serve for the ratio too."""
        if not normal:
            return self.neg_log(unlikely / likely)
        # A float's bits are its binary logarithm to within 0.09, so this brings the two within a factor of 1.5.
        exponent = (likely.view(INTEGERS) - unlikely.view(INTEGERS) + 2 ** (_MANTISSA_BITS - 1)) & _bits(math.inf)
        near = (unlikely.view(INTEGERS) + exponent).view(DOUBLES)
        doublings = ((exponent >> _MANTISSA_BITS) + _bits(_WHOLE)).view(DOUBLES) - _WHOLE
        s = (likely - near) / (likely + near)
        square = s * s
        return self.fma(s, self.fma(square, self._polynomial(_ATANH, square), 2.0), doublings * math.log(2))

    def neg_log(self, x: Value, error: Value | None = None, normal: bool = False) -> Value:
        """x must be below 2**960."""
        lifted, lift = (x, 0) if normal else (x * 2.0**_LIFT, _LIFT)
        centred = lifted.view(INTEGERS) + _CARRY_AT_ROOT_TWO
        scale = (_bits(2.0**1023) - (centred & _bits(math.inf))).view(DOUBLES)
        halvings = (_WHOLE + 1023 + lift) - ((centred >> _MANTISSA_BITS) + _bits(_WHOLE)).view(DOUBLES)
        # x = (1 + f) / 2**halvings, and ln(1 + f) = 2 atanh(s) = f - s (f - series), in which the leading f is exact.
        f = self.fma(lifted, scale, -1.0)
        s = f / self.fma(lifted, scale, 1.0)
        square = s * s
        low = halvings * _LN2_LOW if error is None else self.fma(halvings, _LN2_LOW, -error)
        small = self.fma(s, self.fma(-square, self._polynomial(_ATANH, square), f), low)
        result = self.fma(halvings, _LN2_HIGH, small - f)
        return result if normal else self.where(x > 0.0, result, math.inf)

    def if_any(
        self, condition: Value, compute: Callable[[], tuple[Value, ...]], otherwise: tuple[Value, ...]
    ) -> tuple[Value, ...]:
        results = [Variable(self, value) for value in otherwise]
        with self.when(condition.any(), likely=False):
            for result, value in zip(results, compute(), strict=True):
                result.value = value
        return tuple(result.value for result in results)

    def _polynomial(self, coefficients: Sequence[float], x: Value) -> Value:
        """In a long one, even and odd powers go apart, which halves the chain of steps that wait for each other."""
        if len(coefficients) <= _MOST_CHAINED:
            first = self.fma(coefficients[0], x, coefficients[1])
            return functools.reduce(lambda total, coefficient: self.fma(total, x, coefficient), coefficients[2:], first)
        square = x * x
        chains: list[Traced] = list(coefficients[:2])
        for index, coefficient in enumerate(coefficients[2:]):
            chains[index % 2] = self.fma(chains[index % 2], square, coefficient)
        odd, even = reversed(chains) if len(coefficients) % 2 else chains
        return self.fma(odd, x, even)


class CompensatedSum:
    """A sum in each lane, and what rounding took from it. That is nothing if the terms are small `whole` numbers."""

    def __init__(self, code: Code, whole: bool = False) -> None:
        self._code, self._total, self._error = code, Variable(code, code.full(0.0)), Variable(code, code.full(0.0))
        self._whole = whole

    def add(self, term: Value) -> None:
        self._total.value, lost = two_sum(self._total.value, term)
        if not self._whole:
            self._error.value += lost

    def rounded(self) -> Value:
        """Each lane's sum. An infinite term leaves NaN in the error."""
        total = self._total.value
        return self._code.where(abs(total) < math.inf, total + self._error.value, total)

    def folded(self) -> tuple[Value, Value]:
        """The sum of all lanes, and its error."""
        total, error = self._total.value, self._error.value
        for distance in (1 << step for step in range(LANES.bit_length() - 1)):
            partner = [lane ^ distance for lane in range(LANES)]
            total, lost = two_sum(total, total.shuffle(total, partner))
            error = error + error.shuffle(error, partner) + lost
        return total.lane(0), self._code.where(abs(total) < math.inf, error, 0.0).lane(0)


class CompensatedProduct:
    """A product in each lane, and what rounding took from it. Its factors share one logarithm."""

    def __init__(self, code: VectorCode) -> None:
        self._code, self._product, self._error = code, Variable(code, code.full(1.0)), Variable(code, code.full(0.0))
        self.used = False

    def multiply(self, where: Value, factor: Value, factor_error: Traced) -> None:
        code, product, error = self._code, self._product.value, self._error.value
        new = product * factor
        new_error = code.fma(error, factor, code.fma(product, factor_error, code.fma(product, factor, -new)))
        self._product.value, self._error.value = code.where(where, new, product), code.where(where, new_error, error)
        self.used = True

    def neg_log(self) -> Value:
        """The product must be far from underflow."""
        return self._code.neg_log(self._product.value, self._error.value / self._product.value, normal=True)
