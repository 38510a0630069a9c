"""What a report says, gathered in one pass over the tables."""

import dataclasses
import heapq
import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from logloss.analysis.calibration import Calibration, calibrated
from logloss.analysis.comparison import Comparison
from logloss.analysis.sample import Reservoir, without_ignored
from logloss.analysis.steps import costliest, row_details
from logloss.api.survey import Survey
from logloss.core.errors import InputError
from logloss.data.batch import Batch
from logloss.scoring.losses import each_loss
from logloss.sources.tables.scan import Chunk
from logloss.summary.display import label, number, percent
from logloss.summary.records import Summary
from logloss.summary.summarize import summarize
from logloss.tally.ledger import enter

_COSTLIEST = 10
_SAMPLE_SCALE = 32  # about a million rows for calibration


class Model(NamedTuple):
    name: str
    summary: Summary
    calibration: Calibration | str  # or why there is none
    calibrated_rows: int
    costliest: list[dict[str, str]]


@dataclasses.dataclass(frozen=True)
class Contents:
    sources: list[str]
    models: list[Model]  # best first
    comparison: Comparison | None
    positive: Hashable | None  # the class that the reliability curves are of, if there are two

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
            if note.code == "clip_decides" or note in self.models[0].summary.notes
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


class _Costly(NamedTuple):
    cost: float
    identity: str | None
    position: int
    details: dict[str, str]


def gathered(survey: Survey) -> Contents:
    samples = [Reservoir(_SAMPLE_SCALE) for _ in survey.names]
    worst: list[list[_Costly]] = [[] for _ in survey.names]
    for chunk, batches in survey:
        for model, batch in enumerate(batches):
            samples[model].add(batch)
            worst[model] = heapq.nlargest(_COSTLIEST, [*worst[model], *_costly(chunk, batch)], key=lambda row: row.cost)
    drawn = [sample.rows for sample in samples]
    models = [
        Model(name, survey.summary(model), *_calibration(drawn[model]), _named(worst[model], survey))
        for model, name in enumerate(survey.names)
    ]
    models.sort(key=lambda model: model.summary.log_loss)
    sources = [table.name for table in survey.scan.tables]
    pairs = {tuple(rows.classes.names) for rows in drawn if rows and rows.form != "multilabel"}
    positive = pair[1] if len(pairs) == 1 and len(pair := pairs.pop()) == 2 else None
    return Contents(sources, models, survey.comparison() if len(models) > 1 else None, positive)


def _costly(chunk: Chunk, batch: Batch) -> list[_Costly]:
    kept, batch = batch.kept(), without_ignored(batch)
    if len(batch) == 0:
        return []
    losses = each_loss(batch)
    rows = costliest(batch, losses, _COSTLIEST)
    details, weights = (
        row_details(batch, rows, losses),
        np.ones(len(batch)) if batch.weights is None else batch.weights[:],
    )
    return [
        _Costly(
            losses[row] * weights[row] if weights[row] else 0.0,
            None if chunk.ids is None else label(tuple(column[kept[row]].as_py() for column in chunk.ids.columns)),
            int(chunk.positions[0][kept[row]]),
            {heading: cells[rank] for heading, cells in details.items()},
        )
        for rank, row in enumerate(rows)
    ]


def _named(rows: Sequence[_Costly], survey: Survey) -> list[dict[str, str]]:
    numbering = survey.scan.numberings[0]

    def where(row: _Costly) -> dict[str, str]:
        source, index = numbering.find(row.position)
        file = {"file": source.name} if len(numbering.table.sources) > 1 else {}
        return {**file, "row": f"{index + 1:,}"} if row.identity is None else {"id": row.identity}

    return [where(row) | row.details for row in rows]


def _calibration(sample: Batch | None) -> tuple[Calibration | str, int]:
    assert sample is not None
    try:
        return calibrated(sample, summarize(enter(sample))), len(sample)
    except InputError as error:
        return error.problem, 0
