"""The driver, which runs accumulators over a source, and the scoring of rows on a back end."""
