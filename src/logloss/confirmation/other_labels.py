"""Other columns of labels: another possible truth, or the predicted label that a lone column is the confidence of."""

import copy
import dataclasses
import functools
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Self

import numpy as np

from logloss.core.classes import Classes
from logloss.core.errors import Fix, InputError
from logloss.core.names import name_key, spells_fraction
from logloss.core.spec import Spec
from logloss.data.blocks import Array
from logloss.data.codes import Coded, as_objects
from logloss.scoring.accumulator import Accumulator, Block
from logloss.scoring.driver import Check
from logloss.scoring.total import Total
from logloss.sources.files.numbers import NO_LABEL
from logloss.sources.tables.confidence import as_class
from logloss.sources.tables.layout import Model
from logloss.sources.tables.other_labels import MOSTLY_KNOWN, ODD_ROWS, disagreement
from logloss.sources.tables.roles import could_name_predicted_label, says_correct, says_only_prediction, says_truth
from logloss.sources.tables.sample import FEWEST_ROWS
from logloss.sources.tables.source import TableSource

_MOST_PAIRS = 100_000  # A column with more pairs than this has long since shown that it is not the truth.
_MOST_LABELS = 10  # Predicted labels are two, but for a few odd ones.
_EDGES = np.array([*np.arange(101) / 100, np.inf])
_BALANCED_ACCURACY = 0.6
_NO_COLUMN = -1  # This stands for soft truth.


@dataclasses.dataclass
class Crosstab:
    """How one column's labels, by their keys, go with the truth and with one model.

    Attributes:
        truth: The rows of each pair of a label and the true class's column.
        top: The pairs of a label and the column with the highest value, where there is no tie.
        lowest, highest: For two classes, the extremes of the model's values under each label.
        below: For a single column, how many of each label's values lie below each of `_EDGES`.
    """

    truth: Counter[tuple[str, int]] = dataclasses.field(default_factory=Counter)
    top: set[tuple[str, int]] = dataclasses.field(default_factory=set)
    lowest: dict[str, float] = dataclasses.field(default_factory=dict)
    highest: dict[str, float] = dataclasses.field(default_factory=dict)
    below: dict[str, Array] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, labels: Coded, truth: Array, values: Array) -> "Crosstab":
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
        elif len(present := {key for key, _ in found.truth}) <= _MOST_LABELS:
            scores = values if values.ndim == 1 else values[:, 1] - values[:, 0]
            for key in present:
                own = scores[np.array([other == key for other in keys]).take(codes)]
                found.lowest[key], found.highest[key] = float(own.min()), float(own.max())
                found.below[key] = np.sort(own).searchsorted(_EDGES)
        return found

    def merge(self, other: "Crosstab") -> "Crosstab":
        if len(self.truth) > _MOST_PAIRS:
            return self
        lowest = {key: min(own, other.lowest.get(key, own)) for key, own in (other.lowest | self.lowest).items()}
        highest = {key: max(own, other.highest.get(key, own)) for key, own in (other.highest | self.highest).items()}
        below = {key: np.add(self.below.get(key, 0), other.below.get(key, 0)) for key in lowest}
        return Crosstab(self.truth + other.truth, self.top | other.top, lowest, highest, below)

    @property
    def labels(self) -> set[str]:
        return {key for key, _ in self.truth}

    def is_the_truth(self, classes: Classes) -> bool:
        """In the truth's own words, placeholders aside, or in other words that match them one to one."""
        known = {pair: rows for pair, rows in self.truth.items() if classes.column_of(pair[0]) is not None}
        if len(known) < len(self.truth) and _is_one_to_one(self.truth):
            return True
        mostly_known = sum(known.values()) >= MOSTLY_KNOWN * self.truth.total()
        if any(map(spells_fraction, self.labels)):  # A fraction is no placeholder, and agrees only with itself.
            return all(
                column == (_NO_COLUMN if spells_fraction(key) else classes.column_of(key)) for key, column in self.truth
            )
        return mostly_known and all(classes.column_of(key) == column for key, column in known)

    def predicts_the_truth(self, classes: Classes) -> bool:
        """Whether it is right in over 60% of each class's rows on average, as a feature seldom is."""
        rows: Counter[int] = Counter()
        for (_, column), count in self.truth.items():
            rows[column] += count
        right = [count / rows[column] for (key, column), count in self.truth.items() if _column(key, classes) == column]
        return self.truth.total() >= FEWEST_ROWS and sum(right) / 2 > _BALANCED_ACCURACY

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


