"""Compile on first use, and cache the machine code safely."""

import contextlib
import functools
import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code never allocates, so it needs no reference counts. No fastmath: it deletes NaN checks and compensation.
_FLAGS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_COMPILED = (
    "core/tolerances.py",
    "backends/interface.py",
    "backends/compiled/**/*.py",
)  # constants are compiled in too


def inline(function: Function) -> Function:
    """Mark a building block of kernels. It is compiled into its callers and cannot be called from Python."""
    return cast(Function, register_jitable(forceinline=True, **_FLAGS)(function))


def kernel(function: Function) -> Function:
    """Compile a function, for each mix of argument types that it meets, to run without the interpreter lock."""
    dispatcher = numba.njit(nogil=True, **_FLAGS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


@functools.cache
def _source_digest() -> bytes:
    package = Path(__file__).parents[3]
    files = sorted(file for pattern in _COMPILED for file in package.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, less three faults that matter here.

    It notices edits to a kernel's own file but not to the building blocks, so an upgrade could run old code.
    It numbers a function's variants in one index, so processes that start together can swap their variants.
    And it fails the call when the disk is full.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first loads the whole compiler, which takes 0.2 s and is needed only after a miss.
        rtsys.initialize(context)
        self._use_files_of(signature, context.codegen())
        with contextlib.suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self._use_files_of(signature, compiled.codegen)
        with contextlib.suppress(OSError):
            self._save_overload(signature, compiled)

    def _use_files_of(self, signature: Any, codegen: Any) -> None:
        name = f"{self._py_func.__name__}-{self._index_key(signature, codegen)}"
        self._cache_file = IndexDataCacheFile(self._cache_path, name, _source_digest())

    def _index_key(self, signature: Any, codegen: Any) -> str:
        variant = (self._py_func.__qualname__, str(signature), codegen.magic_tuple(), sys.version, numba.__version__)
        return hashlib.sha256(repr(variant).encode() + _source_digest()).hexdigest()[:24]


if hasattr(os, "register_at_fork"):  # a child forked while another thread compiles would wait for ever
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock.release,
    )
