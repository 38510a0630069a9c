"""The fast back end: Numba kernels on explicit vectors. `backends.interface.Backend` describes these functions."""

from logloss.backends.compiled.codes import combine, extremes, mark
from logloss.backends.compiled.hashing import factorize
from logloss.backends.compiled.score import least_rows, score
from logloss.backends.compiled.sums import add_moments, add_tables, add_terms

__all__ = ["add_moments", "add_tables", "add_terms", "combine", "extremes", "factorize", "least_rows", "mark", "score"]
