"""Tables that are computed or fetched as they are read: Polars' lazy frames, and Arrow's datasets and streams."""

import contextlib
import itertools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from logloss.core.errors import InputError
from logloss.sources.files.database import Database, reason
from logloss.sources.files.part import Hints, StoredRows
from logloss.sources.tables.frames import NAME, Frame, PythonTable, not_a_table

MOST_HELD = 32 << 20  # So many bytes of a stream stay in memory, and the rest go to the scratch folder.


def _is_a(source: Any, module: str, *kinds: str) -> bool:
    """Whether it is of one of these classes, which is known without importing them."""
    return module in sys.modules and isinstance(source, tuple(getattr(sys.modules[module], kind) for kind in kinds))


def is_lazy(source: Any) -> bool:
    is_stream = isinstance(source, pa.RecordBatchReader) or hasattr(type(source), "fetch_record_batch")
    return is_stream or _is_a(source, "polars", "LazyFrame") or _is_a(source, "pyarrow.dataset", "Dataset", "Scanner")


def open_object(source: Any, database: Database) -> PythonTable:
    """Anything that is not a path."""
    if _is_a(source, "polars", "LazyFrame"):
        return LazyFrame(source)
    if _is_a(source, "pyarrow.dataset", "Dataset"):
        return Dataset(source)
    return Stream(source, database) if is_lazy(source) or _is_a(source, "duckdb", "DuckDBPyRelation") else Frame(source)


@contextlib.contextmanager
def _computing() -> Iterator[None]:
    """The user's own query or generator runs here, and may fail in any way."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot be read: {reason(error) or type(error).__name__}.", place=NAME) from error


class LazyFrame(PythonTable):
    """Polars computes only the columns in use, on its streaming engine."""

    def __init__(self, frame: Any) -> None:
        with _computing():
            empty = Frame(frame.clear().collect())
        super().__init__(NAME, empty.names, empty.types)
        self._frame = frame

    def _selected(self, columns: Sequence[int]) -> Any:
        """By position, since Polars takes some names for patterns."""
        return self._frame.select(sys.modules["polars"].nth(list(columns)))

    def read(self, columns: Sequence[int], size: int, hints: Hints) -> Iterator[StoredRows]:
        with _computing():
            for batch in self._selected(columns).collect_batches(chunk_size=size, maintain_order=True):
                yield from (rows._replace(progress=0.0) for rows in Frame(batch).read(range(len(columns)), size, {}))

    def head(self, columns: Sequence[int], size: int) -> Iterator[StoredRows]:
        with _computing():
            rows = self._selected(columns).head(size).collect(engine="streaming")
        return Frame(rows).read(range(len(columns)), size, {})


class Dataset(PythonTable):
    """An Arrow dataset, with any filter that it has."""

    def __init__(self, dataset: Any) -> None:
        super().__init__(NAME, dataset.schema.names, dataset.schema.types)
        self._dataset, self._options = dataset, None
        datasets = sys.modules["pyarrow.dataset"]
        if isinstance(kind := getattr(dataset, "format", None), datasets.ParquetFileFormat):
            # By default Arrow reads whole files ahead, and verifies nothing. Keys to decrypt with must be kept.
            given = kind.default_fragment_scan_options
            if not (getattr(given, "parquet_decryption_config", None) or getattr(given, "decryption_properties", None)):
                self._options = datasets.ParquetFragmentScanOptions(pre_buffer=False, page_checksum_verification=True)

    def read(self, columns: Sequence[int], size: int, hints: Hints) -> Iterator[StoredRows]:
        field = sys.modules["pyarrow.dataset"].field
        with _computing():
            scanner = self._dataset.scanner(
                columns={str(column): field(self._dataset.schema.names[column]) for column in columns},
                batch_size=size,
                batch_readahead=1,
                fragment_readahead=1,
                fragment_scan_options=self._options,
                use_threads=False,  # With threads, Arrow reads on however slowly its batches are taken.
            )
            yield from (StoredRows(batch.columns, 0.0) for batch in scanner.to_batches() if len(batch))


class Stream(PythonTable):
    """Batches that come only once, from an Arrow reader or a database cursor. They are kept, to be read again."""

    def __init__(self, source: Any, database: Database) -> None:
        is_cursor = hasattr(source, "fetchone") and hasattr(source, "description") and not hasattr(source, "columns")
        try:
            opener = next(
                (name for name in ("to_arrow_reader", "fetch_record_batch", "to_reader") if hasattr(source, name)), None
            )
            self._reader = getattr(source, opener)() if opener else source
        except Exception as error:
            raise not_a_table(source, reason(error)) from None
        super().__init__(NAME, self._reader.schema.names, self._reader.schema.types)
        self.has_order = not is_cursor
        self._path = database.scratch_file()
        self._kept: list[pa.RecordBatch | tuple[int, int]] = []  # A batch on disk has its offset and its size.
        self._held = 0
        self._ending: BaseException | None = None

    def read(self, columns: Sequence[int], size: int, hints: Hints) -> Iterator[StoredRows]:
        for index in itertools.count():
            batch = self._recall(index) if index < len(self._kept) else self._advance()
            if batch is None:
                return
            chosen = batch.select(list(columns))
            yield from (StoredRows(chosen[start : start + size].columns, 0.0) for start in range(0, len(batch), size))

    def _advance(self) -> pa.RecordBatch | None:
        """A stream that has failed seems merely to have ended, so the failure is remembered."""
        if self._ending is None:
            try:
                with _computing(), contextlib.suppress(StopIteration):
                    batch = self._reader.read_next_batch()
                    self._keep(batch)
                    return batch
                self._ending = StopIteration()
            except BaseException as error:
                self._ending = error
        if isinstance(self._ending, StopIteration):
            return None
        raise self._ending

    def _keep(self, batch: pa.RecordBatch) -> None:
        self._held += batch.nbytes
        if self._held <= MOST_HELD:
            self._kept.append(batch)
            return
        with self._path.open("ab") as file:
            start = file.tell()
            with pa.ipc.new_stream(file, batch.schema) as writer:
                writer.write_batch(batch)
            self._kept.append((start, file.tell() - start))

    def _recall(self, index: int) -> pa.RecordBatch:
        if not isinstance(kept := self._kept[index], tuple):
            return kept
        with self._path.open("rb") as file:
            file.seek(kept[0])
            return pa.ipc.open_stream(file.read(kept[1])).read_next_batch()
