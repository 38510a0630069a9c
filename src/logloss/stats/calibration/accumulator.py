"""Hold each model's rows while they are few enough to sort, and sum them on a grid past that."""

import copy
import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from logloss.core.classes import Classes
from logloss.core.errors import Fix, InputError
from logloss.core.options import Options
from logloss.core.spec import Spec
from logloss.scoring.accumulator import Accumulator, AccumulatorType, Block
from logloss.scoring.driver import Source, run
from logloss.scoring.losses import total
from logloss.scoring.total import Total
from logloss.stats.calibration.correction import Given
from logloss.stats.calibration.many_classes import calibrate_many
from logloss.stats.calibration.record import Calibration
from logloss.stats.calibration.rows import Rows, joined
from logloss.stats.calibration.two_classes import Outcomes, calibrate_two
from logloss.stats.sample import MOST_ROWS, MOST_VALUES

_MOST_FROM_WORKERS = 100_000  # More rows would take longer to send than their sums.
_MOST_BOUNDED, _SAMPLE_VALUES = 1_000_000, 2**23
_LOSSES = ("log_loss", "miscalibration", "discrimination", "uncertainty", "noise_floor", "error")
_LOOSE_ROWS = 2**18  # So many are sorted at a time once there is a grid.
_GOLDEN = (5**0.5 - 1) / 2  # The fractional parts of its multiples spread evenly, and have no period.


@dataclasses.dataclass(frozen=True)
class _Held:
    """One model's state.

    Attributes:
        given: The form and scale of its rows, once there are any.
        parts: Rows as they came.
        size: How many outcomes those have.
        sums: Of the rows that have gone to the grid.
        halvings: How often the rows were thinned to half, for a sample.
        seen: How many rows there were before that.
        refusal: Why there can be no calibration.
    """

    given: Given | None = None
    parts: tuple[Rows, ...] = ()
    size: int = 0
    sums: Outcomes | None = None
    halvings: int = 0
    seen: int = 0
    refusal: InputError | None = None

    @classmethod
    def of(cls, rows: Rows) -> "_Held":
        return cls(Given.of(rows.predictions), (rows,), rows.size, seen=len(rows.predictions))

    def merge(self, other: "_Held") -> "_Held":
        halvings = max(self.halvings, other.halvings)
        first, second = self.thinned(halvings, other.seen), other.thinned(halvings, self.seen)
        return _Held(
            first.given or second.given,
            first.parts + second.parts,
            first.size + second.size,
            first.sums.merge(second.sums) if first.sums and second.sums else first.sums or second.sums,
            halvings,
            first.seen + second.seen,
            first.refusal or second.refusal,
        )

    def gridded(self) -> "_Held":
        """With all rows in the sums, which takes little memory at a time."""
        sums, waiting, size = self.sums, [], 0
        pieces = [piece for part in self.parts for piece in _pieces(part)]
        for number, piece in enumerate(pieces, 1):
            waiting.append(piece)
            size += piece.size
            if size >= _LOOSE_ROWS or number == len(pieces):
                try:
                    rows = joined(waiting)
                except InputError as error:
                    return _Held(given=self.given, refusal=replace(error))
                if len(rows.predictions):
                    new = Outcomes.of(rows, gridded=True)
                    sums = sums.merge(new) if sums else new
                waiting, size = [], 0
        return replace(self, parts=(), size=0, sums=sums)

    def thinned(self, halvings: int, seed: int) -> "_Held":
        """A copy of an even sample of the rows."""
        if halvings == self.halvings:
            return self
        parts = []
        for part in self.parts:
            places = (seed + np.arange(part.size)) * _GOLDEN % 1
            if len(chosen := np.flatnonzero(places < 0.5 ** (halvings - self.halvings))):
                parts.append(part.part(chosen))
            seed += part.size
        return replace(self, parts=tuple(parts), size=sum(part.size for part in parts), halvings=halvings)


