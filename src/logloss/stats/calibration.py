"""Split a loss into miscalibration, discrimination and uncertainty."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.core.records import Record
from logloss.data.blocks import Array, Blocks, converted, slices
from logloss.data.predictions import Predictions
from logloss.scoring.losses import class_losses, entries, probabilities_of, total
from logloss.scoring.total import Total
from logloss.stats.figures import base_rate_loss
from logloss.stats.reliability import Curve, curve_of, least_loss, noise_floor, pooled
from logloss.stats.sample import AllRows

MOST_ROWS = 50_000_000
_LOGITS_IN_MEMORY = 2**24  # cells; more are converted again for each temperature
_LOG_TEMPERATURES = (-10.0, 20.0)
_CHI_SQUARED_95 = 3.841458820694124  # with one degree of freedom, the temperature


@dataclasses.dataclass(frozen=True, repr=False)
class Calibration(Record):
    """A loss in three parts: log_loss = miscalibration - discrimination + uncertainty.

    Attributes:
        miscalibration: What recalibrating the predictions on these very rows takes off the loss.
        discrimination: By how much the recalibrated predictions beat the base rate.
        uncertainty: The loss of the base rate.
        noise_floor: The miscalibration that calibrated predictions stay under in 95% of samples like this one.
        curve: The reliability curve of the positive class or, with more than two classes, of each row's likeliest.
        method: How the predictions were recalibrated.
        temperature: With more than two classes, what to divide the logits by. Above 1, they are too confident.
        columns: For a table, the columns that were read, by role.
    """

    log_loss: float
    miscalibration: float
    discrimination: float
    uncertainty: float
    noise_floor: float
    curve: Curve
    method: str
    temperature: float = math.nan
    columns: Mapping[str, Any] | None = None

    @property
    def of_likeliest_class(self) -> bool:
        """Whether the curve is of each row's likeliest class. Only then is there a temperature, or no finite loss."""
        return not math.isnan(self.temperature) or math.isnan(self.miscalibration)

    @property
    def verdict(self) -> str:
        if math.isnan(self.miscalibration):
            return "A true class had probability 0, which is too confident and which no temperature mends."
        if self.miscalibration <= self.noise_floor:
            return "There is no sign of miscalibration beyond what noise would give."
        how = "" if math.isnan(self.temperature) else f" (too {'confident' if self.temperature > 1 else 'timid'})"
        return f"The predictions are miscalibrated{how}, beyond what noise would give."


class CalibrationRows(AllRows):
    """All the rows, so long as they are few enough to sort."""

    def check_size(self, predictions: Predictions, rows: int) -> None:
        count = rows * (predictions.width if predictions.form == "multilabel" else 1)
        if count > MOST_ROWS:
            raise InputError(
                f"Calibration sorts the predictions in memory, so it takes at most {MOST_ROWS:,}, not {count:,}.",
                "Give it a random sample of the rows.",
            )


def calibrate(predictions: Predictions, known: Total | None = None) -> Calibration:
    """Split the loss of some checked rows. Their total saves a pass, if it is known."""
    loss = (known or Total.of(predictions, total(predictions))).mean()
    if predictions.divides_by_rows and predictions.weights is not None:
        raise InputError("That tool's number is no weighted mean, so it cannot be split.", Fix("Leave out {like=}."))
    predictions = _with_weight(predictions)
    if predictions.form == "multilabel":
        return _isotonic(_with_weight(_pooled_columns(predictions)), loss, ", columns pooled")
    if len(predictions.classes.labels) == 2:
        return _isotonic(predictions, loss)
    return _temperature_scaled(predictions, loss)


def _with_weight(predictions: Predictions) -> Predictions:
    """The rows that count."""
    predictions = predictions if predictions.ignore is None else predictions.without_ignored()
    if predictions.weights is None:
        return predictions
    weights = predictions.weights[:].astype(np.float64)
    if weights.min() < 0:
        raise InputError(
            f"The weight is {weights.min():g}, but calibration takes no negative ones.", row=int(weights.argmin())
        )
    if not 1e-50 < weights.max() < 1e50:  # their squares must be floats too
        weights /= weights.max()
    predictions = replace(predictions, weights=weights)
    return predictions if weights.all() else predictions.part(np.flatnonzero(weights))


def _pooled_columns(predictions: Predictions) -> Predictions:
    if predictions.weights is None and predictions.ignore is None:
        return entries(predictions)
    weights = (1.0 if predictions.weights is None else predictions.weights[:]) / (
        predictions.truth[:] != predictions.ignore
    ).sum(axis=1)
    return replace(entries(predictions), weights=weights.repeat(predictions.width))


