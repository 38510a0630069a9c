"""Columns in which a list holds the log-probabilities of one text's tokens. Each token becomes a row."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from logloss.core.errors import Fix, InputError
from logloss.core.options import Options, PerRow
from logloss.core.tolerances import RANGE_SLACK
from logloss.data.arguments import read_batch
from logloss.data.batch import Batch
from logloss.data.blocks import Array, converted
from logloss.data.buffers import nulls, values
from logloss.data.keys import numbered_clusters
from logloss.data.lengths import Lengths
from logloss.sources.files.arrays import from_numpy, is_among
from logloss.sources.files.numbers import parse_numbers
from logloss.sources.tables.cells import FLOAT, decoded, is_numeric
from logloss.sources.tables.lists import MISSING, flatten
from logloss.sources.tables.texts import as_text

_NULLS = ("null", "none")  # NaN is not among them: it is what a model gives when it fails.


def read_tokens(column: pa.Array, na: tuple[str, ...]) -> pa.Array:
    """Lists of floats, in which a token that is not scored is null, and anything that is no number is NaN."""
    items, sizes = flatten(decoded(column), na)
    is_null = nulls(items)
    if pa.types.is_nested(items.type):
        numbers = np.full(len(items), np.nan)
    elif is_numeric(items.type) or pa.types.is_null(items.type):
        numbers = values(items.cast(FLOAT, safe=False))
    else:
        parsed = parse_numbers(texts := as_text(items), lambda: ".")
        numbers, is_null = np.where(nulls(parsed), np.nan, values(parsed)), is_null | is_among(texts, _NULLS)
    offsets = from_numpy(np.append(0, np.cumsum(np.maximum(sizes, 0))))
    return pa.LargeListArray.from_arrays(offsets, from_numpy(numbers, is_null), mask=from_numpy(sizes == MISSING))


class Texts(NamedTuple):
    """One model's lists, end to end. `text` has the row that each token came from."""

    log_proba: Array
    is_scored: Array
    text: Array

    @classmethod
    def of(cls, column: Any) -> "Texts":
        """A column of plain numbers has one token in each row."""
        if isinstance(column, np.ndarray):
            return cls(column, np.ones(len(column), np.bool_), np.arange(len(column)))
        items, sizes = flatten(column)
        return cls(values(items), ~nulls(items), np.repeat(np.arange(len(sizes)), np.maximum(sizes, 0)))

    def scored(self, is_kept: Array) -> "Texts":
        """Only the tokens that are scored, of the texts that are kept."""
        return Texts(*(part[self.is_scored & is_kept[self.text]] for part in self))

    def totals(self, texts: int) -> "Texts":
        """Each text as one token. A value above 0 stands for its whole text, so that scoring still refuses it."""
        sums = np.bincount(self.text, np.minimum(self.log_proba, 0.0), texts)
        is_positive = self.log_proba > RANGE_SLACK
        sums[self.text[is_positive]] = self.log_proba[is_positive]
        present = np.flatnonzero(np.bincount(self.text))
        return Texts(sums[present], np.ones(len(present), np.bool_), present)


def unreadable_texts(column: pa.Array) -> Array:
    log_proba, is_scored, text = Texts.of(column)
    return np.bincount(text[np.isnan(log_proba) & is_scored], minlength=len(column)) > 0


def token_batch(columns: Sequence[Any], options: Options, given: PerRow, by: Any, cluster: Any) -> tuple[Batch, Array]:
    """The tokens that count as a batch, and the text of each. Whatever a table has for a text applies to its tokens.

    Given lengths, several models are compared on their texts' totals, and so need not have the same tokens.
    """
    count = len(columns[0])
    texts = read_batch(None, [np.zeros(count)], options, given, by, cluster)
    assert texts is not None
    is_kept = texts.truth.numbers("The truth")[:] != texts.filler
    lists = list(map(Texts.of, columns))
    models = [own.scored(is_kept) for own in lists]
    if len(models) > 1 and texts.lengths is not None:
        if options.get("eps"):
            raise InputError("Whole texts are compared, so no token can be clipped.", Fix("Leave out {eps=}."))
        models = [model.totals(count) for model in models]
    text = models[0].text
    for model, own in enumerate(models):
        if not np.array_equal(own.text, text):
            raise _unequal_tokens(np.bincount(text, minlength=count), np.bincount(own.text, minlength=count), model)
    if texts.lengths is None:
        _check_nulls(lists, is_kept)
    tokens = read_batch(None, [model.log_proba for model in models], options, {})
    if tokens is None:  # A batch needs a row, even one that does not count.
        tokens, text = read_batch(None, [np.zeros(1)] * len(models), options, {"mask": False}), np.zeros(1, np.intp)
    assert tokens is not None
    batch = _with_fields_of(texts, tokens, text)
    if cluster is None:
        batch.cluster = numbered_clusters(text, count)
    return batch, text


def _with_fields_of(texts: Batch, tokens: Batch, text: Array) -> Batch:
    batch = texts.map_rows(
        lambda rows: converted(text, rows[:].take),
        **{name: getattr(tokens, name) for name in ("truth", "models", "shape", "filler")},
        copies=texts.counts,
    )
    if batch.lengths is not None:
        sizes = batch.lengths.sizes[:]
        batch.lengths = Lengths(np.where(sizes > 0, sizes / np.bincount(text)[text], sizes))
    return batch


def _check_nulls(models: Sequence[Texts], is_kept: Array) -> None:
    """Lists of one length are of the same tokens, so they cannot be paired once each has lost others."""
    with_nulls = [(model, own) for model, own in enumerate(models) if not own.is_scored.all()]
    for (_, first), (model, other) in itertools.combinations(with_nulls, 2):
        sizes = [np.bincount(own.text, minlength=len(is_kept)) for own in (first, other)]
        is_alike = is_kept & (sizes[0] == sizes[1])
        ours, theirs = is_alike[first.text], is_alike[other.text]
        if (differs := first.is_scored[ours] != other.is_scored[theirs]).any():
            fix = Fix("Leave the same tokens out for every model, or compare whole texts with {length=}.")
            row = int(first.text[ours][differs.argmax()])
            raise InputError("The models have nulls for different tokens of this text.", fix, row, model=model)


def _unequal_tokens(first: Array, other: Array, model: int) -> InputError:
    row = int(np.argmax(first != other))
    if not first[row] or not other[row]:
        problem = "One model has scored tokens of this text, and another has none."
        return InputError(problem, Fix("Leave such texts out with {mask=} or {where=}."), row, model=model)
    return InputError(
        f"This text has {other[row]:,} scored tokens, but {first[row]:,} for the first model.",
        Fix(
            "To compare two tokenizers, name a column with each text's size in bytes with {length=}. "
            "If the texts are in another order, join them with {id=}."
        ),
        row,
        model=model,
    )


@np.errstate(invalid="ignore")
def mean_of_texts(losses: Array, text: Array, texts: int) -> Array:
    """NaN for a text with no token that counts."""
    means: Array = np.bincount(text, losses, texts) / np.bincount(text, minlength=texts)
    return means
