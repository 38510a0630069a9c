"""Columns that are not scored, but are read because they could show that the wrong ones are."""

from collections.abc import Sequence

from logloss.core.errors import InputError, Option, choose_one
from logloss.core.names import name_key
from logloss.sources.tables.guess import is_soft, named_truths
from logloss.sources.tables.roles import could_name_predicted_label
from logloss.sources.tables.sample import Column
from logloss.sources.tables.table import Table


def rival_truths(table: Table, truth: str, taken: Sequence[str], classes: int) -> list[str]:
    """The other columns whose names suggest the truth, and whose values could be it."""
    ours = set(map(name_key, table.sample[truth].labels))
    rivals = []
    for column in named_truths(table, [*taken, truth]):
        if is_soft(column) and column.is_in_unit_range and column.texts != table.sample[truth].texts:
            raise disagreement(truth, column.name, table.name)
        shared = sum(name_key(text) in ours for text in column.texts)
        could_be = len(set(map(name_key, column.labels))) <= classes or shared >= 0.9 * len(column.texts)
        if could_be and not (is_soft(column) or column.list_width) and _is_everywhere(table, column):
            rivals.append(column.name)
    return rivals


def disagreement(truth: str, rival: str, place: str | None = None) -> InputError:
    problem = f"{truth!r} and {rival!r} could each be the truth, and they disagree."
    return InputError(problem, choose_one([Option("truth", truth), Option("truth", rival)]), place=place)


def labels_beside(table: Table, proba: str, truth: Column | None, taken: Sequence[str]) -> list[str]:
    """If a lone column does not fall below 0.5, the columns of predicted labels that it might be the confidence of.

    `truth` is given if it is in the same table.
    """
    if (table.sample[proba].known < 0.5).any():
        return []
    return [
        name
        for name, column in table.sample.items()
        if name not in (proba, *taken) and 0 < len(set(map(name_key, column.labels))) <= 2
        if not (column.has_fractions or column.list_width) and _is_everywhere(table, column)
        if could_name_predicted_label(name) or (truth is not None and _mostly_agree(column, truth))
    ]


def _mostly_agree(column: Column, truth: Column) -> bool:
    """A sorted file's first rows can show no more than this."""
    pairs = zip(column.texts, truth.texts, strict=False)
    return 2 * sum(name_key(first) == name_key(second) for first, second in pairs) >= len(truth.texts)


def _is_everywhere(table: Table, column: Column) -> bool:
    return all(len(part.names.positions(column.name)) == 1 for part in table.parts)
