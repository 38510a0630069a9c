"""Read the arrays of PyTorch, JAX and other array libraries. Those on another device stay there."""

import sys
from typing import Any

import numpy as np

from logloss.backends import devices
from logloss.backends.halves import BFLOAT16
from logloss.core.errors import InputError
from logloss.data.arrays import Data, epsilon_of, native, read_numpy
from logloss.data.tensors import from_tensor


def read_torch(tensor: Any, keys: bool) -> Data:
    torch, dtype = sys.modules["torch"], tensor.dtype
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_meta or tensor.is_quantized:
        raise _unreadable(tensor)
    narrow = dtype.is_floating_point and dtype.itemsize < 4
    if tensor.is_cpu and dtype is torch.bfloat16:
        return read_numpy(tensor.detach().resolve_neg().view(torch.int16).numpy().view(BFLOAT16), keys)
    if tensor.is_cpu and (not narrow or dtype is torch.float16):
        return read_numpy(tensor.numpy(force=True), keys)
    return _read_foreign(tensor.detach(), keys, torch.finfo(dtype).eps if narrow else None)


def _unreadable(tensor: Any) -> InputError:
    if tensor.is_meta:
        return InputError("The tensor is on the meta device, so it has no values.", "Run the model on a real device.")
    if tensor.is_nested:
        return InputError("The tensor is nested.", "Join its sequences with torch.cat(tensor.unbind()).")
    if tensor.is_quantized:
        return InputError("The tensor is quantized.", "Pass tensor.dequantize().")
    return InputError("The tensor is not laid out densely.", "Pass tensor.to_dense().")


def read_jax(array: Any, keys: bool) -> Data:
    if isinstance(array, sys.modules["jax"].core.Tracer):
        raise InputError("The array is being traced, so it has no values.", "Score it outside jax.jit and jax.grad.")
    if all(device.platform == "cpu" for device in array.devices()):
        return read_numpy(np.asarray(array), keys)
    return _read_foreign(array, keys, epsilon_of(array.dtype))


def read_other(container: Any, keys: bool) -> Data:
    """An array that refuses to become NumPy's, as CuPy's do, is on another device."""
    try:
        array = np.asarray(container)
    except (TypeError, RuntimeError, ValueError, BufferError):
        if not hasattr(container, "__dlpack__"):
            raise
        return _read_foreign(container, keys, None)
    return read_numpy(array, keys)


def _read_foreign(array: Any, keys: bool, epsilon: float | None) -> Data:
    if array.ndim == 0 or 0 in array.shape:
        return read_numpy(devices.to_host(array), keys)
    # This refuses complex numbers. It also waits, on the caller's stream, until a GPU has written the array.
    first = read_numpy(devices.to_host(array[(slice(0, 1),) * array.ndim]))
    rows = from_tensor(array, lambda block: native(devices.to_host(block)), readable=True)
    return Data(rows, tuple(array.shape), epsilon=epsilon or first.epsilon)
