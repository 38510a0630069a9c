"""Pick the kernel that suits a block of rows, and run it."""

import functools
import math
from typing import Any

import numpy as np

from logloss.backends import portable
from logloss.backends.compiled.cursor import Walk
from logloss.backends.compiled.jit.arithmetic import VectorCode
from logloss.backends.compiled.jit.compile import Kernel, kernel, trace
from logloss.backends.compiled.jit.tracing import WIDENS_FLOAT16, Value
from logloss.backends.compiled.loop import Operands, RowLoop
from logloss.backends.devices import to_host
from logloss.backends.formulas.forms import Rules
from logloss.backends.formulas.losses import LEAST_NORMAL_EPS, make_clip
from logloss.backends.halves import FLOAT16
from logloss.backends.interface import Array, Form, Formula, InvalidRow, Scale, Totals
from logloss.core.tolerances import DEFAULT_EPS, SUM_SLACK

_LEAST_COLUMNS_TILED, _LEAST_COLUMNS_ACROSS = 6, 192
_LEAST_ROWS_DOWN = 256  # Lanes that go down the rows need at least a few vectors of them.


def choose_walk(values: Array, scale: Scale) -> Walk:
    if values.ndim == 1 or abs(values.strides[1]) > abs(values.strides[0]) > 0:
        return "down"
    if values.shape[1] >= _LEAST_COLUMNS_ACROSS:
        return "across"
    adjacent = values.strides[1] == values.itemsize
    return "tiled" if adjacent and scale == "probabilities" and values.shape[1] >= _LEAST_COLUMNS_TILED else "down"


def readable(array: Any) -> Array:
    """Any array as one that a kernel takes, in place if it is NumPy's."""
    if isinstance(array, np.ndarray) and array.dtype == np.float16 and WIDENS_FLOAT16:
        return array.view(FLOAT16)
    return array if isinstance(array, np.ndarray) and array.dtype != np.float16 else to_host(array)


def least_rows(values: Array, scale: Scale) -> int:
    if not isinstance(values, np.ndarray):
        return portable.least_rows(values, scale)
    return 1 if choose_walk(values, scale) == "across" else _LEAST_ROWS_DOWN


def score(
    formula: Formula,
    truth: Array,
    values: Array,
    weights: Array | None,
    losses: Array | None = None,
    clipped: Array | None = None,
    parts: Array | None = None,
) -> Totals:
    if not isinstance(values, np.ndarray):
        return portable.score(formula, truth, values, weights, losses, clipped, parts)
    truth, values, weights = readable(truth), readable(values), None if weights is None else to_host(weights)
    scale, eps = formula.scale, formula.eps
    walk = choose_walk(values, scale)
    if (walk, formula.form) == ("tiled", "distribution") and truth.flags.c_contiguous and values.flags.c_contiguous:
        walk = "pooled" if weights is None and losses is None and formula.ignore is None else walk
    run = _score_kernel(formula.form, scale, formula.soft, walk, eps >= LEAST_NORMAL_EPS, eps == 0)
    invalid, loss, loss_error, weight, weight_error, ignored, gap = run(
        truth, values, weights, eps, formula.slack, formula.ignore, losses, clipped, parts
    )
    if invalid >= 0:
        raise InvalidRow(invalid)
    count = len(values) - ignored
    return Totals((loss, loss_error), (count,) if weights is None else (weight, weight_error), count, gap)


def mean(
    form: Form, logits: bool, truth: Array, values: Array, weights: Array | None, losses: Array | None
) -> float | None:
    scale: Scale = "logits" if logits else "probabilities"
    run = _score_kernel(
        form, scale, False, "down" if form == "binary" else choose_walk(values, scale), not logits, logits
    )
    clipped = None if losses is None else np.empty(len(losses), np.bool_)
    invalid, loss, loss_error, weight, weight_error, _, _ = run(
        truth, values, weights, 0.0 if logits else DEFAULT_EPS, SUM_SLACK, None, losses, clipped, None
    )
    weight = len(truth) if weights is None else weight + weight_error
    return (loss + loss_error) / weight if invalid < 0 < weight < math.inf and loss == loss else None


@functools.cache
def _score_kernel(form: Form, scale: Scale, soft: bool, walk: Walk, normal: bool, off: bool) -> Kernel:
    """The kernel for one kind of input, which returns what `RowLoop.write` does. The last two are as in `Clip`."""

    def write(code: VectorCode, eps: Value, slack: Value, ignore: Value | None, *arrays: Any) -> tuple[Any, ...]:
        # A constant NaN equals no label, so LLVM drops all work for ignored rows.
        marker = code.full(math.nan if ignore is None else ignore)
        rules = Rules(form, scale, soft, make_clip(code, code.full(eps), normal, off), slack, marker)
        return RowLoop(code, rules, walk, Operands(*arrays), skips=form == "labelled" and ignore is not None).write()

    body = trace(write, (int, float, float, float, float, int, float))

    def score(
        truth: Any, values: Any, weights: Any, eps: Any, slack: Any, ignore: Any, losses: Any, clipped: Any, parts: Any
    ) -> Any:
        return body((eps, slack, ignore, truth, values, weights, losses, clipped, parts))

    return kernel(score, form, scale, walk, *["soft"] * soft, *["normal"] * normal, *["unclipped"] * off)
