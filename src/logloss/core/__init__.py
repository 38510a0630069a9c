"""Options, errors and the rules for classes. Nothing here loads NumPy, Numba or DuckDB."""
