"""The rows that are being explained, with all that it takes to read them in another way."""

import copy
import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self, cast

import numpy as np

from logloss.core.class_rules import positive_class
from logloss.core.conventions import CONVENTIONS
from logloss.core.errors import Fix, InputError
from logloss.core.options import Options, PerRow
from logloss.core.spec import Spec
from logloss.data.axes import Axes
from logloss.data.batch import Batch
from logloss.data.blocks import Array, Blocks, Rows, take
from logloss.data.class_axis import find_axes
from logloss.data.containers import read
from logloss.data.predictions import Predictions, concatenate, predictions_of
from logloss.scoring.accumulator import Accumulator, Block
from logloss.scoring.losses import each_loss
from logloss.scoring.total import Total
from logloss.sources.arrays import ONE_MODEL, ArraySource
from logloss.stats.sample import MOST_ROWS, MOST_VALUES

WIDE = 256  # Rows with more classes than this are not copied, and slow calculations on them are first estimated.


class Arguments(NamedTuple):
    """Those of a call on arrays. `sources` has the Python expression for each that is not the caller's own."""

    y_true: Any
    y_proba: Any
    per_row: PerRow
    sources: Mapping[str, str] = {}


class _Part(NamedTuple):
    predictions: Predictions
    batch: Batch
    start: int  # This many rows come before its partition.


