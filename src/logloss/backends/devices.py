"""Arrays of other libraries, which may live on another device. NumPy arrays never import array-api-compat."""

from typing import Any

import numpy as np

from logloss.backends.halves import widen
from logloss.backends.interface import Array

BLOCK_CELLS = 2**21  # On a device, the temporaries of a block stay under 256 MB and dwarf a kernel's launch.
_NUMPY = (np.ndarray, np.generic)


def is_foreign(array: Any) -> bool:
    return not isinstance(array, _NUMPY)


def namespace(array: Any) -> Any:
    if not is_foreign(array):
        return np
    import array_api_compat

    return array_api_compat.array_namespace(array)


def device_of(array: Any) -> Any:
    import array_api_compat

    return array_api_compat.device(array)


def to_host(array: Any) -> Array:
    """The array as NumPy's, with narrow floats widened. The standard has no name for the host."""
    if isinstance(array, _NUMPY):
        return widen(np.asarray(array))
    import array_api_compat

    if array_api_compat.is_torch_array(array):
        narrow = array.dtype.is_floating_point and array.dtype.itemsize < 4  # NumPy lacks most of these types.
        array = (array.detach().cpu().float() if narrow else array).numpy(force=True)
    elif array_api_compat.is_cupy_array(array):
        array = array.get()
    elif not array_api_compat.is_jax_array(array):
        array = np.from_dlpack(array.to_device(namespace(array).__array_namespace_info__().default_device()))
    return widen(np.asarray(array))


def take(array: Any, rows: Array, columns: Array | None = None) -> Array:
    """Some rows on the host or, given a row of columns for each, just those cells. Nothing else leaves the device."""
    if not is_foreign(array):
        return widen(array[rows] if columns is None else array[rows[:, None], columns])
    xp, device = namespace(array), device_of(array)
    indexing = xp.__array_namespace_info__().default_dtypes(device=device)["indexing"]
    taken = xp.take(array, xp.asarray(rows, dtype=indexing, device=device), axis=0)
    if columns is not None:
        taken = xp.take_along_axis(taken, xp.asarray(columns, dtype=indexing, device=device), axis=1)
    return to_host(taken)
