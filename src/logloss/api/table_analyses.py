"""Explain, compare and check calibration, on files and data frames."""

import dataclasses
from typing import Any, Unpack

import numpy as np

from logloss.analysis.calibration import MOST_ROWS, Calibration, calibrated, check_size
from logloss.analysis.comparison import Comparison
from logloss.analysis.contest import check_model_count
from logloss.analysis.explanation import Explanation, explained
from logloss.analysis.sample import joined, without_ignored
from logloss.api.reading import Models, TableOptions, open_survey
from logloss.api.survey import Survey
from logloss.core.errors import Fix, InputError
from logloss.data.batch import Batch
from logloss.data.blocks import Array

MOST_CELLS = 250_000_000  # probabilities held in memory: 2 GB, and as much again while they are joined


def explain_table(source: Any, *, expected: Any = None, **keywords: Unpack[TableOptions]) -> Explanation:
    """`explain` for a file or a data frame, which it holds in memory. Rows are numbered from 1, after the header."""
    _refuse_groups(keywords, "An explanation")
    with open_survey([source], keywords) as survey:
        batch, positions = _collected(survey)
        summary, options = survey.summary(), survey.scan.layout.models[0].options
    if batch.weights is not None:
        options = {**options, "sample_weight": batch.weights}
    explanation = explained(batch, summary, expected, options, lambda row: str(positions[row] + 1))
    return dataclasses.replace(explanation, columns=summary.columns)


def calibration_table(source: Any, **keywords: Unpack[TableOptions]) -> Calibration:
    """`calibration` for a file or a data frame, which it holds in memory."""
    _refuse_groups(keywords, "Calibration")
    with open_survey([source], keywords) as survey:
        batch, summary = _collected(survey)[0], survey.summary()
    check_size(batch)
    return dataclasses.replace(calibrated(batch, summary), columns=summary.columns)


def compare_table(*sources: Any, models: Models | None = None, **keywords: Unpack[TableOptions]) -> Comparison:
    """`compare` for files or data frames, which are streamed.

    Args:
        sources: One for each model, paired by `id` or else by position; or one that holds all the models.
            A dict of sources names the models, as does a dict in `models`.
        models: Each model's columns. If left out with a single source, all that could be a model's are compared.
        keywords: As in `evaluate_table`. `drop_missing` keeps the rows that every model has.
    """
    _refuse_groups(keywords, "A comparison")
    with open_survey(sources, keywords, models) as survey:
        check_model_count(
            len(survey.names), Fix("Give a file for each model, or name each one's columns with {models=}.")
        )
        return survey.run().comparison()


def _refuse_groups(keywords: TableOptions, what: str) -> None:
    if keywords.get("by"):
        raise InputError(f"{what} has no groups.", Fix("Leave out {by=}, and pick a group's rows with {where=}."))


def _collected(survey: Survey) -> tuple[Batch, Array]:
    """The rows that count, and their positions in the table."""
    batches, positions, rows = [], [], 0
    for chunk, (batch,) in survey:
        rows += len(batch)
        if rows > MOST_ROWS or rows * batch.width > MOST_CELLS:
            raise InputError(
                f"This holds the rows in memory, so it takes at most {MOST_ROWS:,} of them and {MOST_CELLS:,} values.",
                Fix("Pick some of the rows with {where=}."),
            )
        own = chunk.positions[0]
        batches.append(without_ignored(batch))
        positions.append(own.start + batch.kept() if isinstance(own, range) else own[batch.kept()])
    return joined(batches), np.concatenate(positions)
