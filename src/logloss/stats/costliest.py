"""The rows that add most to a loss."""

import heapq
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from logloss.core.phrases import label, number
from logloss.core.spec import Spec
from logloss.data.blocks import Array
from logloss.data.predictions import Predictions
from logloss.scoring.accumulator import Accumulator, Block
from logloss.scoring.losses import each_loss, probabilities_of
from logloss.scoring.total import Total

_MOST_ROWS = 10


class CostlyRow(NamedTuple):
    """A row's weighted loss, where it is in its source, and its details as text by heading."""

    cost: float
    position: int
    identity: str | None
    details: dict[str, str]


class Costliest(Accumulator):
    """Each model's costliest rows, the worst first."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._rows: list[list[CostlyRow]] = [[] for _ in spec.models]

    def update(self, block: Block) -> None:
        for held, predictions, scores in zip(self._rows, block.models, block.scores, strict=True):
            costs = row_costs(scores.losses, block.weights)
            rows = costliest(costs, _MOST_ROWS)
            rows = rows[costs[rows] > (held[-1].cost if len(held) == _MOST_ROWS else -np.inf)]
            if len(rows):
                own, ids = rows + block.rows.start, block.batch.ids
                details, positions = (
                    row_details(predictions.part(own), scores.losses[rows]),
                    block.batch.positions_of(own),
                )
                for rank, row in enumerate(own.tolist()):
                    identity = label(tuple(column[row].as_py() for column in ids)) if ids else None
                    cells = {heading: cells[rank] for heading, cells in details.items()}
                    held.append(CostlyRow(float(costs[rows[rank]]), int(positions[rank]), identity, cells))
                held[:] = _worst(held)

    def merge(self, other: Self) -> Self:
        return self._with([_worst(ours + theirs) for ours, theirs in zip(self._rows, other._rows, strict=True)])

    def after(self, rows: int) -> Self:
        return self._with([[row._replace(position=row.position + rows) for row in held] for held in self._rows])

    def _with(self, rows: list[list[CostlyRow]]) -> Self:
        new = type(self)(self._spec)
        new._rows = rows
        return new

    def result(self, spec: Spec, totals: Sequence[Total]) -> list[list[CostlyRow]]:
        return self._rows


def _worst(rows: list[CostlyRow]) -> list[CostlyRow]:
    return heapq.nlargest(_MOST_ROWS, rows, key=lambda row: row.cost)


def row_costs(losses: Array, weights: Array | None) -> Array:
    """What each row adds to the summed loss. An ignored row's cost is -inf, so that it is never among the worst."""
    with np.errstate(invalid="ignore"):
        costs = losses if weights is None else np.where(weights == 0, 0.0, losses * weights)
    return np.where(np.isnan(losses), -np.inf, costs)


def costliest(costs: Array, most: int) -> Array:
    """The positions of the highest costs, the worst first."""
    top = np.argpartition(-costs, min(most, len(costs)) - 1)[:most]
    return top[np.lexsort((top, -costs[top]))]


def row_details(rows: Predictions, losses: Array) -> dict[str, list[str]]:
    """A few rows and their losses as text, by column heading."""
    columns, truth = {}, rows.truth[:]
    if rows.has_labels:
        if rows.classes.are_known:
            columns["true class"] = [label(rows.classes.names[int(column)]) for column in truth]
        columns["p"] = [f"{p:.6g}" for p in np.exp(-each_loss(replace(rows, eps=0.0, convention=None)))]
    elif truth.ndim == 1:
        columns[f"share of {label(rows.classes.names[1])}"] = [f"{share:.6g}" for share in truth.tolist()]
        columns["p"] = [f"{p:.6g}" for p in probabilities_of(rows).tolist()]
    columns["loss"] = [number(loss) for loss in losses.tolist()]
    if rows.weights is not None:
        columns["weight"] = [f"{weight:.6g}" for weight in rows.weights[:].tolist()]
    return columns
