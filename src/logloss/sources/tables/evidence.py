"""What a table shows about its classes before any row is scored."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from logloss.core.class_rules import TABLE, Evidence, resolve
from logloss.core.classes import Reason
from logloss.core.errors import Fix, InputError
from logloss.core.names import is_fraction, name_key
from logloss.core.options import Options, labels_in
from logloss.core.phrases import listed
from logloss.data.truth import labels_among, trial_labels
from logloss.sources.tables.layout import ColumnSet, Layout
from logloss.sources.tables.records import EVERY_SCORE
from logloss.sources.tables.request import LEAVING_OUT, label_of
from logloss.sources.tables.table import Table, index_in


def table_evidence(tables: Sequence[Table], layout: Layout, options: Options, peek: bool) -> Iterator[list[Evidence]]:
    """Each model's evidence: with `peek`, first from the first rows, and then from as many as show every class."""
    has_records = any(model.proba.list_labels for model in layout.models)
    for evidence in _evidence(tables, layout, options, peek and not has_records):
        for model, own in zip(layout.models, evidence, strict=True):
            if model.proba.list_labels:
                _check_records(own, options, f"{tables[model.proba.table].name}, {model.proba.names[0]!r}")
        yield evidence


def _check_records(evidence: Evidence, options: Options, place: str) -> None:
    """Records come in no order of their own, so only their labels or the user can tell their classes."""
    names = list(evidence.names or ())
    if len(names) == 1:
        raise InputError(f"There is a score only for the top class, such as {names[0]!r}.", EVERY_SCORE, place=place)
    if resolve(evidence, options, TABLE).reason not in (Reason.NAMES, Reason.CLASSES):
        problem = (
            f"The scores are for {listed(names)}, but the truth has {listed(evidence.truth_names or evidence.labels)}."
        )
        raise InputError(problem, Fix("Pass {classes=} with the truth's label for each, in that order."), place=place)


def _evidence(tables: Sequence[Table], layout: Layout, options: Options, peek: bool) -> Iterator[list[Evidence]]:
    table, truth = tables[0], layout.truth
    if not truth.names:
        yield [Evidence(1, None, has_truth=False) for _ in layout.models]
        return
    models = [_of_columns(tables[model.proba.table], model.proba) for model in layout.models]
    if layout.pair:  # Each confidence has become the probability of the second of these.
        made = Evidence(1, None, layout.pair, positive=layout.pair[-1])
        pairs = zip(layout.models, models, strict=True)
        yield [made if model.predicted else dataclasses.replace(own, labels=layout.pair) for model, own in pairs]
        return
    if "trials" in layout.per_row:
        yield [dataclasses.replace(model, labels=trial_labels(options)) for model in models]
        return
    if truth.width > 1:
        names = None if truth.list_width else truth.names
        yield [dataclasses.replace(model, truth_width=truth.width, truth_names=names) for model in models]
        return
    name, count = truth.names[0], max(model.class_count for model in models)
    column = table.sample[name]
    labels = labels_among(column.known.tolist() if layout.truth_is_numbers else map(label_of, column.labels), options)
    if any(map(is_fraction, labels)):
        yield [dataclasses.replace(model, labels=tuple(labels), soft=True) for model in models]
        return
    models = [dataclasses.replace(model, categories=_categories(table, name)) for model in models]
    marks = (layout.per_row[role] for role in LEAVING_OUT if role in layout.per_row)
    mask = next((pick.names[0] for pick in marks if pick.table == 0), None)
    labels = [] if mask else labels  # The sample has those of masked rows too.
    is_filtered, filtered = table.condition is not None, []
    if _count(labels) < count and not labels_in(options, "classes", "labels"):
        if peek and labels and not is_filtered:
            yield [dataclasses.replace(model, labels=tuple(labels)) for model in models]
        labels = _read_on(labels, table.distinct(name, mask=mask), count, options)
        if is_filtered and 0 < _count(labels) < count:
            is_text = isinstance(labels[0], str)
            alike = (text for text in table.distinct(name, False, mask) if isinstance(label_of(text), str) == is_text)
            filtered = _read_on(labels, alike, count, options)[len(labels) :]
    yield [dataclasses.replace(model, labels=tuple(labels), filtered_labels=tuple(filtered)) for model in models]


def _count(labels: Sequence[Any]) -> int:
    return len(set(map(name_key, labels)))


def _read_on(labels: list[Any], cells: Iterator[str], count: int, options: Options) -> list[Any]:
    """The labels, and further ones until there are enough. A sorted file shows only one class at its top."""
    found, keys = dict.fromkeys(labels), set(map(name_key, labels))
    for cell in cells:
        for label in itertools.filterfalse(is_fraction, labels_among([label_of(cell)], options)):
            found[label] = None
            keys.add(name_key(label))
        if len(keys) >= count:
            break
    return list(found)


def _of_columns(table: Table, proba: ColumnSet) -> Evidence:
    if proba.list_width or proba.width > 1:
        return Evidence(proba.width, proba.list_labels if proba.list_width else proba.names)
    column = table.sample[proba.names[0]]
    for other in table.sample.values():
        gaps = abs(column.numbers + other.numbers - 1)
        if other is not column and other.has_fractions and (gaps <= 1e-3).sum() > 9 * (gaps > 1e-3).sum():
            return Evidence(1, proba.names, complement=other.name)
    return Evidence(1, proba.names)


def _categories(table: Table, name: str) -> tuple[Any, ...] | None:
    """A data frame may hold the labels in an order of its own."""
    part = table.parts[0]
    kind = part.types[index := index_in(part, name)]
    if not (part.in_memory and pa.types.is_dictionary(kind) and kind.ordered):
        return None
    first = next(part.head([index], 1), None)
    return first and tuple(map(label_of, first.columns[0].dictionary.to_pylist()))
