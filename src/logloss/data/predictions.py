"""One model's rows of a batch, in the form that a back end scores."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from logloss.backends.interface import Form, Scale
from logloss.core.classes import Classes, truth_in_part
from logloss.core.conventions import Convention
from logloss.core.pairing import column_order
from logloss.core.spec import Spec, convention_of
from logloss.core.tolerances import DEFAULT_EPS, SUM_SLACK
from logloss.data.arrays import epsilon_of
from logloss.data.batch import Batch
from logloss.data.blocks import Array, Rows, converted, each_block, has_fraction, slices, take
from logloss.data.class_weights import weigh_labels, weigh_shares, weights_by_column
from logloss.data.counts import checked_counts
from logloss.data.matrices import encode_matrix
from logloss.data.truth import IGNORED, encode_column


@dataclasses.dataclass(slots=True, eq=False)
class Predictions:
    """One model's values beside the truth, all as numbers, with the formula that scores them.

    Attributes:
        truth: A column number or a share of class 1 for each row, or a matrix in the order of the classes.
        values: One axis for a single column, and otherwise two.
        weights: All that each row weighs: its own weight, times its class's and its count.
        form, scale, soft, ignore, eps, slack: The formula, as `backends.interface.Formula` describes it.
        classes: The class of each column.
        convention: The tool whose number is wanted, if it is not ours.
        epsilon: That of the values' float type as given.
        counts: How many identical rows each stands for.
        lengths: Each row's size, if the loss is divided by those. Ignored rows have 0.
        skips_entries: Whether single entries of multilabel rows are left out. A row then weighs its share of the rest.
    """

    truth: Rows
    values: Rows
    weights: Rows | None
    form: Form
    scale: Scale
    soft: bool
    ignore: float | None
    eps: float
    slack: float
    classes: Classes
    convention: Convention | None
    epsilon: float
    counts: Rows | None = None
    lengths: Rows | None = None
    skips_entries: bool = False

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return math.prod(self.values.shape[1:])

    @property
    def has_labels(self) -> bool:
        """Whether each row is of exactly one class."""
        return self.truth.ndim == 1 and not self.soft

    @property
    def divides_by_rows(self) -> bool:
        """Whether a weighted mean is to be taken as some tools take it, over the row count."""
        has_own_divisor = self.lengths is not None or self.skips_entries
        counts_rows = self.convention.counts_rows if self.convention and not has_own_divisor else "never"
        return counts_rows == "always" or (counts_rows == "binary" and self.form in ("binary", "multilabel"))

    def has_soft_truth(self) -> bool:
        return (self.soft or self.form == "distribution") and has_fraction(self.truth, self.ignore)

    def are_certain(self) -> bool:
        """Whether every probability is 0 or 1, or is held as an integer. Ordinary ones answer at the first row."""
        if self.scale != "probabilities" or self.values.dtype.kind != "f":
            return self.scale == "probabilities"
        blocks = itertools.chain([self.values[:1]], each_block(self.values))
        return all(((block == 0) | (block == 1)).all() for block in blocks)

    def part(self, rows: slice | Array) -> "Predictions":
        """Some of the rows, as plain arrays."""
        columns = (self.weights, self.counts, self.lengths)
        weights, counts, lengths = (None if each is None else take(each, rows) for each in columns)
        truth, values = take(self.truth, rows), take(self.values, rows)
        return replace(self, truth=truth, values=values, weights=weights, counts=counts, lengths=lengths)

    def total_length(self) -> float | None:
        """The weighted sum of the rows' lengths, if they have any."""
        if self.lengths is None:
            return None
        weights = () if self.weights is None else (self.weights,)
        weighted = converted(self.lengths, lambda size, weight=1.0: np.where(size == 0, 0.0, weight) * size, *weights)
        return math.fsum(block.sum() for block in each_block(weighted))

    def counted_rows(self) -> int:
        """How many rows those that are not ignored stand for."""
        if self.counts is None:
            return len(self.kept())
        kept = converted(self.truth, self.is_kept)
        return sum(int(self.counts[rows].sum(where=kept[rows])) for rows in slices(len(self)))

    def is_kept(self, truth: Array) -> Array:
        kept: Array = np.ones(len(truth), np.bool_) if self.ignore is None else truth != self.ignore
        return kept if kept.ndim == 1 else np.asarray(kept.any(axis=1))

    def kept(self) -> Array:
        """The positions of the rows that are not wholly ignored."""
        if self.ignore is None or not len(self):
            return np.arange(len(self))
        return np.flatnonzero(np.concatenate(list(map(self.is_kept, each_block(self.truth)))))

    def without_ignored(self) -> "Predictions":
        """The rows that count, as plain arrays."""
        if self.ignore is None:
            return self.part(slice(None))
        return replace(self.part(self.kept()), ignore=self.ignore if self.form == "multilabel" else None)

    def reordered(self, columns: Sequence[int]) -> "Predictions":
        """Checked rows, read as if class k had the column `columns[k]`."""
        order = np.asarray(columns)

        def moved(truth: Array) -> Array:
            if truth.ndim == 2:
                return truth[:, np.argsort(order)]
            if self.form == "binary":
                new = 1.0 - truth.astype(np.float64) if order[0] else truth
            else:
                new = order.take(truth.astype(np.intp, copy=False), mode="clip")
            return new if self.ignore is None else np.where(truth == self.ignore, IGNORED, new)

        ignore = self.ignore if self.ignore is None or self.truth.ndim == 2 else IGNORED
        return replace(self, truth=converted(self.truth, moved), ignore=ignore)

    def shares(self) -> Array:
        """The truth of rows that are not ignored, as one-hot or soft rows."""
        truth = self.truth[:]
        if truth.ndim == 2:
            return truth
        return np.column_stack([1.0 - truth, truth]) if self.form == "binary" else one_hot(truth, self.width)


