"""A bounded sample of checked rows, for the findings that sums cannot give."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from logloss.data.batch import Batch
from logloss.data.blocks import Array

_MOST_ROWS, _MOST_CELLS = 2**15, 2**23


def _room(batch: Batch, scale: int = 1) -> int:
    return max(1, min(_MOST_ROWS * scale, _MOST_CELLS // batch.width))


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
    """Samples a stream: each row draws a seeded lot, and the lowest lots stay. `scale` times the usual room."""

    def __init__(self, scale: int = 1) -> None:
        self._scale, self._cutoff, self._random = scale, 1.0, np.random.default_rng(0)
        self._parts: list[tuple[Batch, Array]] = []  # rows and their lots

    def add(self, batch: Batch) -> None:
        room = _room(batch, self._scale)
        count = self._random.binomial(len(batch), self._cutoff)
        if count == 0:
            return
        if count > room:  # the highest of the lowest lots, without drawing them all
            self._cutoff *= self._random.beta(room + 1, count - room)
        chosen = np.sort(self._random.choice(len(batch), min(count, room), replace=False, shuffle=False))
        new = without_ignored(batch.part(chosen))
        self._parts.append((new, self._random.uniform(0, self._cutoff, len(new))))
        if sum(len(lots) for _, lots in self._parts) > 1.5 * room:
            self._thin()

    @property
    def rows(self) -> Batch | None:
        return self._thin() if self._parts else None

    def _thin(self) -> Batch:
        lots, room = np.concatenate([lots for _, lots in self._parts]), _room(self._parts[0][0], self._scale)
        if len(lots) > room:
            self._cutoff = min(self._cutoff, float(np.partition(lots, room - 1)[room - 1]))
        parts = [
            rows if (own <= self._cutoff).all() else rows.part(np.flatnonzero(own <= self._cutoff))
            for rows, own in self._parts
        ]
        self._parts = [(parts[0] if len(parts) == 1 else joined(parts), lots[lots <= self._cutoff])]
        return self._parts[0][0]


def joined(batches: Sequence[Batch]) -> Batch:
    """The batches of one stream, without their ignored rows, as one."""
    last, forms = batches[-1], {batch.form for batch in batches}
    truth = np.concatenate([batch.truth[:] if len(forms) == 1 else truth_shares(batch) for batch in batches])
    return dataclasses.replace(
        last,
        truth=truth,
        values=np.concatenate([batch.values[:] for batch in batches]),
        weights=None
        if last.weights is None
        else np.concatenate([b.weights[:] for b in batches if b.weights is not None]),
        form=last.form if len(forms) == 1 else "distribution",
        soft=any(batch.soft for batch in batches),
        shape=(len(truth),),
        given=truth,
    )
