"""A guess whose result is clearly worse than the baseline, or too good to be true, is refused."""

import copy
import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from logloss.core.classes import Reason
from logloss.core.errors import Fix, InputError, Option, choose_one
from logloss.core.phrases import listed, number
from logloss.core.records import Finding
from logloss.core.spec import Spec, ignores_names
from logloss.data.keys import NO_KEYS
from logloss.scoring.accumulator import Accumulator, Block, Groupings
from logloss.scoring.driver import Check
from logloss.scoring.losses import probabilities_of
from logloss.scoring.total import Total
from logloss.sources.tables.guess import truth_readings
from logloss.sources.tables.ids import is_named_as_id
from logloss.sources.tables.layout import Model
from logloss.sources.tables.request import Request, spelled
from logloss.sources.tables.roles import says_prediction, says_truth, suggests_truth
from logloss.sources.tables.source import TableSource
from logloss.stats.close_calls import FEWEST_ROWS
from logloss.stats.evaluation import Evaluation
from logloss.stats.findings import truth_is_prediction
from logloss.stats.sample import Sample
from logloss.stats.summary import Summary

_BY_POSITION = (Reason.SORTED, Reason.NUMBERS, Reason.PAIR, Reason.TRUTH_COLUMNS)
_MOST_LISTED = 30
_NAME_TRUTH: Sequence[Option | Fix] = [Fix("{truth=} or {truth_file=} with what happened")]


class Samples(Accumulator):
    """A sample of each model's rows."""

    def __init__(self, spec: Spec) -> None:
        self._samples = [Sample() for _ in spec.models]

    def update(self, block: Block) -> None:
        for sample, predictions in zip(self._samples, block.models, strict=True):
            sample.update(predictions)

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self)
        merged._samples = list(map(Sample.merge, self._samples, other._samples))
        return merged

    def result(self, spec: Spec, totals: Sequence[Total]) -> list[Sample]:
        return self._samples


class Judged(NamedTuple):
    """What guesses are judged by. `lowest` has the least value of each model that has a single column."""

    summaries: list[Summary]
    lowest: list[float]
    spec: Spec


class Overall(Accumulator):
    """Each model's summary without groups or clusters: `always`, or else only if classes pair by position."""

    def __init__(self, always: bool, spec: Spec) -> None:
        is_needed = always or any(_pairs_by_position(spec, model) for model in range(len(spec.models)))
        self._evaluation = Evaluation(spec) if is_needed else None
        self._lowest = [math.inf if classes.single else -math.inf for classes in spec.classes]

    def update(self, block: Block) -> None:
        if not self._evaluation:
            return
        batch = dataclasses.replace(block.batch, by=NO_KEYS, cluster=NO_KEYS)
        self._evaluation.update(dataclasses.replace(block, batch=batch, groupings=Groupings.of(batch, block.models)))
        for model, predictions in enumerate(block.models):
            if self._lowest[model] >= 0.5:
                self._lowest[model] = np.fmin.reduce(
                    predictions.values[block.rows], dtype=float, initial=self._lowest[model]
                )

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self)
        merged._evaluation = self._evaluation and other._evaluation and self._evaluation.merge(other._evaluation)
        merged._lowest = list(map(min, self._lowest, other._lowest))
        return merged

    def result(self, spec: Spec, totals: Sequence[Total]) -> Judged:
        return Judged(self._evaluation.result(spec, totals) if self._evaluation else [], self._lowest, spec)


def _pairs_by_position(spec: Spec, model: int) -> bool:
    classes = spec.classes[model]
    return not classes.single and classes.reason in _BY_POSITION and not ignores_names(spec.options)


def guess_checks(source: TableSource, request: Request, models_named: bool) -> Iterator[Check]:
    guesses = _Guesses(source, request, models_named or bool(request.get("proba")))
    if not request.get("truth") and not all(map(says_truth, source.layout.truth.names)):
        yield Check(Samples, guesses.refuse_predicted_truth)
    always = any(
        guesses.of_truth(source.tables[model.proba.table].sample[model.proba.names[0]].known.min(initial=1))
        or guesses.of_columns(model)
        or guesses.of_rows(model)
        for model in source.layout.models
    )
    yield Check(functools.partial(Overall, always), guesses.refuse_worse_than_baseline)


