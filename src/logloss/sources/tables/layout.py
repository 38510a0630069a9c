"""What each column is for: a small value, chosen once from samples, that then applies to any part of the data."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, starmap
from typing import Any

from logloss.core.class_rules import plain_pair
from logloss.core.errors import Fix, InputError, Option
from logloss.core.names import abbreviated, class_names
from logloss.core.options import Options, labels_in
from logloss.core.phrases import listed
from logloss.sources.files.addresses import title_of
from logloss.sources.tables.confidence import two_classes
from logloss.sources.tables.guess import guess_proba, guess_truth, proba_readings
from logloss.sources.tables.ids import choose_ids
from logloss.sources.tables.other_labels import is_probability, labels_beside, other_truths
from logloss.sources.tables.request import PER_ROW_ROLES, Columns, Request, as_list
from logloss.sources.tables.roles import says_correct
from logloss.sources.tables.table import Table

Taken = Sequence[Sequence[str]]  # for each table, the columns that already have a role
_FEW_TOKENS = 256  # Later texts may be longer than the first, so batches are sized for at least so many tokens.


@dataclass(frozen=True)
class ColumnSet:
    """Columns of one table."""

    table: int
    names: tuple[str, ...]
    list_width: int | None = None  # if it is one column of lists
    list_labels: tuple[str, ...] | None = None  # if those give each class beside its score
    tokens: int = 0  # If its lists hold the tokens of texts, this is about how many.
    shape: tuple[int, ...] = ()  # If the predictions have many axes, this is the shape of a stored array's cell.
    epsilon: float | None = None  # This is that of a float type that had to be widened.

    @property
    def width(self) -> int:
        return self.list_width or len(self.names)


@dataclass(frozen=True)
class Model:
    """One model's columns.

    Attributes:
        name: What it is called in results.
        proba: Its probabilities.
        predicted: The labels that a single column is the confidence of, if the user says so.
        labels_beside: Columns of labels that it might be the confidence of, if the user has not said.
    """

    name: str
    proba: ColumnSet
    predicted: ColumnSet | None = None
    labels_beside: tuple[ColumnSet, ...] = ()


@dataclass(frozen=True)
class Layout:
    """The first table has the truth, and its rows are the ones that are scored. With `loglik`, that has no columns."""

    truth: ColumnSet
    truth_is_numbers: bool  # as against labels
    models: tuple[Model, ...]
    per_row: Mapping[str, ColumnSet] = field(default_factory=dict)  # by the keyword that named each, such as `weight`
    by: tuple[ColumnSet, ...] = ()
    cluster: tuple[ColumnSet, ...] = ()
    ids: tuple[ColumnSet, ...] = ()  # one for each table; without them, tables are joined by position
    class_words: tuple[str, ...] = ()  # Options or columns name these as classes, so none means a missing label.
    other_truths: tuple[ColumnSet, ...] = ()  # These are named like the truth too.
    pair: tuple[Hashable, ...] = ()  # With predicted labels, these are the negative class and the positive.
    has_clusters: bool = True  # If false, not even the tokens of one text are a cluster.

    @property
    def has_many_axes(self) -> bool:
        return any(len(model.proba.shape) > 1 for model in self.models)

    def columns_with_roles(self, table: int) -> list[str]:
        """The columns of a table that options have named for something other than the truth and the probabilities."""
        picks = (*self.per_row.values(), *self.by, *self.cluster, *self.ids, *(m.predicted for m in self.models))
        return [name for pick in picks if pick and pick.table == table for name in pick.names]

    @property
    def other_labels(self) -> list[ColumnSet]:
        """The columns that are read only to confirm the others' roles."""
        return list(
            dict.fromkeys([*self.other_truths, *(pick for model in self.models for pick in model.labels_beside)])
        )


