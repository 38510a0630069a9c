"""Arrays with any number of axes as rows, read where they lie."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from logloss.backends import devices
from logloss.data.blocks import BLOCK_CELLS, Array, Blocks, Rows, flattened

_LEAST_RUN_CELLS = 2**14  # Shorter runs are quicker to copy together than to score one by one.


class TensorRows(Blocks):
    """The rows of a large array, of which all axes but the last are made one.

    Attributes:
        run: If blocks should not straddle sequences or images, because that takes a copy, the rows in each of those.
    """

    def __init__(self, array: Any, to_host: Callable[[Any], Array], readable: bool) -> None:
        self.array, self.to_host, self.readable = array, to_host, readable
        self._runs = runs = _with_fewest_axes(array)
        is_cut = runs.ndim > 2 and not devices.is_foreign(runs)
        is_short = is_cut and math.prod(runs.shape[-2:]) < _LEAST_RUN_CELLS
        self.run: int | None = runs.shape[-2] if is_cut and not is_short else None
        dtype = to_host(next(_pieces(runs, 0, 0))).dtype
        super().__init__(
            _as_rows(array.shape), dtype, self._on_host, self._in_place if readable and not is_short else None
        )

    def _on_host(self, block: slice) -> Array:
        return np.asarray(_joined(list(map(self.to_host, _pieces(self._runs, block.start, block.stop)))))

    def _in_place(self, block: slice) -> Any:
        return _joined(list(_pieces(self._runs, block.start, block.stop)))


def from_tensor(array: Any, to_host: Callable[[Any], Array], readable: bool = False) -> Rows:
    """Any array that slices as NumPy's do, with all axes but the last made one, as when (batch, sequence) are rows.

    `readable` says that back ends can read its slices as they are. A small one is quicker to convert whole.
    """
    if math.prod(array.shape) <= BLOCK_CELLS:
        return to_host(array).reshape(_as_rows(array.shape))
    return TensorRows(array, to_host, readable)


def with_axis_last(rows: Rows, shape: tuple[int, ...], axis: int) -> Rows:
    """The rows of an array of this shape, once one of its axes has been moved to the end."""
    if axis == len(shape) - 1:
        return rows
    if isinstance(rows, TensorRows) and hasattr(rows.array, "device"):
        return from_tensor(devices.namespace(rows.array).moveaxis(rows.array, axis, -1), rows.to_host, rows.readable)
    return from_tensor(np.moveaxis(rows[:].reshape(shape), axis, -1), np.asarray, readable=True)


def broadcast(rows: Rows, shape: tuple[int, ...], wanted: tuple[int, ...]) -> Rows:
    """The items of an array of this shape, one after another, once it has been broadcast to the wanted one."""
    return flattened(from_tensor(np.broadcast_to(rows[:].reshape(shape), wanted), np.asarray))


def _as_rows(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (math.prod(shape[:-1]), shape[-1]) if len(shape) > 2 else tuple(shape)


def _with_fewest_axes(array: Any) -> Any:
    """A view in which neighbouring axes of rows are one wherever their strides allow, as an image's two are."""
    strides = array.stride() if hasattr(array, "stride") else getattr(array, "strides", None)
    if array.ndim <= 2 or strides is None:
        return array
    sizes, outer_stride = [1], None
    for size, stride in zip(array.shape[:-1], strides, strict=False):
        if size > 1:
            sizes += [size * sizes.pop() if outer_stride in (None, size * stride) else size]
            outer_stride = stride
    return array.reshape((*sizes, array.shape[-1]))


def _pieces(array: Any, start: int, stop: int) -> Iterator[Any]:
    """Matrices that hold these rows and no others. Rows within one run are a single view."""
    if array.ndim <= 2:
        yield array[start:stop, ...]
        return
    length = math.prod(array.shape[1:-1])
    (first, head), (last, tail) = divmod(start, length), divmod(stop - 1, length)
    if start >= stop:
        yield from _pieces(array[0, ...], 0, 0)
    elif first == last:
        yield from _pieces(array[first, ...], head, tail + 1)
    elif (head, tail + 1) == (0, length):
        yield _as_matrix(array[first : last + 1, ...])
    else:
        for bounds in itertools.pairwise([start, (first + 1) * length, last * length, stop]):
            yield from _pieces(array, *bounds)


def _as_matrix(array: Any) -> Any:
    """A copy keeps each class's values together if they lay so, as that is quicker both to make and to score."""
    if type(array) is np.ndarray and abs(array.strides[-1]) > abs(array.strides[-2]) > 0:
        return np.moveaxis(array, -1, 0).reshape(array.shape[-1], -1).T
    return devices.namespace(array).reshape(array, (-1, array.shape[-1]))


def _joined(pieces: list[Any]) -> Any:
    return pieces[0] if len(pieces) == 1 else devices.namespace(pieces[0]).concat(pieces)
