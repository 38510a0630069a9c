"""The back end that needs no compiler: the formulas run on NumPy, or on any array API library and its devices.

`backends.interface.Backend` describes these functions.
"""

from logloss.backends.portable.codes import combine, extremes, mark
from logloss.backends.portable.divergence import diverge
from logloss.backends.portable.hashing import factorize
from logloss.backends.portable.pairs import pair
from logloss.backends.portable.score import least_rows, mean, score
from logloss.backends.portable.sums import add_moments, add_tables, add_terms

__all__ = [
    "add_moments",
    "add_tables",
    "add_terms",
    "combine",
    "diverge",
    "extremes",
    "factorize",
    "least_rows",
    "mark",
    "mean",
    "pair",
    "score",
]
