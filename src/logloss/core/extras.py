"""Optional dependencies, and the message for one that is missing."""

import importlib.util
import shlex

from logloss.core.errors import InputError

_MODULES = {
    "report": ("jinja2", "matplotlib"),
    "xlsx": ("python_calamine",),
    "sql": ("adbc_driver_sqlite", "adbc_driver_postgresql"),
    "remote": ("fsspec",),
    "dask": ("dask", "distributed", "pandas"),
    "spark": ("pyspark", "pandas"),
}


class MissingExtra(InputError, ImportError):
    pass


def require(extra: str) -> None:
    if all(map(importlib.util.find_spec, _MODULES[extra])):
        return
    from importlib.metadata import requires

    # The packages are named, since `pip install logloss[...]` in another environment would fetch someone else's.
    lines = (line.partition(";") for line in requires("logloss") or ())
    packages = [package.strip() for package, _, marker in lines if marker.strip(" '\"").endswith(extra)]
    raise MissingExtra(f"This needs the extra logloss[{extra}]. Install it with: pip install {shlex.join(packages)}")


def engine_of(source: object) -> str | None:
    """The extra that scores this object, if it is a Dask or Spark one."""
    package = type(source).__module__.partition(".")[0]
    return "spark" if package == "pyspark" else "dask" if hasattr(type(source), "__dask_graph__") else None