def choose_layout(
    tables: Sequence[Table],
    request: Request,
    options: Options,
    *,
    truth_apart: bool,
    models: Sequence[Columns] | None = (),
) -> Layout:
    """Each table has a model, or one for each of `models`; but if `truth_apart`, the first has only the truth.

    With `models` None, a lone table of predictions has a model for each set of columns that could be one.
    """
    ids = tuple(
        starmap(ColumnSet, enumerate(choose_ids(tables, _split(tables, request.get("id")), needed=truth_apart)))
    )
    by, cluster = (_keys(tables, request.get(role)) for role in ("by", "cluster"))
    per_row = {role: _one(role, picks) for role in PER_ROW_ROLES if (picks := _keys(tables, request.get(role)))}
    taken: list[list[str]] = [[] for _ in tables]
    for pick in (*ids, *per_row.values(), *cluster):
        taken[pick.table] += pick.names
    if loglik := request.get("loglik"):
        logliks, has_clusters = _loglik_models(tables, loglik, taken, truth_apart), request.get("cluster") != []
        return Layout(ColumnSet(0, ()), True, logliks, per_row, by, cluster, ids, has_clusters=has_clusters)
    predicted = _split(tables, request.get("predicted"))
    for own, table in list(zip(taken, tables, strict=True))[truth_apart:]:
        own += table.find(list(filter(table.has, dict.fromkeys(filter(None, predicted)))))
    wanted: list[Columns | None] = [*(models or ())] or [request.get("proba")]
    truth = _truth(tables, request.get("truth"), taken, int(truth_apart), wanted[0], by)
    taken[0] += truth.names
    if models is None and not wanted[0] and len(tables) - truth_apart == 1:
        unfree = [*taken[-1], *(name for pick in by for name in pick.names)]
        readings = proba_readings(tables[-1], unfree, [tables[0].sample[name] for name in truth.names], options)
        wanted = [*readings] if len(readings) > 1 else wanted

    chosen = []
    for index in range(truth_apart, len(tables)):
        table = tables[index]
        if index > 0 and not truth_apart and all(map(table.has, truth.names)):
            taken[index] += table.find(truth.names)
        for columns in wanted:
            proba = _proba(tables, index, columns, truth, taken, options)
            name = _model_name(table, columns or proba.names, len(tables) - truth_apart, len(wanted))
            chosen.append(Model(name, proba))
    if request.get("predicted") is None and not (
        options.get("logits") or options.get("log_proba") or "trials" in per_row
    ):
        chosen = [_with_labels_beside(tables, model, truth, taken) for model in chosen]
    pair: tuple[Hashable, ...] = ()
    if any(predicted):
        chosen = _with_predicted(tables, chosen, predicted, truth)
        labels = [truth, *(model.predicted for model in chosen if model.predicted)]
        pair = two_classes(chain.from_iterable(tables[p.table].distinct(p.names[0]) for p in labels), options)
    others: list[str] = []
    if not request.get("truth") and truth.width == 1 and "trials" not in per_row:
        scored = [name for model in chosen if model.proba.table == 0 for name in model.proba.names]
        others = other_truths(tables[0], truth.names[0], [*taken[0], *scored], max(chosen[0].proba.width, 2))
    said = [*labels_in(options, "classes", "labels", "pos_label", "ignore"), *pair]
    words = tuple(map(str, chain(said, *(class_names(m.proba.names) for m in chosen if len(m.proba.names) > 1))))
    layout = Layout(
        truth=truth,
        truth_is_numbers="trials" in per_row or _is_numbers(tables[0], truth, chosen, options),
        models=tuple(chosen),
        per_row=per_row,
        by=by,
        cluster=cluster,
        ids=ids,
        class_words=words,
        other_truths=tuple(ColumnSet(0, (name,)) for name in others),
        pair=pair,
        has_clusters=request.get("cluster") != [],
    )
    return _with_shapes(tables, layout)


def _with_shapes(tables: Sequence[Table], layout: Layout) -> Layout:
    """If predictions are stored arrays with many axes, every array keeps its shape. Otherwise they are lists."""

    def shaped(pick: ColumnSet) -> ColumnSet:
        shape = tables[pick.table].cell_shape(pick.names[0]) if len(pick.names) == 1 else ()
        return replace(pick, shape=shape, list_width=math.prod(shape)) if shape else pick

    tensors = replace(
        layout,
        truth=shaped(layout.truth),
        models=tuple(replace(model, proba=shaped(model.proba)) for model in layout.models),
        per_row={role: shaped(pick) for role, pick in layout.per_row.items()},
        by=tuple(map(shaped, layout.by)),
        cluster=tuple(map(shaped, layout.cluster)),
    )
    return tensors if tensors.has_many_axes else layout


def _loglik_models(tables: Sequence[Table], columns: Columns, taken: Taken, truth_apart: bool) -> tuple[Model, ...]:
    """Each of the named columns that a table has is a model."""
    models, parts = [], _split(tables, columns)
    for index, table in list(enumerate(tables))[truth_apart:]:
        own = [part for part in parts if table.has(part) or not any(other.has(part) for other in tables)]
        names = table.find(own or parts, taken[index])
        for name in names:
            sizes = [max(text.count(","), _FEW_TOKENS) for text in table.sample[name].texts if text[0] in "[("]
            pick = ColumnSet(index, (name,), tokens=max(sizes, default=0))
            models.append(Model(_model_name(table, name, len(tables) - truth_apart, len(names)), pick))
    return tuple(models)


def _with_labels_beside(tables: Sequence[Table], model: Model, truth: ColumnSet, taken: Taken) -> Model:
    if model.proba.width > 1 or truth.width > 1 or all(map(says_correct, truth.names)):
        return model
    index = model.proba.table
    own_truth = tables[0].sample[truth.names[0]] if index == 0 else None
    names = labels_beside(tables[index], tables[index].sample[model.proba.names[0]], own_truth, taken[index])
    return replace(model, labels_beside=tuple(ColumnSet(index, (name,)) for name in names))


