"""The readings that the shapes of the truth and the values allow: a class axis, and so the rows' shape."""

import math
from typing import NamedTuple

from logloss.core.errors import Fix, InputError, Option, choose_one
from logloss.core.options import Options
from logloss.data.arrays import Data
from logloss.data.codes import Coded
from logloss.data.tensors import with_axis_last

Shape = tuple[int, ...]


class Axes(NamedTuple):
    """How one model's values are laid out.

    Attributes:
        rows: The shape of the rows, such as (batch, sequence).
        classes: The class axis, or None if each value is a row of its own.
        in_doubt: Whether another axis could be the classes', although the mean loss would be the same.
    """

    rows: Shape
    classes: int | None
    in_doubt: bool = False

    def columns_last(self, data: Data) -> Data:
        """Data with a class axis as a matrix, in which that axis gives the columns. Other data stays as it is."""
        if self.classes is None or len(data.shape) <= len(self.rows) or (len(data.shape), self.classes) == (2, 1):
            return data
        if isinstance(rows := data.rows, Coded):
            rows = rows._replace(codes=with_axis_last(rows.codes, data.shape, self.classes))
        else:
            rows = with_axis_last(rows, data.shape, self.classes)
        return Data(rows, (math.prod(self.rows), data.shape[self.classes]), epsilon=data.epsilon)


def two_axes(values: Shape) -> InputError:
    return InputError(
        f"In predictions of shape {values}, the classes could lie on the last axis or on axis 1.",
        choose_one([Fix("{axis=-1} for (batch, sequence, classes)"), Fix("{axis=1} for (batch, classes, ...)")]),
    )


def fitting_axes(truth: Shape, values: Shape, options: Options) -> list[Axes]:
    """Each reading under which the two shapes fit, with the last axis first. There is at least one."""
    axis, count = options.get("axis"), len(values)
    if axis is not None and not (count > 1 and -count <= axis < count):
        fix = Fix("Leave out {axis=}." if count == 1 else "Give {axis=} the axis of the classes, counted from 0.")
        raise InputError(f"Predictions of shape {values} have no class axis {axis}.", fix)
    if count == 1:
        readings = [Axes(values, None)]
    else:
        usual = dict.fromkeys([count - 1, 1] if axis is None else [axis % count])
        readings = [Axes(_without(values, own), own) for own in usual]
    fitting = [axes for axes in readings if _shapes_agree(truth, axes)]
    if not fitting:
        raise _misfit(truth, values, options)
    if all(fitting[0].rows) and 0 in values:
        raise InputError("The predictions have no columns.")
    return fitting[:1] if all(values[axes.classes or 0] == 1 for axes in fitting) else fitting


def _without(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis + 1 :]


def _shapes_agree(truth: Shape, axes: Axes) -> bool:
    own_axis = 1 if axes.classes is None else axes.classes
    return truth == axes.rows or (len(truth) == len(axes.rows) + 1 and _without(truth, own_axis) == axes.rows)


def _misfit(truth: Shape, values: Shape, options: Options) -> InputError:
    if len(values) <= 2 and len(truth) <= 2 and options.get("axis") is None:
        problem = f"The truth has {truth[0]:,} rows, but the predictions have {values[0]:,}."
        if values[1:] == truth[:1]:
            return InputError(problem, "The predictions look transposed: give each class a column.")
    else:
        problem = f"The truth has shape {truth}, which does not fit predictions of shape {values}."
    return InputError(problem, _way_to_fit(truth, values, options))


def _way_to_fit(truth: Shape, values: Shape, options: Options) -> str:
    readings = [Axes(_without(values, axis), axis) for axis in reversed(range(len(values)))] * (len(values) > 1)
    if others := [Option("axis", axes.classes) for axes in readings if axes.rows == truth]:
        return Fix("Name the axis of the classes: {}.", others[0]) if len(others) == 1 else choose_one(others)
    if any(_without(truth, axis) == values for axis in range(len(truth))):
        return "Check that the truth comes first: PyTorch takes it second. A single column needs its axis of size 1."
    for rows in (axes.rows for axes in readings if len(axes.rows) > 1 or options.get("shift")):
        if len(rows) == len(truth) and rows[:-1] == truth[:-1] and abs(rows[-1] - truth[-1]) == 1:
            cut = "Drop the truth's first position" if truth > rows else "Drop the predictions' last position"
            return Fix("One looks shifted already. {} and leave out {shift=True}, or pass it with both uncut.", cut)
    for rows in (axes.rows for axes in readings):
        if math.prod(rows) == math.prod(truth) and len(rows) != len(truth):
            return f"If the rows are in the same order, reshape the truth to {rows}."
    if len(values) == 4 and len(truth) == 3 and truth[0] == values[0]:
        return "If the model's output is smaller than its images, upsample it to the truth's height and width."
    return "Give the truth the predictions' shape without their class axis." * (len(values) > 2)
