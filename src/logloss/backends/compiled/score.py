"""Pick the kernel that suits a block of rows, and run it."""

from logloss.backends.compiled.jit.lanes import WIDTH
from logloss.backends.compiled.kernels.loop import SMALLEST_SHARED, Walk, loop
from logloss.backends.interface import Array, Formula, InvalidRow, Scale, Totals

_TILED_FROM, _ACROSS_FROM = WIDTH // 2, 192  # columns
_ROWS_GOING_DOWN = 256  # Lanes that go down the rows need at least a few vectors of them.


def walk_of(values: Array, scale: str) -> Walk:
    if values.ndim == 1 or abs(values.strides[1]) > abs(values.strides[0]) > 0:
        return "down"
    if values.shape[1] >= _ACROSS_FROM:
        return "across"
    adjacent = values.strides[1] == values.itemsize
    return "tiled" if adjacent and scale == "probabilities" and values.shape[1] >= _TILED_FROM else "down"


def least_rows(values: Array, scale: Scale) -> int:
    return 1 if walk_of(values, scale) == "across" else _ROWS_GOING_DOWN


def score(
    formula: Formula,
    truth: Array,
    values: Array,
    weights: Array | None,
    losses: Array | None = None,
    clipped: Array | None = None,
    parts: Array | None = None,
) -> Totals:
    walk = walk_of(values, formula.scale)
    kernel = loop(formula.form, formula.scale, formula.soft, walk, formula.eps >= SMALLEST_SHARED)
    invalid, loss, loss_error, weight, weight_error, ignored, gap = kernel(
        truth, values, weights, formula.eps, formula.slack, formula.ignore, losses, clipped, parts
    )
    if invalid >= 0:
        raise InvalidRow(invalid)
    count = len(values) - ignored
    return Totals((loss, loss_error), (count,) if weights is None else (weight, weight_error), count, gap)
