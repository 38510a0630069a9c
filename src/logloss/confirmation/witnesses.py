"""Other columns of labels: a rival to the truth, or the predicted label that a lone column is the confidence of."""

import copy
import dataclasses
import functools
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Self

import numpy as np

from logloss.core.classes import Classes
from logloss.core.errors import Fix, InputError
from logloss.core.names import name_key
from logloss.core.spec import Spec
from logloss.data.blocks import Array
from logloss.data.codes import Coded, as_objects
from logloss.scoring.accumulator import Accumulator, Block
from logloss.scoring.driver import Check
from logloss.scoring.total import Total
from logloss.sources.files.numbers import NO_LABEL
from logloss.sources.tables.roles import could_name_predicted_label, says_truth
from logloss.sources.tables.source import TableSource
from logloss.sources.tables.witnesses import disagreement

_MOST_PAIRS = 100_000  # A column with more pairs than this has long since shown that it is not the truth.
_FEWEST_ROWS = 20
_NO_COLUMN = -1  # This stands for soft truth.


@dataclasses.dataclass
class Testimony:
    """How one column's labels, by their keys, go with the truth and with one model.

    Attributes:
        truth: The rows of each pair of a label and the true class's column.
        top: The pairs of a label and the column with the highest value, where there is no tie.
        lowest, highest: For two classes, the extremes of the model's values under each label.
    """

    truth: Counter[tuple[str, int]] = dataclasses.field(default_factory=Counter)
    top: set[tuple[str, int]] = dataclasses.field(default_factory=set)
    lowest: dict[str, float] = dataclasses.field(default_factory=dict)
    highest: dict[str, float] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, labels: Coded, truth: Array, values: Array) -> "Testimony":
        codes, found = labels.codes[:].astype(np.intp), cls()
        keys = [None if label is None else name_key(label) for label in as_objects(labels.levels)]

        def pairs(rows: Array | slice, columns: Array) -> Iterator[tuple[tuple[str, int], int]]:
            joint, counts = np.unique(codes[rows] << 32 | (columns[rows].astype(np.intp) + 1), return_counts=True)
            for both, rows_of_pair in zip(joint.tolist(), counts.tolist(), strict=True):
                if (key := keys[both >> 32]) is not None and key not in NO_LABEL:
                    yield (key, both % 2**32 - 1), rows_of_pair

        for pair, rows in pairs(slice(None), np.where(np.floor(truth) == truth, truth, _NO_COLUMN)):
            found.truth[pair] += rows
        if values.ndim == 2 and values.shape[1] > 2:
            second, first = np.partition(values, -2, axis=1)[:, -2:].T
            found.top = {pair for pair, _ in pairs(first > second, values.argmax(axis=1))}
        elif len(present := {key for key, _ in found.truth}) <= 2:
            scores = values if values.ndim == 1 else values[:, 1] - values[:, 0]
            for key in present:
                own = scores[np.array([other == key for other in keys]).take(codes)]
                found.lowest[key], found.highest[key] = float(own.min()), float(own.max())
        return found

    def merge(self, other: "Testimony") -> "Testimony":
        if len(self.truth) > _MOST_PAIRS:
            return self
        lowest = {key: min(own, other.lowest.get(key, own)) for key, own in (other.lowest | self.lowest).items()}
        highest = {key: max(own, other.highest.get(key, own)) for key, own in (other.highest | self.highest).items()}
        return Testimony(self.truth + other.truth, self.top | other.top, lowest, highest)

    @property
    def labels(self) -> set[str]:
        return {key for key, _ in self.truth}

    def is_the_truth(self, classes: Classes) -> bool:
        """In the truth's own words, placeholders aside, or in other words that match them one to one."""
        known = {pair: rows for pair, rows in self.truth.items() if classes.column_of(pair[0]) is not None}
        if len(known) < len(self.truth) and _is_one_to_one(self.truth):
            return True
        mostly_known = sum(known.values()) >= 0.9 * self.truth.total()
        return mostly_known and all(classes.column_of(key) == column for key, column in known)

    def predicts_the_truth(self, classes: Classes) -> bool:
        """Whether it is right in over 60% of each class's rows on average, as a feature seldom is."""
        rows: Counter[int] = Counter()
        for (_, column), count in self.truth.items():
            rows[column] += count
        right = [
            count / rows[column] for (key, column), count in self.truth.items() if classes.column_of(key) == column
        ]
        return self.truth.total() >= _FEWEST_ROWS and sum(right) > 1.2

    def is_the_prediction(self) -> bool:
        """The top class, or a threshold on the model's values."""
        if self.top or len(self.labels) > 2:
            return bool(self.top) and _is_one_to_one(self.top)
        if len(self.lowest) != 2:
            return False
        (least, below), (above, most) = sorted((self.lowest[key], self.highest[key]) for key in self.lowest)
        return below < above or least < below == above < most  # Rounding may put both labels at the threshold.


