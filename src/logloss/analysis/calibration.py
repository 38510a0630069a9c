"""Split a loss into miscalibration, discrimination and uncertainty."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from logloss.analysis.reliability import Curve, curve_of, least_loss, noise_floor, pooled
from logloss.analysis.replay import probabilities_of
from logloss.analysis.sample import without_ignored
from logloss.core.errors import Fix, InputError
from logloss.data.batch import Batch
from logloss.data.blocks import Array, Blocks, converted, slices
from logloss.scoring.losses import class_losses, entries, total
from logloss.summary import display
from logloss.summary.display import number
from logloss.summary.records import Summary, listed_columns

if TYPE_CHECKING:
    from rich.console import RenderableType

MOST_ROWS = 50_000_000
_LOGITS_IN_MEMORY = 2**24  # cells; more are converted again for each temperature
_LOG_TEMPERATURES = (-10.0, 20.0)
_CHI_SQUARED_95 = 3.841458820694124  # with one degree of freedom, the temperature


@dataclasses.dataclass(frozen=True, repr=False)
class Calibration(display.Record):
    """log_loss = miscalibration - discrimination + uncertainty."""

    log_loss: float
    miscalibration: float
    """What recalibrating the predictions on these very rows takes off the loss."""
    discrimination: float
    """By how much the recalibrated predictions beat the base rate."""
    uncertainty: float
    """The loss of the base rate."""
    noise_floor: float
    """The miscalibration that perfectly calibrated predictions stay under in 95% of samples like this."""
    curve: Curve
    """Of the positive class or, with more than two classes, of each row's likeliest."""
    method: str
    temperature: float = math.nan
    """With more than two classes, what to divide the logits by. Above 1, the predictions are too confident."""
    columns: Mapping[str, Any] | None = None

    @property
    def verdict(self) -> str:
        if math.isnan(self.miscalibration):
            return "A true class had probability 0, which is too confident and which no temperature mends."
        if self.miscalibration <= self.noise_floor:
            return "There is no sign of miscalibration beyond what noise would give."
        how = "" if math.isnan(self.temperature) else f" (too {'confident' if self.temperature > 1 else 'timid'})"
        return f"The predictions are miscalibrated{how}, beyond what noise would give."

    def __rich__(self) -> "RenderableType":
        parts = ("log_loss", "miscalibration", "noise_floor", "discrimination", "uncertainty", "temperature")
        facts = [(name.replace("_", " "), number(x, 4)) for name in parts if not math.isnan(x := getattr(self, name))]
        return display.stacked(
            listed_columns(self.columns),
            display.text(self.verdict, "bold"),
            display.facts([*facts, ("method", self.method)]),
        )


def check_size(batch: Batch) -> None:
    count = len(batch) * (batch.width if batch.form == "multilabel" else 1)
    if count > MOST_ROWS:
        raise InputError(
            f"Calibration sorts the predictions in memory, so it takes at most {MOST_ROWS:,}, not {count:,}.",
            "Give it a random sample of the rows.",
        )


def calibrated(batch: Batch, summary: Summary) -> Calibration:
    if batch.divides_by_rows and batch.weights is not None:
        raise InputError("That tool's number is no weighted mean, so it cannot be split.", Fix("Leave out {like=}."))
    batch = _with_weight(batch)
    if batch.form == "multilabel":
        return _isotonic(_with_weight(_pooled_columns(batch)), summary.log_loss, ", columns pooled")
    if len(batch.classes.labels) == 2:
        return _isotonic(batch, summary.log_loss)
    return _temperature_scaled(batch, summary)


