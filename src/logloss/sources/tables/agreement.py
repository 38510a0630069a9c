"""Columns that several tables share, and that show whether their rows have been paired rightly.

Each check watches all the rows and speaks at the end, so that its verdict does not depend on where a difference lies.
"""

import abc
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from logloss.core.errors import Fix, InputError
from logloss.core.names import name_key
from logloss.data.buffers import in_any_column, nulls, values
from logloss.sources.files.arrays import Mask, is_among, with_nulls
from logloss.sources.files.header import folded
from logloss.sources.files.numbers import NO_LABEL
from logloss.sources.tables.fields import INDEX, Field, Kind, fields_of, truth_fields
from logloss.sources.tables.ids import is_named_as_id
from logloss.sources.tables.layout import ColumnSet, Layout
from logloss.sources.tables.request import Request
from logloss.sources.tables.roles import suggests_truth
from logloss.sources.tables.sample import FEWEST_ROWS
from logloss.sources.tables.stream import FieldRows, Numbering
from logloss.sources.tables.table import Table
from logloss.sources.tables.texts import as_keys, as_text

# Two models may well give the same ranks, or as many of each predicted label, in another order.
_MODEL_OUTPUT = re.compile(r"pred|hat$|rank|decile|quantile|percentile|bucket|(^|[\W_])(bin|top)", re.IGNORECASE)

FieldColumns = Mapping[Field, pa.Array]


class Agreement(abc.ABC):
    """Compares columns of two tables, and keeps the first row in which they differ."""

    sees_dropped_rows = False

    def __init__(self, ours: Sequence[Field], theirs: Sequence[Field]) -> None:
        self.fields = [*ours, *theirs]
        self._ours, self._theirs = ours, theirs
        self._positions: list[tuple[int, int]] = []

    @abc.abstractmethod
    def update(self, rows: FieldRows, columns: FieldColumns) -> None: ...

    @abc.abstractmethod
    def finish(self, numberings: Sequence[Numbering]) -> None:
        """Raises an `InputError` if the tables disagree."""

    def _note(self, rows: FieldRows, row: int) -> None:
        sides = (self._ours[0].table, self._theirs[0].table)
        self._positions = self._positions or [(side, int(rows.positions[side][row])) for side in sides]

    def _place(self, numberings: Sequence[Numbering]) -> str:
        return " and ".join(numberings[side].place(position) for side, position in self._positions)


class SameOrder(Agreement):
    """Refuses the same keys in another order or, in a column that identifies the rows, any difference."""

    sees_dropped_rows = True
    _balance = 0  # The hashes of the rows that differ add up to the same on both sides if they are the same keys.
    _example = ""

    def __init__(self, ours: Field, theirs: Field, identifies: bool) -> None:
        super().__init__([ours], [theirs])
        self._identifies = identifies

    def update(self, rows: FieldRows, columns: FieldColumns) -> None:
        ours, theirs = (columns[field] for field in self.fields)
        if ours.type == theirs.type and ours.equals(theirs):
            return
        as_hashes = _hash_numbers if self.fields[0].is_number else _hash_keys
        first, second = as_hashes(ours), as_hashes(theirs)
        if (differs := first != second).any():
            self._balance = (self._balance + int((first - second).sum())) % 2**64
            self._note(rows, row := int(differs.argmax()))
            shown = (as_text(column.slice(row, 1), "replace")[0].as_py() for column in (ours, theirs))
            self._example = self._example or " and ".join(f"{text!r:.60}" for text in shown)

    def finish(self, numberings: Sequence[Numbering]) -> None:
        name = self.fields[0].name
        other = self.fields[1].name
        is_one_name = folded(name) == folded(other)
        if not self._positions or (self._balance and not self._identifies):
            return
        what = "their index" if name == INDEX else repr(name) if is_one_name else f"{name!r} and {other!r}"
        order = "" if self._balance else ", which has the same values in another order"
        is_key = name != INDEX and self._identifies
        join = (
            Fix("Join them with {id=}", id=name if is_one_name else [name, other])
            if is_key
            else Fix("Put them in one order, or join them with {id=}")
        )
        raise InputError(
            f"The files disagree on {what} ({self._example}){order}.",
            Fix("{}, or pair the rows by position all the same with {id=''}.", join),
            place=self._place(numberings),
        )


def _hash_numbers(column: pa.Array) -> NDArray[np.uint64]:
    """The mixing step of SplitMix64, on as many digits as any format keeps."""
    with np.errstate(over="ignore"):
        numbers = np.where(nulls(column), np.nan, values(column)).astype(np.float32) + np.float32(0)
    bits = np.where(np.isnan(numbers), np.uint64(1), numbers.view(np.uint32))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> shift)) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> 31))


