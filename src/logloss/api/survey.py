"""One pass over tables that hold the predictions of one model or several."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

from logloss.analysis.comparison import Comparison, compared
from logloss.analysis.contest import Contest, check_model_count, contest_of
from logloss.api.streaming import TableTally
from logloss.errors import InputError
from logloss.inputs.batch import Batch
from logloss.options import Options, check_options
from logloss.summary.records import Finding, Summary
from logloss.tables.guess import guess_truth, proba_readings
from logloss.tables.layout import choose_layout
from logloss.tables.notes import chosen_columns, passed_over
from logloss.tables.request import Columns, Request, as_list
from logloss.tables.scan import Chunk, Scan, open_tables
from logloss.tables.table import Table


class TableOptions(Request, Options, total=False):
    """The keywords of `evaluate_table`."""

    truth_file: Any
    progress: Callable[[int, float], None] | None


class Survey:
    """Iterate once. Each chunk comes with every model's batch, already added to that model's tally."""

    def __init__(self, scan: Scan, progress: Callable[[int, float], None] | None) -> None:
        self.scan, self._progress = scan, progress
        models = scan.layout.models
        self.names = [model.name for model in models]
        if len(set(self.names)) < len(models):  # such as old/test.csv and new/test.csv
            self.names = [f"{scan.tables[m.proba.table].name}: {','.join(m.proba.names)}" for m in models]
        if len(set(self.names)) < len(models):
            raise InputError("The same model is given twice.")
        self._tallies = [TableTally(**model.options) for model in models]
        self._contest: Contest | None = None

    def __iter__(self) -> Iterator[tuple[Chunk, list[Batch]]]:
        done = 0
        for chunk in self.scan:
            batches = []
            for model, tally in enumerate(self._tallies):
                with self.scan.naming_places(chunk, model):
                    batches.append(tally.read(chunk, model))
            if len(batches) > 1:
                contest = contest_of(dict(zip(self.names, batches, strict=True)), chunk.cluster)
                self._contest = contest if self._contest is None else self._contest + contest
            yield chunk, batches
            done += len(chunk)
            if self._progress:
                self._progress(done, chunk.progress)
        if not done:
            problem = f"There are no rows left: {self.scan.counts.dropped:,} had a missing value."
            raise InputError(problem, place=self.scan.tables[0].name)

    def summary(self, model: int = 0) -> Summary:
        tally = self._tallies[model]
        summary = tally.summary()
        return dataclasses.replace(
            summary,
            dropped=self.scan.counts.dropped,
            notes=(*summary.notes, *self._remarks()),
            columns=chosen_columns(self.scan, tally.classes or (), model),
        )

    def comparison(self) -> Comparison:
        assert self._contest is not None
        comparison, summaries = compared(self._contest), map(self.summary, range(len(self.names)))
        columns: dict[str, Any] = {}
        faults = []
        for name, summary in zip(self.names, summaries, strict=True):
            chosen = dict(summary.columns or {})
            columns |= chosen | {f"proba of {name}": chosen["proba"]}
            unfair = (
                note for note in summary.notes if note.code in ("swapped_columns", "double_softmax", "hard_labels")
            )
            faults += [dataclasses.replace(note, message=f"{name}: {note.message}") for note in unfair]
        del columns["proba"]
        notes = (*faults, *comparison.notes, *self._remarks())
        return dataclasses.replace(comparison, dropped=self.scan.counts.dropped, notes=notes, columns=columns)

    def _remarks(self) -> list[Finding]:
        return [Finding(*note) for note in passed_over(self.scan)]


@contextlib.contextmanager
def open_survey(
    sources: Sequence[Any], keywords: TableOptions, models: Sequence[Columns] | None = (), least_models: int = 1
) -> Iterator[Survey]:
    """With `models` None, a single source has a model for each set of columns that could be one."""
    given: dict[str, Any] = dict(keywords)
    truth_file, progress = given.pop("truth_file", None), given.pop("progress", None)
    request = cast(Request, {name: given.pop(name) for name in Request.__optional_keys__ & given.keys()})
    options = cast(Options, given)
    check_options(options)
    if options.get("sample_weight") is not None:
        raise InputError("A table's weights are one of its columns.", "Name it with weight=.")
    if not sources:
        raise TypeError("Give at least one source.")
    if models and request.get("proba"):
        raise InputError("The probabilities are named twice.", "Pass only one of models= and proba=.")
    apart = truth_file is not None
    with open_tables([truth_file, *sources] if apart else sources, request) as tables:
        if models is None and len(sources) == 1 and not request.get("proba"):
            models = _every_model(tables, request, options)
        layout = choose_layout(
            tables, request, options, truth_apart=apart, models=[models] if isinstance(models, str) else models or ()
        )
        if least_models > 1 or len(layout.models) > 1:
            check_model_count(
                len(layout.models), "Give a file for each model, or name each one's columns with models=."
            )
        with Scan(tables, layout, drop_missing=request.get("drop_missing", False)) as scan:
            yield Survey(scan, progress)


def _every_model(tables: Sequence[Table], request: Request, options: Options) -> Sequence[Columns]:
    table = tables[-1]
    roles = (request.get("weight"), request.get("by"), request.get("cluster"), request.get("id"))
    taken = [
        name
        for role in roles
        for text in as_list(role)
        for part in text.split(",")
        if table.has(part)
        for name in table.find(part)
    ]
    named = request.get("truth")
    truth = tables[0].find(named) if named else guess_truth(tables[0], taken, [])
    taken += truth if len(tables) == 1 else []
    readings = proba_readings(table, taken, [tables[0].sample[name] for name in truth], options)
    return readings if len(readings) > 1 else ()
