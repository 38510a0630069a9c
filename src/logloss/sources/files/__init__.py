"""Paths, patterns and standard input, in any supported format, as relations that DuckDB can scan."""
