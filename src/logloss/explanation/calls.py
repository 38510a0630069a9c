"""Write the Python expression that follows a recipe.

It is in terms of `y_true`, `y_proba`, the options that hold something for each row, `logloss`, `np` and `scipy`.
"""

import math
from typing import Any

import numpy as np

from logloss.core.conventions import CONVENTIONS
from logloss.core.errors import Fix, Option
from logloss.data.class_weights import weights_by_column
from logloss.explanation.recipes import HALF_BITS, Batches, ByClass, Divisor, Recipe
from logloss.explanation.replay import HALFWAY
from logloss.explanation.subject import Subject
from logloss.stats.orders import classes_in

_UNITS = {
    "nats": "{}",
    "base_2": "{} / np.log(2)",
    "base_10": "{} / np.log(10)",
    "perplexity": "np.exp({})",
    "deviance": "2 * {}",
    "normalized_entropy": "{} / {}",
    "skill": "(1 - {} / {})",
}


class _Call:
    """The arguments of a call, as source code."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.predictions = subject, (predictions := subject.predictions)
        sources = subject.arguments.sources if subject.arguments else {}
        self.truth, self.proba = sources.get("y_true", "y_true") if subject.batch.has_truth else "None", "y_proba"
        self.options = {name: _source(value) for name, value in subject.options.items() if value is not None}
        self.options |= {name: sources.get(name, name) for name in subject.per_row}
        self.classes: list[Any] = list(predictions.classes.names)
        self.has_labels, self.is_plain = predictions.has_labels, len(subject.shape) == 1
        self.axis = -1 if subject.class_axis in (None, len(subject.shape)) else subject.class_axis
        if predictions.truth.ndim > 1:
            self.truth_array = f"np.asarray({self.truth})"
        else:
            self.truth_array = (
                f"np.ravel({self.truth})" if self.is_plain else f"np.asarray({self.truth}).reshape({subject.shape})"
            )

    @property
    def class_list(self) -> str:
        is_long_range = len(self.classes) > 12 and self.classes == list(range(len(self.classes)))
        return f"np.arange({len(self.classes)})" if is_long_range else repr(self.classes)

    def along_classes(self, values: list[float] | str) -> str:
        """One value for each class, shaped to broadcast against the predictions."""
        after = 0 if self.axis in (-1, None) else len(self.subject.shape) - self.axis
        return f"np.reshape({values}, {(-1,) + (1,) * after})" if after else str(values)

    def is_class(self, labels: str) -> str:
        """One-hot rows, with the classes on the predictions' axis."""
        if not self.is_plain:
            self.options["axis"] = str(self.axis)
        return f"(np.expand_dims({labels}, {self.axis}) == {self.along_classes(self.class_list)})"

    def state_classes(self) -> None:
        for name in ("labels", "classes", "pos_label"):
            self.options.pop(name, None)
        if self.subject.has_trials or not self.subject.batch.has_truth:
            return
        if self.has_labels:
            self.options.update(
                {"pos_label": repr(self.classes[1])} if self.predictions.width == 1 else {"classes": repr(self.classes)}
            )
        elif (
            self.predictions.truth.ndim > 1 and not self.predictions.classes.numbered
        ):  # so that named truth is still paired
            self.options["classes"] = repr(self.classes)

    def array(self) -> str:
        """The predictions as an array. That drops their names, so what the names said is stated."""
        if self.predictions.classes.headers is not None:
            self.state_classes()
        whole = "np.ravel(y_proba)" if self.predictions.width == 1 and self.is_plain else "np.asarray(y_proba)"
        return whole if self.proba == "y_proba" else self.proba

    def drop_scale(self) -> None:
        for name in ("logits", "log_proba", "renormalize"):
            self.options.pop(name, None)

    def to_probabilities(self) -> None:
        scale, yes_or_no = self.predictions.scale, self.predictions.form in ("binary", "multilabel")
        if scale == "logits":
            self.proba = f"scipy.special.{'expit({})' if yes_or_no else 'softmax({}, axis={})'}".format(
                self.array(), self.axis
            )
        elif scale == "log_proba":
            self.proba = f"np.exp({self.array()})"
        elif scale == "scores":
            self.proba = f"({self.array()} / np.sum({self.array()}, axis={self.axis}, keepdims=True))"
        self.drop_scale()

    def to_shares(self, template: str = "{}") -> None:
        """Labels as one-hot rows, or as shares of a single column's class, put into a template."""
        self.proba = self.array()
        if self.predictions.width == 1:
            labels, shares = self.truth_array, f"({self.truth_array} == {self.classes[1]!r})"
        else:
            labels, shares = f"np.expand_dims({self.truth_array}, {self.axis})", self.is_class(self.truth_array)
        self.truth = template.format(shares)
        for name in ("labels", "classes", "pos_label"):
            self.options.pop(name, None)
        if "ignore" in self.options:
            self.truth = f"np.where({labels} == {self.options['ignore']}, -100, {self.truth})"
            self.options["ignore"] = "-100"

    def weights(self) -> str | None:
        """All that each row weighs, flat."""
        shape, factors = self.subject.shape, []
        for name in ("sample_weight", "count", "trials"):
            if (source := self.options.get(name)) is not None:
                arguments = self.subject.arguments
                if self.is_plain:
                    source = f"np.ravel({source})"
                elif arguments and tuple(np.shape(arguments.per_row[name])) == shape[:1]:
                    source = f"np.asarray({source}).reshape({(-1,) + (1,) * (len(shape) - 1)})"
                factors.append(f"np.broadcast_to({source}, {shape})" + ".ravel()" * (not self.is_plain))
        if (class_weight := self.subject.options.get("class_weight")) is not None:
            by_column = weights_by_column(class_weight, self.predictions.classes).tolist()
            factors.append(
                f"((np.reshape({self.truth_array}, (-1, 1)) == {list(self.predictions.classes.names)}) @ {by_column})"
            )
        return f"({' * '.join(factors)})" if len(factors) > 1 else next(iter(factors), None)

    def of(self, function: str, *extra: str) -> str:
        options = [f"{name}={value}" for name, value in self.options.items()]
        return f"logloss.{function}({', '.join([self.truth, self.proba, *options, *extra])})"


