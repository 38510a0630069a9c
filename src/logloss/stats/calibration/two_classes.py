"""Calibration of yes-or-no outcomes, from sums that merge."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logloss.backends.interface import Scale
from logloss.core.class_rules import positive_class
from logloss.data.blocks import Array, converted
from logloss.data.codes import encode
from logloss.data.predictions import Predictions
from logloss.stats.calibration.correction import Given
from logloss.stats.calibration.isotonic import (
    Pooled,
    as_chances,
    curve_of,
    least_loss,
    least_loss_in_any_order,
    on_grid,
    own_losses,
    pooled,
)
from logloss.stats.calibration.logits import as_logits
from logloss.stats.calibration.noise import MOST_CLUSTERS, Residuals, past_rounding, simulated_floor
from logloss.stats.calibration.record import (
    BEYOND_NOISE,
    Calibration,
    confidence_in_words,
    rate_in_words,
    smooth_fields,
)
from logloss.stats.calibration.rows import Rows
from logloss.stats.calibration.scaling import Logits, fit_scaling

GRID = 1024  # The cells of the fine grid are the inverse of this wide, near a logit of 0.
# The noise floor and the smooth fit use bins, each within a share of the predictions and within a cell of a grid.
_BINS, _BIN_GRID = 1500, 16


class Outcomes(NamedTuple):
    """All that calibration needs of some yes-or-no outcomes.

    Attributes:
        runs: The sums for each distinct prediction or, if `gridded`, for each cell of the fine grid.
        residuals: Their sums by cluster, if rows are not independent.
        rows: How many rows they come from.
    """

    runs: Pooled
    residuals: Residuals | None
    rows: int
    gridded: bool

    @classmethod
    def of(cls, rows: Rows, gridded: bool) -> "Outcomes":
        """Of rows that all count. Only those on the grid merge."""
        count, owners = rows.count, None
        if rows.predictions.form == "multilabel":
            rows, owners = _entries(rows)
        (values, scale), truth = _ranked(rows.predictions), rows.predictions.truth[:]
        outcomes = truth[:, 1] if truth.ndim == 2 else truth if rows.predictions.soft else truth == 1
        runs = pooled(values, scale, outcomes, rows.weights, rows.square_weights)
        residuals = None
        if rows.clusters is not None or owners is not None:
            weights, counts = (np.ones(len(values)) if x is None else x for x in (rows.weights, rows.counts))
            logits, errors = as_logits(values, scale), weights * (outcomes - as_chances(values.astype(float), scale))
            if rows.clusters is not None:
                # Numbered as they come, clusters do not depend on their keys' spelling. Only hashes suit every batch.
                numbers = rows.clusters if gridded else encode(rows.clusters).codes[:]
                clusters = (numbers % MOST_CLUSTERS).astype(np.intp)
                residuals = Residuals.of_clusters(logits, errors, weights, counts, clusters)
            elif owners is not None:
                residuals = Residuals.of_rows(logits, errors, counts, owners)
        return cls(runs.joined_from(runs.cell_starts(GRID)) if gridded else runs, residuals, count, gridded)

    def merge(self, other: "Outcomes") -> "Outcomes":
        residuals = self.residuals and other.residuals and self.residuals.merge(other.residuals)
        return Outcomes(on_grid([self.runs, other.runs], GRID), residuals, self.rows + other.rows, True)


def _entries(rows: Rows) -> tuple[Rows, Array]:
    """Each multilabel entry that is kept as a row, and the row that it is from."""
    predictions = rows.predictions
    truth = predictions.truth[:]
    kept = np.broadcast_to(truth != predictions.ignore, truth.shape)
    owners, weights = np.nonzero(kept)[0], rows.weights
    if weights is not None or predictions.ignore is not None:
        weights = ((1.0 if weights is None else weights) * predictions.width / kept.sum(axis=1))[owners]
    counts, clusters = (None if column is None else column[owners] for column in (rows.counts, rows.clusters))
    values = predictions.values[:][kept]
    flat = replace(predictions, form="binary", truth=truth[kept], values=values, weights=weights, counts=counts)
    return Rows(flat, clusters), owners


def _ranked(predictions: Predictions) -> tuple[Array, Scale]:
    """One number for each row that rises with the positive class's probability, and its scale."""
    values, scale = predictions.values, predictions.scale
    if scale == "probabilities":
        return (values[:] if values.ndim == 1 else converted(values, lambda block: block[:, 1])[:]), scale
    logits = as_logits(values[:], scale)
    if logits.ndim == 2:
        with np.errstate(invalid="ignore"):
            logits = np.where(logits[:, 1] == logits[:, 0], 0.0, logits[:, 1] - logits[:, 0])
    return logits, "logits"


def calibrate_two(outcomes: Outcomes, loss: float, given: Given) -> Calibration:
    runs, residuals = outcomes.runs, outcomes.residuals
    shares = np.linspace(0, len(runs.low), _BINS, endpoint=False).astype(np.intp)
    bins, curve = runs.joined_from(np.union1d(shares, runs.cell_starts(_BIN_GRID))), curve_of(runs)
    weight, positive, expected = (float(column.sum()) for column in bins.sums[:3])
    recalibrated = float(own_losses(curve.weight, curve.observed * curve.weight).sum()) / weight
    uncertainty = own_losses(np.array([weight]), np.array([positive])).item() / weight
    miscalibration = max(loss - recalibrated, 0.0)

    rates = np.clip(bins.positive / bins.weight, 0.0, 1.0)
    pairs, truth = np.column_stack([np.zeros(len(rates)), bins.logits()]), np.column_stack([1 - rates, rates])
    fit = fit_scaling(Logits(pairs, "logits", truth, bins.weight, bins.square_weight))
    residuals = residuals and residuals.without_bias(bins, fit.scaling.chances(pairs, "logits")[:, 1])
    # The draws are by the bin. What the fit gains by also splitting bins is noise that they miss, and is added.
    unseen = max(least_loss(bins.weight, bins.positive) / weight - recalibrated, 0.0)
    floor = past_rounding((residuals.floor(bins) if residuals else simulated_floor(bins)) + unseen)

    # The sums are of the second column, which need not be the positive class's.
    column = 1 if given.form == "multilabel" else positive_class(given.classes)
    name = 1 if given.form == "multilabel" else given.classes.names[column]
    if column == 0:
        curve, positive, expected = curve.of_other_class(), weight - positive, weight - expected
    direction = []
    if miscalibration > floor:
        on_rate, on_slope = residuals.effects_on_rate_and_slope() if residuals else (1.0, 1.0)
        if (expected - positive) ** 2 > BEYOND_NOISE * on_rate * fit.class_variance[1]:
            direction.append(rate_in_words(expected, positive, None if name == 1 else name))
        direction += confidence_in_words(fit, on_slope)

    method = "isotonic regression (CORP)" + ", columns pooled" * (given.form == "multilabel")
    return Calibration(
        log_loss=loss,
        miscalibration=miscalibration,
        discrimination=max(uncertainty - recalibrated, 0.0),
        uncertainty=uncertainty,
        noise_floor=floor,
        curve=curve,
        method=method + ", on a grid of logits" * outcomes.gridded,
        direction=tuple(direction),
        rows=outcomes.rows,
        positive=name,
        predicted=expected / weight,
        observed=positive / weight,
        error=max(recalibrated - least_loss_in_any_order(runs) / weight, 0.0) if outcomes.gridded else 0.0,
        **smooth_fields(fit, given),
    )
