"""Check and score rows where their values live, a chunk at a time, and sum the rows' losses on the host."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from logloss.backends import devices
from logloss.backends.formulas.forms import Rules, score_rows
from logloss.backends.formulas.losses import LEAST_NORMAL_EPS, Clip, make_clip, take_log, weigh
from logloss.backends.formulas.primitives import Vector
from logloss.backends.interface import Array, Form, Formula, InvalidRow, Scale, Totals
from logloss.backends.portable.cursor import ArrayCursor
from logloss.backends.portable.ops import HOST, ArrayOps
from logloss.backends.portable.summation import exact_sum
from logloss.core.tolerances import DEFAULT_EPS, SUM_SLACK

_HOST_ROWS, _HOST_CELLS = 2**13, 2**15  # A chunk's temporaries stay in cache.
_FLOAT32_WHOLE, _FLOAT32_TINY = 2**24, 2.0**-126


def least_rows(values: Any, scale: Scale) -> int:
    return max(1, devices.BLOCK_CELLS // math.prod(values.shape[1:])) if devices.is_foreign(values) else 1


def score(
    formula: Formula,
    truth: Any,
    values: Any,
    weights: Any | None,
    losses: Array | None = None,
    clipped: Array | None = None,
    parts: Array | None = None,
) -> Totals:
    chunks = [Totals((), (), 0, 0.0)]
    with np.errstate(all="ignore"):
        for at, rules, rows in chunks_of(formula, values):
            arrays = (None if a is None else a[rows, ...] for a in (truth, values, weights, losses, clipped, parts))
            chunks.append(_score_chunk(at, rules, rows.start, *arrays))
    return Totals.of(chunks)


def chunks_of(formula: Formula, values: Any) -> Iterator[tuple[ArrayCursor, Rules, slice]]:
    count, width = values.shape[0], math.prod(values.shape[1:])
    ops = _choose_ops(formula, values, width)
    size = max(1, min(_HOST_ROWS, _HOST_CELLS // width) if ops is HOST else devices.BLOCK_CELLS // width)
    clip = _host_clip(formula.eps) if ops is HOST else _clip(ops, formula.eps)
    ignore = math.nan if formula.ignore is None else float(formula.ignore)
    at, rules = ArrayCursor(ops, width), Rules(formula.form, formula.scale, formula.soft, clip, formula.slack, ignore)
    return ((at, rules, slice(start, min(start + size, count))) for start in range(0, count, size))


def _clip(ops: ArrayOps, eps: float) -> Clip:
    return make_clip(ops, ops.convert(np.array(eps)), eps >= LEAST_NORMAL_EPS, eps == 0)


_host_clip = functools.lru_cache(maxsize=16)(functools.partial(_clip, HOST))


def is_padding(at: ArrayCursor, rules: Rules, truth: Vector) -> bool:
    """Whether all the rows are ignored, which spares reading them. Padding comes in long runs."""
    return rules.form == "labelled" and rules.ignore == rules.ignore and bool(at.ops.xp.all(truth == rules.ignore))


class _DefaultFormula(NamedTuple):
    form: Form
    scale: Scale
    eps: float
    soft: bool = False
    slack: float = SUM_SLACK
    ignore: None = None


def mean(
    form: Form, logits: bool, truth: Array, values: Array, weights: Array | None, losses: Array | None
) -> float | None:
    formula = _DefaultFormula(form, "logits", 0.0) if logits else _DefaultFormula(form, "probabilities", DEFAULT_EPS)
    try:
        totals = score(formula, truth, values, weights, losses, None if losses is None else np.empty(len(losses), bool))
    except InvalidRow:
        return None
    loss, weight = totals.loss, totals.weight
    return loss / weight if 0 < weight < math.inf and loss == loss else None


def _choose_ops(formula: Formula, values: Any, width: int) -> ArrayOps:
    """The values' own device, unless it has only float32 and that cannot hold the clip or tell labels apart."""
    if not devices.is_foreign(values):
        return HOST
    ops = ArrayOps(devices.namespace(values), devices.device_of(values))
    beyond_float32 = 0 < formula.eps < _FLOAT32_TINY or max(width, abs(formula.ignore or 0)) >= _FLOAT32_WHOLE
    return HOST if ops.bits == 32 and beyond_float32 else ops


def _score_chunk(
    at: ArrayCursor,
    rules: Rules,
    start: int,
    truth: Any,
    values: Any,
    weights: Any,
    losses: Any,
    clipped: Any,
    parts: Any,
) -> Totals:
    ops = at.ops
    truth = at.convert(truth)
    if is_padding(at, rules, truth):
        if losses is not None:
            losses[:], clipped[:] = np.nan, False
        return Totals((), (), 0, 0.0)
    cells: list[Vector] | None = None if parts is None else []
    loss, kept, valid, gap = score_rows(at, rules, truth, at.convert(values), cells)
    terms, invalid = HOST.convert(take_log(ops, loss, rules.clip)), devices.to_host(kept & ~valid)
    kept, gap = devices.to_host(kept), HOST.convert(gap)
    if weights is not None:
        weights = HOST.convert(weights)
        invalid = invalid | (kept & ~np.isfinite(weights))
    if invalid.any():
        raise InvalidRow(start + int(invalid.argmax()))
    count = int(np.count_nonzero(kept))
    if losses is not None:
        losses[:] = terms if count == len(kept) else np.where(kept, terms, np.nan)
        clipped[:] = kept & devices.to_host(loss.clipped)
    if cells:
        parts[:] = devices.to_host(cells[0]).T
    if count < len(kept):
        terms, gap = terms[kept], gap[kept] if gap.ndim else gap
        weights = None if weights is None else weights[kept]
    widest = float(gap.max(initial=0.0))
    if weights is None:
        return Totals(_sum(terms, signed=False), (count,), count, widest)
    return Totals(_sum(weigh(HOST, weights, terms, rules.clip.normal)), _sum(weights), count, widest)


def _sum(terms: Array, signed: bool = True) -> list[float]:
    return [float(part) for part in exact_sum(HOST, terms, np.add.reduce, signed=signed)]
