"""Grouped sums and intervals, and the accumulators that turn scored rows into results."""