def _source(value: Any) -> str:
    return repr(value.item() if isinstance(value, np.generic) else value)


def call_for(recipe: Recipe, subject: Subject) -> str:
    """`subject` holds the rows as the recipe reads them."""
    call = _Call(subject)
    baseline = call.of("evaluate") + ".baseline"
    squashes = recipe.values.endswith("logits")  # The other class of a single column is then minus the logit.
    if squashes:
        _change_values(call, recipe)
    if recipe.order is not None:
        _reorder(call, recipe.order, "logits" if squashes else call.predictions.scale)
    if not squashes:
        _change_values(call, recipe)
    if recipe.eps is not None:
        call.options["eps"] = f"{recipe.eps:g}"
    if recipe.like is not None:
        call.options.pop("eps", None)
        call.options["like"] = repr(recipe.like)
        if CONVENTIONS[recipe.like].sorts_labels and recipe.order is None:
            call.options.pop("pos_label", None)
            if "classes" in call.options:
                call.options["labels"] = call.options.pop("classes")
    expression = _average(call, recipe, *_change_formula(call, recipe))
    if recipe.rounding:
        step, steps = f"2.0**{math.log2(recipe.rounding[0]):.0f}", recipe.rounding[1]
        expression = f"(round({expression} / {step}){f' {steps:+}' * bool(steps)}) * {step}"
    return "-" * recipe.negated + _UNITS[recipe.unit].format(expression, baseline)