class Crosstabs(Accumulator):
    """A crosstab for each other column of labels and each model. The result has the spec, to read them by."""

    def __init__(self, spec: Spec) -> None:
        self._crosstab: dict[tuple[int, int], Crosstab] = {}

    def update(self, block: Block) -> None:
        for model, predictions in enumerate(block.models):
            kept = np.flatnonzero(~np.isnan(block.scores[model].losses))
            truth, values = predictions.truth[block.rows][kept], predictions.values[block.rows][kept]
            for other, labels in enumerate(block.batch.other_labels):
                own = labels._replace(codes=labels.codes[block.rows][kept])
                self._add((other, model), Crosstab.of(own, truth if truth.ndim == 1 else truth[:, 1], values))

    def _add(self, key: tuple[int, int], crosstab: Crosstab) -> None:
        self._crosstab[key] = self._crosstab[key].merge(crosstab) if key in self._crosstab else crosstab

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self)
        merged._crosstab = dict(self._crosstab)
        for key, crosstab in other._crosstab.items():
            merged._add(key, crosstab)
        return merged

    def result(self, spec: Spec, totals: Sequence[Total]) -> tuple[dict[tuple[int, int], Crosstab], Spec]:
        return self._crosstab, spec


def other_label_checks(source: TableSource) -> Iterator[Check]:
    if source.layout.other_labels:
        yield Check(Crosstabs, functools.partial(_judge, source))


def _judge(source: TableSource, result: tuple[dict[tuple[int, int], Crosstab], Spec]) -> None:
    (crosstab, spec), layout = result, source.layout
    for index, model in enumerate(layout.models):
        for pick in model.labels_beside:
            own, classes, (name,) = crosstab[layout.other_labels.index(pick), index], spec.classes[index], pick.names
            if _is_confidence(own, classes) and (could_name_predicted_label(name) or own.predicts_the_truth(classes)):
                raise _confidence(source, model, name)
    for pick in layout.other_truths:
        each = [crosstab[layout.other_labels.index(pick), model] for model in range(len(layout.models))]
        is_placeholder = len(each[0].labels) < 2
        if not (is_placeholder or each[0].is_the_truth(spec.classes[0]) or any(map(Crosstab.is_the_prediction, each))):
            raise disagreement(layout.truth.names[0], pick.names[0], source.tables[0].name)


def _column(key: str, classes: Classes) -> int | None:
    return classes.column_of(as_class(key, classes.names))


def _is_confidence(labels: Crosstab, classes: Classes) -> bool:
    """Whether the values are at least t under one label and 1 - t under the other, and so no threshold parts them."""
    usual = sorted(labels.below, key=lambda key: -labels.below[key][-1])[:2]
    if not usual or sum(labels.below[key][-1] for key in usual) < (1 - ODD_ROWS) * labels.truth.total():
        return False
    lows = [_EDGES[labels.below[key] <= ODD_ROWS * labels.below[key][-1]].max(initial=0) for key in usual]
    sides = {_column(key, classes): key for key in usual}
    if len(usual) == 1:
        return 0 in sides and lows[0] >= 0.5
    low, high = (sides[0], sides[1]) if sides.keys() == {0, 1} else sorted(usual, key=labels.lowest.__getitem__)
    return sum(lows) >= 1 - ODD_ROWS and labels.highest[low] > labels.lowest[high]


def _confidence(source: TableSource, model: Model, labels: str) -> InputError:
    proba, truth, models = model.proba.names[0], source.layout.truth.names[0], source.layout.models
    if says_correct(labels):  # The confidence is then the probability that this column is 1.
        reading, labels = Fix("{truth=} {proba=}", truth=labels, proba=proba), truth
    elif not (says_truth(truth) or says_only_prediction(labels)) and could_name_predicted_label(truth):
        reading, labels = Fix("{truth=} {predicted=}", truth=labels, predicted=truth), truth
    elif len(models) > 1:
        each = [labels if other is model else "".join(p.names[0] for p in other.labels_beside[:1]) for other in models]
        reading = Fix("{predicted=}, which has a column or '' for each model", predicted=each)
    else:
        reading = Fix("{predicted=}", predicted=labels)
    return InputError(
        f"{proba!r} is high whichever label is in {labels!r}. "
        "So it looks like the confidence of that label, and not like the probability of one class.",
        Fix("If so, pass {}. If not, pass {predicted=''}.", reading),
        place=source.tables[model.proba.table].name,
    )
