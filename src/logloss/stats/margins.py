"""By how much a model may trail the reference."""

import math
from typing import NamedTuple

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.data.blocks import Array


class Margin(NamedTuple):
    """A loss or, if it is relative, a share of the reference's loss."""

    size: float
    is_relative: bool
    text: str

    @classmethod
    def of(cls, given: float | str) -> "Margin":
        text = str(given).strip()
        try:
            size = float(text.removesuffix("%"))
        except ValueError:
            size = math.nan
        if not 0 <= size < math.inf:
            fix = Fix("Give {margin=} a loss of 0 or more, such as 0.001, or a share of the reference's, such as 0.5%.")
            raise InputError(f"{given!r:.40} is not a margin.", fix)
        return cls(size / 100, True, text) if text.endswith("%") else cls(size, False, text)

    def on(self, losses: Array) -> Array:
        """The margin as a loss, beside each of the reference's."""
        return self.size * losses if self.is_relative else np.full_like(losses, self.size)