def _pieces(rows: Rows) -> list[Rows]:
    count = len(rows.predictions)
    length = max(1, _LOOSE_ROWS * count // max(rows.size, 1))
    return [rows.part(slice(start, min(start + length, count))) for start in range(0, count, length)]


class Calibrating(Accumulator):
    """Each model's calibration, or the error that says why it has none.

    Args:
        most_rows: Two classes are sorted up to so many outcomes, and summed on a grid past that.
        sample_values: More classes are thinned to a sample of at most so many values. Without this they are all held.
    """

    def __init__(self, spec: Spec, most_rows: int, sample_values: int | None) -> None:
        self._most_rows, self._sample_values = most_rows, sample_values
        self._held = [_Held() for _ in spec.models]

    def update(self, block: Block) -> None:
        for model, predictions in enumerate(block.models):
            size, limit = Rows(predictions).size, self._limit(Given.of(predictions))
            if limit is not None and size > limit:
                new = _Held.of(Rows.of(block, model, block.rows))
                self._held[model] = self._bounded(self._held[model].merge(new), size)
            elif block.rows.start == 0:  # The whole batch is held, uncopied, and is checked before any merge.
                self._held[model] = _Held.of(Rows.of(block, model, slice(0, len(predictions))))

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self)
        merged._held = [self._bounded(ours.merge(theirs)) for ours, theirs in zip(self._held, other._held, strict=True)]
        return merged

    def _limit(self, given: Given) -> int | None:
        """How many outcomes are held before they are summed or thinned."""
        if given.is_binary:
            return self._most_rows
        return self._sample_values and max(1, self._sample_values // len(given.classes.labels))

    def _bounded(self, held: _Held, batch_size: int = 0) -> _Held:
        """`batch_size` is that of a batch past the limit, if these rows are part of one."""
        if held.given is None:
            return held
        if (limit := self._limit(held.given)) is None:
            if len(held.parts) > 1 and held.size > min(MOST_ROWS, MOST_VALUES // len(held.given.classes.labels)):
                raise InputError(
                    "With more than two classes, calibration holds the rows in memory, "
                    f"so it takes at most {MOST_ROWS:,} of them and {MOST_VALUES:,} values.",
                    Fix("Pick some of the rows with {where=}."),
                )
            return held
        if held.given.is_binary:
            is_past = batch_size or held.sums or held.refusal
            return held.gridded() if held.size > (min(limit, _LOOSE_ROWS) if is_past else limit) else held
        while max(held.size, batch_size >> held.halvings) > limit:
            held = held.thinned(held.halvings + 1, held.seen + held.halvings)
        return held

    def result(self, spec: Spec, totals: Sequence[Total]) -> list[Calibration | InputError]:
        results: list[Calibration | InputError] = []
        for held, classes, known in zip(self._held, spec.classes, totals, strict=True):
            try:
                results.append(_calibration(held, classes, known))
            except InputError as error:
                results.append(error)
        return results


def _calibration(held: _Held, classes: Classes, known: Total) -> Calibration:
    known.mean()  # This refuses rows that have none.
    if not classes.are_known:
        raise InputError("Calibration needs the truth, beside the probability of every class.")
    assert held.given is not None
    given, loss = replace(held.given, classes=classes), known.sum() / known.sums.weight
    held = held.gridded() if held.sums else held
    if held.refusal:
        raise held.refusal
    if held.sums:
        result = calibrate_two(held.sums, loss, given)
    elif held.parts and len((rows := joined(held.parts)).predictions):
        result = replace(_of_rows(rows, given, None if held.halvings else loss), sampled=bool(held.halvings))
    else:
        raise InputError("Too few rows count for a sample to hold any.")
    if known.length is None:
        return result
    return replace(result, **{name: getattr(result, name) * known.sums.weight / known.length for name in _LOSSES})


def _of_rows(rows: Rows, given: Given, loss: float | None) -> Calibration:
    if (weights := rows.weights) is not None and not 1e-50 < weights.max() < 1e50:  # Their squares must be floats too.
        rows = Rows(replace(rows.predictions, weights=weights / weights.max()), rows.clusters)
    if loss is None:
        totals = total(rows.predictions)
        loss = totals.loss / totals.weight
    if given.is_binary:
        return calibrate_two(Outcomes.of(rows, gridded=False), loss, given)
    return calibrate_many(rows, loss, given)


def calibrating(source: Source, bounded: bool = False) -> AccumulatorType:
    """The accumulator for a source. A `bounded` one takes little memory for any number of rows, as a report must."""
    most_rows = _MOST_FROM_WORKERS if getattr(source, "on_engine", False) else _MOST_BOUNDED if bounded else MOST_ROWS
    return functools.partial(Calibrating, most_rows=most_rows, sample_values=_SAMPLE_VALUES if bounded else None)


def calibration_of(source: Source, options: Options) -> tuple[Calibration, Spec]:
    """Of a source with one model."""
    state = run(source, options, calibrating(source))
    (result,) = state.results()[0]
    if isinstance(result, InputError):
        raise result
    return result, state.spec
