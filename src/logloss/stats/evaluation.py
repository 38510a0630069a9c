"""The accumulator behind every summary."""

import copy
import dataclasses
import functools
from collections.abc import Hashable, Sequence
from typing import Self

from logloss import backends
from logloss.core.classes import Classes
from logloss.core.errors import Fix, InputError
from logloss.core.records import Finding
from logloss.core.spec import Spec
from logloss.scoring.accumulator import Accumulator, Block
from logloss.scoring.total import Total
from logloss.stats.figures import figures_of
from logloss.stats.findings import findings_in_rows, findings_in_sums
from logloss.stats.groups import Groups
from logloss.stats.loss_sums import LossSums
from logloss.stats.padding import scored_padding
from logloss.stats.sample import Sample
from logloss.stats.shifts import NO_STEPS, Steps
from logloss.stats.summary import Summary, summary_at, summary_fields


class Evaluation(Accumulator):
    """Each model's sums, and a sample of its rows for the findings that sums cannot give.

    Without `rates`, the predicted rate is not summed, and the summaries leave it and the observed one undefined.
    """

    def __init__(self, spec: Spec, rates: bool = True) -> None:
        self._rates = rates
        self.sums = [LossSums() for _ in spec.models]
        self._samples = [Sample() for _ in spec.models]
        self._steps = [NO_STEPS for _ in spec.models]
        self._padding: Finding | None = None

    def update(self, block: Block) -> None:
        for model, predictions in enumerate(block.models):
            self.sums[model].update(block, model)
            if self._rates:
                self.sums[model].add_predicted(block, model)
            if predictions.form != "multilabel" and block.batch.has_truth:
                self._samples[model].update(predictions)
                if block.rows.start == 0:
                    self._steps[model] = Steps.of(predictions, block.batch)
        if block.rows.start == 0:
            self._padding = scored_padding(block.models[0], block.batch)

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self)
        merged.sums = list(map(LossSums.merge, self.sums, other.sums))
        merged._samples = list(map(Sample.merge, self._samples, other._samples))
        merged._steps = list(map(Steps.merge, self._steps, other._steps))
        merged._padding = self._padding or other._padding
        return merged

    def detached(self) -> Self:
        new = copy.copy(self)
        new._samples = [sample.copied() for sample in self._samples]
        return new

    def result(self, spec: Spec, totals: Sequence[Total]) -> list[Summary]:
        summaries = map(_summarize, self.sums, self._samples, self._steps, spec.classes, totals, spec.models)
        padding = self._padding
        return [dataclasses.replace(each, notes=(padding, *each.notes)) if padding else each for each in summaries]


def _summarize(
    sums: LossSums, sample: Sample, steps: Steps, classes: Classes, total: Total, model: Hashable
) -> Summary:
    total.mean()  # This refuses rows that have none.
    if sums.cluster_keys > 1 and len(sums.clusters.result(without_keys=len(sums.by)) or ()) == total.sums.rows > 1:
        raise InputError(
            "No two rows agree on all the cluster keys, so each row would be a cluster of its own.",
            Fix("Several keys make one cluster together. Give {cluster=} only the one whose rows are most alike."),
        )
    figures = figures_of(sums, classes, total.divides_by_rows, grouped=False)
    whole = summary_at(figures, 0, classes.names, model)
    with backends.one_off():  # The sample is small, and each finding would need kernels of its own.
        notes = (
            *findings_in_rows(whole, sample, steps, classes),
            *findings_in_sums(whole, figures, sums, total.certain, len(classes.labels)),
        )
    if not sums.by:
        return dataclasses.replace(whole, notes=notes)
    each = figures_of(sums, classes, total.divides_by_rows, grouped=True)
    make = functools.partial(summary_at, each, classes=classes.names, model=model)
    groups = Groups(each.keys, make, functools.partial(summary_fields, each), each.log_loss)
    return dataclasses.replace(whole, groups=groups, by=sums.by, notes=notes)
