"""The rows that calibration holds: one model's predictions, with their clusters."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.data.blocks import Array
from logloss.data.codes import Coded, as_objects, encode
from logloss.data.predictions import Predictions, concatenate
from logloss.scoring.accumulator import Block

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # This is 2**64 over the golden ratio, as in Fibonacci hashing.


@dataclass(frozen=True, eq=False)
class Rows:
    """Some of one model's rows. `clusters` has a number for each, which is the same in every batch and process."""

    predictions: Predictions
    clusters: Array | None = None

    @classmethod
    def of(cls, block: Block, model: int, rows: slice) -> "Rows":
        """Some of the batch's rows, which are not copied."""
        predictions, keys = block.models[model], block.batch.cluster
        clusters = _hashes(keys.columns, rows) if keys.columns else None
        if clusters is not None and keys.per_batch:  # Each batch numbers its texts from 0, so contents tell them apart.
            clusters += np.uint64(zlib.crc32(predictions.values[:1].tobytes() + predictions.truth[:256].tobytes()))
        return cls(predictions if rows.stop - rows.start == len(predictions) else predictions.part(rows), clusters)

    @property
    def size(self) -> int:
        """How many outcomes are predicted."""
        return len(self.predictions) * (self.predictions.width if self.predictions.form == "multilabel" else 1)

    @property
    def count(self) -> int:
        """How many rows they stand for, if all count."""
        return len(self.predictions) if (counts := self.counts) is None else int(counts.sum())

    @property
    def weights(self) -> Array | None:
        return None if self.predictions.weights is None else self.predictions.weights[:]

    @property
    def counts(self) -> Array | None:
        return None if self.predictions.counts is None else self.predictions.counts[:]

    @property
    def square_weights(self) -> Array | None:
        """The sum of the squared weights of the rows that each stands for."""
        if (weights := self.weights) is None:
            return None
        squares: Array = weights * (weights if (counts := self.counts) is None else weights / counts)
        return squares

    def part(self, rows: slice | Array) -> "Rows":
        return Rows(self.predictions.part(rows), None if self.clusters is None else self.clusters[rows])

    def that_count(self) -> "Rows":
        """Without the rows that are ignored or have no weight."""
        rows = self if self.predictions.ignore is None else self.part(self.predictions.kept())
        ignore = rows.predictions.ignore if rows.predictions.form == "multilabel" else None
        weights = None if rows.weights is None else rows.weights.astype(np.float64, copy=False)
        rows = Rows(replace(rows.predictions, ignore=ignore, weights=weights), rows.clusters)
        if weights is None:
            return rows
        if rows.predictions.divides_by_rows and not np.array_equal(weights, rows.counts):  # type: ignore[arg-type]
            raise InputError(
                "That tool's number is no weighted mean, so it cannot be split.", Fix("Leave out {like=}.")
            )
        if (least := weights.min(initial=1.0)) < 0:
            raise InputError(f"A weight is {least:g}, but calibration takes no negative ones.")
        return rows if least > 0 else rows.part(np.flatnonzero(weights))


def joined(parts: Sequence[Rows]) -> Rows:
    """The rows that count, as one part."""
    parts = [part.that_count() for part in parts]
    if len(parts) == 1:
        return parts[0]
    clusters = [part.clusters for part in parts if part.clusters is not None]
    return Rows(concatenate([part.predictions for part in parts]), np.concatenate(clusters) if clusters else None)


def _hashes(keys: Sequence[Coded], rows: slice) -> Array:
    """A rare collision joins two clusters, which leaves the clusters independent."""
    hashes = np.zeros(rows.stop - rows.start, np.uint64)
    for codes, levels, _ in keys:
        if len(levels) > len(hashes):
            used = encode(codes[rows])
            hashes += _level_hashes(levels[used.levels])[used.codes[:]]
        else:
            hashes += _level_hashes(levels)[codes[rows]]
        for _ in range(2):
            hashes *= _MIXER
            hashes ^= hashes >> np.uint64(32)
    return hashes


def _level_hashes(levels: Array) -> Array:
    """A key hashes alike whatever type its batch holds it in."""
    if levels.dtype.kind in "biu":
        return levels.astype(np.uint64)
    return np.fromiter(map(_hash, as_objects(levels)), np.uint64, len(levels))


def _hash(key: Any) -> int:
    if isinstance(key, int) or (isinstance(key, float) and key.is_integer()):
        return int(key) % 2**64
    return zlib.crc32(str(key).encode(errors="replace"))
