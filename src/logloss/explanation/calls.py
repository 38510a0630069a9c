"""Write the Python expression that follows a recipe, in terms of `y_true`, `y_proba`, `logloss`, `np` and `scipy`."""

from typing import Any

import numpy as np

from logloss.core.conventions import CONVENTIONS
from logloss.core.errors import Fix, Option
from logloss.core.options import Options
from logloss.data.predictions import Predictions
from logloss.explanation.causes import Recipe
from logloss.stats.orders import classes_in


class _Call:
    """The arguments of a call, as source code."""

    def __init__(self, predictions: Predictions, options: Options, sequences: bool = False) -> None:
        self.predictions, self.truth, self.proba = predictions, "y_true", "y_proba"
        self.options = {name: _source(name, value) for name, value in options.items() if value is not None}
        self.ignore = self.options.get("ignore")
        self.classes: list[Any] = list(predictions.classes.names)
        self.has_labels = predictions.has_labels
        self.truth_array = "np.ravel(y_true)" if predictions.truth.ndim == 1 else "np.asarray(y_true)"
        if sequences:  # (batch, sequence) become plain rows
            self.proba = f"np.reshape(np.asarray(y_proba), (-1, {predictions.width}))"
            if predictions.truth.ndim > 1:
                self.truth_array = f"np.reshape(np.asarray(y_true), (-1, {predictions.width}))"
            self.truth = self.truth_array
            if "sample_weight" in self.options:
                each = "np.reshape(np.asarray(sample_weight), (len(y_true), -1))"
                self.options["sample_weight"] = f"np.broadcast_to({each}, np.shape(y_proba)[:-1]).ravel()"

    def state_classes(self) -> None:
        for name in ("labels", "classes", "pos_label"):
            self.options.pop(name, None)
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
        whole = "np.ravel(y_proba)" if self.predictions.width == 1 else "np.asarray(y_proba)"
        return whole if self.proba == "y_proba" else self.proba

    def to_probabilities(self) -> None:
        yes_or_no = self.predictions.form in ("binary", "multilabel")
        if self.options.pop("logits", None) == "True":
            self.proba = f"scipy.special.{'expit({})' if yes_or_no else 'softmax({}, axis=-1)'}".format(self.array())
        if self.options.pop("renormalize", None) == "True" and self.predictions.scale == "scores":
            self.proba = f"({self.array()} / np.sum({self.array()}, axis=1, keepdims=True))"

    def to_one_hot(self) -> None:
        if not self.has_labels:
            return
        column = f"{self.truth_array}[:, None]"
        self.truth = f"({column} == {self.classes!r})"
        for name in ("labels", "classes"):
            self.options.pop(name, None)
        if "ignore" in self.options:
            self.truth = f"np.where({column} == {self.options['ignore']}, -100, {self.truth})"
            self.options["ignore"] = "-100"

    def of(self, function: str, *extra: str, without: str = "") -> str:
        options = [f"{name}={value}" for name, value in self.options.items() if name != without]
        return f"logloss.{function}({', '.join([self.truth, self.proba, *options, *extra])})"


def _source(name: str, value: Any) -> str:
    return name if name == "sample_weight" else repr(value.item() if isinstance(value, np.generic) else value)


def call_for(recipe: Recipe, predictions: Predictions, options: Options, sequences: bool) -> str:
    call = _Call(predictions, options, sequences)
    if recipe.order is not None:
        _reorder(call, recipe.order)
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
    if not recipe.weighted:
        del call.options["sample_weight"]
    expression = _average(call, recipe, *_change_formula(call, recipe))
    return f"{'-' * recipe.negated}{expression}{f' / np.log({recipe.base})' * bool(recipe.base)}"


def options_for(recipe: Recipe, predictions: Predictions) -> str:
    """The options that follow a recipe, if they are all that it takes."""
    call = _Call(predictions, {})
    as_logits = recipe.values == "as logits" and predictions.scale == "probabilities"
    rest = recipe._replace(order=None, eps=None, like=None, values="given" if as_logits else recipe.values)
    if (
        rest != Recipe()
        or (recipe.order and not call.has_labels)
        or (recipe.like and predictions.scale != "probabilities")
    ):
        return ""
    if recipe.like and CONVENTIONS[recipe.like].sorts_labels and not predictions.classes.numbered:
        return ""
    values: dict[str, Any] = {"logits": as_logits or None, "eps": recipe.eps, "like": recipe.like}
    if recipe.order:
        classes = classes_in(recipe.order, predictions)
        values = ({"pos_label": classes[1]} if predictions.width == 1 else {"classes": classes}) | values
    options = [Option(name, value) for name, value in values.items() if value is not None]
    return Fix(" ".join(["{}"] * len(options)), *options)


