"""Student's distribution. Importing SciPy's takes a quarter of a short command's time, so common cases do without."""

import numpy as np

from logloss.data.blocks import Array

# The quantile as a polynomial in 1 / freedom, highest power first: a Chebyshev fit (mpmath.chebyfit), exact to 3e-16.
_LEAST_FREEDOM_FITTED = 8
_QUANTILE = (
    -6.6047621532924525,
    6.674822966930293,
    -2.3420391796662203,
    0.18298968379734745,
    0.6243579256412051,
    0.7330176177943496,
    1.5895311281010118,
    2.555849722312425,
    2.822498615411519,
    2.3722712302995634,
    1.9599639845400538,
)

# Craig's form of the tails, with cot(angle) = e**u, is the integral of (1 + (1 + e**2u) t**2 / v)**(-v / 2) over
# pi cosh(u). No term is negative, so far tails keep their digits. These nodes are the trapezoid rule's for u = sinh(s).
_STEP = 1 / 64
_S = np.arange(-4.4, 4.4, _STEP)
_FACTORS, _WEIGHTS = 1 + np.exp(2 * np.sinh(_S)), _STEP * np.cosh(_S) / np.cosh(np.sinh(_S)) / np.pi
_MOST_INTEGRATED = 256


def upper_quantile(freedom: Array) -> Array:
    """The value that leaves 2.5% above it."""
    inverse, quantiles = 1 / freedom, np.zeros(freedom.shape)
    for coefficient in _QUANTILE:
        quantiles *= inverse
        quantiles += coefficient
    if (few := freedom < _LEAST_FREEDOM_FITTED).any():
        from scipy.special import stdtrit

        distinct, which = np.unique(freedom[few], return_inverse=True)  # It is slow, and many groups share theirs.
        quantiles[few] = stdtrit(distinct, 0.975)[which]
    return quantiles


def both_tails(t: Array, freedom: Array) -> Array:
    """The probability of a value at least as far from 0 as t."""
    if np.size(t) > _MOST_INTEGRATED:
        from scipy.special import stdtr

        tails: Array = 2 * stdtr(freedom, -np.abs(t))
        return tails
    logs = np.log1p(np.multiply.outer(t * t / freedom, _FACTORS))
    integral: Array = (np.exp(logs * np.expand_dims(-freedom / 2, -1)) * _WEIGHTS).sum(axis=-1)
    return integral / float(_WEIGHTS.sum())
