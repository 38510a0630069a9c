"""Scores of data that Dask or Spark holds: each partition is tallied where it is, and only sums travel."""

from logloss.api.distributed.arrays import evaluate_chunks, log_loss_of_chunks

__all__ = ["evaluate_chunks", "log_loss_of_chunks"]