@dataclasses.dataclass(frozen=True)
class _Guesses:
    """What no flag and no name has decided."""

    source: TableSource
    request: Request
    probas_named: bool

    def of_truth(self, lowest: float) -> bool:
        """Beside values that never fall below 0.5, `label` may be the predicted one, as text classifiers write it."""
        is_enough = says_truth if lowest >= 0.5 else suggests_truth
        return not self.request.get("truth") and not all(map(is_enough, self.source.layout.truth.names))

    def of_columns(self, model: Model) -> bool:
        """Several columns that sum to 1 are probabilities, whatever they are called."""
        return not (self.probas_named or model.proba.width > 1 or says_prediction(model.proba.names[0]))

    def of_rows(self, model: Model) -> bool:
        """A copy of the truth, or an id that the tables share, has vouched for the order."""
        first, own = self.source.tables[0], self.source.tables[model.proba.table]
        if own is first or self.source.layout.ids or self.request.get("id") is not None:
            return False
        shared_id = any(is_named_as_id(name) and own.has(name) for name in first.names)
        return not (shared_id or all(map(own.has, self.source.layout.truth.names)))

    def _other_truths(self) -> Sequence[Option | Fix]:
        table, layout = self.source.tables[0], self.source.layout
        probas = [name for model in layout.models for name in model.proba.names if model.proba.table == 0]
        readings = truth_readings(table, [*layout.truth.names, *probas], probas)
        return [spelled("truth", names) for names in readings if len(table.sample[names[0]].labels) > 1]

    def refuse_predicted_truth(self, samples: list[Sample]) -> None:
        if any(truth_is_prediction(sample) or self._is_one_predicted_class(sample) for sample in samples):
            names, others = self.source.layout.truth.names, self._other_truths()
            own = Fix("{}  # if it is the truth after all", spelled("truth", names))
            raise InputError(
                f"{listed(names)} is the predicted class more often than any model is right. Is it the truth?",
                choose_one([*(others or _NAME_TRUTH), own]),
                place=self.source.tables[0].name,
            )

    def _is_one_predicted_class(self, sample: Sample) -> bool:
        """As when an event is too rare ever to be predicted. A file may hold one class, so another truth must offer."""
        labels = self.source.tables[0].sample[self.source.layout.truth.names[0]].labels
        rows = sample.draw() if len(labels) == 1 and not self.request.get("where") and self._other_truths() else None
        if rows is None or len(rows) < FEWEST_ROWS or not rows.has_labels:
            return False
        chances = probabilities_of(rows)
        top = chances > 0.5 if rows.width == 1 else chances.argmax(axis=1)
        return bool((top == rows.truth[:]).all())

    def refuse_worse_than_baseline(self, result: Judged) -> None:
        (summaries, lowest, spec), layout = result, self.source.layout
        for index, (model, summary) in enumerate(zip(layout.models, summaries, strict=False)):
            notes = {note.code: note for note in summary.notes}
            if "worse_than_baseline" not in notes:
                continue
            swapped, classes = notes.get("swapped_columns"), spec.classes[index]
            # A list has no names to go by, so only a better order casts doubt on it.
            of_classes = _pairs_by_position(spec, index) and (swapped or not model.proba.list_width)
            of_truth = self.of_truth(lowest[index])
            of_columns = self.of_columns(model) and classes.reason is not Reason.NAMES
            order = list(classes.names) if len(classes.names) <= _MOST_LISTED else ...
            in_one_table = len(layout.models) > len(self.source.tables)
            proba = Fix("{models=} for each model") if in_one_table else spelled("proba", model.proba.names)
            guesses = {
                f"{listed(layout.truth.names)} is the truth": of_truth and spelled("truth", layout.truth.names),
                f"{listed(model.proba.names)} is the prediction": of_columns and proba,
                f"the columns stand for {listed(classes.names)}": of_classes and Option("classes", order),
                "the rows pair by position": self.of_rows(model) and Option("id", ""),
            }
            if made := {guess: option for guess, option in guesses.items() if option}:
                raise InputError(
                    f"If {', and '.join(made)}, the loss is {number(summary.log_loss, 4)}: clearly worse than the "
                    f"{number(summary.baseline, 4)} of always predicting the class frequencies. That was only a guess.",
                    choose_one([*self._other_readings(model, of_truth, swapped), _as_it_is(list(made.values()))]),
                    place=self.source.tables[model.proba.table].name,
                )

    def _other_readings(self, model: Model, of_truth: bool, swapped: Finding | None) -> Iterator[Option | Fix]:
        if swapped and isinstance(swapped.fix, Fix):
            yield from (part for part in swapped.fix.parts if isinstance(part, Option))
        if of_truth:
            yield from self._other_truths() or _NAME_TRUTH
        if self.of_columns(model):
            yield Fix("{proba=} with the column of probabilities, from 0 to 1")
        if self.of_rows(model):
            yield Fix("{id=} with the column that pairs the rows")


def _as_it_is(options: Sequence[Option | Fix]) -> Fix:
    return Fix(" ".join(["{}"] * len(options)) + "  # if the guess is right, and the model is that bad", *options)
