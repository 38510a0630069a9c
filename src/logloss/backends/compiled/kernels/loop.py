"""The one loop over rows: it checks, scores and sums in a single pass."""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from logloss.backends.compiled.jit.arithmetic import add_exactly, folded, multiply_exactly
from logloss.backends.compiled.jit.compile import inline, kernel
from logloss.backends.compiled.jit.lanes import (
    WIDTH,
    Lanes,
    Mask,
    any_lane,
    lane,
    lane_max,
    lane_sum,
    lanes,
    maximum,
    numbered,
    where,
)
from logloss.backends.compiled.jit.memory import store
from logloss.backends.compiled.kernels import classes, events, forms
from logloss.backends.compiled.kernels.cursor import Cursor, per_row
from logloss.backends.compiled.kernels.losses import clip_at, clipped_neg_log, value_of

# Each lane takes this many rows as a span: their terms are added plainly and their chances share one logarithm.
_SPAN = 16
# That many chances of at least this size have a product, and an error of that product, that do not underflow.
SMALLEST_SHARED = 2.0**-56

Walk = Literal["down", "tiled", "across"]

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


class _Span(NamedTuple):
    invalid: int
    loss: Lanes
    weight: Lanes
    ignored: Lanes
    gap: Lanes


@inline
def _first_lane(flags: Mask) -> int:
    return -int(lane(lane_max(where(flags, -numbered(0), -math.inf)), 0))


@functools.cache
def loop(form_name: str, scale: str, soft: bool, walk: Walk, well_clipped: bool) -> Callable[..., tuple[Any, ...]]:
    """The kernel for one kind of input. Numba compiles a variant for each mix of dtypes, layouts and None arguments.

    `well_clipped` says that eps >= SMALLEST_SHARED. The kernel returns the first invalid row or -1; the weighted
    loss and the weight, each as a sum and its rounding error; the number of ignored rows; and the widest gap between
    a row's sum and 1. `losses`, `clipped` and `parts` receive each row's results. Without weights, the weight is 0.
    """
    form = _FORMS[form_name](scale, soft)
    across, tiled = walk == "across", walk == "tiled"
    stride = 1 if across else WIDTH
    span = stride if across or (scale == "probabilities" and not well_clipped) else stride * _SPAN

    @inline
    def score_span(
        truth: Any,
        values: Any,
        weights: Any,
        rules: Any,
        first: int,
        whole: bool,
        losses: Any,
        clipped: Any,
        parts: Any,
    ) -> _Span:
        extra, product, product_error = lanes(0), lanes(1), lanes(0)
        weight, ignored, gap = lanes(0), lanes(0), lanes(0)
        for row in range(first, first + span if whole else min(first + span, len(values)), stride):
            at = Cursor(row, 1 if across else WIDTH if whole else len(values) - row, values.shape[-1], across, tiled)
            loss, kept, valid, row_gap = form(truth, values, at, rules, parts)
            if weights is not None:
                valid &= abs(per_row(weights, at)) < math.inf
            if any_lane(kept & ~valid):
                return _Span(row + _first_lane(kept & ~valid), extra, weight, ignored, gap)
            live = numbered(0) < at.rows
            ignored = where(live & ~kept, ignored + 1.0, ignored)
            gap = maximum(gap, where(kept, row_gap, 0.0))
            if weights is None and losses is None:
                kept &= live
                extra = where(kept, extra + loss.extra, extra)
                new, new_error = multiply_exactly(product, product_error, loss.chance, loss.error)
                product, product_error = where(kept, new, product), where(kept, new_error, product_error)
                continue
            term = value_of(loss, rules.clip)
            store(losses, (row,), 0, at.rows, where(kept, term, math.nan))
            store(clipped, (row,), 0, at.rows, kept & loss.clipped)
            kept &= live
            if weights is not None:
                row_weight = where(kept, per_row(weights, at), 0.0)
                term, weight = row_weight * term, weight + row_weight
                if not well_clipped:
                    kept = ~(row_weight == 0.0)  # no weight, no loss, even an infinite one
            extra = where(kept, extra + term, extra)
        if weights is None and losses is None:
            extra += clipped_neg_log(product, product_error / product, rules.clip)
        return _Span(-1, extra, weight, ignored, gap)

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
        rules = forms.Rules(clip_at(eps, well_clipped), slack, math.nan if ignore is None else ignore)
        loss = loss_error = weight = weight_error = ignored = gap = lanes(0)
        for first in range(0, len(values), span):
            # Whole spans are compiled apart, so that they spend nothing on partial vectors.
            if not across and first + span <= len(values):
                found = score_span(truth, values, weights, rules, first, True, losses, clipped, parts)
            else:
                found = score_span(truth, values, weights, rules, first, False, losses, clipped, parts)
            if found.invalid >= 0:
                return found.invalid, 0.0, 0.0, 0.0, 0.0, 0, 0.0
            loss, loss_error = add_exactly(loss, loss_error, found.loss)
            weight, weight_error = add_exactly(weight, weight_error, found.weight)
            ignored, gap = ignored + found.ignored, maximum(gap, found.gap)
        sums = folded(loss, loss_error) + ((0.0, 0.0) if weights is None else folded(weight, weight_error))
        return (-1,) + sums + (int(lane(lane_sum(ignored), 0)), lane(lane_max(gap), 0))  # noqa: RUF005

    score.__qualname__ = "_".join(["score", form_name, scale, walk, *["soft"] * soft, *["well_clipped"] * well_clipped])
    return kernel(score)
