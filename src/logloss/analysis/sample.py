"""A bounded sample of checked rows, for the findings that sums cannot give."""

import dataclasses

import numpy as np

from logloss.inputs.batch import Batch
from logloss.inputs.blocks import Array

_MOST_ROWS, _MOST_CELLS = 2**15, 2**23


def _room(batch: Batch) -> int:
    return max(1, min(_MOST_ROWS, _MOST_CELLS // batch.width))


def without_ignored(batch: Batch) -> Batch:
    """The rows that count, in memory."""
    if batch.ignore is None:
        return batch.part(slice(None))
    return dataclasses.replace(batch.part(batch.kept()), ignore=batch.ignore if batch.form == "multilabel" else None)


def sampled(batch: Batch) -> Batch:
    """Seeded random rows, or all if there are few. Every n-th row would miss classes that take turns."""
    if len(batch) > _room(batch):
        batch = batch.part(np.unique(np.random.default_rng(0).integers(len(batch), size=_room(batch))))
    return without_ignored(batch)


def truth_shares(batch: Batch) -> Array:
    """The truth of a block as one-hot or soft rows."""
    truth = batch.truth[:]
    if truth.ndim == 2:
        return truth
    if batch.form == "binary":
        return np.column_stack([1.0 - truth, truth])
    return one_hot(truth, batch.width)


def one_hot(columns: Array, width: int) -> Array:
    rows = np.zeros((len(columns), width), np.bool_)
    rows[np.arange(len(columns)), columns.astype(np.intp, copy=False)] = True
    return rows


class Reservoir:
    """Samples a stream: each row draws a seeded lot, and the lowest lots stay."""

    def __init__(self) -> None:
        self.rows: Batch | None = None
        self._lots, self._cutoff, self._random = np.empty(0), 1.0, np.random.default_rng(0)

    def add(self, batch: Batch) -> None:
        if batch.form == "multilabel":
            return  # no finding looks at its rows
        room = _room(batch)
        count = min(self._random.binomial(len(batch), self._cutoff), len(batch))
        lots = np.sort(self._random.uniform(0, self._cutoff, count))[:room]
        new = batch.part(np.sort(self._random.choice(len(batch), len(lots), replace=False, shuffle=False)))
        new = without_ignored(new)
        lots = self._random.permutation(lots)[: len(new)]
        if self.rows is not None:
            new, lots = _joined(self.rows, new), np.concatenate([self._lots, lots])
        if len(lots) >= room:
            self._cutoff = float(np.partition(lots, room // 2)[room // 2])
            stay = np.flatnonzero(lots <= self._cutoff)
            new, lots = new.part(stay), lots[stay]
        self.rows, self._lots = new, lots


def _joined(first: Batch, second: Batch) -> Batch:
    same_form = first.form == second.form
    truth = [batch.truth[:] if same_form else truth_shares(batch) for batch in (first, second)]
    weights = [np.ones(len(batch)) if batch.weights is None else batch.weights[:] for batch in (first, second)]
    return dataclasses.replace(
        second,
        truth=np.concatenate(truth),
        values=np.concatenate([first.values[:], second.values[:]]),
        weights=None if first.weights is None and second.weights is None else np.concatenate(weights),
        form=second.form if same_form else "distribution",
        soft=first.soft or second.soft,
    )
