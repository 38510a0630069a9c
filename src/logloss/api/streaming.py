"""Summaries of arrays, whole or a batch at a time."""

import copy
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack

from logloss.analysis.findings import with_findings
from logloss.analysis.sample import Reservoir
from logloss.api.metrics import is_lazy, predictions
from logloss.core.errors import InputError
from logloss.core.options import Options, check_options
from logloss.data.batch import Batch
from logloss.data.blocks import Array
from logloss.data.order import Reading, option_labels
from logloss.summary.records import Summary
from logloss.summary.summarize import summarize
from logloss.tally.intake import on_part, on_whole
from logloss.tally.ledger import Ledger, enter

if TYPE_CHECKING:
    from logloss.sources.tables.scan import Chunk


def evaluate(y_true: Any, y_proba: Any, *, by: Any = None, cluster: Any = None, **options: Unpack[Options]) -> Summary:
    """The log loss with its baseline, skill, interval, loss by class and findings.

    Args:
        by: A key for each row, or several (a list of arrays, a dict or a data frame), to summarise each group too.
        cluster: Keys of rows that are not independent, such as one user's. The interval then allows for that.
        options: See `Options`.
    """
    if is_lazy(y_true, y_proba):
        from logloss.api.distributed import evaluate_chunks

        return evaluate_chunks(y_true, y_proba, by, cluster, options)
    batch, ledger = on_whole(lambda batch: enter(batch, by, cluster), y_true, y_proba, options)
    return with_findings(summarize(ledger), batch)


def d2_log_loss_score(y_true: Any, y_proba: Any = None, *, y_pred: Any = None, **options: Unpack[Options]) -> float:
    """The share of the baseline's loss that the predictions remove. NaN if the baseline is 0."""
    y_proba = predictions(y_proba, y_pred)
    if is_lazy(y_true, y_proba):
        return evaluate(y_true, y_proba, **options).skill
    return summarize(on_whole(enter, y_true, y_proba, options)[1]).skill


class Tally:
    """Exact sums of the rows seen so far. The summary does not depend on how they were batched or merged.

    The first update fixes the classes: integer labels are column numbers, and others need `classes`, `pos_label`,
    `labels` or column names. Use one tally for each thread or process, and add them. A pickled tally is for
    transport between equal versions of logloss, not for storage.
    """

    _reading: ClassVar[Reading] = Reading.STREAM

    def __init__(self, **options: Unpack[Options]) -> None:
        check_options(options)
        if options.pop("sample_weight", None) is not None:
            raise TypeError("Weights belong to rows: pass sample_weight= to update().")
        for name in ("classes", "labels"):
            if options.get(name) is not None:
                options[name] = option_labels(options[name])
        self._options = options
        self._ledger: Ledger | None = None
        self._sample: Reservoir | None = None

    @property
    def classes(self) -> Sequence[Hashable] | None:
        """The class of each column or, for a single column, the negative class and then the positive."""
        return None if self._ledger is None else self._ledger.classes.names

    def update(
        self,
        y_true: Any,
        y_proba: Any,
        sample_weight: Any = None,
        *,
        by: Any = None,
        cluster: Any = None,
        out: Array | None = None,
    ) -> Self:
        """Add a batch, or raise and leave the tally as it was. `out`, a float64 array, receives each row's loss."""
        self._enter(y_true, y_proba, sample_weight, by, cluster, out)
        return self

    def _enter(self, y_true: Any, y_proba: Any, weights: Any, by: Any, cluster: Any, out: Array | None) -> Batch | None:
        options: Options = {**self._options, "sample_weight": weights}
        settled = None if self._ledger is None else self._ledger.classes
        done = on_part(lambda batch: enter(batch, by, cluster, out), y_true, y_proba, options, self._reading, settled)
        if done is None:
            return None
        batch, ledger = done
        if self._ledger is None and self._reading is Reading.STREAM and not ledger.moments.parts:
            return batch  # with every label ignored, nothing says what the classes are
        self._ledger = ledger if self._ledger is None else self._ledger + ledger
        if self._sample is not None and batch.form != "multilabel":
            self._sample.add(batch)
        return batch

    def __add__(self, other: "Tally") -> Self:
        if not isinstance(other, Tally):
            return NotImplemented
        for name in ("eps", "logits", "multilabel", "renormalize", "like"):
            ours, theirs = (tally._options.get(name) for tally in (self, other))
            if ours != theirs and (name == "eps" or ours or theirs):
                raise InputError(
                    f"One tally has {name}={ours!r} and the other {name}={theirs!r}, so they cannot be added."
                )
        merged = copy.copy(self)
        if other._ledger is not None:
            merged._ledger = other._ledger if self._ledger is None else self._ledger + other._ledger
        return merged

    def __radd__(self, other: int) -> Self:
        """So that `sum(tallies)` works."""
        return copy.copy(self) if other == 0 else NotImplemented

    def summary(self) -> Summary:
        return with_findings(summarize(self._ledger), None if self._sample is None else self._sample.rows)

    def __repr__(self) -> str:
        rows = 0 if self._ledger is None else self._ledger.rows
        return f"<Tally of {rows:,} rows>"


class TableTally(Tally):
    """For one pass over a table. Pairs such as yes/no explain themselves there, and integers may come as text."""

    _reading = Reading.TABLE

    def __init__(self, samples: bool, **options: Unpack[Options]) -> None:
        """With `samples`, some rows are kept for the findings that need them."""
        super().__init__(**options)
        self._sample = Reservoir() if samples else None

    def read(self, chunk: "Chunk", model: int, out: Array | None = None) -> Batch:
        """Add one model's part of a chunk, and give it back as it was read."""
        batch = self._enter(chunk.truth, chunk.probas[model], chunk.weight, chunk.by, chunk.cluster, out)
        assert batch is not None  # no chunk is empty
        return batch
