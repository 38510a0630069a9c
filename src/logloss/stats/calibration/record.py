"""What calibration finds, and how to correct new predictions by it."""

import dataclasses
import enum
import math
from collections.abc import Hashable, Mapping
from typing import Any

from logloss.core.phrases import label, share
from logloss.core.records import Finding, Record, plain
from logloss.data.blocks import Array
from logloss.stats.calibration.correction import Correction, Given
from logloss.stats.calibration.isotonic import Curve
from logloss.stats.calibration.scaling import Fit
from logloss.stats.intervals import LEAST_CLUSTERS

BEYOND_NOISE = 3.841458820694124  # This is the 95th percentile of a squared normal deviate.
_NEGLIGIBLE = 0.001  # With enough rows, even less than this share of the loss is beyond noise.


class Calibrated(enum.StrEnum):
    """Whether predictions can be taken at face value."""

    UNCLEAR = "unclear"
    WITHIN_NOISE = "within noise"
    NEARLY = "nearly"
    NO = "no"


@dataclasses.dataclass(frozen=True, repr=False)
class Calibration(Record):
    """A loss in three parts: log_loss = miscalibration - discrimination + uncertainty.

    Attributes:
        miscalibration: What recalibrating the predictions on these very rows takes off the loss.
        discrimination: By how much the recalibrated predictions beat the base rate.
        uncertainty: The loss of the base rate.
        noise_floor: The miscalibration that calibrated predictions stay under in 95% of samples like this one. NaN if
            there are too few clusters to tell.
        curve: The reliability curve of the positive class or, with more than two classes, of each row's likeliest.
        method: How the predictions were recalibrated.
        temperature: What the smooth fit divides the logits by. Above 1, they are too confident.
        bias: What it then adds to each class's logit.
        floor: Before either, it raises each probability to at least this share of its row's greatest.
        direction: In words, each way in which miscalibrated predictions are off beyond noise.
        rows, sampled: How many were used, and whether they are a sample of those that count.
        correction: All that `apply` needs, which can be pickled.
        positive, predicted, observed: With two classes, the positive one, its mean probability and its rate.
        error: The most by which miscalibration and discrimination fall short, if predictions were summed on a grid.
        dropped, columns: For a table, the rows left out for missing values, and the columns that were read, by role.
    """

    log_loss: float
    miscalibration: float
    discrimination: float
    uncertainty: float
    noise_floor: float
    curve: Curve
    method: str
    temperature: float
    bias: Mapping[Hashable, float]
    floor: float
    direction: tuple[str, ...]
    rows: int
    correction: Correction
    positive: Hashable | None = None
    predicted: float = math.nan
    observed: float = math.nan
    error: float = 0.0
    sampled: bool = False
    dropped: int = 0
    columns: Mapping[str, Any] | None = None

    @property
    def of_likeliest_class(self) -> bool:
        """Whether the curve is of each row's likeliest class, as it is with more than two."""
        return len(self.bias) > 2

    @property
    def cost(self) -> float:
        """The miscalibration as a share of the loss. NaN if that is 0 or infinite."""
        return self.miscalibration / self.log_loss if self.log_loss else math.nan

    @property
    def calibrated(self) -> Calibrated:
        if math.isnan(self.noise_floor):
            return Calibrated.UNCLEAR
        if not self.miscalibration > self.noise_floor:
            return Calibrated.WITHIN_NOISE
        return Calibrated.NEARLY if self.cost < _NEGLIGIBLE else Calibrated.NO

    @property
    def positive_bias(self) -> float:
        """With two classes, what the smooth fit adds to the positive one's log-odds. Biases are about their mean."""
        return math.nan if self.positive is None else 2 * self.bias[self.positive]

    @property
    def verdict(self) -> str:
        how = f" The model {', and '.join(self.direction)}." if self.direction else ""
        match self.calibrated:
            case Calibrated.UNCLEAR:
                return f"It takes {LEAST_CLUSTERS} clusters, none of them dominant, to tell miscalibration from noise."
            case Calibrated.WITHIN_NOISE:
                return "There is no sign of miscalibration beyond what noise would give."
            case Calibrated.NEARLY:
                return f"The miscalibration is beyond noise, but negligible: {share(self.cost, 2)} of the loss.{how}"
            case Calibrated.NO:
                return f"The predictions are miscalibrated, beyond what noise would give.{how}"

    @property
    def finding(self) -> Finding | None:
        """The verdict with the code `miscalibrated`, if miscalibration is above the noise floor."""
        return Finding("miscalibrated", self.verdict) if self.calibrated in (Calibrated.NEARLY, Calibrated.NO) else None

    def apply(self, y_proba: Any, *, axis: int | None = None) -> Array:
        """Correct new predictions by the smooth fit, which is the floor, the temperature and the biases.

        Args:
            y_proba: Predictions like those that were fitted: logits for logits, and the same classes. Of a data frame
                with more columns, the fitted ones are picked by name.
            axis: The class axis, if there are more than two axes and the shape leaves it open.

        Returns:
            Probabilities, as a float64 NumPy array of the same shape. None is exactly 0 or 1.

        Examples:
            >>> fitted = logloss.calibration([0, 0, 0, 1] * 50 + [0, 1, 1, 1] * 50, [0.1] * 200 + [0.9] * 200)
            >>> fitted.apply([0.1, 0.5, 0.9]).round(2).tolist()
            [0.25, 0.5, 0.75]
        """
        return self.correction.apply(y_proba, axis)

    def to_dict(self) -> dict[str, Any]:
        """The verdict, the finding and every field but `correction`, as plain values for strict JSON."""
        names = (field.name for field in dataclasses.fields(self) if field.name != "correction")
        return {name: plain(getattr(self, name)) for name in (*names, "verdict", "finding")}


def smooth_fields(fit: Fit, given: Given) -> dict[str, Any]:
    """The fields of a calibration that come from the smooth fit. Biases are shown about their mean."""
    slope, bias, floor = fit.scaling
    names = (0, 1) if given.form == "multilabel" else given.classes.names
    return {
        "temperature": 1 / slope if slope else math.inf,
        "bias": dict(zip(names, (bias - bias.mean()).tolist(), strict=True)),
        "floor": math.exp(floor),
        "correction": Correction(fit.scaling, given),
    }


def confidence_in_words(fit: Fit, design_effect: float) -> list[str]:
    slope, noise = fit.scaling.slope, BEYOND_NOISE * fit.slope_variance * design_effect
    if slope < 0 and slope**2 > noise:
        return ["ranks the classes the wrong way round"]
    words = [f"is too {'confident' if slope < 1 else 'timid'}"] if (slope - 1) ** 2 > noise else []
    return words + ["ruled out some of what happened"] * math.isfinite(fit.scaling.floor)


def rate_in_words(expected: float, observed: float, name: Hashable | None) -> str:
    """`name` is that of the class, if it needs one."""
    if not (observed > 0 and expected > 0):
        subject = "an event" if name is None else f"the class {label(name)}"
        return f"predicts {subject} that never happens" if expected > 0 else f"never predicts {subject} that happens"
    ratio = expected / observed
    # Enough digits are shown for the ratio to differ from 1.
    digits = max(2, 1 - math.floor(math.log10(abs(ratio - 1) or 1.0)))
    times = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.{digits}g}"
    return f"predicts {times} times the observed rate" + ("" if name is None else f" of the class {label(name)}")
