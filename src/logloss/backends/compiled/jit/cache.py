"""Keep machine code on disk, in a way that cannot break a call or run the wrong code.

Numba's own cache has four faults that matter here. It misses edits to any file but the kernel's own. It numbers a
function's variants in one index, so processes that start together can swap them. It runs a damaged file, which may
crash the process. And it fails the call when the disk is full. Here each variant is one file with a checksum.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import serialize
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.runtime import rtsys

from logloss.backends import interface, notices
from logloss.core import tolerances

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _sources(folder: Traversable) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".pyc")):
            yield entry.read_bytes()
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry)


def _fingerprint() -> bytes | None:
    """A digest of all that goes into a kernel, or None if the sources cannot be read, as in a frozen application."""
    try:
        package = resources.files("logloss.backends")  # This reads from a zip file too.
        sources = [list(_sources(package / name)) for name in ("compiled", "formulas")]
    except (OSError, ValueError):
        return None
    constants = [item for module in (tolerances, interface) for item in vars(module).items() if item[0].isupper()]
    return hashlib.sha256(repr((sources, constants)).encode()).digest() if all(sources) else None


# This is taken on import, so that it describes the running code even if an upgrade replaces the files later.
_FINGERPRINT = _fingerprint()


def attach_cache(dispatcher: Any, function: Any) -> None:
    dispatcher._cache = _KernelCache(function)


class _KernelCache(NullCache):  # type: ignore[misc]
    """Numba asks `load_overload` before it compiles a variant, and calls `save_overload` afterwards."""

    def __init__(self, function: Any) -> None:
        self._name, self._store = function.__name__, None
        if _FINGERPRINT is not None:
            with contextlib.suppress(RuntimeError, OSError, ValueError):  # Without a folder, each process compiles.
                self._store = CompileResultCacheImpl(function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's cache first loads the whole compiler, which takes 0.2 s and is needed only after a miss.
        rtsys.initialize(context)
        if self._store is not None:
            path = self._path(signature, context.codegen())
            with contextlib.suppress(OSError):
                stored = path.read_bytes()
                checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
                if checksum == _checksum(path, payload):
                    return self._store.rebuild(context, pickle.loads(payload))
        notices.announce_compile()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._store is None or not self._store.check_cachable(compiled):
            return
        path, payload = self._path(signature, compiled.codegen), serialize.dumps(self._store.reduce(compiled))
        partial = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(_checksum(path, payload) + payload)
            os.replace(partial, path)
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()

    def _path(self, signature: Any, codegen: Any) -> Path:
        """The name leaves the fingerprint out, so that an upgrade replaces old files instead of piling them up."""
        assert self._store is not None
        variant = (str(signature), codegen.magic_tuple(), sys.version, numba.__version__, llvmlite.__version__)
        digest = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        return Path(self._store.locator.get_cache_path(), f"{self._name}-{digest}.nbc")


def _checksum(path: Path, payload: bytes) -> bytes:
    """It fails for a file that is damaged, was compiled from other sources, or holds another variant."""
    return hashlib.sha256((_FINGERPRINT or b"") + path.name.encode() + payload).digest()