def options_for(recipe: Recipe, subject: Subject) -> str:
    """The options that follow a recipe, if they are all that it takes."""
    predictions, extra = subject.predictions, recipe.reading.options if recipe.reading else {}
    if recipe.average == ByClass():
        recipe, extra = recipe._replace(average=None), {"class_weight": "balanced"}
    as_logits = recipe.values == "as logits" and predictions.scale == "probabilities"
    rest = recipe._replace(
        reading=None, order=None, eps=None, like=None, values="given" if as_logits else recipe.values
    )
    if (
        rest != Recipe()
        or (recipe.reading and not extra)
        or (recipe.order and (not predictions.has_labels or isinstance(subject.options.get("class_weight"), list)))
        or (recipe.like and predictions.scale != "probabilities")
    ):
        return ""
    if recipe.like and CONVENTIONS[recipe.like].sorts_labels and not predictions.classes.numbered:
        return ""
    values: dict[str, Any] = {"logits": as_logits or None, "eps": recipe.eps, "like": recipe.like, **extra}
    if recipe.order:
        classes = classes_in(recipe.order, predictions)
        values = ({"pos_label": classes[1]} if predictions.width == 1 else {"classes": classes}) | values
    options = [Option(name, value) for name, value in values.items() if value is not None]
    return Fix(" ".join(["{}"] * len(options)), *options)


def _reorder(call: _Call, order: tuple[int, ...], scale: str) -> None:
    if call.has_labels and not call.subject.has_trials:
        if isinstance(class_weight := call.subject.options.get("class_weight"), list):
            call.options["class_weight"] = repr(dict(zip(call.classes, class_weight, strict=True)))
        call.classes = classes_in(order, call.predictions)
        call.state_classes()
    elif call.predictions.width > 1:
        call.proba = f"np.take({call.array()}, {list(order)}, axis={call.axis})"
    elif scale == "log_proba":
        call.proba = f"np.log(-np.expm1({call.array()}))"
    else:
        call.proba = f"({'' if scale == 'logits' else '1 '}- {call.array()})"


def _change_values(call: _Call, recipe: Recipe) -> None:
    predictions = call.predictions
    if recipe.values == "float16":
        call.proba = f"{call.array()}.astype(np.float16).astype(float)"
    elif recipe.values == "bfloat16":
        bits = HALF_BITS["bfloat16"]
        call.proba = f"[np.ldexp(np.round(m * 2**{bits}), e - {bits}) for m, e in [np.frexp({call.array()})]][0]"
    elif recipe.values == "hard":
        if predictions.form in ("binary", "multilabel"):
            call.proba = f"1.0 * ({call.array()} > {HALFWAY[predictions.scale]!r})"
        else:
            columns = call.along_classes(f"np.arange({predictions.width})")
            call.proba = f"(1.0 * ({call.array()}.argmax(axis={call.axis}, keepdims=True) == {columns}))"
        if not call.has_labels:  # Plain 0 and 1 beside soft truth would look like swapped arguments.
            call.proba = f"np.maximum({call.proba}, 1e-300)"
    if recipe.values in ("hard", "as probabilities"):
        call.drop_scale()
    elif recipe.values.startswith("as") or recipe.odds or recipe.like is not None or recipe.formula != "true class":
        call.to_probabilities()
    if recipe.odds and predictions.width == 1:
        call.proba = f"[{recipe.odds!r} * p / ({recipe.odds!r} * p + 1 - p) for p in [np.float64({call.array()})]][0]"
    elif recipe.odds:
        factors = [recipe.odds if column == call.subject.positive else 1.0 for column in (0, 1)]
        call.proba, call.options["renormalize"] = f"{call.array()} * {call.along_classes(factors)}", "True"
    if recipe.values == "as two logits":
        call.proba = f"(2 * {call.array()} - 1)"
    if recipe.values in ("as logits", "as two logits"):
        call.options["logits"] = "True"


