"""A progress bar, on a terminal only, and only once the work has proved to be long or a kernel is compiled."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator

DELAY = 1.0  # seconds


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[int, float], None] | None]:
    """Gives the function to call with the rows so far and the share of the work that is done."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    from logloss.backends.notices import on_compile

    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Reading", total=None)
    timer = threading.Timer(DELAY, bar.start)
    timer.start()

    def announce() -> None:
        bar.update(task, description="Compiling for this kind of input, which later runs skip", refresh=True)
        bar.start()

    try:
        with on_compile(announce):
            yield lambda rows, share: bar.update(task, description=f"{rows:,} rows", total=1, completed=share)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