@dataclasses.dataclass(frozen=True, eq=False)
class Subject:
    """One model's batches, ignored rows and all.

    Attributes:
        arguments: What they were read from, if that was a call on arrays.
        has_trials: Whether each row as given has become two, for its positives and its negatives.
    """

    parts: Sequence[_Part]
    spec: Spec
    arguments: Arguments | None = None
    has_trials: bool = False

    @classmethod
    def of(cls, arguments: Arguments, options: Options) -> "Subject":
        """The rows of another call. Their values are checked only when they are scored."""
        source = ArraySource(arguments.y_true, {ONE_MODEL: arguments.y_proba}, options, arguments.per_row)
        assert source.batch is not None
        spec = Spec.resolve(options, source.models, list(source.evidence())[-1], source.policy)
        return cls([_Part(predictions_of(source.batch, 0, spec, trusting=False), source.batch, 0)], spec, arguments)

    @property
    def options(self) -> Options:
        return self.spec.options

    @property
    def batch(self) -> Batch:
        """The first, which shows how all were given."""
        return self.parts[0].batch

    @functools.cached_property
    def _kept(self) -> list[Array]:
        return [part.predictions.kept() for part in self.parts]

    @functools.cached_property
    def predictions(self) -> Predictions:
        """The rows that count."""
        if len(self.parts) > 1 or self.parts[0].predictions.width <= WIDE:
            parts = [part.predictions.without_ignored() for part in self.parts]
            return replace(parts[0] if len(parts) == 1 else concatenate(parts), classes=self.spec.classes[0])
        whole, (kept,) = self.parts[0].predictions, self._kept
        rest = replace(whole, values=np.empty((len(whole), 0))).without_ignored()
        values = whole.values if len(kept) == len(whole) else _selected(whole.values, kept)
        return replace(rest, values=values, classes=self.spec.classes[0])

    def losses(self, eps: float | None = None) -> Array:
        """Of the rows that count, scored where they lie. `eps` is another clip."""
        parts = [part.predictions if eps is None else replace(part.predictions, eps=eps) for part in self.parts]
        losses = [each_loss(part) for part in parts]
        losses = [own if len(own) == len(kept) else own[kept] for own, kept in zip(losses, self._kept, strict=True)]
        return losses[0] if len(losses) == 1 else np.concatenate(losses)

    @functools.cached_property
    def own_losses(self) -> Array:
        return self.losses()

    @property
    def positive(self) -> int:
        """Of two classes, the positive one's column."""
        return positive_class(self.spec.classes[0])

    @functools.cached_property
    def counted_rows(self) -> int:
        return self.predictions.counted_rows()

    @functools.cached_property
    def weight(self) -> float:
        """What our summed loss is divided by, unless a tool divides by the rows."""
        weights, length = self.predictions.weights, self.predictions.total_length()
        if length is not None:
            return length
        return len(self.predictions) if weights is None else float(weights[:].sum(dtype=np.float64))

    def divisor(self, like: str | None = None, by_column: bool = False) -> float:
        """What the summed loss is divided by. A tool may go by whether each column is scored as a yes or no."""
        predictions = self.predictions
        if predictions.weights is not None and (like or predictions.convention):
            convention = CONVENTIONS[like] if like else predictions.convention
            predictions = replace(
                predictions, convention=convention, form="multilabel" if by_column else predictions.form
            )
        return self.counted_rows if predictions.divides_by_rows else self.weight

    def position_of(self, row: int) -> int:
        """Where a row that counts is in the source."""
        for (_, batch, start), kept in zip(self.parts, self._kept, strict=True):
            if row < len(kept):
                return start + int(batch.positions_of(kept[row : row + 1])[0])
            row -= len(kept)
        raise IndexError(row)

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        """That of the rows as given, the ignored ones included."""
        if self.has_trials and self.arguments:
            return self._axes(self.arguments).rows
        if len(self.parts) == 1 and not self.has_trials:
            return self.batch.shape
        return (sum(len(part.batch) for part in self.parts) // (1 + self.has_trials),)

    @functools.cached_property
    def kept_before(self) -> Array:
        """For each row as given, how many rows that count come before it."""
        starts = np.cumsum([0, *(len(part.batch) for part in self.parts[:-1])]) + self.batch.shifted
        places = np.concatenate([kept + start for kept, start in zip(self._kept, starts, strict=True)])
        counts = np.bincount(places // 2 if self.has_trials else places, minlength=math.prod(self.shape))
        before: Array = np.cumsum(counts) - counts
        return before

    @functools.cached_property
    def sequence_starts(self) -> Array | None:
        """Where each text or image starts among the rows as given, if there are such."""
        if len(shape := self.shape) > 1:
            return np.arange(shape[0]) * math.prod(shape[1:])
        if not self.batch.cluster.per_batch:
            return None
        texts = [part.batch.cluster.columns[0].codes[:] for part in self.parts]
        return np.flatnonzero(np.concatenate([np.diff(own, prepend=-1) for own in texts]))

    @functools.cached_property
    def class_axis(self) -> int | None:
        """Of values with more than two axes, or with an `axis` option."""
        if self.arguments is None or not self.batch.has_truth or (len(self.shape) == 1 and "axis" not in self.options):
            return None
        return self._axes(self.arguments).classes

    def _axes(self, arguments: Arguments) -> Axes:
        return find_axes(read(arguments.y_true), read(arguments.y_proba), self.options, arguments.per_row)

    @property
    def per_row(self) -> list[str]:
        """The names of the options that hold something for each row."""
        if self.arguments:
            return list(self.arguments.per_row)
        batch, counts = self.batch, "trials" if self.has_trials else "count"
        has_mask = batch.filler is not None and batch.counts is None and self.options.get("ignore") is None
        held = {"sample_weight": batch.weights, counts: batch.counts, "length": batch.lengths, "mask": has_mask or None}
        return [name for name, given in held.items() if given is not None]

    def without(self, name: str) -> "Subject":
        """The same rows, with no `sample_weight`, `class_weight` or `length`."""
        options = cast(Options, {key: value for key, value in self.options.items() if key != name})
        spec = replace(self.spec, options=options)
        scored = replace(spec, options={**options, "ignore": None}) if self.has_trials else spec
        change: Any = {"sample_weight": {"weights": None}, "length": {"lengths": None}}.get(name, {})
        batches = [replace(part.batch, **change) for part in self.parts]
        parts = [_Part(predictions_of(batch, 0, scored, trusting=False), batch, 0) for batch in batches]
        arguments = self.arguments and self.arguments._replace(
            per_row={key: value for key, value in self.arguments.per_row.items() if key != name}
        )
        return Subject(parts, spec, arguments, self.has_trials)


def _selected(values: Rows, kept: Array) -> Rows:
    def fetch(block: slice) -> Array:
        rows = kept[block]
        is_run = len(rows) and rows[-1] - rows[0] < len(rows)
        return values[int(rows[0]) : int(rows[-1]) + 1] if is_run else take(values, rows)

    return Blocks((len(kept), *values.shape[1:]), values.dtype, fetch)


class AllRows(Accumulator):
    """Every row of the first model, in memory. Arrays are not copied, so only rows from several batches are limited."""

    def __init__(self, spec: Spec) -> None:
        self._parts: list[_Part] = []
        self._rows = 0

    def update(self, block: Block) -> None:
        self._parts, self._rows = [_Part(block.models[0], block.batch, 0)], len(block.batch)

    def merge(self, other: Self) -> Self:
        predictions, rows = other._parts[0].predictions, self._rows + other._rows
        if predictions is self._parts[0].predictions:
            return self
        if rows > MOST_ROWS or rows * predictions.width > MOST_VALUES:
            raise InputError(
                f"This holds the rows in memory, so it takes at most {MOST_ROWS:,} of them and {MOST_VALUES:,} values.",
                Fix("Pick some of the rows with {where=}."),
            )
        return self._with(self._parts + other._parts, rows)

    def after(self, rows: int) -> Self:
        return self._with([part._replace(start=part.start + rows) for part in self._parts], self._rows)

    def _with(self, parts: list[_Part], rows: int) -> Self:
        new = copy.copy(self)
        new._parts, new._rows = parts, rows
        return new

    def result(self, spec: Spec, totals: Sequence[Total]) -> Subject:
        return Subject(self._parts, spec)
