"""Branch-free logarithm, exponential and exact addition on `Lanes`."""

import math

import numpy as np

from logloss.backends.compiled.jit.compile import inline
from logloss.backends.compiled.jit.lanes import (
    WIDTH,
    Lanes,
    add_bits,
    and_bits,
    fma,
    from_exponent,
    lane,
    lane_sum,
    maximum,
    subtract_bits,
    to_exponent,
    where,
)

# ln 2 in two parts. The first has 40 bits, so its product with any exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.6931471805592082, 7.371002565167799e-13
_LOG2_E = 1 / math.log(2)

# Adding these bits carries into the exponent exactly when the mantissa is at least sqrt(2).
_CARRY_AT_ROOT_TWO = float(np.diff(np.array([math.sqrt(0.5), 1.0]).view(np.int64)).view(np.float64)[0])
_EXPONENT_BITS = math.inf
_INTEGER_BITS = 2.0**52  # from here to 2**53, the mantissa's bits are the integer part
_ROUND_AND_BIAS = 1.5 * 2.0**52 + 1023
_LIFT = 60  # times 2**60, no number is subnormal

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


@inline
def _polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    """Even and odd powers apart, which halves the chain of steps that wait for each other."""
    square = x * x
    first, second = fma(coefficients[0], square, coefficients[2]), fma(coefficients[1], square, coefficients[3])
    for power in range(4, len(coefficients) - 1, 2):
        first, second = fma(first, square, coefficients[power]), fma(second, square, coefficients[power + 1])
    if len(coefficients) % 2:
        return fma(second, x, fma(first, square, coefficients[-1]))
    return fma(first, x, second)


@inline
def _neg_log(x: Lanes, error: Lanes, lift: int) -> Lanes:
    """-ln(x / 2**lift) - error, for a positive x that is not subnormal."""
    centred = add_bits(x, _CARRY_AT_ROOT_TWO)
    scale = subtract_bits(2.0**1023, and_bits(centred, _EXPONENT_BITS))
    halvings = (_INTEGER_BITS + 1023 + lift) - add_bits(from_exponent(centred), _INTEGER_BITS)
    # x = (1 + f) / 2**halvings, and ln(1 + f) = 2 atanh(s) = f - s (f - series), in which the leading f is exact.
    f = fma(x, scale, -1.0)
    s = f / fma(x, scale, 1.0)
    square = s * s
    small = fma(s, fma(-square, _polynomial(_ATANH, square), f), fma(halvings, _LN2_LOW, -error))
    return fma(halvings, _LN2_HIGH, small - f)


@inline
def neg_log(x: Lanes, error: Lanes, normal: bool) -> Lanes:
    """-ln(x) - error, for x below 2**960. Infinite unless x is positive. `normal` promises that x is above 2**-1022.

    Near 1, where it matters, that is -ln(x + error): passing what `1 - p` lost to rounding gives log1p's accuracy.
    """
    result = _neg_log(x if normal else x * 2.0**_LIFT, error, 0 if normal else _LIFT)
    return result if normal else where(x > 0.0, result, math.inf)


@inline
def exp(x: Lanes) -> Lanes:
    """e**x for x up to 709. Exactly 0 from -709 down."""
    x = maximum(x, -709.0)
    biased = fma(x, _LOG2_E, _ROUND_AND_BIAS)
    doublings = biased - _ROUND_AND_BIAS
    r = fma(doublings, -_LN2_LOW, fma(doublings, -_LN2_HIGH, x))
    return fma(_polynomial(_EXPM1, r), r, 1.0) * to_exponent(biased)


@inline
def add_exactly(total: Lanes, error: Lanes, term: Lanes) -> tuple[Lanes, Lanes]:
    """Add to a sum held as `total + error`, losing nothing to rounding (Knuth's two-sum). Works on floats too."""
    new = total + term
    taken = new - total
    return new, error + ((total - (new - taken)) + (term - taken))


@inline
def multiply_exactly(product: Lanes, error: Lanes, factor: Lanes, factor_error: Lanes) -> tuple[Lanes, Lanes]:
    """Multiply a product held as `product + error` by `factor + factor_error`, keeping what rounding would lose."""
    new = product * factor
    return new, fma(error, factor, fma(product, factor_error, fma(product, factor, -new)))


@inline
def rounded(total: Lanes, error: Lanes) -> Lanes:
    """The value of a sum from `add_exactly`. An infinite term leaves NaN in the error."""
    return where(abs(total) < math.inf, total + error, total)


@inline
def folded(total: Lanes, error: Lanes) -> tuple[float, float]:
    """The lanes of such a sum, added up into one number and its error."""
    high, low = 0.0, lane(lane_sum(error), 0)
    for index in range(WIDTH):
        high, low = add_exactly(high, low, lane(total, index))
    return high, low if math.isfinite(high) else 0.0
