"""What the driver hands to accumulators, what it asks of them, and the state that they make up."""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

from logloss.backends.interface import Totals
from logloss.core.errors import about_model
from logloss.core.spec import Spec
from logloss.data.batch import Batch
from logloss.data.blocks import Array
from logloss.data.grouping import WHOLE, Grouping
from logloss.data.predictions import Predictions
from logloss.scoring.total import Total


class Groupings(NamedTuple):
    """The cell of each row of a batch: by group, by group and cluster, and for each model by group and class."""

    groups: Grouping
    clusters: Grouping | None
    classes: tuple[Grouping, ...]

    @classmethod
    def of(cls, batch: Batch, models: tuple[Predictions, ...]) -> "Groupings":
        groups = WHOLE.split(batch.by.columns)
        return cls(
            groups,
            groups.split(batch.cluster.columns) if batch.cluster.columns else None,
            tuple(groups.split_by_number(m.truth if m.has_labels else None, len(m.classes.labels)) for m in models),
        )


class Scores(NamedTuple):
    """One model's results for a block of rows.

    Attributes:
        losses: Each row's unweighted loss, NaN where it is ignored.
        clipped: Whether each row was clipped.
        parts: For one-hot or soft truth, each column's part of the row's loss.
        totals: The block's sums.
    """

    losses: Array
    clipped: Array
    parts: Array | None
    totals: Totals


@dataclasses.dataclass(slots=True)
class Block:
    """A run of a batch's rows that has just been checked and scored, and is still in the processor's cache.

    `batch`, `models` and `groupings` cover the whole batch, and `rows` says which part this is. The other fields
    cover only that part. The weights are all that the rows weigh, as in `Predictions`.
    """

    batch: Batch
    models: tuple[Predictions, ...]
    groupings: Groupings
    rows: slice
    weights: Array | None
    counts: Array | None
    scores: list[Scores]
    lengths: Array | None = None
    divergences: dict[int, Array] = dataclasses.field(default_factory=dict)  # See `Accumulator.diverges_from`.


class Accumulator(abc.ABC):
    """State that takes in scored rows and gives one result, however the rows are cut into batches and partitions.

    The driver makes a fresh one for each run of blocks, updates it on one thread, and then only merges it. It is
    pickled to travel between processes, so once merged it holds no more than its result needs.
    """

    diverges_from: int | None = None  # Blocks then hold each other model's divergence from this one, row by row.

    @abc.abstractmethod
    def update(self, block: Block) -> None:
        """Take in a block. All of an accumulator's blocks come from one batch."""

    @abc.abstractmethod
    def merge(self, other: Self) -> Self:
        """The state of these rows and then the other's. Neither is changed, since an engine may run a merge twice."""

    @abc.abstractmethod
    def result(self, spec: Spec, totals: Sequence[Total]) -> Any:
        """What the rows come to, given how they were scored and each model's bare loss."""

    def after(self, rows: int) -> Self:
        """The same state, for a partition that turns out to follow so many rows. Only row positions change."""
        return self

    def detached(self) -> Self:
        """The same state, sharing no array with the caller, who may then overwrite the batch."""
        return self


AccumulatorType = Callable[[Spec], Accumulator]


class State(NamedTuple):
    """What some rows come to. States are never changed, and merge in any grouping to the same results.

    Attributes:
        spec: How the rows were scored, with the classes as they spell them.
        totals: Each model's bare loss.
        accumulators: Those that the caller asked for, in that order.
    """

    spec: Spec
    totals: tuple[Total, ...]
    accumulators: tuple[Accumulator, ...]

    def merge(self, other: "State") -> "State":
        return State(
            self.spec.merge(other.spec),
            tuple(map(Total.merge, self.totals, other.totals)),
            tuple(ours.merge(theirs) for ours, theirs in zip(self.accumulators, other.accumulators, strict=True)),
        )

    def after(self, rows: int) -> "State":
        """The state of a partition that turns out to follow so many rows."""
        return self._replace(accumulators=tuple(accumulator.after(rows) for accumulator in self.accumulators))

    def detached(self) -> "State":
        """The state of a batch that the caller may go on to overwrite."""
        return self._replace(accumulators=tuple(accumulator.detached() for accumulator in self.accumulators))

    def check(self) -> None:
        """Refuse what no one batch could show to be a mistake."""
        for model, (total, classes) in enumerate(zip(self.totals, self.spec.classes, strict=True)):
            with about_model(model):
                total.check(classes, len(self.totals) == 1)

    def results(self) -> list[Any]:
        """Each accumulator's result."""
        return [accumulator.result(self.spec, self.totals) for accumulator in self.accumulators]
