"""The command line: a thin skin on the Python functions. Heavy libraries load only once a command runs."""

from logloss.cli.process import main

__all__ = ["main"]
