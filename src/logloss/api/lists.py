"""Predictions in Python lists mark a one-off call, which should not wait for a compiler."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from logloss import backends

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

LISTS = (list, tuple)


def in_lists(predictions: Any) -> bool:
    """Whether one model's predictions, or those of every model in a dict, are a list or a tuple."""
    if isinstance(predictions, dict):
        return all(isinstance(model, LISTS) for model in predictions.values())
    return isinstance(predictions, LISTS)


def one_off_for_lists(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a function whose predictions are the argument after `y_true`."""
    names = list(inspect.signature(function).parameters)
    position = names.index("y_true") + 1

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if not in_lists(args[position] if len(args) > position else kwargs.get(names[position])):
            return function(*args, **kwargs)
        with backends.one_off():
            return function(*args, **kwargs)

    return call