def _change_formula(call: _Call, recipe: Recipe) -> tuple[str, str | None]:
    """A factor for the whole, and the rows' losses if no single function gives their mean."""
    predictions = call.predictions
    if share := recipe.smoothing:
        classes = 2 if predictions.form == "multilabel" else len(call.classes)
        template = f"(np.multiply({1 - share!r}, {{}}) + {share!r} / {classes})"
        if call.has_labels:
            call.to_shares(template)
        else:
            call.truth = template.format(call.truth)
    if recipe.formula == "positives":
        if predictions.form == "multilabel":
            flat = _Call(call.subject)
            flat.truth, flat.proba = f"np.ones({call.truth_array}.size)", f"np.ravel({call.proba})"
            flat.options = {name: value for name, value in call.options.items() if name in ("eps", "like", "logits")}
            return "", f"({call.truth_array} * {flat.of('row_losses')}.reshape({call.truth_array}.shape)).sum(axis=1)"
        if call.has_labels:
            return "", f"({call.truth_array} == {call.classes[1]!r}) * {call.of('row_losses')}"
        shares = call.truth_array if predictions.truth.ndim == 1 else f"{call.truth_array}[:, 1]"
        call.truth = "np.ones(len(y_true))"
        return "", f"{shares} * {call.of('row_losses')}"
    if recipe.formula != "true class" and predictions.form not in ("binary", "multilabel"):
        call.proba = call.array()
        if call.has_labels:
            call.to_shares()
        call.options |= {"multilabel": "True"} | ({} if call.is_plain else {"axis": str(call.axis)})
    return f"{len(call.classes)} * " if recipe.formula == "sum of columns" else "", None


def _average(call: _Call, recipe: Recipe, factor: str, rows: str | None) -> str:
    average, weights = recipe.average, call.weights()
    if isinstance(average, Batches):
        return _of_batches(call, average, f"{factor}np.ravel({rows or call.of('row_losses')})", weights)
    if isinstance(average, ByClass):
        negative = call.predictions.classes.names[1 - call.subject.positive] if average.negatives else None
        call.options["class_weight"] = repr({negative: average.negatives} if average.negatives else "balanced")
    if average is None and weights and recipe.like and recipe.formula != "true class":
        average = Divisor(call.subject.divisor(recipe.like, by_column=True))  # Ignored entries would change it.
    if rows is None and not isinstance(average, Divisor):
        return factor + call.of("log_loss")
    total = call.of("log_loss", "normalize=False")
    if rows is not None:
        total = f"np.nansum(np.ravel({rows}) * {weights})" if weights else f"np.nansum({rows})"
    divisor = average.number if isinstance(average, Divisor) else call.subject.divisor()
    return factor + total + f" / {divisor!r}" * (divisor != 1)


def _of_batches(call: _Call, batches: Batches, losses: str, weights: str | None) -> str:
    subject, size = call.subject, batches.size
    given, starts = math.prod(subject.shape), subject.sequence_starts
    if batches.of == "kept rows":
        cuts = f"range({size}, {len(call.predictions)}, {size})"
    elif batches.of == "sequences" and call.is_plain and starts is not None:
        cuts = f"np.searchsorted(kept, {starts[size::size].tolist()})"
    else:
        step = size * (given // subject.shape[0] if batches.of == "sequences" else 1)
        cuts = f"np.searchsorted(kept, range({step}, {given}, {step}))"
    mean = "np.average(losses[rows], weights=weights[rows])" if weights else "losses[rows].mean()"
    means = (
        f"[{f'np.exp({mean})' if batches.of_perplexities else mean} for losses in [{losses}]"
        + f" for weights in [{weights}]" * bool(weights)
        + f" for kept in [np.flatnonzero(~np.isnan(losses))] for rows in np.split(kept, {cuts}) if len(rows)]"
    )
    if batches.by_size and starts is not None:
        return f"np.average({means}, weights=[{size}] * {len(starts) // size} + [{len(starts) % size}])"
    return f"np.mean({means})"