def _hash_keys(column: pa.Array) -> NDArray[np.uint64]:
    coded = as_text(column, "replace").dictionary_encode(null_encoding="encode")
    keys = as_keys(coded.dictionary)
    texts = with_nulls(keys, is_among(keys, NO_LABEL)).to_pylist()  # Each tool has its own word for a gap.
    return np.fromiter(map(hash, texts), np.int64, len(texts)).view(np.uint64).take(values(coded.indices))


class SameTruth(Agreement):
    """Refuses a copy of the truth that contradicts it, unless it is the class that `model` predicts in every row."""

    def __init__(self, ours: Sequence[Field], theirs: Sequence[Field], model: Sequence[Field], is_joined: bool) -> None:
        super().__init__(ours, theirs)
        self.fields += model
        self._model, self._is_joined = model, is_joined
        self._ever_agrees = False
        # These are the labels with their top columns or, for a single column, the range of each label's values.
        self._tops: set[tuple[float, int]] = set()
        self._ranges: dict[float, tuple[float, float]] = {}
        self._may_follow = bool(model)

    def update(self, rows: FieldRows, columns: FieldColumns) -> None:
        pairs = zip(self._ours, self._theirs, strict=True)
        compared = [self._compare(columns[ours], columns[theirs]) for ours, theirs in pairs]
        differs = np.any([differs for differs, _ in compared], axis=0)
        self._ever_agrees |= not differs.all()
        if differs.any():
            self._note(rows, int(differs.argmax()))
        if self._may_follow:
            self._follow_model(compared[0][1], np.column_stack([values(columns[field]) for field in self._model]))

    def _compare(self, ours: pa.Array, theirs: pa.Array) -> tuple[Mask, NDArray[Any]]:
        """Where they differ, and a number for each of their labels. A gap in the copy contradicts nothing."""
        if self._ours[0].is_number:
            first, second = values(ours), values(theirs)
            return nulls(theirs) | in_any_column(np.abs(first.astype(np.float64) - second) > 1e-6), second
        first, second = _hash_labels(ours), _hash_labels(theirs)
        return (first != second) & ~np.isnan(second), second

    def _follow_model(self, labels: NDArray[Any], proba: NDArray[Any]) -> None:
        if proba.shape[1] > 1:
            second, first = np.partition(proba, -2, axis=1)[:, -2:].T
            is_clear = (first > second) & ~np.isnan(labels)
            found = np.unique(labels[is_clear] + 1j * proba.argmax(axis=1)[is_clear])
            self._tops.update(zip(found.real.tolist(), found.imag.tolist(), strict=True))
            self._may_follow = len({top for _, top in self._tops}) == len(self._tops) == len(dict(self._tops))
            return
        for label in np.unique(labels[~np.isnan(labels)])[:3].tolist():
            own = proba[labels == label]
            low, high = self._ranges.get(label, (np.inf, -np.inf))
            self._ranges[label] = min(low, own.min()), max(high, own.max())
        ranges = sorted(self._ranges.values())
        self._may_follow = len(ranges) < 2 or (len(ranges) == 2 and ranges[0][1] <= ranges[1][0])

    def finish(self, numberings: Sequence[Numbering]) -> None:
        is_prediction = self._ever_agrees and self._may_follow
        if self._positions and not is_prediction:
            name = self._theirs[0].name
            fix = f"If {name!r} is not the truth in the second, give it another name there."
            raise InputError(
                f"The files disagree on the truth, {self._ours[0].name!r}.",
                fix if self._is_joined else Fix("If the rows are in another order, join them with {id=}."),
                place=self._place(numberings),
            )


def _hash_labels(column: pa.Array) -> NDArray[np.float64]:
    """Floats that are equal for spellings of one label, and NaN where it is missing."""
    coded = column if pa.types.is_dictionary(column.type) else as_text(column).dictionary_encode()
    keys = [name_key(label) for label in coded.dictionary.to_pylist()]
    hashes = np.array([*(np.nan if key in NO_LABEL else hash(key) >> 12 for key in keys), np.nan])
    return np.asarray(hashes[np.where(nulls(coded), -1, values(coded.indices))])


def choose_checks(tables: Sequence[Table], layout: Layout, request: Request) -> list[Agreement]:
    """The checks for these tables, those first whose advice helps most."""
    copies = [copy for side in range(1, len(tables)) for copy in _truth_copies(tables, side, layout, request)]
    checks: list[Agreement] = (
        [] if layout.ids or request.get("id") is not None else [*_order_checks(tables, layout, copies)]
    )
    has_truth_file = layout.models[0].proba.table > 0
    for copy in copies:
        model = next(model.proba for model in layout.models if model.proba.table == copy.table)
        may_be_prediction = fields_of(model, "number") if (has_truth_file or layout.ids) and copy.width == 1 else []
        ours, theirs = (truth_fields(layout, pick) for pick in (layout.truth, copy))
        checks.append(SameTruth(ours, theirs, may_be_prediction, bool(layout.ids)))
    return checks


