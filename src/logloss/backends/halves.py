"""Floats of 16 bits or fewer. Back ends read bfloat16 and float16 in place, and the other layers widen a block."""

import functools
from typing import Any

import numpy as np

from logloss.backends.interface import Array

# NumPy lacks bfloat16 and Numba lacks both, so their bits travel in a record whose one field names the format.
BFLOAT16, FLOAT16 = np.dtype([("bfloat16", np.uint16)]), np.dtype([("float16", np.uint16)])


def widen(array: Array) -> Array:
    """Narrow floats, those of ml_dtypes among them, as float32. Any other array stays as it is."""
    if array.itemsize > 2 or array.dtype.kind in "biu" or not array.dtype.isnative:
        return array
    wide: Array = _float32_of_bits(array.dtype).take(array.view(f"u{array.itemsize}"))  # This beats NumPy's cast.
    return wide


@functools.cache
def _float32_of_bits(dtype: Any) -> Array:
    bits = np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}")
    with np.errstate(invalid="ignore"):
        wide = (bits.astype(np.uint32) << 16).view(np.float32) if dtype == BFLOAT16 else bits.view(dtype)
        quiet: Array = wide.astype(np.float64).astype(np.float32)  # A signalling NaN would warn at each later cast.
    return quiet
