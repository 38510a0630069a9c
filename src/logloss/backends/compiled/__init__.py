"""The fast back end: kernels on explicit SIMD vectors. `backends.interface.Backend` describes these functions."""

from logloss.backends.compiled.codes import combine
from logloss.backends.compiled.divergence import diverge
from logloss.backends.compiled.hashing import factorize
from logloss.backends.compiled.pairs import pair
from logloss.backends.compiled.score import least_rows, mean, score
from logloss.backends.compiled.sums import add_moments, add_tables, add_terms
from logloss.backends.portable.codes import extremes, mark  # NumPy's own loops are as quick as a kernel.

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