def _truth_copies(tables: Sequence[Table], side: int, layout: Layout, request: Request) -> Iterator[ColumnSet]:
    """The columns of a table that are named like the truth or, unless the user has named that, as a truth."""
    table, truth = tables[side], layout.truth
    if not truth.names:
        return
    picks = (*(pick for model in layout.models for pick in (model.proba, model.predicted)), *layout.ids)
    free = {name for name in table.sample if _is_in_all_parts(table, name)}
    free -= {name for pick in picks if pick and pick.table == side for name in pick.names}
    found = [tuple(table.find(truth.names))] if all(_is_in_all_parts(table, name) for name in truth.names) else []
    if truth.width == 1 and not found and not request.get("truth"):
        found = [(name,) for name in free if suggests_truth(name)]
    ours = tables[0].sample[truth.names[0]]
    for names in (names for names in sorted(found) if free.issuperset(names)):
        theirs = table.sample[names[0]]
        # Labels in other words, or a placeholder such as -1, contradict nothing.
        if (
            theirs.shape
            or (ours.has_fractions and theirs.is_numeric)
            or not _label_keys(theirs.labels).isdisjoint(_label_keys(ours.labels))
        ):
            yield replace(truth, table=side, names=names)


def _label_keys(labels: Sequence[str]) -> set[str]:
    keys = set(map(name_key, labels))
    return keys | {"0", "1"} if keys <= {"0", "1"} and keys else keys


def _order_checks(tables: Sequence[Table], layout: Layout, copies: Sequence[ColumnSet]) -> Iterator[SameOrder]:
    """One for each column that two tables share. Probabilities count only if no truth vouches for the order."""
    predictions = {name for model in layout.models for name in model.proba.names}
    skipped = {*layout.truth.names, *predictions}
    if len(copies) < len(tables) - 1:
        skipped -= {model.proba.names[0] for model in layout.models}
    names = [name for name in dict.fromkeys(n for t in tables for n in t.sample) if name not in skipped]
    names.sort(key=lambda name: (not is_named_as_id(name), name in predictions))
    pairs: list[tuple[Field, Field]] = []
    for name in names:
        sides = [side for side, table in enumerate(tables) if _is_in_all_parts(table, name)]
        columns = [tables[side].sample[tables[side].find([name])[0]] for side in sides]
        is_numbers = all(column.has_fractions for column in columns) and not is_named_as_id(name)
        is_telling = all(column.texts and not column.list_width for column in columns)
        if is_named_as_id(name) and all(len(column.labels) == 1 for column in columns):
            is_telling = len({column.labels[0] for column in columns}) == 1  # Otherwise it names the model or the run.
        if is_telling and (is_numbers or is_named_as_id(name) or not _MODEL_OUTPUT.search(name)):
            kind: Kind = "number" if is_numbers else "stored"
            pairs += itertools.pairwise(Field(side, c.name, kind) for side, c in zip(sides, columns, strict=True))
    ids = [(side, [*filter(is_named_as_id, table.sample)]) for side, table in enumerate(tables)]
    lone_ids = [
        Field(side, own[0], "stored") for side, own in ids if len(own) == 1 and _is_in_all_parts(tables[side], own[0])
    ]
    pairs += (pair for pair in itertools.pairwise(lone_ids) if folded(pair[0].name) != folded(pair[1].name))
    indexed = [side for side, table in enumerate(tables) if all(part.index is not None for part in table.parts)]
    pairs += itertools.pairwise(Field(side, INDEX, "stored") for side in indexed)
    return (SameOrder(*pair, _identifies(tables, *pair)) for pair in dict.fromkeys(pairs))


def _identifies(tables: Sequence[Table], ours: Field, theirs: Field) -> bool:
    """Whether a shared column is named as an id, or differs in each of the first rows, as a file name does."""
    if ours.name == INDEX or ours.is_number:
        return False
    if is_named_as_id(ours.name) and folded(ours.name) == folded(theirs.name):
        return True
    first, second = (tables[field.table].sample[field.name] for field in (ours, theirs))
    if any(len(column.labels) < len(column.texts) for column in (first, second)):
        return False
    # Keys with nothing in common, such as each run's timestamps, say nothing about the rows' order.
    is_shuffled = len(first.texts) >= FEWEST_ROWS and not first.is_numeric
    return 2 * len({*first.labels} & {*second.labels}) >= len(first.labels) or (
        is_shuffled and not {*first.labels}.isdisjoint(second.labels)
    )


def _is_in_all_parts(table: Table, name: str) -> bool:
    return all(len(part.names.positions(name)) == 1 for part in table.parts)
