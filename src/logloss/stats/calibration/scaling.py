"""The smooth fit: softmax(slope x logits + bias), by Newton's method.

This is bias-corrected temperature scaling (Alexandari, Kundaje and Shrikumar, 2020). With two classes it is Platt's.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from logloss.backends.interface import Scale
from logloss.backends.threads import in_parallel
from logloss.core.tolerances import DEFAULT_EPS
from logloss.data import blocks
from logloss.data.blocks import Array, slices
from logloss.stats.calibration.logits import as_logits

_IMPOSSIBLE = -1e8  # A logit so far below its row's greatest is a mask, and no measure of confidence.
_CLIPPED = math.log(DEFAULT_EPS)
_KEPT_CELLS = 2**24  # More logits are converted again in each pass.
_NARROW = 64  # NumPy sums along shorter rows slowly, so they are laid out by column.
_FEW_CLASSES, _MOST_BIASES = 16, 1000
# Among many classes, one has its own bias if the predictions expect so many errors on it, or if far more occur.
_LEAST_EXPECTED, _LEAST_SEEN = 2.0, 15.0
_MOST_STEPS, _LONGEST_STEP, _CONVERGED = 100, 10.0, 1e-13


class Scaling(NamedTuple):
    """A correction. A logit is first raised to `floor`, which is measured from its row's greatest."""

    slope: float
    bias: Array
    floor: float = -math.inf

    def chances(self, values: Array, scale: Scale) -> Array:
        """The corrected probabilities of a matrix of predictions."""
        return _softmax(*_finite(_centred(values, scale), self.floor), self)[0]


class Part(NamedTuple):
    """A block of rows. Each row's greatest logit is 0, and so are those that `zeros` marks as minus infinity."""

    rows: slice
    logits: Array
    zeros: Array | None
    truth: Array
    weights: Array
    squares: Array

    def chances(self) -> Array:
        """As predicted."""
        return _softmax(self.logits, self.zeros, None)[0]

    def at_truth(self, matrix: Array) -> Array:
        if self.truth.ndim == 1:
            return matrix[np.arange(len(matrix)), self.truth]
        sums: Array = np.einsum("ij,ij->i", self.truth, matrix)
        return sums

    def residuals(self, chances: Array) -> Array:
        if self.truth.ndim == 2:
            return np.subtract(self.truth, chances)
        residuals = -chances
        residuals[np.arange(len(chances)), self.truth] += 1.0
        return residuals