def _by_block(predictions: Predictions, of_block: Callable[[Predictions], Array]) -> Array:
    return np.concatenate(
        [of_block(predictions.part(rows)) for rows in slices(len(predictions), predictions.width, 2**18)]
    )


def _isotonic(predictions: Predictions, loss: float, remark: str = "") -> Calibration:
    if predictions.width == 1:
        value = predictions.values[:]
    elif predictions.scale == "logits":  # not through probabilities, whose rounding would make ties near 1
        value = _by_block(predictions, lambda block: -np.diff(class_losses(replace(block, eps=0.0)))[:, 0])
    else:
        value = _by_block(predictions, lambda block: probabilities_of(block)[:, 1])
    truth = predictions.truth[:]
    outcome = truth[:, 1] if truth.ndim == 2 else truth if predictions.soft else truth == 1
    rows = pooled(value, outcome, None if predictions.weights is None else predictions.weights[:])
    if predictions.scale == "logits":
        logits = replace(predictions, form="binary", values=rows.value, truth=np.zeros(len(rows.value)), weights=None)
        chance = _by_block(logits, probabilities_of)
    else:
        chance = np.clip(rows.value, 0.0, 1.0)
    curve, weight = curve_of(rows, chance), rows.weight.sum(keepdims=True)
    recalibrated = least_loss(curve.weight, curve.observed * curve.weight) / weight.item()
    uncertainty = least_loss(weight, rows.positive.sum(keepdims=True)) / weight.item()
    floor = noise_floor(rows, chance)
    miscalibration, discrimination = max(loss - recalibrated, 0.0), max(uncertainty - recalibrated, 0.0)
    return Calibration(
        loss, miscalibration, discrimination, uncertainty, floor, curve, f"isotonic regression (CORP){remark}"
    )


@np.errstate(all="ignore")  # A class that no row has adds nothing.
def _baseline(predictions: Predictions) -> float:
    truth, weights = predictions.truth[:], None if predictions.weights is None else predictions.weights[:]
    if truth.ndim == 1:
        by_class = np.bincount(truth.astype(np.intp), weights).astype(np.float64)
    else:
        by_class = truth.sum(axis=0, dtype=np.float64) if weights is None else weights @ truth
    weight = len(truth) if weights is None else weights.sum()
    return float(base_rate_loss(by_class, by_class.sum()).sum() / weight)


def _temperature_scaled(predictions: Predictions, loss: float) -> Calibration:
    from scipy.optimize import minimize_scalar

    logits, baseline = predictions.values, _baseline(predictions)
    if predictions.scale != "logits":
        logits = Blocks(predictions.values.shape, np.float64, lambda rows: -class_losses(predictions.part(rows)))
        logits = (
            _by_block(predictions, lambda block: -class_losses(block))
            if len(predictions) * predictions.width <= _LOGITS_IN_MEMORY
            else logits
        )

    def loss_at(log_temperature: float) -> float:
        values = converted(logits, lambda block: block * np.float64(math.exp(-log_temperature)))
        totals = total(replace(predictions, values=values, scale="logits", eps=0.0, convention=None))
        return totals.loss / totals.weight

    temperature = recalibrated = math.nan
    if math.isfinite(unscaled := loss_at(0.0)):
        best = minimize_scalar(loss_at, bounds=_LOG_TEMPERATURES, method="bounded", options={"xatol": 1e-5})
        # Softmax also rescales rows whose sums are a little off, which is no merit of the temperature.
        gain = (loss if predictions.scale == "logits" else unscaled) - float(best.fun)
        temperature, recalibrated = math.exp(best.x), min(loss - max(gain, 0.0), baseline)

    def confidence_and_hit(block: Predictions) -> Array:
        chances, truth = probabilities_of(block), block.truth[:]
        rows, top = np.arange(len(block)), chances.argmax(axis=1)
        return np.column_stack([chances[rows, top], truth == top if truth.ndim == 1 else truth[rows, top]])

    confidence, hit = _by_block(predictions, confidence_and_hit).T
    rows = pooled(
        confidence,
        hit if predictions.truth.ndim > 1 else hit == 1,
        None if predictions.weights is None else predictions.weights[:],
    )
    effective_rows = rows.weight.sum() ** 2 / rows.square_weight.sum()
    return Calibration(
        loss,
        loss - recalibrated,
        baseline - recalibrated,
        baseline,
        float(_CHI_SQUARED_95 / 2 / effective_rows),
        curve_of(rows, np.clip(rows.value, 0.0, 1.0)),
        "temperature scaling",
        temperature,
    )
