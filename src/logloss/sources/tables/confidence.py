"""A column that holds the confidence of a predicted label, turned into the probability of one class."""

import itertools
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from logloss.core.class_rules import plain_pair
from logloss.core.errors import Fix, InputError
from logloss.core.names import name_key, side_of, words_of
from logloss.core.options import Options, labels_in
from logloss.core.phrases import listed
from logloss.data.arrays import Data, epsilon_of
from logloss.data.codes import Coded, as_objects
from logloss.data.truth import labels_among
from logloss.sources.tables.request import label_of


def two_classes(cells: Iterable[str], options: Options) -> tuple[Hashable, ...]:
    """The negative and the positive class, from the options and then from as many cells as show both.

    If only one label ever comes, it is the positive class.
    """
    said = labels_in(options, "classes", "labels", "pos_label")
    if len(stated := labels_in(options, "classes")) > 2:
        raise InputError(f"A confidence tells the probabilities of two classes, not of {listed(stated)}.")
    seen = (label for cell in cells for label in labels_among([label_of(cell)], options))
    found: dict[str, Hashable] = {}
    for label in itertools.chain(said, seen):
        found.setdefault(name_key(label), label)
        if len(found) == 2:
            break
    pair = stated if len(stated) == 2 else plain_pair(list(found.values())) or sorted(found.values(), key=str)
    labels = [found.get(name_key(label), label) for label in pair]
    positive = options.get("pos_label")
    return tuple(sorted(labels, key=lambda label: positive is not None and name_key(label) == name_key(positive)))


def as_class(label: Hashable, classes: Sequence[Hashable]) -> Hashable:
    """The class that a predicted label stands for. Text classifiers write POSITIVE or LABEL_1 for the class 1."""
    if name_key(label) in map(name_key, classes) or (pair := plain_pair(classes)) is None:
        return label
    side = {"label 0": 0, "label 1": 1}.get(" ".join(words_of(label)), side_of(label))
    return label if side is None else pair[side]


def of_positive_class(confidence: Data, predicted: Coded, classes: Sequence[Hashable], logits: bool) -> Data:
    """1 - p is exact from 0.5 up, so the other class's probability loses nothing on its way here and back."""
    keys = list(map(name_key, classes))
    labels = [as_class(label_of(level), classes) for level in as_objects(predicted.levels)]
    codes = predicted.codes[:]
    if (strays := np.array([name_key(label) not in keys for label in labels]).take(codes)).any():
        row = int(strays.argmax())
        raise InputError(
            f"The predicted label {labels[codes[row]]!r:.60} is neither of the two classes ({listed(classes)}).",
            Fix("Spell it as the truth does. With more classes, a confidence is not enough: give each a column."),
            row,
        )
    given = confidence.numbers("The confidence")[:]
    values = given.astype(np.float64)
    is_positive = np.array([name_key(label) == keys[-1] for label in labels]).take(codes)
    # A value that is out of range stays as it is, for the message that refuses it.
    other = -values if logits else np.where((values < 0) | (values > 1), values, 1 - values)
    epsilon = confidence.epsilon or epsilon_of(given.dtype)
    return Data(np.where(is_positive, values, other), confidence.shape, epsilon=epsilon)
