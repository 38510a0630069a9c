"""Cells that are missing or unreadable, and whether each one matters to the rows that are scored."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from logloss.core.names import as_number
from logloss.core.options import Options
from logloss.data.buffers import has_nulls, in_any_column, nulls, values
from logloss.data.truth import is_ignored
from logloss.sources.files.arrays import Mask, with_nulls
from logloss.sources.files.numbers import NO_LABEL
from logloss.sources.tables.cells import TEXT
from logloss.sources.tables.fields import Field, fields_of, per_row_fields, truth_fields
from logloss.sources.tables.layout import Layout
from logloss.sources.tables.request import LEAVING_OUT, label_of
from logloss.sources.tables.tokens import unreadable_texts


class Gap(NamedTuple):
    """The rows in which a field is missing or, failing that, holds something else than it should."""

    field: Field
    rows: Mask
    is_missing: bool


class GapFinder:
    """A row that is masked, ignored or counted 0 times may hold anything, and so may an ignored multilabel entry."""

    def __init__(self, layout: Layout, options: Options, na: Iterable[str]) -> None:
        self._options, self._truth = options, truth_fields(layout, layout.truth)
        self._no_label = {*NO_LABEL} - {word.lower() for word in layout.class_words} | {*na}
        self._mask = [f for role in LEAVING_OUT if role in layout.per_row for f in per_row_fields(layout, role)]
        self._ignore = as_number(options.get("ignore"))
        self._ignores_gaps = self._ignore is not None and math.isnan(self._ignore)
        # Each of these fields holds some of a row's entries.
        picks = [layout.truth, *(model.proba for model in layout.models)] if options.get("multilabel") else []
        self._entries = {
            (field.table, field.name): slice(None) if pick.list_width else slice(index, index + 1)
            for pick in picks
            if pick.width == layout.truth.width
            for index, field in enumerate(fields_of(pick, "number"))
        }

    def find(self, columns: Mapping[Field, pa.Array], suspects: Iterable[Field]) -> list[Gap]:
        gaps = [gap for field in suspects for gap in self._in_column(field, columns[field])]
        if gaps and self._truth and self._options.get("ignore") is not None:
            ignored = np.column_stack([self._is_ignored(field, columns[field]) for field in self._truth])
            gaps = [gap._replace(rows=gap.rows & ~self._is_excused(gap, ignored)) for gap in gaps]
        gaps = [gap._replace(rows=in_any_column(gap.rows)) for gap in gaps]
        for mask in self._mask if gaps else ():
            is_kept = in_any_column(values(columns[mask]) != 0) | nulls(columns[mask])
            gaps = [gap._replace(rows=gap.rows & is_kept) for gap in gaps]
        return [gap for gap in gaps if gap.rows.any()]

    def _in_column(self, field: Field, column: pa.Array) -> list[Gap]:
        """A list has a mark for each of its items. Arrays with many axes are left to the rules for tensors."""
        if field.kind == "array":
            return []
        if field.kind == "tokens":
            return [Gap(field, unreadable_texts(column), False), Gap(field, nulls(column), True)]
        if field.is_number:
            numbers, is_bad = values(column), _null_items(column) if has_nulls(column) else None
            gaps = [] if is_bad is None else [Gap(field, is_bad, False)]
            if numbers.dtype.kind == "f" and np.isnan(numbers.max()):
                gaps.append(Gap(field, np.isnan(numbers) if is_bad is None else np.isnan(numbers) & ~is_bad, True))
            return gaps
        # Rows with no group make a group of their own, and the join has dealt with missing ids.
        column = self.labels(column) if field.kind == "label" else column
        return [Gap(field, nulls(column), True)] if column.null_count and field.kind in ("label", "cluster") else []

    def labels(self, column: pa.Array) -> pa.Array:
        """The labels, with null in place of any word for a missing one."""
        if column.type != TEXT and not pa.types.is_dictionary(column.type):
            return column
        coded = column.dictionary_encode()
        words = np.array([text.strip().lower() in self._no_label for text in coded.dictionary.to_pylist()])
        return with_nulls(coded, words.take(values(coded.indices), mode="clip")) if words.any() else coded

    def _is_ignored(self, field: Field, column: pa.Array) -> Mask:
        if field.is_number:
            numbers = values(column)
            is_marked = np.isnan(numbers) if self._ignores_gaps else numbers == self._ignore
            return np.asarray(is_marked & ~_null_items(column))
        coded = self.labels(column).dictionary_encode()
        marks = [is_ignored(label_of(label), self._options) for label in coded.dictionary.to_pylist()]
        return np.asarray(np.array([*marks, self._ignores_gaps])[np.where(nulls(coded), -1, values(coded.indices))])

    def _is_excused(self, gap: Gap, ignored: Mask) -> Mask:
        if gap.field.is_number and (entries := self._entries.get((gap.field.table, gap.field.name))):
            return ignored[:, entries].reshape(gap.rows.shape)
        return np.asarray(ignored.all(axis=1, keepdims=gap.rows.ndim > 1))


def _null_items(column: pa.Array) -> Mask:
    if not pa.types.is_fixed_size_list(column.type):
        return nulls(column)
    width = column.type.list_size
    return nulls(column.values.slice(column.offset * width, len(column) * width)).reshape(-1, width)
