"""Run a function on each partition of data that Dask or Spark holds, and merge the results in a tree.

An engine is imported only when its data is met. Tasks are pure functions and each result has one place in the
tree, so a task that runs twice is still counted once.
"""

from typing import Any


def engine_of(source: Any) -> str | None:
    """The extra that scores this object, if it is a Dask or Spark one."""
    package = type(source).__module__.partition(".")[0]
    return "spark" if package == "pyspark" else "dask" if hasattr(type(source), "__dask_graph__") else None