def one_hot(columns: Array, width: int) -> Array:
    rows = np.zeros((len(columns), width), np.bool_)
    rows[np.arange(len(columns)), columns.astype(np.intp, copy=False)] = True
    return rows


def concatenate(parts: Sequence[Predictions]) -> Predictions:
    """One model's rows from several batches, which have no wholly ignored ones, as one."""
    last, same_form = parts[-1], len({part.form for part in parts}) == 1

    def ones_where_absent(columns: Sequence[Rows | None]) -> Array | None:
        filled = [np.ones(len(part)) if own is None else own[:] for part, own in zip(parts, columns, strict=True)]
        return None if all(own is None for own in columns) else np.concatenate(filled)

    return replace(
        last,
        truth=np.concatenate([part.truth[:] if same_form else part.shares() for part in parts]),
        values=np.concatenate([part.values[:] for part in parts]),
        weights=ones_where_absent([part.weights for part in parts]),
        counts=ones_where_absent([part.counts for part in parts]),
        lengths=ones_where_absent([part.lengths for part in parts]),
        form=last.form if same_form else "distribution",
        soft=any(part.soft for part in parts),
    )


def predictions_of(batch: Batch, model: int, spec: Spec, *, trusting: bool) -> Predictions:
    """A model's rows of a batch. `trusting` saves a pass over truth that seems to be in the right form already.

    Scoring then refuses any row that belies this, and the batch must be read again without it.
    """
    options, classes, data = spec.options, spec.classes[model], batch.models[model]
    if batch.has_truth != classes.are_known:
        raise truth_in_part()
    values, width = data.numbers("The prediction"), math.prod(data.shape[1:])
    if (order := column_order(data.names, width, classes)) is not None:
        values = converted(values, lambda block: block[:, order])
    is_matrix = not batch.has_labels or (options.get("multilabel") and width > 1)
    truth = (encode_matrix if is_matrix else encode_column)(batch, width, classes, options, trusting)
    scale: Scale = "logits" if options.get("logits") else "log_proba" if options.get("log_proba") else "probabilities"
    if scale == "probabilities" and options.get("renormalize") and width > 1:
        scale = "scores"
    convention, epsilon, eps = convention_of(options), data.epsilon or epsilon_of(values.dtype), options.get("eps")
    if eps is None and convention and scale == "probabilities":
        eps = convention.eps(epsilon, truth.form in ("binary", "multilabel"))
    elif eps is None:
        eps = 0.0 if scale in ("logits", "log_proba") else DEFAULT_EPS
    rows, by_class = truth.rows, None
    if (class_weight := options.get("class_weight")) is not None:
        by_column = weights_by_column(class_weight, truth.classes)
        is_shared = truth.soft or rows.ndim == 2
        rows, by_class = weigh_shares(rows, by_column) if is_shared else (rows, weigh_labels(rows, by_column))
    counts = None if batch.counts is None else checked_counts(batch.counts)
    may_skip = batch.masks_entries or options.get("ignore") is not None
    skips_entries, kept_share = truth.form == "multilabel" and may_skip, None
    if skips_entries and truth.ignore is not None:
        kept_share = converted(rows, lambda block: np.count_nonzero(block != truth.ignore, axis=1) / width)
    predictions = Predictions(
        truth=rows,
        values=values,
        weights=_product(batch.weights, by_class, counts, kept_share),
        counts=counts,
        form=truth.form,
        scale=scale,
        soft=truth.soft,
        ignore=truth.ignore,
        eps=epsilon if isinstance(eps, str) else float(eps),
        slack=math.inf if convention else SUM_SLACK,
        classes=truth.classes,
        convention=convention,
        epsilon=epsilon,
        skips_entries=skips_entries,
    )
    if batch.lengths is not None:
        within = counts if batch.copies is None else None
        predictions.lengths = batch.lengths.of_rows(converted(rows, predictions.is_kept), within)
    return predictions


def _product(*factors: Rows | None) -> Rows | None:
    def product(first: Array, *others: Array) -> Array:
        with np.errstate(all="ignore"):
            return functools.reduce(np.multiply, others, first.astype(np.float64))

    given = [factor for factor in factors if factor is not None]
    return converted(given[0], product, *given[1:]) if len(given) > 1 else next(iter(given), None)
