"""Paths, patterns and standard input, in any supported format, as parts that stream batches of Arrow columns."""
