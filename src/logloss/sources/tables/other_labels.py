"""Columns of labels that are not scored, but are read because they could show that the wrong ones are."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from logloss.core.errors import InputError, Option, choose_one
from logloss.core.names import name_key
from logloss.sources.tables.guess import is_predicted_by, is_soft, named_truths
from logloss.sources.tables.roles import could_name_predicted_label
from logloss.sources.tables.sample import Column
from logloss.sources.tables.table import Table

ODD_ROWS = 0.02  # This share of the rows may break the pattern of a confidence, and it still is one.
MOSTLY_KNOWN = 0.9  # Beyond this share of known labels, the rest are placeholders.


def other_truths(table: Table, truth: str, taken: Sequence[str], classes: int) -> list[str]:
    """The other columns whose names suggest the truth, and whose values could be it."""
    ours, names = set(map(name_key, table.sample[truth].labels)), []
    for column in named_truths(table, [*taken, truth]):
        if is_soft(column) and column.is_in_unit_range and column.texts != table.sample[truth].texts:
            raise disagreement(truth, column.name, table.name)
        is_known = sum(name_key(text) in ours for text in column.texts) >= MOSTLY_KNOWN * len(column.texts)
        could_be = is_known or len(set(map(name_key, column.labels))) <= classes
        if could_be and not (is_soft(column) or column.list_width) and _is_in_all_parts(table, column):
            names.append(column.name)
    return names


def disagreement(truth: str, other: str, place: str | None = None) -> InputError:
    problem = f"{truth!r} and {other!r} could each be the truth, and they disagree."
    return InputError(problem, choose_one([Option("truth", truth), Option("truth", other)]), place=place)


def labels_beside(table: Table, proba: Column, truth: Column | None, taken: Sequence[str]) -> list[str]:
    """The columns of predicted labels that a lone column might be the confidence of.

    `truth` is given if it is in the same table.
    """
    return [
        name
        for name, column in table.sample.items()
        if name not in (proba.name, *taken) and column.texts and not (column.has_fractions or column.list_width)
        if could_be_confidence(proba, column) and _is_in_all_parts(table, column)
        if could_name_predicted_label(name) or (truth is not None and _mostly_agree(column, truth))
    ]


def could_be_confidence(proba: Column, labels: Column) -> bool:
    """Whether the first rows have two labels, and values of at least t under one and 1 - t under the other.

    The threshold t is 0.5 unless it has been tuned.
    """
    keys = [name_key(text) for text in labels.texts] if len(labels.labels) <= 10 else []
    usual = dict(Counter(keys).most_common(2))
    if not keys or sum(usual.values()) < (1 - ODD_ROWS) * len(keys) or not len(proba.known):
        return False
    if len(usual) == 1 or len(keys) != len(proba.known):
        return bool(np.mean(proba.known < 0.5) <= ODD_ROWS)
    lows = [np.quantile(proba.known[np.array(keys) == key], ODD_ROWS, method="lower") for key in usual]
    return bool(sum(lows) >= 1 - ODD_ROWS)


def is_probability(proba: Column, labels: Column) -> bool:
    """Whether the first rows' labels are a threshold on a column that cannot be their confidence."""
    is_two = len(labels.labels) == 2 and proba.is_in_unit_range
    return is_two and is_predicted_by(labels, [proba.numbers]) and not could_be_confidence(proba, labels)


def _mostly_agree(column: Column, truth: Column) -> bool:
    """Whether half of the first rows agree. Those of a sorted file can show no more than that."""
    pairs = zip(column.texts, truth.texts, strict=False)
    return 2 * sum(name_key(first) == name_key(second) for first, second in pairs) >= len(truth.texts)


def _is_in_all_parts(table: Table, column: Column) -> bool:
    return all(len(part.names.positions(column.name)) == 1 for part in table.parts)
