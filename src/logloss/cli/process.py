"""How the process starts and ends."""

import _thread
import gc
import os
import signal
import sys
import threading
import traceback
from typing import NoReturn

BAD_INPUT = 2
INTERRUPTED = 128 + signal.SIGINT


def main() -> NoReturn:
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin while NumPy loads
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    try:
        from logloss.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    except Exception:
        traceback.print_exc()
        status = BAD_INPUT  # Python's own status, 1, would pass for a failed gate
    os._exit(status)  # output is flushed, and tearing Numba down takes as long as scoring a million rows


def _interrupt(*_: object) -> None:
    """Unwind, so that scratch files are removed. Some imports swallow the exception, so it comes until it is heard."""
    sys.unraisablehook = lambda _: None
    again = threading.Timer(0.25, _thread.interrupt_main)
    again.daemon = True
    again.start()
    if not isinstance(sys.exception(), KeyboardInterrupt | SystemExit):
        raise KeyboardInterrupt
