"""The terms that a row adds to a table of moments, and the addition that loses nothing."""

from logloss.backends.formulas.losses import weigh
from logloss.backends.formulas.primitives import Ops, Vector
from logloss.backends.interface import POWER_OF_U, POWER_OF_W


def two_sum(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """The rounded sum and exactly what rounding took from it (Knuth's two-sum). That is NaN if the sum is infinite."""
    total = a + b
    taken = total - a
    return total, (a - (total - taken)) + (b - taken)


def moment_terms(ops: Ops, loss: Vector, weight: Vector | None, count: Vector | None, fields: int) -> list[Vector]:
    """A term for each field after the first, in the order that `interface` gives them."""
    if weight is None:
        w, u, powers = None, loss, [(0, power) for power in range(fields)]
    else:
        w, u, powers = weight, weigh(ops, weight, loss, False), list(zip(POWER_OF_W, POWER_OF_U, strict=True))
    terms = {(1, 0): w, (0, 1): u}
    for of_w, of_u in powers[1:fields]:
        if of_w + of_u > 1:
            terms[of_w, of_u] = terms[of_w, of_u - 1] * u if of_u else terms[of_w - 1, 0] * w
    return [terms[power] if count is None else terms[power] * count for power in powers[1:fields]]
