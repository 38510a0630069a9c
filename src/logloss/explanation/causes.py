"""The ways in which another calculation may differ from ours, each as a change to one recipe."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from logloss.core import phrases
from logloss.core.conventions import CONVENTIONS
from logloss.data.blocks import Array
from logloss.data.predictions import Predictions
from logloss.explanation.readings import other_readings
from logloss.explanation.recipes import AVERAGES_ONLY, HALF_BITS, UNITS_ONLY, Batches, ByClass, Cause, Divisor
from logloss.explanation.subject import Subject
from logloss.stats.orders import best_order, described

_ROUND_SIZES = frozenset(
    {m * 2**k for m in (1, 3) for k in range(17)} | {m * 10**k for m in (10, 20, 25, 50) for k in range(5)} | {5}
) - {1}
_ANY_SIZE_UP_TO = 1024
_CLIP_POWERS = (*range(1, 21), 30, 50, 100, 300)
_SMOOTHINGS = (0.1, 0.05, 0.2, 0.01, 0.02, 0.15, 0.25, 0.3)  # The first is the usual one.
_SAMPLING_RATES = (0.1, 0.01, 0.5, 0.25, 0.2, 0.05, 0.02, 0.005, 0.001)
_HALF_STEPS = 3  # Sums in 16 bits end up to so many steps from the nearest number of their type.
_OF_LOSSES = frozenset({"order", "values", "eps", "negated"})  # These leave the rows and their weights as they are.


def swap(order: tuple[int, ...], predictions: Predictions) -> Cause:
    return Cause(
        "swapped_columns", f"The columns are swapped: it is as if {described(order, predictions)}.", {"order": order}
    )


def causes_for(subject: Subject, costs: Array | None, ours: float, baseline: float) -> Iterator[Cause]:
    """Every cause that can apply to these rows. Of two that give the same number, the likelier comes first."""
    predictions = subject.predictions
    yield from other_readings(subject)
    if costs is not None:
        yield from (swap(order, predictions) for order in _usual_orders(predictions, costs))
    yield from _units(baseline)
    yield from _divisors(subject)
    if subject.batch.has_truth:
        yield from _of_values(predictions)
        if not subject.has_trials and "class_weight" not in subject.options:
            yield from _of_formula(subject)
            yield from _smoothings(subject)
        yield from _of_classes(subject)
    yield from _guards(predictions)
    yield from _of_precision(predictions, ours)
    if _has_plain_weights(subject):
        yield from _batches(subject)


def other_divisor(divisor: int, subject: Subject) -> Cause:
    sentence = (
        f"It divides the summed loss by {divisor:,}, not by {subject.divisor():,.10g}. "
        "That may be a count of words, bytes or other tokens."
    )
    return Cause("other_divisor", sentence, {"average": Divisor(divisor)})


def _units(baseline: float) -> Iterator[Cause]:
    yield Cause("base_2", "It is in bits: the logarithm has base 2, not e.", {"unit": "base_2"})
    yield Cause("base_10", "Its logarithm has base 10, not e.", {"unit": "base_10"})
    yield Cause("sum", "It is the sum of the rows' losses, not their mean.", {"average": Divisor(1)})
    sentence = "It is negated, as a score or log-likelihood is, so that higher is better."
    yield Cause("negated", sentence, {"negated": True})
    yield Cause("perplexity", "It is the perplexity: e to the power of the loss.", {"unit": "perplexity"})
    yield Cause("deviance", "It is the deviance: twice the loss.", {"unit": "deviance"})
    if baseline > 0:
        sentence = "It is the normalized entropy: the loss over that of always predicting the class frequencies."
        yield Cause("normalized_entropy", sentence, {"unit": "normalized_entropy"}, partners=_OF_LOSSES)
        sentence = "It is the skill, also called D² or McFadden's R²: 1 less the loss over the baseline's."
        yield Cause("skill", sentence, {"unit": "skill"}, partners=_OF_LOSSES)


def _divisors(subject: Subject) -> Iterator[Cause]:
    names, shape = [*subject.per_row, *subject.options], subject.shape
    if "sample_weight" in names:
        yield Cause("unweighted", "It leaves out the weights.", {"without": "sample_weight"})
    if "class_weight" in names:
        yield Cause("unweighted", "It leaves out the classes' weights.", {"without": "class_weight"})
    if "sample_weight" in names or "class_weight" in names:
        sentence = "It divides the weighted sum by the number of rows, not by the sum of the weights."
        yield Cause("weights_over_n", sentence, {"average": Divisor(subject.counted_rows)})
    if "length" in names:
        yield Cause("other_divisor", "It divides by the rows, not by their lengths.", {"without": "length"})
    given = math.prod(shape)
    predicted = given - given // shape[-1] * subject.batch.shifted
    if subject.predictions.counts is not None:
        sentence = "It divides the sum by the number of rows as given, not by the number that they stand for."
        yield Cause("weights_over_n", sentence, {"average": Divisor(given)})
    elif len(subject.predictions) < given or subject.predictions.skips_entries:
        for divisor in dict.fromkeys([predicted, given]):
            if divisor != subject.divisor():
                sentence = f"It divides by all {divisor:,} rows, so what is left out counts as a loss of 0."
                yield Cause("ignored_in_divisor", sentence, {"average": Divisor(divisor)})


def _has_plain_weights(subject: Subject) -> bool:
    """Whether the mean of any rows follows from their losses and the caller's weights, so that a call can say it."""
    predictions = subject.predictions
    mixes_classes = "class_weight" in subject.options and (subject.has_trials or not predictions.has_labels)
    return not (mixes_classes or predictions.skips_entries)


