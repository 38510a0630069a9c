"""Read NumPy arrays and lists."""

import sys
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from logloss.backends.halves import BFLOAT16, widen
from logloss.core.errors import InputError
from logloss.data.blocks import Array, Rows, converted
from logloss.data.codes import Coded, as_objects, encode, encode_objects
from logloss.data.tensors import from_tensor

NATIVE = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))


class Data(NamedTuple):
    """The contents of one container, whatever library it is from.

    Attributes:
        rows: Numbers, with NaN where missing, or else codes. Three or more axes come as two.
        shape: The shape as given.
        names: The names of the columns.
        row_index: A pandas index.
        epsilon: That of the float type as given, if `rows` has another.
    """

    rows: Rows | Coded
    shape: tuple[int, ...]
    names: tuple[Hashable, ...] | None = None
    row_index: Any = None
    epsilon: float | None = None

    def numbers(self, what: str) -> Rows:
        """The contents as numbers. Text that spells a number counts, as it does in scikit-learn."""
        if not isinstance(self.rows, Coded):
            return self.rows
        codes, levels = self.rows.codes, as_objects(self.rows.levels)
        numbers, unreadable = np.full(len(levels), np.nan), []
        for code, level in enumerate(levels):
            try:
                numbers[code] = np.nan if level is None else float(level)
            except (TypeError, ValueError):
                unreadable.append(code)
        if len(places := np.argwhere(np.isin(codes[:], unreadable))):
            raise InputError(f"{what} is {levels[codes[:][*places[0]]]!r:.60}, not a number.", row=int(places[0][0]))
        return converted(codes, numbers.take)


def native(block: Array) -> Array:
    """Numbers in a type that the kernels read, with NaN where masked."""
    if type(block) is not np.ndarray:
        return np.where(np.ma.getmaskarray(block), np.nan, native(np.asarray(block)))
    if block.dtype in NATIVE or (block := widen(block)).dtype in NATIVE:
        return block
    wide: Array = block.astype(np.float64 if block.dtype.kind == "f" else np.int64)
    return wide


def epsilon_of(dtype: Any) -> float:
    """The gap after 1 in a float type. Other types count as float64, as they do in scikit-learn."""
    if dtype.kind in "biu" or dtype.itemsize >= 8:
        return 2.0**-52
    if dtype == BFLOAT16:
        return 2.0**-7
    finfo = np.finfo if issubclass(dtype.type, np.floating) else sys.modules["ml_dtypes"].finfo
    return float(finfo(dtype).eps)


def read_numpy(array: Array, keys: bool = False) -> Data:
    """With `keys`, integers that have gaps are encoded rather than made floats, which would merge long ids."""
    masked = type(array) is not np.ndarray and np.ma.is_masked(array)
    if not masked:
        array = np.asarray(array)
    if array.dtype in NATIVE and not masked and 0 < array.ndim < 3:
        return Data(array, array.shape)
    if array.ndim == 0 or array.dtype.kind == "c" or (array.dtype.names and array.dtype != BFLOAT16):
        raise InputError(f"Expected real numbers or labels, one item for each row, not {array.tolist()!r:.60}.")
    if array.dtype.kind in "OSUTMm" or (masked and keys):
        labels = np.where(np.ma.getmaskarray(array), None, np.asarray(array, object)) if masked else array  # type: ignore[call-overload]
        return _read_labels(labels, keys)
    if array.dtype in NATIVE and not masked and array.flags.c_contiguous and array.size:
        return Data(array.reshape(-1, array.shape[-1]), array.shape)
    if array.dtype.type.__name__ == "bfloat16" and not masked:
        array = array.view(BFLOAT16)
    rows = from_tensor(array, native, readable=not masked and array.dtype in (BFLOAT16, np.float16, *NATIVE))
    return Data(rows, array.shape, epsilon=epsilon_of(array.dtype))


def _read_labels(array: Array, keys: bool) -> Data:
    flat = array.ravel()
    if array.ndim == 1 and array.size and not keys and isinstance(flat[0], list | np.ndarray):  # a column of lists
        return read_sequence(flat.tolist(), keys)
    only_numbers = array.dtype == object and array.size and not isinstance(flat[0], str)
    if only_numbers and not keys and set(map(type, flat)) <= {bool, int, float}:
        numbers = np.array(flat.tolist())
        if numbers.dtype != object:
            return read_numpy(numbers.reshape(array.shape))
    coded = encode(flat)
    if array.ndim > 1 and array.size:
        coded = coded._replace(codes=coded.codes[:].reshape(-1, array.shape[-1]))
    return Data(coded, array.shape)


def read_sequence(items: Any, keys: bool) -> Data:
    if len(items) and (isinstance(items[0], str | None) or (keys and isinstance(items[0], tuple))):
        return Data(encode_objects(items), (len(items),))
    try:
        array = np.asarray(items)
    except ValueError:
        row = next((row for row, item in enumerate(items) if np.size(item) != np.size(items[0])), None)
        raise InputError("The number of values differs from the first row's.", row=row) from None
    # NumPy makes text of numbers that stand beside text, and floats of long ids that stand beside NaN.
    changed = array.dtype.kind in "SU" or (keys and array.dtype.kind == "f")
    return read_numpy(np.array(items, object) if changed else array, keys)
