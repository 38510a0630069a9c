"""Calibration of more than two classes, by a temperature and a bias for each class."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from logloss.backends.interface import Scale
from logloss.data.blocks import Array
from logloss.data.codes import encode
from logloss.scoring.losses import total
from logloss.stats.calibration.correction import Given
from logloss.stats.calibration.isotonic import Curve, curve_of, pooled
from logloss.stats.calibration.noise import MOST_CLUSTERS, are_too_few, past_rounding, quantile_of_squares
from logloss.stats.calibration.record import Calibration, confidence_in_words, rate_in_words, smooth_fields
from logloss.stats.calibration.rows import Rows
from logloss.stats.calibration.scaling import Fit, Logits, Part, fit_scaling, solve
from logloss.stats.figures import base_rate_loss

_RESCALED: dict[Scale, Scale] = {"probabilities": "scores", "log_proba": "logits"}


def calibrate_many(rows: Rows, loss: float, given: Given) -> Calibration:
    """Of rows that all count."""
    predictions, weights = rows.predictions, rows.weights
    logits = Logits(predictions.values, predictions.scale, predictions.truth, weights, rows.square_weights)
    fit = fit_scaling(logits)
    with np.errstate(all="ignore"):  # A class that no row has adds nothing.
        baseline = float(base_rate_loss(fit.observed, fit.observed.sum()).sum()) / logits.weight
    # Softmax also rescales rows whose sums are a little off, which is no merit of the fit.
    rescaled = total(replace(predictions, scale=_RESCALED.get(predictions.scale, predictions.scale), convention=None))
    gain = rescaled.loss / rescaled.weight - fit.loss
    recalibrated = loss - max(gain, 0.0) if math.isfinite(loss) else fit.loss
    has_all = len(fit.own) == logits.width - 1
    recalibrated = min(recalibrated, baseline) if has_all else recalibrated  # A slope of 0 gives the baseline.

    variance, on_classes, too_few = fit.variance, np.ones(logits.width), False
    if rows.clusters is not None:
        clusters = encode(rows.clusters).codes[:] % MOST_CLUSTERS
        too_few = are_too_few(np.bincount(clusters, weights).astype(np.float64))
        variance, on_classes = _clustered_variance(logits, fit, clusters)
    floor = math.nan if too_few else past_rounding(_floor(fit.curvature, variance) / logits.weight)
    direction = []
    if loss - recalibrated > floor:
        on_slope = max(variance[0, 0] / fit.variance[0, 0], 1.0) if fit.variance[0, 0] > 0 else 1.0
        direction = _worst_class_in_words(fit, on_classes, given) + confidence_in_words(fit, on_slope)

    biases = "each class" if has_all else f"the {len(fit.own):,} commonest classes" if len(fit.own) else ""
    return Calibration(
        log_loss=loss,
        miscalibration=loss - recalibrated,
        discrimination=baseline - recalibrated,
        uncertainty=baseline,
        noise_floor=floor,
        curve=_curve_of_likeliest(logits, rows),
        method="temperature scaling" + f", with a bias for {biases}" * bool(biases),
        direction=tuple(direction),
        rows=rows.count,
        **smooth_fields(fit, given),
    )


def _floor(curvature: Array, variance: Array) -> float:
    """Twice the summed gain of a fit to calibrated predictions is a sum of squares, as in a likelihood-ratio test."""
    # Where few errors are expected the gain runs above that, by up to a fifth, as in Williams's correction.
    with np.errstate(all="ignore"):
        excess = np.fmin(0.3 * variance.diagonal() / curvature.diagonal() / curvature.diagonal(), 0.2)
    return quantile_of_squares(solve(curvature, variance)) / 2 * (1 + float(excess.mean()))


def _clustered_variance(logits: Logits, fit: Fit, clusters: Array) -> tuple[Array, Array]:
    """The variance of the loss's first derivatives with clusters, and the design effect on each class's weight.

    The rows' own residuals only say by what factor clusters raise the variance. That stays right where errors are rare,
    and is exact for repeated rows.
    """
    count, size = int(clusters.max()) + 1, len(fit.own) + 1

    def of_part(part: Part) -> tuple[Array, Array]:
        residuals = part.residuals(part.chances())
        scores = np.column_stack([np.einsum("ij,ij->i", residuals, part.logits), residuals[:, fit.own]])
        cells = (clusters[part.rows, None] * size + np.arange(size)).ravel()
        by_cluster = np.bincount(cells, (scores * part.weights[:, None]).ravel(), count * size)
        return by_cluster.reshape(count, size), (scores.T * part.squares) @ scores

    by_cluster, by_row = logits.sums(of_part)
    clustered = by_cluster.T @ by_cluster
    # The one class that the rest are set against has minus the sum of their residuals.
    on_classes = np.full(logits.width, clustered[1:, 1:].sum() / (by_row[1:, 1:].sum() or 1.0))
    on_classes[fit.own] = clustered.diagonal()[1:] / np.maximum(by_row.diagonal()[1:], 1e-300)
    scale = 1 / np.sqrt(np.where(fit.variance.diagonal() > 0, fit.variance.diagonal(), np.inf))
    variance, clustered, by_row = (matrix * scale * scale[:, None] for matrix in (fit.variance, clustered, by_row))
    whiten = _power(variance, -0.5)
    carry = _power(variance, 0.5) @ _power(whiten @ by_row @ whiten, -0.5) @ whiten
    carry *= np.sqrt(fit.variance.diagonal())[:, None]
    return fit.variance + carry @ (clustered - by_row) @ carry.T, np.maximum(on_classes, 1.0)


def _power(matrix: Array, exponent: float) -> Array:
    """Of a symmetric matrix, leaving out the directions in which it vanishes."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-10 * values[-1]
    return (vectors[:, kept] * values[kept] ** exponent) @ vectors[:, kept].T  # type: ignore[no-any-return]


def _worst_class_in_words(fit: Fit, design_effects: Array, given: Given) -> list[str]:
    """The class whose rate is most surely off, if that is beyond noise when all were looked at."""
    classes = np.arange(len(fit.observed)) if len(fit.own) == len(fit.observed) - 1 else fit.own
    if not len(classes):
        return []
    with np.errstate(all="ignore"):
        deviates = (np.abs(fit.expected - fit.observed) / np.sqrt(fit.class_variance * design_effects))[classes]
    worst = classes[np.nan_to_num(deviates).argmax()]
    if not np.nan_to_num(deviates).max() > NormalDist().inv_cdf(1 - 0.025 / len(classes)):
        return []
    return [rate_in_words(fit.expected[worst], fit.observed[worst], given.classes.names[worst])]


def _curve_of_likeliest(logits: Logits, rows: Rows) -> Curve:
    """Probabilities are taken as given, so that equal ones stay tied."""
    predictions = rows.predictions
    confidence, hits = np.empty((2, len(predictions)))

    def fill(part: Part) -> tuple[()]:
        chances = predictions.values[part.rows] if predictions.scale == "probabilities" else part.chances()
        at = np.arange(len(chances)), chances.argmax(axis=1)
        confidence[part.rows], hits[part.rows] = (
            chances[at],
            part.truth == at[1] if part.truth.ndim == 1 else part.truth[at],
        )
        return ()

    logits.sums(fill)
    outcomes = hits == 1 if predictions.has_labels else hits
    return curve_of(pooled(confidence, "probabilities", outcomes, rows.weights, rows.square_weights))