def _batches(subject: Subject) -> Iterator[Cause]:
    kept, given, is_counted = len(subject.predictions), math.prod(subject.shape), subject.predictions.counts is not None
    if is_counted:
        sentence = "It is the plain mean of the rows as given, so each counts once, however many it stands for."
        yield Cause("unweighted", sentence, {"average": Batches("rows", 1)})
    if (starts := subject.sequence_starts) is not None and len(starts) > 1:
        sentence = "It is the mean of the sequences' {}, so a short sequence counts as much as a long one."
        yield Cause("sequence_means", sentence.format("means"), {"average": Batches("sequences", 1)})
        average = Batches("sequences", 1, of_perplexities=True)
        yield Cause("sequence_means", sentence.format("perplexities"), {"average": average})
        for size in _sizes(len(starts)):
            what, unusual = f"of batches of {size:,} sequences", size not in _ROUND_SIZES
            sentence = f"It is the plain mean of the means {what}, whatever number of rows counts in each."
            yield Cause("batch_means", sentence, {"average": Batches("sequences", size)}, unusual)
            if len(starts) % size:
                sentence = f"It weighs the means {what} by their sequences, not by their rows that count."
                yield Cause("batch_means", sentence, {"average": Batches("sequences", size, by_size=True)}, unusual)
            if not unusual:
                average = Batches("sequences", size, of_perplexities=True)
                yield Cause("batch_means", f"It is the mean of the perplexities {what}.", {"average": average}, True)
    for size in () if subject.has_trials else _sizes(kept):
        if kept % size or subject.predictions.weights is not None:
            last = f", so the last batch, of {kept % size:,}, counts as much as a full one" * bool(kept % size)
            sentence = f"It is the plain mean of the means of batches of {size:,} rows{last}."
            unusual = size not in _ROUND_SIZES or starts is not None
            yield Cause("batch_means", sentence, {"average": Batches("kept rows", size)}, unusual)
    for size in _sizes(given) if starts is None and (kept < given or subject.has_trials) else ():
        sentence = f"It is the plain mean of the means of batches of {size:,} rows, whatever number counts in each."
        yield Cause("batch_means", sentence, {"average": Batches("rows", size)}, True)


def _sizes(items: int) -> list[int]:
    return sorted(size for size in {*_ROUND_SIZES, *range(2, _ANY_SIZE_UP_TO)} if size < items)


def _of_classes(subject: Subject) -> Iterator[Cause]:
    predictions = subject.predictions
    can_weigh = predictions.has_labels and predictions.lengths is None and not predictions.convention
    if can_weigh:
        sentence = "It is the mean of the classes' mean losses, so each class counts equally, however rare."
        partners = UNITS_ONLY | _OF_LOSSES | {"without"}
        yield Cause("class_balanced", sentence, {"average": ByClass()}, partners=partners)
    if len(predictions.classes.labels) > 2 or predictions.form == "multilabel":
        return
    for rate in _SAMPLING_RATES:
        sampled = f"negatives that were sampled at a rate of {rate:g}"
        sentence = f"It corrects the predictions for {sampled}, by multiplying their odds by that."
        yield Cause("downsampling", sentence, {"odds": rate}, True, AVERAGES_ONLY)
        sentence = f"Its predictions lack a correction for {sampled}: their odds are {1 / rate:g} times ours."
        yield Cause("downsampling", sentence, {"odds": 1 / rate}, True, AVERAGES_ONLY)
        if can_weigh and "class_weight" not in subject.options:
            sentence = f"It makes up for {sampled}, by giving each a weight of {1 / rate:g}."
            yield Cause("downsampling", sentence, {"average": ByClass(1 / rate)}, True)


