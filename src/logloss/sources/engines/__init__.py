"""Run a function on each partition of data that Dask or Spark holds, and merge the results in a tree.

An engine is imported only when its data is met. Tasks are pure functions and each result has one place in the
tree, so a task that runs twice is still counted once.
"""
