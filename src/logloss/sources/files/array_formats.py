"""NumPy's .npy and .npz, and safetensors. Each array is a column, whose rows lie along its first axis."""

import contextlib
import functools
import json
import math
import re
import shutil
import tokenize
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from logloss.backends.halves import BFLOAT16, widen
from logloss.core.errors import InputError
from logloss.data.arrays import epsilon_of
from logloss.sources.files.arrays import from_numpy, from_texts
from logloss.sources.files.database import Database
from logloss.sources.files.file import File
from logloss.sources.files.part import Hints, Part, StoredRows
from logloss.sources.files.unread import NEVER_UNPICKLED

SAMPLE_ITEMS = 256  # A sample has only so many numbers of each cell, which may hold a whole vocabulary's logits.
_BATCH_BYTES = 32 << 20
_LONGEST_HEADER = 100_000_000  # This is the limit of safetensors' own library.
_SAFETENSORS_TYPES = {"BOOL": np.dtype("?"), "BF16": BFLOAT16} | {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}") for kind in "uif" for size in (1, 2, 4, 8)[kind == "f" :]
}


@dataclass(frozen=True)
class Stored:
    """Where an array lies, and how. Its type is None if NumPy has none for it.

    `blocks` gives its rows, so many at a time.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any] | None
    blocks: Callable[[int], Iterator[NDArray[Any]]]

    @property
    def cell_bytes(self) -> int:
        return math.prod(self.shape[1:]) * (0 if self.dtype is None else self.dtype.itemsize)

    @property
    def is_list(self) -> bool:
        return math.prod(self.shape[1:]) != 1

    @property
    def is_readable(self) -> bool:
        if self.dtype is BFLOAT16:
            return self.cell_bytes > 0
        kinds = "biuf" if self.is_list else "biufUSM"
        return (
            self.dtype is not None
            and self.dtype.kind in kinds
            and self.cell_bytes > 0
            and (self.dtype.kind != "f" or self.dtype.itemsize <= 8)
        )

    def field(self, name: str) -> "Stored":
        assert self.dtype is not None
        kind = None if self.dtype.hasobject else self.dtype[name]
        shape = self.shape + (() if kind is None else kind.shape)
        return Stored(
            shape, None if kind is None else kind.base, lambda rows: (block[name] for block in self.blocks(rows))
        )


class ArrayFile(Part):
    """Arrays of different lengths may share a file, as long as those in use have one length."""

    def __init__(self, name: str, arrays: Mapping[str, Stored]) -> None:
        columns = {
            key: column
            for own, array in arrays.items()
            if array.shape  # A single number is no column.
            for key, column in (_fields(array) or {own: array}).items()
        }
        if not columns:
            raise InputError("The file holds no array with rows.", place=name)
        self._arrays = list(columns.values())
        super().__init__(name, columns, [_type_of(array) for array in self._arrays])
        self.shapes = {index: a.shape[1:] for index, a in enumerate(self._arrays) if a.is_readable and a.is_list}
        self.epsilons = {index: epsilon_of(a.dtype) for index, a in enumerate(self._arrays) if a.dtype is BFLOAT16}
        if not any(array.is_readable for array in self._arrays):
            self._check([0])

    def read(self, columns: Sequence[int], size: int, hints: Hints) -> Iterator[StoredRows]:
        self._check(columns)
        arrays, done = [self._arrays[column] for column in columns], 0
        size = max(1, min(size, _BATCH_BYTES // sum(array.cell_bytes for array in arrays)))
        for blocks in zip(*(array.blocks(size) for array in arrays), strict=True):
            done += len(blocks[0])
            yield StoredRows(list(map(_as_arrow, blocks)), done / arrays[0].shape[0])

    def head(self, columns: Sequence[int], size: int) -> Iterator[StoredRows]:
        """An array that cannot be read, or whose length no other has while some agree, is empty here."""
        lengths = Counter(array.shape[0] for array in self._arrays if array.is_readable)
        usual = [length for length, times in lengths.items() if times > 1 or max(lengths.values()) == 1]
        if not (size := min(size, max(usual))):
            return
        found = []
        for array in (self._arrays[column] for column in columns):
            pieces = []
            if array.is_readable and array.shape[0] in usual:
                block = next(array.blocks(max(1, min(size, _BATCH_BYTES // 8 // array.cell_bytes))), None)
                pieces = [] if block is None else [_as_arrow(_first_items(block))]
            kind = pieces[0].type if pieces else pa.null()
            found.append(pa.concat_arrays([*pieces, pa.nulls(size - sum(map(len, pieces)), kind)]))
        yield StoredRows(found, 0.0)

    def _check(self, columns: Sequence[int]) -> None:
        for column in columns:
            name, array = self.names[column], self._arrays[column]
            if array.dtype is None or array.dtype.hasobject:
                problem = f"{name!r} holds pickled objects, or numbers of a type that NumPy lacks."
                raise InputError(problem, f"{NEVER_UNPICKLED} Save it as plain numbers or text.", place=self.name)
            if not array.is_readable:
                problem = f"{name!r} holds {array.dtype} of shape {array.shape}, which is not read."
                raise InputError(problem, "Save it as real numbers, or as one label for each row.", place=self.name)
        if len({self._arrays[column].shape[0] for column in columns}) > 1:
            lengths = ", ".join(f"{self.names[c]!r} has {self._arrays[c].shape[0]:,}" for c in columns)
            raise InputError(f"The arrays differ in their numbers of rows: {lengths}.", place=self.name)

    def locate(self, row: int) -> str:
        return f"row {row}"


def _fields(array: Stored) -> dict[str, Stored]:
    names = None if array.dtype is None or array.dtype is BFLOAT16 else array.dtype.names
    return {name: array.field(name) for name in names or ()}


def _first_items(block: NDArray[Any]) -> NDArray[Any]:
    if math.prod(block.shape[1:]) <= SAMPLE_ITEMS:
        return block
    return np.array([cell.flat[:SAMPLE_ITEMS] for cell in block], block.dtype)


def _type_of(array: Stored) -> pa.DataType:
    return _as_arrow(np.empty((0, *array.shape[1:]), array.dtype)).type if array.is_readable else pa.null()


def _as_arrow(block: NDArray[Any]) -> pa.Array:
    """Numbers are not copied. A cell with several is a flat list."""
    items, width = (widen(block) if block.dtype == BFLOAT16 else block).reshape(-1), math.prod(block.shape[1:])
    if items.dtype.kind in "USM":
        texts = np.char.decode(items, errors="backslashreplace") if items.dtype.kind == "S" else items.astype(str)
        return from_texts(np.where(np.isnat(items), "", texts).tolist() if items.dtype.kind == "M" else texts.tolist())
    flat = from_numpy(np.require(items, items.dtype.newbyteorder("="), ["ALIGNED"]))
    return flat if width == 1 else pa.FixedSizeListArray.from_arrays(flat, width)


def open_arrays(file: File, database: Database) -> ArrayFile:
    if file.compression:
        raise InputError("Arrays are not read from a compressed file.", "Unpack it first.", place=file.name)
    magic = file.head(6)
    with _damage(file.name):
        if magic.startswith(b"PK"):
            return ArrayFile(file.name, _npz_arrays(file, database))
        file = file.on_disk()
        if magic != b"\x93NUMPY":
            return ArrayFile(file.name, _safetensors_arrays(file))
        # The parts of one array, such as logits-0.npy and logits-1.npy, must be one column.
        stem = PurePath(file.name).stem
        return ArrayFile(file.name, {re.sub(r"[\W_]*[0-9]+$", "", stem) or "array": _npy_array(file.path)})


@contextlib.contextmanager
def _damage(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (
        ValueError,
        TypeError,
        KeyError,
        EOFError,
        RuntimeError,
        tokenize.TokenError,
        SyntaxError,
        NotImplementedError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"The file is damaged or cut short: {error}.", place=name) from None


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    is_old = np.lib.format.read_magic(stream) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0)(stream)


def _check_size(shape: Sequence[int], dtype: np.dtype[Any], size: int) -> None:
    """More bytes may be further arrays that were saved into the same open file."""
    if not dtype.hasobject and size != (expected := math.prod(shape) * dtype.itemsize):
        raise ValueError(f"an array of {expected:,} bytes has {size:,}")


def _npy_array(path: Path) -> Stored:
    with path.open("rb") as stream:
        shape, is_fortran, dtype = _read_header(stream)
        _check_size(shape, dtype, path.stat().st_size - (offset := stream.tell()))
    return Stored(shape, dtype, functools.partial(_mapped, path, dtype, offset, shape, "F" if is_fortran else "C"))


def _mapped(
    path: Path, dtype: Any, offset: int, shape: tuple[int, ...], order: Literal["C", "F"], rows: int
) -> Iterator[NDArray[Any]]:
    """Each block has a map of its own, so that its pages leave memory with it."""
    for start in range(0, shape[0], rows):
        if order == "F":  # A block's rows then lie all over the file.
            yield np.asarray(np.memmap(path, dtype, "r", offset, shape, order)[start : start + rows])
        else:
            skipped = start * math.prod(shape[1:]) * np.dtype(dtype).itemsize
            yield np.asarray(np.memmap(path, dtype, "r", offset + skipped, (min(rows, shape[0] - start), *shape[1:])))


def _npz_arrays(file: File, database: Database) -> dict[str, Stored]:
    """Members are read through `zipfile`, which verifies their checksums."""

    @contextlib.contextmanager
    def opened(member: str) -> Iterator[IO[bytes]]:
        with (
            _damage(file.name),
            file.open(1 << 20) as raw,
            zipfile.ZipFile(raw) as archive,
            archive.open(member) as stream,
        ):
            yield stream

    @functools.cache
    def unpacked(member: str) -> Stored:
        with opened(member) as stream:
            with (path := database.scratch_file()).open("wb") as copy:
                shutil.copyfileobj(stream, copy)
            return _npy_array(path)

    def blocks(member: str, rows: int) -> Iterator[NDArray[Any]]:
        with opened(member) as stream:
            shape, is_fortran, dtype = _read_header(stream)
            if is_fortran:  # Each row is spread over the whole member.
                yield from unpacked(member).blocks(rows)
                return
            for _ in range(0, shape[0], rows):
                data = stream.read(rows * math.prod(shape[1:]) * dtype.itemsize)
                yield np.frombuffer(data, dtype).reshape(-1, *shape[1:])

    arrays = {}
    with file.open() as raw, zipfile.ZipFile(raw) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                shape, _, dtype = _read_header(stream)
                _check_size(shape, dtype, member.file_size - stream.tell())
            arrays[member.filename.removesuffix(".npy")] = Stored(
                shape, dtype, functools.partial(blocks, member.filename)
            )
    return arrays


def _safetensors_arrays(file: File) -> dict[str, Stored]:
    """The header is plain JSON. The format's library is no help here: it copies, and gives NumPy no bfloat16."""
    with file.open() as stream:
        length = int.from_bytes(stream.read(8), "little")
        header = json.loads(stream.read(min(length, _LONGEST_HEADER)))
    header.pop("__metadata__", None)
    arrays, done = {}, 0
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        shape, dtype = tuple(map(int, entry["shape"])), _SAFETENSORS_TYPES.get(entry["dtype"])
        start, end = entry["data_offsets"]
        if start != done:
            raise ValueError(f"{name!r} does not start where the array before it ends")
        if dtype is not None:
            _check_size(shape, dtype, end - start)
        arrays[name], done = (
            Stored(shape, dtype, functools.partial(_mapped, file.path, dtype, 8 + length + start, shape, "C")),
            end,
        )
    _check_size([done], np.dtype(np.uint8), file.size - 8 - length)
    return arrays
