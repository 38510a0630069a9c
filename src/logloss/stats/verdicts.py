"""What the differences between models show, in plain words. A sentence claims only what its test supports."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from logloss.core.phrases import count, label, labels, share
from logloss.stats.differences import LEVEL, ROUNDING, Call, Difference
from logloss.stats.intervals import LEAST_CLUSTERS

_MOST_NAMES = 3


class Rival(NamedTuple):
    """A model, and its difference from the model that all are set against, also as a share of that one's loss."""

    name: Hashable
    difference: Difference
    relative: float


def against_best(best: Hashable, rivals: Sequence[Rival], clusters: int) -> list[str]:
    """The sentences on a ranking. The rivals come best first."""
    name = label(best)
    beaten, close = _called(rivals, Call.WORSE), _called(rivals, Call.UNCLEAR)
    if close:
        sentences = [
            _untested(best, close, clusters) or f"It is too close to call: {_why_close(best, close, leads=True)}."
        ]
        return [*sentences, f"{name} is better than {_names(beaten)}."] if beaten else sentences
    gap = _gap(beaten[0])
    if len(beaten) == 1:
        return [f"{name} is better than {_names(beaten)}{gap and f', whose log loss is {gap}'}."]
    sentences = [f"{name} is better than {_names(beaten) if len(beaten) <= _MOST_NAMES else 'every other model'}."]
    return [*sentences, f"The nearest, {_names(beaten[:1])}, has a log loss {gap}."] if gap else sentences


def against_reference(reference: Hashable, rivals: Sequence[Rival], clusters: int) -> list[str]:
    """The sentences on models that are each set against one. The rivals come best first."""
    name, sentences = label(reference), []
    for call in (Call.BETTER, Call.WORSE):
        if len(called := _called(rivals, call)) == 1:
            gap = _gap(called[0])
            sentences.append(f"{_names(called)} is {call.word} than {name}{gap and f': its log loss is {gap}'}.")
        elif called:
            sentences.append(f"{_names(called)} are {call.word} than {name}.")
            if call is Call.BETTER and (gap := _gap(called[0])):
                sentences.append(f"The log loss of {_names(called[:1])}, the lowest, is {gap}.")
    if close := _called(rivals, Call.UNCLEAR):
        lead = "The rest is" if sentences else "It is"
        why = _why_close(reference, close, leads=False)
        sentences.append(_untested(reference, close, clusters) or f"{lead} too close to call: {why}.")
    return sentences


def in_groups(
    worse: Sequence[Hashable], than: Sequence[Hashable], by: Sequence[str], keys: Sequence[Hashable], groups: int
) -> str:
    """The sentence on the groups in which a model is worse, although it is not so overall."""
    if len(keys) == 1:
        where = f"where {label(tuple(by))} is {label(keys[0])}"
    else:
        more = f" and {len(keys) - _MOST_NAMES:,} more" * (len(keys) > _MOST_NAMES)
        listed = ("; " if len(by) > 1 else ", ").join(labels(keys[:_MOST_NAMES]))
        where = f"in {len(keys):,} of the {groups:,} groups by {label(tuple(by))}: {listed}{more}"
    return f"But {joined(worse, 'or')} is worse than {joined(than, 'or')} {where}."


def only_combinations(by: Sequence[str]) -> list[str]:
    """The sentence on what several keys leave untested, if there are several."""
    return [f"Only the combinations of {joined(by)} are tested. A key alone may show more."] if len(by) > 1 else []


def joined(names: Sequence[Hashable], word: str = "and") -> str:
    """A few names, or the first few and how many more there are."""
    texts = labels(names)
    if len(texts) > _MOST_NAMES + 1:
        texts[_MOST_NAMES:] = [f"{len(texts) - _MOST_NAMES} others"]
    *most, last = texts
    return f"{', '.join(most)} {word} {last}" if most else last


def _names(rivals: Sequence[Rival]) -> str:
    return joined([rival.name for rival in rivals])


def _called(rivals: Sequence[Rival], call: Call) -> list[Rival]:
    return [rival for rival in rivals if rival.difference.call == call]


def _gap(rival: Rival) -> str:
    """The size of a difference, which is an estimate. An infinite one has none."""
    if not (math.isfinite(rival.relative) and math.isfinite(rival.difference.mean)):
        return ""
    return f"about {share(abs(rival.relative), 2)} {'higher' if rival.relative > 0 else 'lower'}"


def _untested(anchor: Hashable, close: Sequence[Rival], clusters: int) -> str:
    """The sentence on rivals that are left uncalled only for want of clusters, however wide the gap."""
    if not (0 < clusters < LEAST_CLUSTERS and all(math.isnan(rival.difference.p_value) for rival in close)):
        return ""
    needs = f"that takes {LEAST_CLUSTERS} clusters, and the rows are in {count(clusters, 'cluster')}"
    return f"{_names(close)} cannot be tested against {label(anchor)}: {needs}."


def _why_close(anchor: Hashable, close: Sequence[Rival], leads: bool) -> str:
    name, everyone = label(anchor), joined([anchor, *(rival.name for rival in close)])
    differences = [rival.difference for rival in close]
    if all(difference.same for difference in differences):
        return f"{everyone} have the same loss on every row"
    if all(abs(rival.relative) <= ROUNDING and rival.difference.p_value < LEVEL for rival in close):
        return f"{everyone} differ only by rounding"
    if leads:
        start, gap = f"{name} has the lowest loss, but ", f"its lead over {_names(close)}"
    else:
        start, gap = "", f"the gap between {name} and {joined([rival.name for rival in close], 'or')}"
    if all(difference.call_as_given for difference in differences):
        return f"{start}{gap} does not hold once the rows are rescaled to sum to 1"
    if all(math.isnan(difference.p_value) for difference in differences):
        return f"{start}the data cannot show how much of {gap} is noise"
    return f"{start}{gap} could be noise"
