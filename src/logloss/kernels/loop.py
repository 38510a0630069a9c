"""The one loop over rows: it checks, scores and sums in a single pass."""

import functools
import math
from collections.abc import Callable
from typing import Any

from logloss.jit.arithmetic import add_exactly, folded, minus_log, multiply_exactly
from logloss.jit.compile import inline, kernel
from logloss.jit.lanes import WIDTH, Mask, any_lane, lane, lane_max, lane_sum, lanes, maximum, numbered, where
from logloss.jit.memory import store
from logloss.kernels import classes, events, forms
from logloss.kernels.cursor import Cursor, per_row
from logloss.kernels.losses import clip_at, value_of

# Sixteen chances of at least this size have a product, and an error of that product, that do not underflow.
_SHARED_ROWS, _SMALLEST_SHARED = 16, 2.0**-56

_EVENTS = {
    ("probabilities", False): events.label_and_probability,
    ("probabilities", True): events.share_and_probability,
    ("logits", False): events.label_and_logit,
    ("logits", True): events.share_and_logit,
}
_CLASSES = {
    "probabilities": (classes.from_probabilities, classes.probability_beside),
    "scores": (classes.from_scores, classes.score_beside),
    "logits": (classes.from_logits, classes.logit_beside),
}
_FORMS: dict[str, Callable[[str, bool], forms.Form]] = {
    "binary": lambda scale, soft: forms.binary(_EVENTS[scale, soft]),
    "multilabel": lambda scale, soft: forms.multilabel(_EVENTS[scale, soft]),
    "labelled": lambda scale, soft: forms.labelled(_CLASSES[scale][0]),
    "distribution": lambda scale, soft: forms.distribution(*_CLASSES[scale]),
}


@inline
def _first_lane(flags: Mask) -> int:
    return -int(lane(lane_max(where(flags, -numbered(0), -math.inf)), 0))


@functools.cache
def loop(form_name: str, scale: str, soft: bool, across: bool) -> Callable[..., tuple[Any, ...]]:
    """The kernel for one kind of input. Numba compiles a variant for each mix of dtypes, layouts and None arguments.

    It returns the first unsound row or -1; the weighted loss and the weight, each as a sum and its rounding error;
    the number of ignored rows; and the widest gap between a row's sum and 1.
    `losses`, `clipped` and `parts` receive each row's results. Without weights, the weight is left at 0.
    """
    form = _FORMS[form_name](scale, soft)
    stride = 1 if across else WIDTH
    may_be_tiny = scale == "probabilities"

    def score(
        truth: Any,
        values: Any,
        weights: Any,
        eps: float,
        slack: float,
        ignore: float | None,
        losses: Any,
        clipped: Any,
        parts: Any,
    ) -> tuple[Any, ...]:
        count = len(values)
        rules = forms.Rules(clip_at(eps), slack, math.nan if ignore is None else ignore)
        span = stride if may_be_tiny and eps < _SMALLEST_SHARED else stride * _SHARED_ROWS
        total, total_error, weight, weight_error = lanes(0), lanes(0), lanes(0), lanes(0)
        ignored, gap = lanes(0), lanes(0)
        for first in range(0, count, span):
            extra, product, product_error = lanes(0), lanes(1), lanes(0)
            for row in range(first, min(first + span, count), stride):
                at = Cursor(row, 1 if across else count - row, values.shape[-1], across)
                loss, kept, sound, row_gap = form(truth, values, at, rules, parts)
                if weights is not None:
                    sound &= abs(per_row(weights, at)) < math.inf
                if any_lane(kept & ~sound):
                    return row + _first_lane(kept & ~sound), 0.0, 0.0, 0.0, 0.0, 0, 0.0
                gap = maximum(gap, where(kept, row_gap, 0.0))
                live = numbered(0) < at.rows
                if ignore is not None:
                    ignored += where(live & ~kept, 1.0, 0.0)
                if weights is None and losses is None:
                    kept &= live
                    extra = where(kept, extra + loss.extra, extra)
                    new, new_error = multiply_exactly(product, product_error, loss.chance, loss.error)
                    product, product_error = where(kept, new, product), where(kept, new_error, product_error)
                    continue
                term = value_of(loss)
                store(losses, (row,), 0, at.rows, where(kept, term, math.nan))
                store(clipped, (row,), 0, at.rows, kept & loss.clipped)
                kept &= live
                if weights is not None:
                    row_weight = where(kept, per_row(weights, at), 0.0)
                    kept, term = ~(row_weight == 0.0), row_weight * term  # no weight, no loss, even an infinite one
                    weight, weight_error = add_exactly(weight, weight_error, row_weight)
                total, total_error = add_exactly(total, total_error, where(kept, term, 0.0))
            if weights is None and losses is None:
                total, total_error = add_exactly(
                    total, total_error, minus_log(product, product_error / product) + extra
                )
        sums = folded(total, total_error) + ((0.0, 0.0) if weights is None else folded(weight, weight_error))
        return (-1,) + sums + (int(lane(lane_sum(ignored), 0)), lane(lane_max(gap), 0))  # noqa: RUF005

    score.__qualname__ = f"score_{form_name}_{scale}_{'soft' if soft else 'hard'}_{'across' if across else 'down'}"
    return kernel(score)
