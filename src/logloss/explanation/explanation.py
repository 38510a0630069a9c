"""The explanation of a number, as a frozen record."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from logloss.core.phrases import count
from logloss.core.records import Finding, Record
from logloss.explanation.calls import call_for, options_for
from logloss.explanation.replay import Replay
from logloss.explanation.search import Found, Target, read_target, search
from logloss.explanation.steps import Step, steps_of
from logloss.explanation.subject import Subject
from logloss.stats.summary import Summary

_NOT_A_NUMBER = (
    "A formula gives NaN when a probability is exactly 0 or 1 and it multiplies ln 0 by 0, or when it takes the "
    "logarithm of a logit. Clip the probabilities, or take the logarithm only of the true class's."
)


@dataclasses.dataclass(frozen=True, repr=False)
class Match(Record):
    """One way to get the expected number.

    Attributes:
        causes: The codes of what the other calculation did differently. There are none if the numbers agree.
        value: The number that those causes give.
        message: The causes in words.
        call: A Python expression that gives `value`.
        fix: The options that give `value`, where options alone do.
    """

    causes: tuple[str, ...]
    value: float
    message: str
    call: str
    fix: str = ""


@dataclasses.dataclass(frozen=True, repr=False)
class Explanation(Record):
    """How a log loss comes about, what looks wrong with the predictions, and what yields an expected number.

    Attributes:
        log_loss: Our number.
        steps: Its working, on the caller's own rows.
        findings: What looks wrong with the predictions.
        matches: The ways to get `expected`, with the fewest causes first.
        expected: The other number, or NaN if none was given.
        verdict: What the search for it found, in a sentence.
        columns: For a table, the columns that were read, by role.
    """

    log_loss: float
    steps: tuple[Step, ...]
    findings: tuple[Finding, ...]
    matches: tuple[Match, ...] = ()
    expected: float = math.nan
    verdict: str = ""
    columns: Mapping[str, Any] | None = None


def explain_rows(subject: Subject, summary: Summary, expected: Any, first_row: int = 0) -> Explanation:
    """The working of a summary's loss, and what yields `expected`. Rows are numbered from `first_row`."""
    target = None if expected is None else read_target(expected, subject.predictions)

    def name_of(row: int) -> str:
        position = subject.position_of(row)
        if len(subject.shape) == 1:
            return str(position + first_row)
        return ", ".join(map(str, np.unravel_index(position, subject.shape)))

    steps = steps_of(subject, summary, name_of)
    explanation = Explanation(summary.log_loss, tuple(steps), summary.notes, columns=summary.columns)
    if target is None:
        return explanation
    if math.isnan(target.value):
        return dataclasses.replace(explanation, verdict=_NOT_A_NUMBER)
    replay = Replay(subject, summary.baseline)
    found = search(replay, subject, summary.log_loss, summary.baseline, target)
    matches = tuple(
        Match(
            match.codes,
            match.value,
            " ".join(cause.sentence for cause in match.causes) or "It is the same number.",
            call_for(match.recipe, replay.subject_of(match.recipe)),
            options_for(match.recipe, subject),
        )
        for match in found.matches
    )
    shown = str(expected).strip() if isinstance(expected, str | int) else repr(target.value)
    return dataclasses.replace(
        explanation,
        matches=matches,
        expected=target.value,
        verdict=_verdict(found, shown, summary.log_loss, target),
    )


def _verdict(found: Found, expected: str, ours: float, target: Target) -> str:
    if found.matches and not found.matches[0].causes:
        if target.half_digit > ours / 20:
            return f"{expected} could be our {ours!r} rounded, but it has too few digits to tell. Give more."
        return f"{expected} agrees with our {ours!r}, as far as its digits and the float type allow."
    if found.matches:
        ways = "this way" if len(found.matches) == 1 else "any of these ways"
        return f"Our number is {ours!r}. {expected} comes about in {ways}:"
    if found.doubtful and target.distance(found.doubtful.value) > 2 * target.half_digit:
        return (
            f"{expected} is not our {ours!r}. With {' + '.join(found.doubtful.codes)} it would be "
            f"{found.doubtful.value!r}, which is as close as float32 allows, but could be a coincidence."
        )
    if found.doubtful:
        return (
            f"{expected} is not our {ours!r}, but it has too few digits to tell why: that "
            f"{' + '.join(found.doubtful.codes)} fits it could be a coincidence. "
            "Give more digits, as text if they end in zeros."
        )
    return (
        f"None of {count(found.calculations, 'calculation')} on these rows turns our {ours!r} into {expected}. "
        f"These causes were tried, alone and in pairs: {', '.join(found.codes)}. "
        "Next, check that both numbers come from the same rows and the same predictions, and compare each row's loss."
    )