def _with_predicted(
    tables: Sequence[Table], models: Sequence[Model], names: Sequence[str], truth: ColumnSet
) -> list[Model]:
    """One name serves a model in each table. Otherwise each model has its own, which is empty if it has none."""
    each = Fix("Give {predicted=} a column for each model, in order, with '' for one that is no confidence.")
    if len(names) == 1 and len({model.proba.table for model in models}) == len(models):
        names = [*names] * len(models)
    if len(names) != len(models):
        raise InputError(
            f"The models are {listed([model.name for model in models])}, and need {len(models)} names.", each
        )
    chosen = []
    for model, name in zip(models, names, strict=True):
        table, proba = tables[model.proba.table], model.proba.names[0]
        if name and (truth.width > 1 or model.proba.width > 1):
            problem = "Predicted labels go with one column of truth, and one of confidences for each model."
            raise InputError(problem, Fix("Leave out {predicted=} if each class has a column."))
        pick = _pick(tables, model.proba.table, table.find([name])) if name else None
        if pick and is_probability(table.sample[proba], table.sample[pick.names[0]]):
            problem = f"{name!r} is a threshold on {proba!r}, which is therefore one class's probability."
            raise InputError(problem, each if len(models) > 1 else Fix("Leave out {predicted=}."), place=table.name)
        chosen.append(replace(model, predicted=pick))
    return chosen


def _one(role: str, picks: Sequence[ColumnSet]) -> ColumnSet:
    if len(picks) > 1:
        raise InputError(f"There are {len(picks)} columns for the {role}.", Fix("Give {} one column.", Option(role)))
    return picks[0]


def _model_name(table: Table, columns: Columns, tables: int, models_in_each: int) -> str:
    part, by_columns = table.parts[0], abbreviated(as_list(columns))
    stem = title_of(table.given or "").strip("-.") or title_of(part.name)
    if tables == 1 and (models_in_each > 1 or part.in_memory):
        return by_columns
    return stem if models_in_each == 1 else f"{stem}: {by_columns}"


def _pick(tables: Sequence[Table], index: int, names: Sequence[str]) -> ColumnSet:
    column = tables[index].sample[names[0]]
    pick = ColumnSet(index, tuple(names), epsilon=tables[index].epsilon(names[0]))
    return pick if len(names) > 1 else replace(pick, list_width=column.list_width, list_labels=column.list_labels)


def _truth(
    tables: Sequence[Table],
    named: Columns | None,
    taken: Taken,
    model_table: int,
    model: Columns | None,
    by: Sequence[ColumnSet],
) -> ColumnSet:
    if named:
        return _pick(tables, 0, tables[0].find(named, taken[0]))
    groups = [name for pick in by for name in pick.names]
    probas = tables[model_table].find(model, taken[model_table]) if model else []
    if model_table == 0:
        predictions = [name for name in probas if tables[0].sample[name].has_fractions]  # a pattern may catch the truth
        return _pick(tables, 0, guess_truth(tables[0], [*taken[0], *predictions], predictions, groups))
    if len(free := [name for name in tables[0].sample if name not in taken[0]]) == 1:
        return _pick(tables, 0, free)  # A file of the truth has no other column.
    probas = probas or [name for name, column in tables[model_table].sample.items() if column.has_fractions]
    return _pick(tables, 0, guess_truth(tables[0], taken[0], probas, groups))


def _proba(
    tables: Sequence[Table], index: int, named: Columns | None, truth: ColumnSet, taken: Taken, options: Options
) -> ColumnSet:
    table, samples = tables[index], [tables[0].sample[name] for name in truth.names]
    names = table.find(named, taken[index]) if named else guess_proba(table, taken[index], samples, options)
    if index == 0 and (both := [name for name in names if name in truth.names]):
        raise InputError(f"{listed(both)} cannot be both the truth and the probabilities.", place=table.name)
    return _pick(tables, index, names)


def _split(tables: Sequence[Table], columns: Any) -> list[str]:
    """At commas, except in a column's own name."""
    pieces = ([text] if any(table.has(text) for table in tables) else text.split(",") for text in as_list(columns))
    return list(chain.from_iterable(pieces))


def _keys(tables: Sequence[Table], columns: Any) -> tuple[ColumnSet, ...]:
    """Each from the first table that has it."""
    picks = []
    for part in _split(tables, columns):
        index = next((index for index, table in enumerate(tables) if table.has(part)), 0)
        picks += [ColumnSet(index, (name,)) for name in tables[index].find(part)]
    return tuple(dict.fromkeys(picks))


def _is_numbers(table: Table, truth: ColumnSet, models: Sequence[Model], options: Options) -> bool:
    """Whether the truth is read as numbers. Plain 0 and 1 are, which is faster than reading them as labels."""
    column = table.sample[truth.names[0]]
    if truth.width > 1 or not column.is_in_unit_range:
        return truth.width > 1
    if plain_pair(labels_in(options, "classes", "pos_label", "labels")) is None:
        return False
    return column.has_fractions or (all(model.proba.width == 1 for model in models) and options.get("ignore") is None)
