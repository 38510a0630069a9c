"""The explanation of a number, as a frozen record."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from logloss.analysis.calls import call_for, options_for
from logloss.analysis.sample import without_ignored
from logloss.analysis.search import Found, read_target, search
from logloss.analysis.steps import Step, steps_of
from logloss.core.options import Options
from logloss.data.batch import Batch
from logloss.summary import display
from logloss.summary.records import Finding, Summary, listed_columns, listed_findings

if TYPE_CHECKING:
    from rich.console import RenderableType

_NOT_A_NUMBER = (
    "A formula gives NaN when a probability is exactly 0 or 1 and it multiplies ln 0 by 0, or when it takes the "
    "logarithm of a logit. Clip the probabilities, or take the logarithm only of the true class's."
)


@dataclasses.dataclass(frozen=True, repr=False)
class Match(display.Record):
    """One way to get the expected number."""

    causes: tuple[str, ...]
    value: float
    message: str
    call: str
    """A Python expression that gives `value`."""
    fix: str = ""
    """The options that give `value`, where options alone do."""

    def __rich__(self) -> "RenderableType":
        lines = (self.message, display.safe(self.call or self.fix, 400), f"= {self.value!r}")
        return display.titled(
            " + ".join(self.causes) or "no difference", *(display.indented(display.text(x)) for x in lines)
        )


@dataclasses.dataclass(frozen=True, repr=False)
class Explanation(display.Record):
    """How a log loss comes about, what looks wrong with the predictions, and what yields an expected number."""

    log_loss: float
    steps: tuple[Step, ...]
    findings: tuple[Finding, ...]
    matches: tuple[Match, ...] = ()
    expected: float = math.nan
    verdict: str = ""
    """What the search for `expected` found, in a sentence."""
    columns: Mapping[str, Any] | None = None

    def __rich__(self) -> "RenderableType":
        steps = (dataclasses.replace(step, title=f"{n}. {step.title}") for n, step in enumerate(self.steps, 1))
        return display.stacked(
            listed_columns(self.columns),
            *steps,
            listed_findings(self.findings),
            display.text(self.verdict, "bold") if self.verdict else None,
            *(match for match in self.matches if match.causes),
        )


def explained(
    batch: Batch, summary: Summary, expected: Any, options: Options, name_of: Callable[[int], str] = str
) -> Explanation:
    """`name_of` says what a row is called, from its position."""
    target = None if expected is None else read_target(expected, batch)
    sequences = len(batch.shape) > 1
    kept, batch = batch.kept(), without_ignored(batch)
    explanation = Explanation(
        summary.log_loss, tuple(steps_of(batch, summary, lambda row: name_of(int(kept[row])))), summary.notes
    )
    if target is None:
        return explanation
    if math.isnan(target.value):
        return dataclasses.replace(explanation, verdict=_NOT_A_NUMBER)
    found = search(batch, summary.log_loss, target)
    matches = tuple(
        Match(
            match.codes,
            match.value,
            " ".join(cause.sentence for cause in match.causes) or "It is the same number.",
            call_for(match.recipe, batch, options, sequences),
            options_for(match.recipe, batch),
        )
        for match in found.matches
    )
    shown = str(expected).strip() if isinstance(expected, str | int) else repr(target.value)
    return dataclasses.replace(
        explanation,
        matches=matches,
        expected=target.value,
        verdict=_verdict(found, shown, summary.log_loss, target.half_digit),
    )


def _verdict(found: Found, expected: str, ours: float, half_digit: float) -> str:
    if found.matches and not found.matches[0].causes:
        if half_digit > ours / 20:
            return f"{expected} could be our {ours!r} rounded, but it has too few digits to tell. Give more."
        return f"{expected} agrees with our {ours!r}, as far as its digits and the float type allow."
    if found.matches:
        ways = "this way" if len(found.matches) == 1 else "any of these ways"
        return f"Our number is {ours!r}. {expected} comes about in {ways}:"
    if found.coincidence:
        return (
            f"{expected} is not our {ours!r}, but it has too few digits to tell why: what fits it could be a "
            "coincidence. Give more digits, as text if they end in zeros."
        )
    return (
        f"Nothing that we know turns our {ours!r} into {expected}. The difference probably arises before the metric: "
        "in other rows, another model or seed, dropout left on, or a penalty added to a training loss."
    )
