"""The one loop over rows: it checks, scores and sums in a single pass."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from logloss.backends.compiled.cursor import LaneCursor, Walk
from logloss.backends.compiled.jit.arithmetic import CompensatedProduct, CompensatedSum, VectorCode
from logloss.backends.compiled.jit.memory import Buffer
from logloss.backends.compiled.jit.tracing import INTEGER, LANES, Traced, Value, Variable
from logloss.backends.formulas.forms import Rules, score_rows
from logloss.backends.formulas.losses import take_log, weigh

# Each lane takes this many rows as a span: their terms are added plainly and their probabilities share one logarithm.
_SPAN = 16


class Operands(NamedTuple):
    """The arrays of `interface.Backend.score`."""

    truth: Buffer
    values: Buffer
    weights: Buffer | None
    losses: Buffer | None
    clipped: Buffer | None
    parts: Buffer | None


class RowLoop:
    """Writes the loop. With `skips`, rows that are ignored are not read."""

    def __init__(self, code: VectorCode, rules: Rules, walk: Walk, operands: Operands, skips: bool) -> None:
        self._code, self._rules, self._walk, self._operands, self._skips = code, rules, walk, operands, skips
        self._loss, self._weight = CompensatedSum(code), CompensatedSum(code)
        self._ignored, self._gap = Variable(code, code.full(0.0)), Variable(code, code.full(0.0))
        self._invalid = Variable(code, -1)
        needs_each_loss = operands.weights is not None or operands.losses is not None
        self._shares_logs = walk != "across" and not needs_each_loss

    def write(self) -> tuple[Traced, ...]:
        """The first invalid row or -1, the loss and the weight with their errors, the ignored rows, and the gap."""
        code, count, size = self._code, self._operands.values.shape[0], _SPAN * LANES
        with code.escapable() as stop:
            if self._walk == "across":
                for row in code.range(0, count):
                    self._score_span(row, row + 1, lambda _: 1, stop)
            else:
                # Whole spans are traced apart from the last, so that they spend nothing on partial vectors.
                whole = count & -size
                for first in code.range(0, whole, size):
                    self._score_span(first, first + size, lambda _: LANES, stop)
                self._score_span(whole, count, lambda row: count - row, stop)
        weight = (0.0, 0.0) if self._operands.weights is None else self._weight.folded()
        ignored, gap = self._ignored.value.fold(operator.add), self._gap.value.fold(code.maximum)
        return self._invalid.value, *self._loss.folded(), *weight, ignored.lane(0), gap.lane(0)

    def _score_span(self, first: Value, end: Value, rows: Callable[[Value], Traced], stop: Callable[[], None]) -> None:
        code, span = self._code, _Span(self._code)
        for row in code.range(first, end, LANES):
            at = LaneCursor(code, self._walk, row, rows(row), self._operands.values.shape[-1])
            self._score_or_skip(at, span, stop)
        self._loss.add(span.total())
        self._weight.add(span.weight.value)

    def _score_or_skip(self, at: LaneCursor, span: "_Span", stop: Callable[[], None]) -> None:
        """Padding is often half of a language model's rows."""
        code = self._code
        none = code.full(False)
        code.branch(
            not self._skips or (at.load(self._operands.truth) != self._rules.ignore).any(),
            lambda: self._score(at, span, stop),
            lambda: self._record(at, none, code.full(math.nan), none),
        )

    def _score(self, at: LaneCursor, span: "_Span", stop: Callable[[], None]) -> None:
        code, clip, operands = self._code, self._rules.clip, self._operands
        loss, kept, valid, gap = score_rows(at, self._rules, operands.truth, operands.values, operands.parts)
        weight = None if operands.weights is None else at.load(operands.weights)
        invalid = kept & ~(valid if weight is None else valid & (abs(weight) < math.inf))
        with code.when(invalid.any(), likely=False):
            lane = code.where(invalid, code.lane_numbers(), math.inf).fold(code.minimum).lane(0)
            self._invalid.value = at.row + lane.astype(INTEGER)
            stop()
        self._gap.value = code.maximum(self._gap.value, code.where(kept, gap, 0.0))
        counted = kept & (code.lane_numbers() < at.rows)
        if self._shares_logs and loss.odds is not None:
            span.multiply_odds(code.where(counted, loss.odds, 0.0))
            term = loss.offset
        elif self._shares_logs and loss.probability is not None and clip.normal:
            span.product.multiply(counted, loss.probability, loss.error)
            term = loss.offset
        else:
            term = take_log(code, loss, clip)
        self._record(at, kept, term, loss.clipped)
        if weight is not None:
            span.weight.value += code.where(counted, weight, 0.0)
            term = weigh(code, weight, term, clip.normal)
        if term is not None:
            span.loss.value = code.where(counted, span.loss.value + term, span.loss.value)

    def _record(self, at: LaneCursor, kept: Value, losses: Value | None, clipped: Value) -> None:
        code, operands, ignored = self._code, self._operands, self._ignored.value
        self._ignored.value = code.where(~kept & (code.lane_numbers() < at.rows), ignored + 1.0, ignored)
        if operands.losses is not None and operands.clipped is not None:
            at.store(operands.losses, code.where(kept, losses, math.nan))
            at.store(operands.clipped, kept & clipped)


class _Span:
    """The sums of a few rows in each lane."""

    def __init__(self, code: VectorCode) -> None:
        self.loss, self.weight = Variable(code, code.full(0.0)), Variable(code, code.full(0.0))
        self.product = CompensatedProduct(code)
        self._code, self._odds, self._has_odds = code, Variable(code, code.full(0.0)), False

    def multiply_odds(self, odds: Value) -> None:
        """The product of 1 + odds is kept less its 1, so that tiny losses keep their digits with no division."""
        so_far = self._odds.value
        self._odds.value, self._has_odds = self._code.fma(so_far, odds, so_far + odds), True

    def total(self) -> Value:
        if self._has_odds:
            return self.loss.value + self._code.log1p(self._odds.value)
        return self.loss.value + self.product.neg_log() if self.product.used else self.loss.value
