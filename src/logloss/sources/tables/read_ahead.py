"""The thread that reads batches ahead of their use."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator

from logloss.sources.files.database import WAKE_EVERY
from logloss.sources.tables.stream import FieldRows

READ_AHEAD = 64 << 20  # About this many bytes are read while Numba loads.
_COLUMN_BYTES = 8 << 10  # Allocators and the parser waste about so much on each column of a batch.


def _size(batch: FieldRows) -> int:
    return int(batch.columns.get_total_buffer_size() + _COLUMN_BYTES * batch.columns.num_columns)


@contextlib.contextmanager
def read_ahead(
    batches: Generator[FieldRows, None, None], interrupt: Callable[[], object]
) -> Iterator[Iterator[FieldRows]]:
    """Reading starts at once. The caller waits here, not in a library, which leaves Ctrl-C to Python."""
    ready: deque[FieldRows | BaseException | None] = deque()
    changed = threading.Condition()
    held, stopped = 0, False

    def produce() -> None:
        nonlocal held
        ending: BaseException | None = None
        try:
            for batch in batches:
                with changed:
                    ready.append(batch)
                    held += _size(batch)
                    changed.notify()
                    while held >= READ_AHEAD and not stopped:
                        changed.wait()
                if stopped:
                    break
        except BaseException as error:
            ending = error
        finally:
            batches.close()
        with changed:
            ready.append(ending)
            changed.notify()

    def consume() -> Iterator[FieldRows]:
        nonlocal held
        while True:
            with changed:
                while not ready:
                    changed.wait(WAKE_EVERY)
                item = ready.popleft()
                if not isinstance(item, FieldRows):
                    break
                held -= _size(item)
                changed.notify()
            yield item
        if item:
            raise item

    reader = threading.Thread(target=produce, name="logloss-reader", daemon=True)
    reader.start()
    try:
        yield consume()
    finally:
        with changed:
            stopped = True
            changed.notify()
        while reader.is_alive():
            interrupt()
            reader.join(0.01)