class Logits:
    """Rows to fit, read a block at a time on all cores. The truth is a column number or a row of shares."""

    def __init__(
        self, values: blocks.Rows, scale: Scale, truth: blocks.Rows, weights: Array | None, squares: Array | None
    ) -> None:
        self._values, self._scale, self._truth = values, scale, truth
        self.is_weighted = weights is not None
        if weights is None or squares is None:
            weights = squares = np.broadcast_to(1.0, len(values))
        self.weight, self.width = float(weights.sum()), values.shape[1]
        self.unit = float(squares.sum()) / self.weight  # The weight of an effective row.
        self._weights, self._squares = weights, squares
        self.blocks = slices(len(values), self.width, max(blocks.BLOCK_CELLS, min(2048 * self.width, 2**21)))
        self.floor = -math.inf
        self._kept: dict[int, Part] = {}

    def part(self, rows: slice) -> Part:
        if (part := self._kept.get(rows.start)) is None:
            truth = self._truth[rows]
            truth = truth.astype(np.intp if truth.ndim == 1 else np.float64, copy=False)
            logits, zeros = _finite(_centred(self._values[rows], self._scale), self.floor)
            weights, squares = (np.ascontiguousarray(column[rows]) for column in (self._weights, self._squares))
            part = Part(rows, logits, zeros, truth, weights, squares)
            if math.prod(self._values.shape) <= _KEPT_CELLS:
                self._kept[rows.start] = part
        return part

    def sums(self, of_part: Callable[[Part], Sequence[Any]]) -> list[Any]:
        """Each of the results, summed over all blocks. The order of addition does not depend on the threads."""

        def add(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
            return [ours + theirs for ours, theirs in zip(first, second, strict=True)]

        def of_run(run: list[slice]) -> Sequence[Any]:
            return functools.reduce(add, (of_part(self.part(rows)) for rows in run))

        runs = [self.blocks[start::8] for start in range(min(8, len(self.blocks)))]
        return list(functools.reduce(add, in_parallel(of_run, runs)))

    def floors(self) -> list[float]:
        """Those worth trying. No scaling moves a probability of 0, and one of 1e-300 can outweigh all other rows.

        If such events happened, the floor may be the clip or the rate at which they did.
        """

        def of_part(part: Part) -> tuple[Any, Any, Any]:
            if part.zeros is None and part.logits.min(initial=0.0) > _CLIPPED:
                return 0.0, 0.0, 0.0
            tiny = part.logits <= _CLIPPED if part.zeros is None else part.zeros | (part.logits <= _CLIPPED)
            impossible = 0.0 if part.zeros is None else part.weights @ part.at_truth(part.zeros)
            return impossible, part.weights @ part.at_truth(tiny), part.weights @ tiny.sum(axis=1)

        impossible, happened, predicted = self.sums(of_part)
        floors = [_CLIPPED, math.log(happened / (predicted + self.unit))] if happened > 0 else []
        return floors if impossible > 0 else [-math.inf, *floors]

    def use_floor(self, floor: float) -> "Logits":
        if floor != self.floor:
            self.floor, self._kept = floor, {}
        return self


class Fit(NamedTuple):
    """The best scaling. Its parameters are the slope and then the biases of the classes in `own`.

    Attributes:
        loss: The mean loss of the scaled predictions.
        own: The classes with a bias of their own. The others share one.
        curvature: The second derivatives of the summed loss, at the predictions as given.
        variance: The covariance of its first derivatives, if the predictions are calibrated and rows independent.
        slope_variance: That of the fitted slope, if rows are independent.
        observed, expected: Each class's weight, and its weight as predicted.
        class_variance: That of each class's weight, if the predictions are calibrated and rows independent.
    """

    scaling: Scaling
    loss: float
    own: Array
    curvature: Array
    variance: Array
    slope_variance: float
    observed: Array
    expected: Array
    class_variance: Array


class _Point(NamedTuple):
    """The rows' summed log-sum-exp and its derivatives. The loss is that, less a term linear in the parameters."""

    value: float
    gradient: Array
    hessian: Array


def fit_scaling(logits: Logits) -> Fit:
    """With whichever floor fits best. The logits are left with that floor."""
    best = min((_fit(logits.use_floor(floor)) for floor in logits.floors()), key=lambda fit: fit.loss)
    logits.use_floor(best.scaling.floor)
    return best


def _fit(logits: Logits) -> Fit:
    observed, expected, variance, errors, true_logits = logits.sums(_by_class)
    own = _with_own_bias(variance / logits.unit**2, errors / logits.unit**2)

    def scaling_of(parameters: Array) -> Scaling:
        bias = np.zeros(logits.width)
        bias[own] = parameters[1:]
        return Scaling(float(parameters[0]), bias, logits.floor)

    def at(parameters: Array, squared: bool = False) -> _Point:
        return _Point(*logits.sums(functools.partial(_derivatives, scaling_of(parameters), own, squared)))

    identity = np.append(1.0, np.zeros(len(own)))
    given, statistics = at(identity), np.append(true_logits, observed[own])
    # One more row, with the outcomes that the predictions expect, keeps the fit finite where classes are separable.
    target = statistics + (given.gradient - statistics) * (logits.unit / (logits.weight + logits.unit))
    # Newton's method crawls where softmax is saturated, so wild predictions start from a cooler temperature.
    loss = (given.value - true_logits) / logits.weight
    start = identity * min(1.0, 2 * math.log(logits.width) / max(loss, 1e-300))
    parameters, best = _minimize(at, target, start, given if start[0] == 1 else at(start), _CONVERGED * logits.weight)
    return Fit(
        scaling_of(parameters),
        max(float(best.value - parameters @ statistics), 0.0) / logits.weight,
        own,
        given.hessian,
        at(identity, squared=True).hessian if logits.is_weighted else given.hessian,
        float(solve(best.hessian, identity)[0]) * logits.unit if best.hessian[0, 0] > 0 else math.inf,
        observed,
        expected,
        variance,
    )


def _minimize(
    at: Callable[[Array], _Point], target: Array, parameters: Array, point: _Point, tolerance: float
) -> tuple[Array, _Point]:
    """Newton's method with backtracking, which finds the minimum because the loss is convex."""
    for _ in range(_MOST_STEPS):
        step = solve(point.hessian, target - point.gradient)
        if not (promised := step @ (target - point.gradient)) > tolerance:
            break
        length = min(1.0, _LONGEST_STEP / np.abs(step[1:]).max(initial=1.0))
        for _ in range(_MOST_STEPS):
            trial = at(parameters + length * step)
            if trial.value - point.value - length * (step @ target) <= 10 * tolerance - 0.1 * length * promised:
                break
            length /= 4
        else:
            break
        parameters, point = parameters + length * step, trial
    return parameters, point


def solve(hessian: Array, right: Array) -> Array:
    """A direction without curvature, such as the slope of constant predictions, stays where it is."""
    diagonal = hessian.diagonal()
    scale = 1 / np.sqrt(np.where(diagonal > 1e-290, diagonal, np.inf))
    balanced = hessian * scale * scale[:, None] + 1e-9 * np.eye(len(scale))
    solved: Array = (scale * np.linalg.solve(balanced, (scale * right.T).T).T).T
    return solved


def _with_own_bias(expected_errors: Array, errors: Array) -> Array:
    """The rest keep a bias of 0: rare classes, whose own would only fit noise, or else one class for reference."""
    order = np.argsort(-np.maximum(expected_errors / _LEAST_EXPECTED, errors / _LEAST_SEEN).round(9), kind="stable")
    enough = np.count_nonzero((expected_errors >= _LEAST_EXPECTED) | (errors >= _LEAST_SEEN))
    has_all = len(order) <= _FEW_CLASSES or enough == len(order) <= _MOST_BIASES
    return np.sort(order[1:] if has_all else order[: min(enough, _MOST_BIASES)])


def _by_class(part: Part) -> tuple[Any, ...]:
    chances = part.chances()
    residuals = part.residuals(chances)
    expected = part.weights @ chances
    return (
        part.weights @ part.truth if part.truth.ndim == 2 else np.bincount(part.truth, part.weights, len(expected)),
        expected,
        part.squares @ (chances * (1 - chances)),
        part.squares @ np.square(residuals, out=residuals),
        part.weights @ part.at_truth(part.logits),
    )


def _derivatives(scaling: Scaling, own: Array, squared: bool, part: Part) -> _Point:
    weights = part.squares if squared else part.weights
    chances, normalizers = _softmax(part.logits, part.zeros, scaling)
    means = np.einsum("ij,ij->i", chances, part.logits)
    centred = part.logits - means[:, None]
    moved, chosen = chances * centred, chances[:, own] if part.logits.shape[1] < _NARROW else chances.take(own, axis=1)
    hessian, shares = np.empty((len(own) + 1, len(own) + 1)), weights @ chosen
    hessian[0, 0] = weights @ np.einsum("ij,ij->i", moved, centred)
    hessian[0, 1:] = hessian[1:, 0] = (weights @ moved)[own]
    diagonal = weights @ (chosen * (1 - chosen))
    chosen *= np.sqrt(weights)[:, None]
    if len(own) >= _NARROW:  # This product then takes most of the time, and only steers the steps.
        unit = np.float64(chosen.max() or 1.0)
        chosen = (chosen / unit).astype(np.float32)
        chosen[chosen < 1e-15] = 0  # Products that are subnormal are slow.
        hessian[1:, 1:] = (chosen.T @ chosen) * -(unit**2)
    else:
        hessian[1:, 1:] = -(chosen.T @ chosen)
    np.fill_diagonal(hessian[1:, 1:], diagonal)
    return _Point(float(weights @ normalizers), np.append(weights @ means, shares), hessian)


@np.errstate(invalid="ignore")
def _centred(values: Array, scale: Scale) -> Array:
    logits = as_logits(np.asarray(values, np.float64, "F" if values.shape[1] < _NARROW else "C"), scale)
    greatest = logits.max(axis=1, keepdims=True)
    centred: Array = logits - greatest
    return centred if np.isfinite(greatest).all() else np.where(logits == greatest, 0.0, centred)


def _finite(logits: Array, floor: float) -> tuple[Array, Array | None]:
    if math.isfinite(floor):
        return np.maximum(logits, floor, out=logits), None
    if logits.min(initial=0.0) > _IMPOSSIBLE:
        return logits, None
    zeros = logits <= _IMPOSSIBLE
    logits[zeros] = 0.0
    return logits, zeros


def _softmax(logits: Array, zeros: Array | None, scaling: Scaling | None) -> tuple[Array, Array]:
    """The probabilities, and each row's log-sum-exp."""
    scaled = logits * (scaling.slope if scaling else 1.0)
    if scaling:
        scaled += scaling.bias
    if zeros is not None:
        scaled[zeros] = -np.inf
    greatest = scaled.max(axis=1)
    scaled -= greatest[:, None]
    sums = np.exp(scaled, out=scaled).sum(axis=1)
    scaled /= sums[:, None]
    return scaled, greatest + np.log(sums)
