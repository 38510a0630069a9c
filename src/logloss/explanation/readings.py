"""Causes that pair the caller's arrays in another way: by a shift, with the padding, or along another axis."""

import functools
import math
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from logloss.core.options import Options
from logloss.data.axes import fitting_axes
from logloss.data.blocks import Array
from logloss.data.codes import Coded
from logloss.data.containers import read
from logloss.explanation.recipes import AVERAGES_ONLY, UNITS_ONLY, Cause, Reading
from logloss.explanation.subject import Arguments, Subject


def other_readings(subject: Subject) -> Iterator[Cause]:
    if subject.arguments is None or subject.has_trials:
        return
    if subject.batch.has_truth:
        yield from _shifts(subject, subject.arguments)
        yield from _class_axes(subject, subject.arguments)
    yield from _padding(subject, subject.arguments)


def _cause(code: str, sentence: str, subject: Subject, arguments: Arguments, **changes: Any) -> Cause:
    """An option that changes to None is left out."""
    options = cast(
        Options, {name: value for name, value in {**subject.options, **changes}.items() if value is not None}
    )
    suffice = arguments is subject.arguments and None not in changes.values()
    reading = Reading(functools.partial(Subject.of, arguments, options), changes if suffice else {})
    partners = AVERAGES_ONLY if len(subject.shape) > 1 else UNITS_ONLY
    return Cause(code, sentence, {"reading": reading}, partners=partners)


def _numbers(argument: Any, shape: tuple[int, ...] | None = None) -> Array | None:
    """An argument on the host, if it holds numbers and has as many as this shape."""
    if np.isscalar(argument) or isinstance((data := read(argument)).rows, Coded):
        return None
    if shape is not None and math.prod(data.shape) != math.prod(shape):
        return None
    return np.reshape(data.rows[:], shape or data.shape)


def _shifts(subject: Subject, arguments: Arguments) -> Iterator[Cause]:
    if subject.shape[-1] < 3 or len(subject.shape) > 2:
        return
    if subject.options.get("shift"):
        sentence = "It does not shift: the values at each position are scored against the truth at the same position."
        yield _cause("shift", sentence, subject, arguments, shift=None)
        step, sentence = (
            -1,
            "It shifts twice: the values at each position are scored against the truth two steps later.",
        )
    else:
        sentence = "It shifts: the values at each position are scored against the truth one step later."
        yield _cause("shift", sentence, subject, arguments, shift=True)
        step, sentence = 1, "It scores the values at each position against the truth one step earlier."
    if (rolled := _rolled(arguments, subject.shape, step)) is not None:
        yield _cause("shift", sentence, subject, rolled)


def _rolled(arguments: Arguments, shape: tuple[int, ...], step: int) -> Arguments | None:
    """With the truth, and all that follows it, moved along each sequence. What comes round the end is masked."""
    given = {"y_true": arguments.y_true, **arguments.per_row}
    moved = {name: rows for name, argument in given.items() if (rows := _numbers(argument, shape)) is not None}
    if "y_true" not in moved:
        return None
    values = given | {name: np.roll(rows, step, axis=-1) for name, rows in moved.items()}
    sources = {name: f"np.roll(np.asarray({name}).reshape({shape}), {step}, axis=-1)" for name in moved}
    wrapped = 0 if step > 0 else shape[-1] - 1
    mask, source = np.broadcast_to(np.arange(shape[-1]) != wrapped, shape), f"np.arange({shape[-1]}) != {wrapped}"
    source = f"np.broadcast_to({source}, {shape})"
    if "mask" in given:
        if "mask" not in moved:
            return None
        mask, source = np.logical_and(values["mask"], mask), f"np.logical_and({sources['mask']}, {source})"
    return Arguments(values.pop("y_true"), arguments.y_proba, values | {"mask": mask}, sources | {"mask": source})


def _class_axes(subject: Subject, arguments: Arguments) -> Iterator[Cause]:
    if subject.class_axis is None or subject.predictions.form == "multilabel":
        return
    for axes in fitting_axes(read(arguments.y_true).shape, (shape := read(arguments.y_proba).shape), {}):
        if axes.classes not in (None, subject.class_axis):
            sentence = f"It takes the classes from axis {axes.classes} of {shape}, not from axis {subject.class_axis}."
            yield _cause("class_axis", sentence, subject, arguments, axis=axes.classes)


def _padding(subject: Subject, arguments: Arguments) -> Iterator[Cause]:
    if "mask" in arguments.per_row:
        unmasked = arguments._replace(per_row={name: x for name, x in arguments.per_row.items() if name != "mask"})
        yield _cause(
            "ignored_scored", "It scores the rows that the mask leaves out, such as padding.", subject, unmasked
        )
    ignore, predictions = subject.options.get("ignore"), subject.predictions
    if ignore is None or not predictions.has_labels:
        return
    if predictions.classes.column_of(ignore) is not None:
        sentence = f"It scores the rows whose label is {ignore!r:.40}, such as padding, as that class."
        yield _cause("ignored_scored", sentence, subject, arguments, ignore=None)
        return
    truth, count = _numbers(arguments.y_true), len(predictions.classes.labels)
    if truth is None or not (predictions.classes.numbered and isinstance(ignore, int) and (truth == ignore).any()):
        return
    # Padding is nearly always one of the first ids or the last. A negative label counts from the end in NumPy.
    for label in dict.fromkeys([0, count - 1, 1, 2, ignore % count if -count <= ignore < 0 else 0]):
        if label < count:
            source = f"np.where(np.asarray(y_true) == {ignore}, {label}, y_true)"
            filled = arguments._replace(y_true=np.where(truth == ignore, label, truth), sources={"y_true": source})
            sentence = f"It scores the rows whose label is {ignore}, such as padding, as the class {label}."
            yield _cause("ignored_scored", sentence, subject, filled, ignore=None)
