"""How the process starts and ends."""

import _thread
import contextlib
import gc
import os
import signal
import sys
import threading
import traceback
from typing import NoReturn

GATE_FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 128 + signal.SIGINT
CLOSED_PIPE = 128 + getattr(signal, "SIGPIPE", 13)

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class GateFailed(Exception):
    """The result was printed and is not good enough. Nothing else leads to the exit status 1."""


def main() -> NoReturn:
    gc.set_threshold(200_000)  # Imports make many objects and no garbage.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin while NumPy loads.
    status = BAD_INPUT  # Python's own status for a crash, 1, would pass for a failed gate.
    try:
        _replace_closed_streams()
        for number in _STOP_SIGNALS:
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # `nohup` ignores SIGHUP.
                signal.signal(number, _interrupt)
        from logloss.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BaseException:
        with contextlib.suppress(OSError):
            traceback.print_exc()
    finally:
        os._exit(status)  # Output is flushed, and tearing Numba down takes as long as scoring a million rows.


def _replace_closed_streams() -> None:
    """Take the numbers of closed streams, which the next files to be opened would otherwise get.

    Standard input is then empty, messages vanish, and writing the result fails.
    """
    for name, mode, access in (("stdin", "r", os.O_RDONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY)):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


def _interrupt(*_: object) -> None:
    """Unwind, so that scratch files are removed. Some imports swallow the exception, so it comes until it is heard."""
    sys.unraisablehook = lambda _: None
    again = threading.Timer(0.25, _thread.interrupt_main)
    again.daemon = True
    again.start()
    if not isinstance(sys.exception(), KeyboardInterrupt | SystemExit):
        raise KeyboardInterrupt
