"""Arrays that are converted a block of rows at a time, so that no input is ever copied whole."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

BLOCK_CELLS = 2**16  # half a megabyte of float64, which stays in cache from one step to the next


class Blocks:
    """Stands for an array. Slicing its rows makes that part."""

    def __init__(self, shape: Sequence[int], dtype: Any, fetch: Callable[[slice], Array]) -> None:
        self.shape, self.ndim, self.dtype, self._fetch = tuple(shape), len(shape), np.dtype(dtype), fetch

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Array:
        return self._fetch(slice(*rows.indices(len(self))[:2]))


Rows: TypeAlias = Array | Blocks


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
        first = block.start // times
        own: Array = rows[first : -(-block.stop // times)][np.arange(block.start, block.stop) // times - first]
        return own

    return converted(Blocks((len(rows) * times, *rows.shape[1:]), rows.dtype, fetch), np.asarray)


def slices(count: int, width: int = 1, cells: int = BLOCK_CELLS) -> list[slice]:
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
    if isinstance(rows, np.ndarray) or isinstance(wanted, slice):
        return rows[wanted]  # type: ignore[index]
    taken = np.empty((len(wanted), *rows.shape[1:]), rows.dtype)
    blocks = slices(len(rows), math.prod(rows.shape[1:]))
    owners = wanted // blocks[0].stop
    order = np.argsort(owners, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1) if len(wanted) else ():
        block = blocks[owners[places[0]]]
        taken[places] = rows[block][wanted[places] - block.start]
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

    def fetch(block: slice) -> Array:
        first, skipped = divmod(block.start, width)
        return rows[first : -(-block.stop // width)].reshape(-1)[skipped:][: block.stop - block.start]

    return Blocks((len(rows) * width,), rows.dtype, fetch)


def from_tensor(tensor: Any, to_host: Callable[[Any], Array]) -> Rows:
    """Any array that slices as NumPy's do, with all axes but the last made one, as when (batch, sequence) are rows."""
    *leading, width = tensor.shape
    if len(leading) < 2:
        if math.prod(tensor.shape) <= BLOCK_CELLS:
            return to_host(tensor)
        return Blocks(tensor.shape, to_host(tensor[:0]).dtype, lambda block: to_host(tensor[block]))

    def fetch(block: slice) -> Array:
        length = leading[-1]
        pieces = []
        for start in range(block.start - block.start % length, block.stop, length):
            sequence = tensor[np.unravel_index(start // length, leading[:-1])]
            pieces.append(to_host(sequence[max(block.start - start, 0) : block.stop - start]))
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    return (
        Blocks((math.prod(leading), width), to_host(tensor[:0]).dtype, fetch)
        if math.prod(leading)
        else np.empty((0, width))
    )
