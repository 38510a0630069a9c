"""How other tools compute log loss, as a table of data."""

import math
from typing import Literal, NamedTuple

from logloss.core.errors import Fix, InputError


class Convention(NamedTuple):
    """What one tool does to probabilities before it takes their logarithms, and how it averages the losses."""

    stands_for: str
    floor: float | None  # the least probability; None for the epsilon of the input's float type
    ceiling: bool = True  # probabilities are also held below 1 - floor
    floors_classes: bool = True  # the floor also applies to one column per class
    clips_before_complement: bool = False  # a single column is clipped, and only then widened to two
    binary_offset: float = 0.0  # added inside each logarithm of a single column
    rescale: Literal["never", "before", "after"] = "never"  # when rows are divided by their sum, next to the clip
    counts_rows: Literal["never", "binary", "always"] = "never"  # when a weighted mean divides by the row count
    float32: bool = False  # values are held as float32
    takes_logits: bool = False
    sorts_labels: bool = False  # columns follow sorted labels, whatever their names or the order of `labels`

    def eps(self, epsilon: float, yes_or_no: bool) -> float:
        """The clip, for values of a float type with this epsilon."""
        return (epsilon if self.floor is None else self.floor) if yes_or_no or self.floors_classes else 0.0

    @property
    def description(self) -> str:
        floor = "the float type's epsilon" if self.floor is None else f"{self.floor:.3g}"
        steps = [
            f"it clips {'' if self.floors_classes else 'a single column '}at {floor}",
            *["adds that inside each yes/no logarithm"] * bool(self.binary_offset),
            *["rescales rows to sum to 1"] * (self.rescale != "never"),
            *["divides weighted losses by the row count"] * (self.counts_rows != "never"),
            *["works in float32, as other tools may too"] * self.float32,
            *["takes the columns to follow the sorted labels"] * self.sorts_labels,
        ]
        return ", ".join(steps[:-1]) + " and " * (len(steps) > 1) + steps[-1]


_SKLEARN = Convention("scikit-learn 1.5 to 1.9", None, sorts_labels=True)
_OLD_SKLEARN = _SKLEARN._replace(clips_before_complement=True, rescale="after")
_KERAS = Convention(
    "Keras 3", 1e-7, clips_before_complement=True, rescale="before", counts_rows="always", takes_logits=True
)

CONVENTIONS = {
    "sklearn": _SKLEARN,
    "sklearn-1.5": _SKLEARN,
    "sklearn-1.2": _OLD_SKLEARN._replace(stands_for="scikit-learn 1.2 to 1.4"),
    "sklearn-0.19": _OLD_SKLEARN._replace(stands_for="scikit-learn 0.19 to 1.1", floor=1e-15),
    "torch": Convention(
        "PyTorch", math.exp(-100), ceiling=False, floors_classes=False, counts_rows="binary", takes_logits=True
    ),
    "keras": _KERAS,
    "tf.keras": _KERAS._replace(stands_for="Keras 2", binary_offset=1e-7),
    "xgboost": Convention("XGBoost", 1e-16, ceiling=False, float32=True),
    "lightgbm": Convention("LightGBM", 1.0000000036274937e-15, ceiling=False),  # 1e-15 rounded to float32
    "spark": Convention("Spark MLlib", 1e-15),
}


def convention_named(name: str) -> Convention:
    if name not in CONVENTIONS:
        raise InputError(f"No tool is known as {name!r}.", Fix("Set {like=} to one of: {}.", ", ".join(CONVENTIONS)))
    return CONVENTIONS[name]
