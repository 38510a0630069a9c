"""Make kernels: functions that Numba compiles on first use, for each mix of argument types that they meet."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from logloss.backends.compiled.jit.arithmetic import VectorCode
from logloss.backends.compiled.jit.cache import attach_cache
from logloss.backends.compiled.jit.memory import Buffer
from logloss.backends.compiled.jit.tracing import Value

Kernel = Callable[..., Any]

# Kernels never allocate, so they need no reference counts. Fastmath would delete the NaN checks and the compensation.
_FLAGS = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True}
_SCALARS = {int: types.int64, float: types.float64}


def trace(write: Callable[..., Any], results: Sequence[type] = ()) -> Callable[[tuple[Any, ...]], Any]:
    """The body of a kernel, which is called there with a tuple of its arguments.

    `write` gets the code, and then for each argument a `Buffer`, a `Value` or None. It returns values of the types
    in `results`.
    """
    returned = types.Tuple([_SCALARS[kind] for kind in results]) if results else types.none

    def lower(context: Any, builder: Any, signature: Any, packed: list[Any]) -> Any:
        code = VectorCode(builder)

        def wrap(kind: Any, value: Any) -> Buffer | Value | None:
            if isinstance(kind, types.Array):
                return Buffer(code, context, kind, value)
            scalar = types.float64 if isinstance(kind, types.Float) else types.int64
            return None if kind == types.none else Value(code, context.cast(builder, value, kind, scalar))

        values = write(code, *map(wrap, signature.args[0], cgutils.unpack_tuple(builder, packed[0])))
        if not results:
            return context.get_dummy_value()
        items = [
            code.convert(value, context.get_value_type(kind)) for value, kind in zip(values, returned, strict=True)
        ]
        return context.make_tuple(builder, returned, items)

    body: Callable[[tuple[Any, ...]], Any] = intrinsic(lambda typing, arguments: (returned(arguments), lower))
    return body


def kernel(function: Kernel, *variant: object) -> Kernel:
    """Compile a function that calls a traced body. `variant` must name every constant that the body was given."""
    function.__name__ = function.__qualname__ = "_".join(map(str, (function.__name__, *variant)))
    dispatcher: Kernel = numba.njit(**_FLAGS)(function)
    attach_cache(dispatcher, function)
    return dispatcher


if hasattr(os, "register_at_fork"):  # A child forked while another thread compiles would wait for ever.
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock.release,
    )
