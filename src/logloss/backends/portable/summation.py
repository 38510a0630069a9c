"""Sums that are exact whatever order a library adds in.

Each term is split into a high part on a coarse grid and the small remainder. The high parts add up without rounding,
and the remainders are too small for their rounding to matter. This is the error-free extraction of Rump, Ogita and
Oishi, "Accurate floating-point summation part I" (2008).
"""

import math
from collections.abc import Callable

from logloss.backends.formulas.primitives import Ops, Vector


def exact_sum(
    ops: Ops,
    terms: Vector,
    add_up: Callable[[Vector], Vector],
    spread: Callable[[Vector], Vector] = lambda sums: sums,
    signed: bool = True,
    splits: int = 1,
) -> tuple[Vector, Vector]:
    """Two parts of each sum that `add_up` takes. `spread` gives each term the value that belongs to its sum."""
    # Adding this scale and taking it away rounds a term to the grid. The factor leaves room for every carry.
    scale = 4.0 * add_up(abs(terms) if signed else terms)
    finite = 2.0 * scale < math.inf
    scale = spread(ops.where(finite, scale, 0.0))  # A sum at or near infinity is taken plainly.
    high = (terms + scale) - scale
    rest = add_up(terms - high) if splits == 1 else sum(exact_sum(ops, terms - high, add_up, spread, True, splits - 1))
    return add_up(high), ops.where(finite, rest, 0.0)
