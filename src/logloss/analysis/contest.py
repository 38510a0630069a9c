"""Sums for comparing models on the same rows: of each model's losses, and of each pair's differences."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logloss.backends.threads import in_parallel
from logloss.core.errors import Fix, InputError
from logloss.data.batch import Batch
from logloss.data.blocks import Array
from logloss.data.codes import cross
from logloss.data.keys import read_keys
from logloss.scoring.losses import most_threads, score_block
from logloss.tally.ledger import has_negative, tasks_of
from logloss.tally.sums import Collector, Pile

MOST_MODELS = 50  # the work grows with the number of pairs
OTHER_CLIPS = (1e-7, math.exp(-100))  # the tightest and loosest in common use: Keras's and PyTorch's

Series = tuple[int, ...]  # a model's losses, or the first model's less the second's


@dataclass(frozen=True)
class Contest:
    names: tuple[str, ...]
    moments: Mapping[Series, Pile]
    clusters: Mapping[Series, Pile]
    clipped: Array  # rows, for each model
    clip_effect: Array  # (other clip, model): what the summed loss would gain
    negative_weights: bool
    divides_by_rows: bool

    def __add__(self, other: "Contest") -> "Contest":
        return replace(
            self,
            moments={series: pile + other.moments[series] for series, pile in self.moments.items()},
            clusters={series: pile + other.clusters[series] for series, pile in self.clusters.items()},
            clipped=self.clipped + other.clipped,
            clip_effect=self.clip_effect + other.clip_effect,
            negative_weights=self.negative_weights or other.negative_weights,
        )


def check_model_count(count: int, fix: str = "") -> None:
    if not 2 <= count <= MOST_MODELS:
        raise InputError(f"A comparison takes from 2 to {MOST_MODELS} models, not {count:,}.", fix if count < 2 else "")


def contest_of(models: Mapping[str, Batch], cluster: Any) -> Contest:
    """The batches are already checked, and hold the same rows."""
    batches = list(models.values())
    widest = max(batches, key=lambda batch: batch.width)
    if len({batch.divides_by_rows for batch in batches}) > 1:
        raise InputError(
            "That tool averages a single column and several columns differently.", Fix("Leave out {like=}.")
        )
    keys = read_keys(cluster, widest, "cluster").columns
    whole, by_cluster = cross(()), cross(keys)
    every: list[Series] = [
        *itertools.combinations(range(len(batches)), 1),
        *itertools.combinations(range(len(batches)), 2),
    ]

    def run(blocks: list[slice]) -> tuple[list[Collector], list[Collector], Array, Array, bool]:
        moments, clusters = [Collector(whole) for _ in every], [Collector(by_cluster) for _ in every]
        clipped, effect, negative = np.zeros(len(batches), int), np.zeros((len(OTHER_CLIPS), len(batches))), False
        for rows in blocks:
            shape = (len(batches), rows.stop - rows.start)
            losses, flags = np.empty(shape), np.empty(shape, np.bool_)
            for model, batch in enumerate(batches):
                loss = score_block(batch, rows, losses[model], flags[model]).loss
                clipped[model] += (count := np.count_nonzero(flags[model]))
                if batch.eps and (count or batch.truth.ndim > 1 or batch.soft or np.fmax.reduce(losses[model]) > 16):
                    others = (replace(batch, eps=eps, convention=None) for eps in OTHER_CLIPS)
                    effect[:, model] += [score_block(other, rows).loss - loss for other in others]
            weights = None if widest.weights is None else widest.weights[rows]
            negative = negative or has_negative(weights, losses[0])
            for series, of_rows, of_clusters in zip(every, moments, clusters, strict=True):
                with np.errstate(invalid="ignore"):  # where both are infinite; the models' own sums show that
                    values = losses[series[0]] if len(series) == 1 else losses[series[0]] - losses[series[1]]
                of_rows.add_moments(rows, values, weights)
                if keys:
                    of_clusters.add_totals(rows, values, weights)
        return moments, clusters, clipped, effect, negative

    done = in_parallel(run, tasks_of(widest, by_cluster.size), min(map(most_threads, batches)))
    moments, clusters, clipped, effects, negatives = zip(*done, strict=True)
    return Contest(
        tuple(models),
        dict(zip(every, map(Collector.piled, zip(*moments, strict=True)), strict=True)),
        dict(zip(every, map(Collector.piled, zip(*clusters, strict=True)), strict=True)),
        np.sum(clipped, axis=0),
        np.sum(effects, axis=0),
        any(negatives),
        widest.divides_by_rows,
    )