def _with_weight(batch: Batch) -> Batch:
    """The rows that count."""
    batch = batch if batch.ignore is None else without_ignored(batch)
    if batch.weights is None:
        return batch
    weights = batch.weights[:].astype(np.float64)
    if weights.min() < 0:
        raise InputError(
            f"The weight is {weights.min():g}, but calibration takes no negative ones.", row=int(weights.argmin())
        )
    if not 1e-50 < weights.max() < 1e50:  # their squares must be floats too
        weights /= weights.max()
    batch = replace(batch, weights=weights)
    return batch if weights.all() else batch.part(np.flatnonzero(weights))


def _pooled_columns(batch: Batch) -> Batch:
    if batch.weights is None and batch.ignore is None:
        return entries(batch)
    weights = (1.0 if batch.weights is None else batch.weights[:]) / (batch.truth[:] != batch.ignore).sum(axis=1)
    return replace(entries(batch), weights=weights.repeat(batch.width))


def _by_block(batch: Batch, of_block: Callable[[Batch], Array]) -> Array:
    return np.concatenate([of_block(batch.part(rows)) for rows in slices(len(batch), batch.width, 2**18)])


def _isotonic(batch: Batch, loss: float, remark: str = "") -> Calibration:
    if batch.width == 1:
        value = batch.values[:]
    elif batch.scale == "logits":  # not through probabilities, whose rounding would make ties near 1
        value = _by_block(batch, lambda block: -np.diff(class_losses(replace(block, eps=0.0)))[:, 0])
    else:
        value = _by_block(batch, lambda block: probabilities_of(block)[:, 1])
    truth = batch.truth[:]
    outcome = truth[:, 1] if truth.ndim == 2 else truth if batch.soft else truth == 1
    rows = pooled(value, outcome, None if batch.weights is None else batch.weights[:])
    if batch.scale == "logits":
        logits = replace(batch, form="binary", values=rows.value, truth=np.zeros(len(rows.value)), weights=None)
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


def _temperature_scaled(batch: Batch, summary: Summary) -> Calibration:
    from scipy.optimize import minimize_scalar

    logits = batch.values
    if batch.scale != "logits":
        logits = Blocks(batch.values.shape, np.float64, lambda rows: -class_losses(batch.part(rows)))
        logits = (
            _by_block(batch, lambda block: -class_losses(block))
            if len(batch) * batch.width <= _LOGITS_IN_MEMORY
            else logits
        )

    def loss_at(log_temperature: float) -> float:
        values = converted(logits, lambda block: block * np.float64(math.exp(-log_temperature)))
        totals = total(replace(batch, values=values, scale="logits", eps=0.0, convention=None))
        return totals.loss / totals.weight

    temperature = recalibrated = math.nan
    if math.isfinite(unscaled := loss_at(0.0)):
        best = minimize_scalar(loss_at, bounds=_LOG_TEMPERATURES, method="bounded", options={"xatol": 1e-5})
        # Softmax also rescales rows whose sums are a little off, which is no merit of the temperature.
        gain = (summary.log_loss if batch.scale == "logits" else unscaled) - float(best.fun)
        temperature, recalibrated = math.exp(best.x), min(summary.log_loss - max(gain, 0.0), summary.baseline)

    def confidence_and_hit(block: Batch) -> Array:
        chances, truth = probabilities_of(block), block.truth[:]
        rows, top = np.arange(len(block)), chances.argmax(axis=1)
        return np.column_stack([chances[rows, top], truth == top if truth.ndim == 1 else truth[rows, top]])

    confidence, hit = _by_block(batch, confidence_and_hit).T
    rows = pooled(
        confidence, hit if batch.truth.ndim > 1 else hit == 1, None if batch.weights is None else batch.weights[:]
    )
    effective_rows = rows.weight.sum() ** 2 / rows.square_weight.sum()
    return Calibration(
        summary.log_loss,
        summary.log_loss - recalibrated,
        summary.baseline - recalibrated,
        summary.baseline,
        float(_CHI_SQUARED_95 / 2 / effective_rows),
        curve_of(rows, np.clip(rows.value, 0.0, 1.0)),
        "temperature scaling",
        temperature,
    )
