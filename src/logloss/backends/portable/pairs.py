"""Two models' losses against each other, on NumPy."""

import numpy as np

from logloss.backends.formulas.pairs import pair_terms
from logloss.backends.interface import Array


@np.errstate(all="ignore")
def pair(ours: Array, theirs: Array, scale: float) -> tuple[Array, Array, Array]:
    return pair_terms(ours, theirs, scale)