def _smoothings(subject: Subject) -> Iterator[Cause]:
    predictions = subject.predictions
    if not predictions.has_labels and (subject.options.get("ignore") is not None):
        return
    classes = 2 if predictions.form == "multilabel" else len(predictions.classes.labels)
    for amount in _SMOOTHINGS:
        sentence = f"It smooths the labels by {amount:g}: that share of the truth is spread over {{}}."
        unusual, among_others = amount != _SMOOTHINGS[0], amount * classes / (classes - 1)
        yield Cause("label_smoothing", sentence.format("all classes"), {"smoothing": amount}, unusual, AVERAGES_ONLY)
        yield Cause(
            "label_smoothing", sentence.format("the wrong classes"), {"smoothing": among_others}, True, AVERAGES_ONLY
        )


def _guards(predictions: Predictions) -> Iterator[Cause]:
    for eps in (*(10.0**-power for power in _CLIP_POWERS), 0.0):
        sentence = f"It clips probabilities at {eps:g}" if eps else "It does not clip probabilities"
        sentence += f"; ours is {predictions.eps:.3g}." if predictions.eps else "."
        yield Cause("clip", sentence, {"eps": float(f"{eps:g}")})
    if predictions.convention is None and predictions.classes.are_known:
        for name, convention in CONVENTIONS.items():
            if name != "sklearn-1.5":  # This is another name for sklearn.
                sentence = f"It is what {convention.stands_for} gives: {convention.description}."
                yield Cause(f"like:{name}", sentence, {"like": name})


def _of_precision(predictions: Predictions, ours: float) -> Iterator[Cause]:
    for name, bits in HALF_BITS.items():
        if predictions.epsilon < 2.0 ** (1 - bits):
            sentence = f"It rounds the predictions to {name} first, as a model or a file in half precision does."
            yield Cause("half_precision", sentence, {"values": name}, True)
        step = 2.0 ** (math.frexp(ours)[1] - bits)
        for steps in sorted(range(-_HALF_STEPS, _HALF_STEPS + 1), key=abs) if 0 < ours < math.inf else ():
            nearest = (
                f"{phrases.count(abs(steps), 'step')} from the nearest to ours" if steps else "the nearest to ours"
            )
            sentence = f"It was computed in {name}, whose numbers are {step:.2g} apart here. It is {nearest}."
            yield Cause("half_precision", sentence, {"rounding": (step, steps)}, True)


def _of_values(predictions: Predictions) -> Iterator[Cause]:
    yield Cause("hard_labels", "It scores the predicted labels, not their probabilities.", {"values": "hard"})
    squash = "sigmoid" if predictions.form in ("binary", "multilabel") else "softmax"
    sentence = f"It took probabilities for logits, and so applied {squash} to them a second time."
    yield Cause("double_softmax", sentence, {"values": "as logits"})
    if predictions.form == "binary":
        sentence = "It took the two classes' probabilities for logits, and so applied softmax to them a second time."
        yield Cause("double_softmax", sentence, {"values": "as two logits"})
    if predictions.scale == "logits":
        sentence = f"It takes the values to be probabilities. If they are, ours applies {squash} a second time."
        yield Cause("double_softmax", sentence, {"values": "as probabilities"})


def _of_formula(subject: Subject) -> Iterator[Cause]:
    predictions = subject.predictions
    sentence = "It applies the yes/no formula to every class's column and takes the {} of the columns."
    yield Cause("binary_per_class", sentence.format("sum"), {"formula": "sum of columns"})
    if predictions.form != "multilabel" and predictions.width > 2:
        yield Cause("binary_per_class", sentence.format("mean"), {"formula": "mean of columns"})
    is_yes_or_no = predictions.form == "multilabel" or len(predictions.classes.labels) == 2
    is_plain = predictions.has_labels or (subject.shape == (len(predictions),) and not predictions.skips_entries)
    if predictions.convention is None and is_yes_or_no and is_plain:
        sentence = "It has only the y ln p term of the yes/no formula, so negatives cost nothing."
        yield Cause("positives_only", sentence, {"formula": "positives"})


def _usual_orders(predictions: Predictions, costs: Array) -> list[tuple[int, ...]]:
    count, names = len(costs), predictions.classes.names
    if count <= 3:
        return list(itertools.permutations(range(count)))[1:]
    same = np.arange(count)
    listings = [same[::-1], np.roll(same, 1), np.argsort([str(name) for name in names], kind="stable")]
    if predictions.form == "labelled":
        labels = predictions.truth[:].astype(np.intp)
        first_row = np.full(count, len(labels))
        first_row[labels[::-1]] = np.arange(len(labels))[::-1]
        listings += [
            np.argsort(first_row, kind="stable"),
            np.argsort(-np.bincount(labels, minlength=count), kind="stable"),
        ]
    orders = [
        best_order(costs),
        *(tuple(order.tolist()) for listing in listings for order in (listing, np.argsort(listing))),
    ]
    return [order for order in dict.fromkeys(orders) if order != tuple(range(count))]