def _is_one_to_one(pairs: Collection[tuple[Hashable, int]]) -> bool:
    return len({key for key, _ in pairs}) == len({column for _, column in pairs}) == len(pairs)


class Witnesses(Accumulator):
    """The testimony of each witness on each model, with the classes to read it by."""

    def __init__(self, spec: Spec) -> None:
        self._testimony: dict[tuple[int, int], Testimony] = {}

    def update(self, block: Block) -> None:
        for model, predictions in enumerate(block.models):
            kept = np.flatnonzero(~np.isnan(block.scores[model].losses))
            truth, values = predictions.truth[block.rows][kept], predictions.values[block.rows][kept]
            for witness, labels in enumerate(block.batch.witnesses):
                own = labels._replace(codes=labels.codes[block.rows][kept])
                self._add((witness, model), Testimony.of(own, truth if truth.ndim == 1 else truth[:, 1], values))

    def _add(self, key: tuple[int, int], testimony: Testimony) -> None:
        self._testimony[key] = self._testimony[key].merge(testimony) if key in self._testimony else testimony

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self)
        merged._testimony = dict(self._testimony)
        for key, testimony in other._testimony.items():
            merged._add(key, testimony)
        return merged

    def result(self, spec: Spec, totals: Sequence[Total]) -> tuple[dict[tuple[int, int], Testimony], Spec]:
        return self._testimony, spec


def witness_checks(source: TableSource) -> Iterator[Check]:
    if source.layout.witnesses:
        yield Check(Witnesses, functools.partial(_judge, source))


def _judge(source: TableSource, result: tuple[dict[tuple[int, int], Testimony], Spec]) -> None:
    (testimony, spec), layout = result, source.layout
    for index, model in enumerate(layout.models):
        for pick in model.labels_beside:
            own, classes, (name,) = testimony[layout.witnesses.index(pick), index], spec.classes[index], pick.names
            if _is_confidence(own, classes) and (could_name_predicted_label(name) or own.predicts_the_truth(classes)):
                raise _confidence(model.proba.names[0], name, layout.truth.names[0], source.tables[pick.table].name)
    for pick in layout.rivals:
        each = [testimony[layout.witnesses.index(pick), model] for model in range(len(layout.models))]
        is_placeholder = len(each[0].labels) < 2
        if not (is_placeholder or each[0].is_the_truth(spec.classes[0]) or any(map(Testimony.is_the_prediction, each))):
            raise disagreement(layout.truth.names[0], pick.names[0], source.tables[0].name)


def _is_confidence(labels: Testimony, classes: Classes) -> bool:
    """Whether the values never fall below 0.5, and the labels are no threshold on them."""
    if min(labels.lowest.values(), default=0.0) < 0.5 or len(labels.labels) > 2:
        return False
    sides = {classes.column_of(key): key for key in labels.labels}
    if len(labels.labels) == 1:
        return 0 in sides
    if sides.keys() == {0, 1}:
        return labels.highest[sides[0]] > labels.lowest[sides[1]]
    return not labels.is_the_prediction()


def _confidence(proba: str, labels: str, truth: str, place: str) -> InputError:
    if could_name_predicted_label(truth) and not (says_truth(truth) or could_name_predicted_label(labels)):
        reading = Fix("{truth=} and {predicted=}", truth=labels, predicted=truth)
        labels = truth
    else:
        reading = Fix("{predicted=}", predicted=labels)
    return InputError(
        f"{proba!r} never falls below 0.5, whichever label is in {labels!r}. "
        "So it looks like the confidence of that label, and not like the probability of one class.",
        Fix("If so, pass {}. If not, pass {predicted=''}.", reading),
        place=place,
    )
