"""The operations of `formulas.primitives.Ops`, on the arrays of one library and device."""

from collections.abc import Callable
from typing import Any

import numpy as np

from logloss.backends import devices
from logloss.backends.formulas.primitives import Mask, Vector

# Float32 overflows at e**88, and float64 at e**709.
_LARGEST_EXPONENT = {32: 64.0, 64: 640.0}
_LEAST_ITEMS_BLENDED = 512


class ArrayOps:
    """Computes in float64, or in float32 on a device that has nothing wider."""

    def __init__(self, xp: Any, device: Any) -> None:
        self.xp, self.device = xp, device
        self.bits = 64 if xp is np or "float64" in xp.__array_namespace_info__().dtypes(device=device) else 32
        self.dtype = xp.float64 if self.bits == 64 else xp.float32
        self.largest_exponent = _LARGEST_EXPONENT[self.bits]
        self._constants: dict[tuple[type, float], Vector] = {}

    def convert(self, array: Any) -> Vector:
        """Any array's numbers, as floats on this device."""
        if devices.namespace(array) is self.xp and devices.device_of(array) == self.device:
            return self.xp.astype(array, self.dtype, copy=False)
        # A fresh copy has none of the negative strides and read-only memory that PyTorch refuses.
        return self.xp.asarray(np.array(devices.to_host(array), f"float{self.bits}"), device=self.device)

    def as_indices(self, numbers: Vector) -> Vector:
        dtypes = self.xp.__array_namespace_info__().default_dtypes(device=self.device)
        return self.xp.astype(numbers, dtypes["indexing"])

    def full(self, value: float | bool) -> Vector:
        """Each constant goes to the device once."""
        key = (type(value), value)
        if key not in self._constants:
            dtype = self.xp.bool if isinstance(value, bool) else self.dtype
            self._constants[key] = self.xp.asarray(value, dtype=dtype, device=self.device)
        return self._constants[key]

    def where(self, condition: Mask, chosen: Vector, otherwise: Vector) -> Vector:
        return self.xp.where(condition, self._as_array(chosen), self._as_array(otherwise))

    def rint(self, x: Vector) -> Vector:
        return self.xp.round(x)

    def minimum(self, a: Vector, b: Vector) -> Vector:
        return self.xp.minimum(a, self._as_array(b))

    def maximum(self, a: Vector, b: Vector) -> Vector:
        return self.xp.maximum(a, self._as_array(b))

    def fmin(self, a: Vector, b: Vector) -> Vector:
        return self.where(a < b, a, b)

    def exp(self, x: Vector) -> Vector:
        return self.xp.exp(x)

    def expm1(self, x: Vector) -> Vector:
        return self.xp.expm1(x)

    def log1p(self, x: Vector) -> Vector:
        return self.xp.log1p(x)

    def log_odds(self, likely: Vector, unlikely: Vector, normal: bool) -> Vector:
        return self.neg_log(unlikely / likely, None, normal)

    def neg_log(self, x: Vector, error: Vector | None = None, normal: bool = False) -> Vector:
        log = self.xp.log(x if normal else self.maximum(x, 0.0))
        return 0.0 - (log if error is None else log + error)  # Negating would make a perfect row's loss -0.0.

    def if_any(
        self, condition: Mask, compute: Callable[[], tuple[Vector, ...]], otherwise: tuple[Vector, ...]
    ) -> tuple[Vector, ...]:
        return compute() if bool(self.xp.any(condition)) else otherwise

    def _as_array(self, operand: Vector) -> Vector:
        return self.full(operand) if type(operand) is float else operand


class NumPyOps(ArrayOps):
    """NumPy follows the standard itself, and array-api-compat's wrapper of it is slow to import."""

    def __init__(self) -> None:
        super().__init__(np, "cpu")

    def convert(self, array: Any) -> Vector:
        return devices.to_host(array).astype(np.float64, copy=False)

    def as_indices(self, numbers: Vector) -> Vector:
        return numbers.astype(np.intp)

    def where(self, condition: Mask, chosen: Vector, otherwise: Vector) -> Vector:
        """`np.where` branches on each item, and labels defeat the branch predictor. Blending bits does not branch."""
        if condition.size < _LEAST_ITEMS_BLENDED:
            return np.where(condition, chosen, otherwise)
        a, b = (self._as_array(operand).view(np.int64) for operand in (chosen, otherwise))
        blend = (a ^ b) * condition
        blend ^= b
        return blend.view(np.float64)

    def fmin(self, a: Vector, b: Vector) -> Vector:
        return np.fmin(a, b)


HOST = NumPyOps()
