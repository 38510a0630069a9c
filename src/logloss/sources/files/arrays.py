"""Make Arrow arrays and search them. PyArrow's own `array` and `scalar` import pandas, which outlasts most files."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from logloss.data.buffers import nulls, values

Mask = NDArray[np.bool_]


def from_numpy(numbers: NDArray[Any], is_null: Mask | None = None) -> pa.Array:
    validity = None if is_null is None or not is_null.any() else _bits(~is_null)
    data = _bits(numbers) if numbers.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [validity, data])


def from_texts(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    validity = _bits(np.array([text is not None for text in texts], np.bool_))
    return pa.Array.from_buffers(
        pa.string(), len(texts), [validity, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    )


def _bits(mask: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def to_mask(flags: pa.Array) -> Mask:
    """A null counts as false."""
    return np.asarray(values(flags.cast(pa.uint8())).view(np.bool_) & ~nulls(flags))


def matches(texts: pa.Array, pattern: str) -> Mask:
    """Where the whole text fits the pattern, in any letter case."""
    return to_mask(pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True))


def is_among(texts: pa.Array, words: Sequence[str]) -> Mask:
    """Where the text is one of these lower-case words, in any letter case."""
    return to_mask(pc.is_in(pc.utf8_lower(texts), value_set=from_texts(words)))


def with_nulls(array: pa.Array, is_null: Mask) -> pa.Array:
    return array.take(from_numpy(np.arange(len(array)), is_null)) if is_null.any() else array


def rewritten(texts: pa.Array, where: Mask, rewrite: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """The texts with `rewrite` applied to some, so that the others do not pay for it."""
    if not where.any():
        return texts
    chosen = from_numpy(where)
    return pc.replace_with_mask(texts, chosen, rewrite(texts.filter(chosen)))
