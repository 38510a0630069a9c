"""A comparison's state with its models in another order, so that it can be merged with one that has them so."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from logloss.backends.interface import POWER_OF_U
from logloss.scoring.accumulator import AccumulatorType, State
from logloss.stats.clusters import ClusterSums
from logloss.stats.stored import sums_of
from logloss.stats.sums import GroupedSums, Sums


def reordered(state: State, models: Sequence[Hashable], accumulator: AccumulatorType) -> State:
    """The sums are the same. The sample of rows is left behind, as it is when a state is stored."""
    order = [state.spec.models.index(name) for name in models]
    spec = dataclasses.replace(state.spec, models=tuple(models), classes=tuple(state.spec.classes[at] for at in order))
    result = State(spec, tuple(state.totals[at] for at in order), (accumulator(spec),))
    old, new = sums_of(state), sums_of(result)
    pairs, earlier = new["pairs"], old["pairs"]
    for model, was in enumerate(order):
        vars(new["losses"][model]).update(vars(old["losses"][was]))
        pairs.rescale_effects[model] = earlier.rescale_effects[was]
        if (divergences := new["divergences"]) and model in divergences.moments:
            divergences.moments[model] = old["divergences"].moments[was]
            divergences.clusters[model] = old["divergences"].clusters[was]
    for pair in pairs.moments:
        first, second = (order[model] for model in pair)
        before = min(first, second), max(first, second)
        for ours, theirs in ((pairs.moments, earlier.moments), (pairs.clusters, earlier.clusters)):
            ours[pair] = theirs[before] if first < second else _negated(theirs[before])
        pairs.swings[pair] = earlier.swings[before]
    pairs.clip_effects, pairs.soft = earlier.clip_effects[:, order], earlier.soft
    return result


def _negated(sums: Any) -> Any:
    """Those of the differences taken the other way round, in which the odd powers change their sign."""
    if isinstance(sums, ClusterSums):
        sums = sums.closed()
        return ClusterSums(_negated(sums.keyed), tuple(map(_negated, sums.folded)))
    if (cells := sums.result()) is None:
        return sums
    fields = cells.table.shape[2]
    powers = np.arange(fields) if fields in (2, 4) else np.asarray(POWER_OF_U[:fields])  # The first have no weights.
    return GroupedSums((Sums(cells.keys, cells.table * (-1.0) ** powers),))
