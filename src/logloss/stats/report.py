"""What a report says. It is all worked out here, so that the page only has to show it."""

import copy
import dataclasses
import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self

from logloss.core.errors import InputError
from logloss.core.phrases import label, number, percent
from logloss.core.spec import Spec
from logloss.scoring.accumulator import Accumulator, Block
from logloss.scoring.total import Total
from logloss.stats.calibration import Calibration, calibrate
from logloss.stats.comparison import Comparison
from logloss.stats.sample import Sample
from logloss.stats.summary import Summary


class SampledCalibration(Accumulator):
    """Each model's calibration on a sample of up to a million rows, and the size of that sample."""

    def __init__(self, spec: Spec) -> None:
        self._samples = [Sample(most_rows=2**20, most_values=2**23) for _ in spec.models]

    def update(self, block: Block) -> None:
        for sample, predictions in zip(self._samples, block.models, strict=True):
            sample.update(predictions)

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self)
        merged._samples = list(map(Sample.merge, self._samples, other._samples))
        return merged

    def result(self, spec: Spec, totals: Sequence[Total]) -> list[tuple[Calibration | str, int]]:
        return list(map(_calibration_of, self._samples))


def _calibration_of(sample: Sample) -> tuple[Calibration | str, int]:
    if (rows := sample.draw()) is None:
        return "Too few rows count for a sample to hold any.", 0
    try:
        return calibrate(rows), len(rows)
    except InputError as error:
        return error.problem, 0


class ModelReport(NamedTuple):
    """What the report says of one model. `calibration` is a sentence if there is none, and says why."""

    name: Hashable
    summary: Summary
    calibration: Calibration | str
    calibrated_rows: int
    costliest: list[dict[str, str]]


@dataclasses.dataclass(frozen=True)
class Report:
    """A report on one model or several.

    Attributes:
        sources: The names of the tables.
        models: Best first.
        comparison: Of the models, if there are several.
        positive: The class that the reliability curves are of, if there are two.
    """

    sources: list[str]
    models: list[ModelReport]
    comparison: Comparison | None
    positive: Hashable | None

    @property
    def verdict(self) -> str:
        return self.comparison.verdict if self.comparison else self.against_baseline

    @property
    def findings(self) -> list[str]:
        if self.comparison is None:
            return list(map(str, self.models[0].summary.notes))
        named = [(model.name, note) for model in self.models for note in model.summary.notes]
        shared = [
            note
            for note in self.comparison.notes
            if note.code in ("clip_decides", "rescaling_decides") or note in self.models[0].summary.notes
        ]
        return [*map(str, shared), *(f"{label(name)}: {note}" for name, note in named if note not in shared)]

    @property
    def against_baseline(self) -> str:
        name, summary = label(self.models[0].name), self.models[0].summary
        low, high = summary.interval
        loss = f"its log loss is {number(summary.log_loss, 3)}"
        if not summary.baseline > 0:
            return f"{name} cannot be set against a baseline, as the truth has only one class: {loss}."
        figures = f"{loss}, against {number(summary.baseline, 3)} for always predicting the class frequencies"
        if high < summary.baseline:
            return f"{name} beats the baseline by {percent(summary.skill)}: {figures}."
        if low > summary.baseline or math.isinf(summary.log_loss):
            return f"{name} is worse than the baseline: {figures}."
        return f"{name} cannot be told from the baseline on this data: {figures}."
