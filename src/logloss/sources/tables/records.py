"""Cells that list each class with its score, in any order, as Hugging Face's pipelines and BigQuery ML give them."""

import ast
import contextlib
import json
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logloss.data.buffers import nulls, values
from logloss.sources.files.arrays import Mask, from_numpy, from_texts, is_among
from logloss.sources.files.numbers import NO_NUMBER, trimmed
from logloss.sources.tables.lists import MISSING, flatten, item_type
from logloss.sources.tables.texts import as_keys, as_text

EVERY_SCORE = "Log loss needs every class's probability. Ask a Hugging Face pipeline for all, with top_k=None."

_SCORE_WORDS = ("score", "prob", "proba", "probability", "confidence")


def _field_names(names: Collection[str]) -> tuple[str, str] | None:
    """The label's and the score's, if a record has just those two."""
    scores = [name for name in names if str(name).lower() in _SCORE_WORDS]
    return (
        (next(name for name in names if name != scores[0]), scores[0]) if (len(names), len(scores)) == (2, 1) else None
    )


def score_type(kind: pa.DataType) -> pa.DataType | None:
    """The type of the scores in a stored list of records, or None if this is no such type."""
    item = item_type(kind)
    names = _field_names(item.names) if item is not None and pa.types.is_struct(item) else None
    return item.field(names[1]).type if item is not None and names else None


def _parsed(text: str) -> list[tuple[str, Any]] | None:
    """The labels and scores in JSON, or in Python's spelling as pandas saves it. None if it is anything else."""
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, KeyError, IndexError, RecursionError):
            records = parse(text)
            records = records[0] if len(records) == 1 and isinstance(records[0], list) else records
            if isinstance(records[0], dict) and (names := _field_names(records[0])):
                return [(str(record[names[0]]), record[names[1]]) for record in records]
            return None
    return None


def labels_in_records(text: str) -> tuple[str, ...] | None:
    """The classes that a cell has scores for, sorted, if it is a list of records."""
    pairs = _parsed(text) if text.startswith("[") and "{" in text[:20] else None
    return None if pairs is None else tuple(sorted(set(as_keys(from_texts([label for label, _ in pairs])).to_pylist())))


def flatten_records(column: pa.Array, labels: Sequence[str], na: tuple[str, ...]) -> tuple[pa.Array, Any]:
    """As `flatten`, with each list's scores in the order of `labels`. One with any other labels has the length 0."""
    names, scores, lengths = _stored(column) if score_type(column.type) else _written(column, na)
    coded = as_text(names).dictionary_encode(null_encoding="encode")
    known = pc.index_in(as_keys(coded.dictionary), value_set=from_texts(labels))
    classes = np.where(nulls(known), -1, values(known))[values(coded.indices)]
    rows = np.repeat(np.arange(len(column)), np.maximum(lengths, 0))
    places = np.full((len(column), len(labels)), -1)
    places[rows[classes >= 0], classes[classes >= 0]] = np.flatnonzero(classes >= 0)
    is_whole: Mask = (lengths == len(labels)) & (places >= 0).all(axis=1)
    return scores.take(from_numpy(places[is_whole].ravel())), np.where(is_whole | (lengths == MISSING), lengths, 0)


def _stored(column: pa.Array) -> tuple[pa.Array, pa.Array, Any]:
    records, lengths = flatten(column)
    fields = dict(zip(records.type.names, records.flatten(), strict=True))
    labels, scores = (fields[name] for name in _field_names(fields) or ())
    return labels, scores, lengths


def _written(column: pa.Array, na: tuple[str, ...]) -> tuple[pa.Array, pa.Array, Any]:
    texts = trimmed(as_text(column))
    is_missing = nulls(texts) | is_among(texts, NO_NUMBER + na)
    cells = [(_parsed(text) if text else None) or [] for text in texts.to_pylist()]
    names, scores = [name for cell in cells for name, _ in cell], [score for cell in cells for _, score in cell]
    if set(map(type, scores)) <= {float}:
        numbers = from_numpy(np.array(scores, np.float64))
    else:
        numbers = from_texts([None if score is None else str(score) for score in scores])
    return from_texts(names), numbers, np.where(is_missing, MISSING, np.fromiter(map(len, cells), np.int64, len(cells)))
