"""Branch-free logarithm and exponential, and sums and products that keep their rounding errors."""

import math
import struct
from collections.abc import Callable, Sequence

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
# (2 atanh(s) / s - 2) / s**2 in s**2, for |s| <= 0.172: 5e-18 of the logarithm.
_ATANH = (
    0.14617807153417325,
    0.15331611722055008,
    0.1818289243253687,
    0.22222211089379496,
    0.28571428626253836,
    0.3999999999989889,
    0.666666666666667,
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


class VectorCode(Code):
    """A kernel's code, with the operations of `formulas.primitives.Ops`."""

    largest_exponent = 640.0
    fmin = Code.minimum

    def rint(self, x: Value) -> Value:
        return self.math("rint", x)

    def fma(self, a: Traced, b: Traced, c: Traced) -> Value:
        """a * b + c, rounded once."""
        return self.math("fma", a, b, c)

    def exp(self, x: Value) -> Value:
        """The result is exactly 0 from -709 down."""
        series, r, power = self._reduce_exponent(x)
        return self.fma(series, r, 1.0) * power

    def expm1(self, x: Value) -> Value:
        series, r, power = self._reduce_exponent(x)
        return self.fma(series * r, power, power - 1.0)

    def _reduce_exponent(self, x: Value) -> tuple[Value, Value, Value]:
        """e**x as (1 + series * r) * power, in which the last is a power of two."""
        x = self.maximum(x, -709.0)
        biased = self.fma(x, _LOG2_E, _ROUND_AND_BIAS)
        doublings = biased - _ROUND_AND_BIAS
        r = self.fma(doublings, -_LN2_LOW, self.fma(doublings, -_LN2_HIGH, x))
        return self._polynomial(_EXPM1, r), r, (biased.view(INTEGERS) << _MANTISSA_BITS).view(DOUBLES)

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
        """Even and odd powers go apart, which halves the chain of steps that wait for each other."""
        square = x * x
        chains: list[Traced] = list(coefficients[:2])
        for index, coefficient in enumerate(coefficients[2:]):
            chains[index % 2] = self.fma(chains[index % 2], square, coefficient)
        odd, even = reversed(chains) if len(coefficients) % 2 else chains
        return self.fma(odd, x, even)


class CompensatedSum:
    """A sum in each lane, and what rounding took from it."""

    def __init__(self, code: Code) -> None:
        self._code, self._total, self._error = code, Variable(code, code.full(0.0)), Variable(code, code.full(0.0))

    def add(self, term: Value) -> None:
        self._total.value, lost = two_sum(self._total.value, term)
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
