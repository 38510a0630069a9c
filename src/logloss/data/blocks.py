"""Arrays that are converted a block of rows at a time, so that no input is ever copied whole."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from logloss.backends import devices

Array: TypeAlias = NDArray[Any]

BLOCK_CELLS = 2**16  # half a megabyte of float64, which stays in cache from one step to the next


class Blocks:
    """Stands for an array. Slicing its rows makes that part.

    `stored` gives rows as they lie, if back ends can read them so: on their own device, or as 16-bit floats.
    """

    def __init__(
        self,
        shape: Sequence[int],
        dtype: Any,
        fetch: Callable[[slice], Array],
        stored: Callable[[slice], Any] | None = None,
    ) -> None:
        self.shape, self.ndim, self.dtype, self._fetch = tuple(shape), len(shape), np.dtype(dtype), fetch
        self.stored = stored

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Array:
        return self._fetch(slice(*rows.indices(len(self))[:2]))


Rows: TypeAlias = Array | Blocks


def in_place(rows: Rows, block: slice) -> Any:
    """Some rows for a back end, which are converted only if it could not read them otherwise."""
    if isinstance(rows, np.ndarray) or rows.stored is None:
        return rows[block]
    return rows.stored(slice(*block.indices(len(rows))[:2]))


def is_converted(rows: Rows | None) -> bool:
    """Whether `in_place` makes a copy."""
    return isinstance(rows, Blocks) and rows.stored is None


def is_on_device(rows: Rows | None) -> bool:
    return isinstance(rows, Blocks) and rows.stored is not None and devices.is_foreign(rows.stored(slice(0, 1)))


def converted(rows: Rows, convert: Callable[..., Array], *others: Rows) -> Rows:
    """`convert(rows, *others)`, for a conversion that treats each row on its own."""

    def fetch(block: slice) -> Array:
        return convert(rows[block], *(other[block] for other in others))

    if math.prod(rows.shape) <= BLOCK_CELLS:
        return fetch(slice(None))
    first = fetch(slice(0, 1))
    return Blocks((len(rows), *first.shape[1:]), first.dtype, fetch)


def repeated(rows: Rows, times: int) -> Rows:
    """Each row so many times over, one after another."""

    def fetch(block: slice) -> Array:
        first, last = block.start // times, -(-block.stop // times)
        bounds = (np.arange(first, last + 1) * times).clip(block.start, block.stop)
        return rows[first:last].repeat(np.diff(bounds), axis=0)

    return converted(Blocks((len(rows) * times, *rows.shape[1:]), rows.dtype, fetch), np.asarray)


def slices(count: int, width: int = 1, cells: int = BLOCK_CELLS, run: int | None = None) -> list[slice]:
    """Blocks of rows. Given the rows in a run, no block has rows of two runs."""
    if run is not None:
        within = slices(run, width, cells)
        return [slice(start + own.start, start + own.stop) for start in range(0, count, run) for own in within]
    size = 1 << max(1, cells // max(1, width)).bit_length() - 1  # a power of two, so that smaller blocks nest in larger
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def each_block(rows: Rows) -> Iterator[Array]:
    for block in slices(len(rows), math.prod(rows.shape[1:])):
        yield rows[block]


def first_row(rows: Rows, test: Callable[..., Array], *others: Rows) -> int | None:
    """The first row of a column that passes the test, which is given a block of it and of the others."""
    for block in slices(len(rows)):
        if (passed := test(rows[block], *(other[block] for other in others))).any():
            return int(block.start + passed.argmax())
    return None


def take(rows: Rows, wanted: slice | Array) -> Array:
    """A slice of the rows, or a copy of those at some positions. Blocks that hold none of them are never made."""
    if isinstance(rows, np.ndarray) and not isinstance(wanted, slice) and rows.flags.c_contiguous:
        return rows.take(wanted, axis=0)  # For short rows this is several times quicker than indexing.
    if isinstance(rows, np.ndarray) or isinstance(wanted, slice):
        return rows[wanted]  # type: ignore[index]
    return _gather(rows, wanted, None)


def take_cells(rows: Rows, wanted: Array, columns: Array) -> Array:
    """From each of the rows at these positions, the cells that a row of `columns` names."""
    return devices.take(rows, wanted, columns) if isinstance(rows, np.ndarray) else _gather(rows, wanted, columns)


def _gather(rows: Blocks, wanted: Array, columns: Array | None) -> Array:
    taken = np.empty((len(wanted), *rows.shape[1:]) if columns is None else columns.shape, rows.dtype)
    blocks = slices(len(rows), math.prod(rows.shape[1:]), devices.BLOCK_CELLS if is_on_device(rows) else BLOCK_CELLS)
    owners = wanted // blocks[0].stop
    order = np.argsort(owners, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1) if len(wanted) else ():
        block = blocks[owners[places[0]]]
        own = None if columns is None else columns[places]
        taken[places] = devices.take(in_place(rows, block), wanted[places] - block.start, own)
    return taken


def has_fraction(rows: Rows, ignore: float | None) -> bool:
    if rows.dtype.kind != "f":
        return False
    blocks = itertools.chain([rows[:1]], each_block(rows))  # Soft truth usually shows in its first row.
    return any(((np.floor(block) < block) & (block != ignore)).any() for block in blocks)


def side_by_side(columns: Sequence[Rows]) -> Rows:
    """A matrix of these columns, each of which keeps its items together."""
    dtype = np.result_type(*{column.dtype for column in columns})
    stacked = Blocks(
        (len(columns[0]), len(columns)), dtype, lambda block: np.array([column[block] for column in columns], dtype).T
    )
    return converted(stacked, np.asarray)


def flattened(rows: Rows) -> Rows:
    """The items of a matrix, row after row."""
    if rows.ndim == 1:
        return rows
    width = rows.shape[1]
    if isinstance(rows, np.ndarray) and (width == 1 or rows.flags.c_contiguous):
        return rows.reshape(-1)

    def items(fetch: Callable[[slice], Any], block: slice) -> Any:
        first, skipped = divmod(block.start, width)
        matrix = fetch(slice(first, -(-block.stop // width)))
        return devices.namespace(matrix).reshape(matrix, (-1,))[skipped : skipped + block.stop - block.start]

    stored = None if isinstance(rows, np.ndarray) or rows.stored is None else functools.partial(items, rows.stored)
    return Blocks((len(rows) * width,), rows.dtype, functools.partial(items, rows.__getitem__), stored)