def _reorder(call: _Call, order: tuple[int, ...]) -> None:
    if call.has_labels:
        call.classes = classes_in(order, call.predictions)
        call.state_classes()
    elif call.predictions.width > 1:
        call.proba = f"{call.array()}[:, {list(order)}]"
    else:
        call.proba = f"({'' if call.predictions.scale == 'logits' else '1 '}- {call.array()})"


def _change_values(call: _Call, recipe: Recipe) -> None:
    predictions = call.predictions
    if recipe.values == "hard":
        if predictions.form in ("binary", "multilabel"):
            call.proba = f"1.0 * ({call.array()} > {0 if predictions.scale == 'logits' else 0.5})"
        else:
            call.proba = f"np.eye({predictions.width})[{call.array()}.argmax(axis=-1)]"
        if not call.has_labels:  # plain 0 and 1 beside soft truth would look like swapped arguments
            call.proba = f"np.maximum({call.proba}, 1e-300)"
    if recipe.values in ("hard", "as probabilities"):
        call.options.pop("logits", None)
        call.options.pop("renormalize", None)
    elif recipe.values != "given" or recipe.like is not None or recipe.formula != "true class":
        call.to_probabilities()
    if recipe.values == "as two logits":
        call.proba = f"2 * {call.array()} - 1"
    if recipe.values in ("as logits", "as two logits"):
        call.options["logits"] = "True"


def _change_formula(call: _Call, recipe: Recipe) -> tuple[str, str | None]:
    """A factor for the whole, and the rows' losses if no single function gives their mean."""
    predictions = call.predictions
    if recipe.formula == "positives":
        if predictions.form == "multilabel":
            shares = call.truth_array
            flat = _Call(predictions, {})
            flat.truth, flat.proba = f"np.ones({call.truth_array}.size)", f"np.ravel({call.proba})"
            flat.options = {name: value for name, value in call.options.items() if name in ("eps", "like", "logits")}
            return "", f"({shares} * {flat.of('row_losses')}.reshape({call.truth_array}.shape)).sum(axis=1)"
        if call.has_labels:
            return "", f"({call.truth_array} == {call.classes[1]!r}) * {call.of('row_losses', without='sample_weight')}"
        shares = call.truth_array if predictions.truth.ndim == 1 else f"{call.truth_array}[:, 1]"
        call.truth = "np.ones(len(y_true))"
        return "", f"{shares} * {call.of('row_losses', without='sample_weight')}"
    if recipe.formula != "true class" and predictions.form not in ("binary", "multilabel"):
        call.proba = call.array()
        call.to_one_hot()
        call.options["multilabel"] = "True"
    return f"{len(call.classes)} * " if recipe.formula == "sum of columns" else "", None


def _average(call: _Call, recipe: Recipe, factor: str, rows: str | None) -> str:
    weights = call.options.get("sample_weight")
    if rows is None and recipe.average == "mean":
        return factor + call.of("log_loss")
    if rows is None and recipe.average in ("sum", "over rows"):
        return (
            factor + call.of("log_loss", "normalize=False") + f" / {len(call.predictions)}" * (recipe.average != "sum")
        )
    rows = rows or call.of("row_losses", without="sample_weight")
    kept = f"[{call.truth_array} != {call.ignore}]" if call.ignore and call.predictions.truth.ndim == 1 else ""
    rows, weights = f"({rows}){kept}" if kept else rows, weights and f"np.asarray({weights}){kept}"
    if recipe.average in ("mean", "sum", "over rows"):
        if recipe.average == "mean":
            return f"np.average({rows}{f', weights={weights}' if weights else ''})"
        return f"np.sum({rows}{f' * {weights}' if weights else ''})" + f" / {len(call.predictions)}" * (
            recipe.average != "sum"
        )
    if recipe.average == "over classes":
        part, parts = f"{call.truth_array}{kept} == label", f"label in np.unique({call.truth_array}{kept})"
    else:
        part, parts = (
            f"start : start + {recipe.average}",
            f"start in range(0, {len(call.predictions)}, {recipe.average})",
        )
    weighted = f", weights={weights}[{part}]" if weights else ""
    return f"{factor}np.mean([np.average(losses[{part}]{weighted}) for losses in [{rows}] for {parts}])"
