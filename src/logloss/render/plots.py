"""Plots on Matplotlib axes. Each takes one model's record, or several by name, and returns the axes."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.core.extras import require
from logloss.core.phrases import labels
from logloss.stats.calibration import Calibration
from logloss.stats.contrasts import Contrast
from logloss.stats.differences import Call
from logloss.stats.groups import SHOWN
from logloss.stats.groups import shown as shown_groups
from logloss.stats.summary import Summary
from logloss.stats.trends import Trend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

require("report")

Result = TypeVar("Result", Summary, Calibration)

# Okabe and Ito's, which are safe for colour blindness.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^v"
_LEGEND_LETTERS = 46  # So many fit across a plot, where an entry's mark and gaps count as 5.
_GREY = "#6b7280"
TONES = {"good": "#047857", "bad": "#c2410c", "plain": _COLOURS[0], "unsure": _GREY}
_TONE_OF = {Call.BETTER: "good", Call.UNCLEAR: "unsure", Call.WORSE: "plain"}


def plot_loss(summaries: Summary | Mapping[str, Summary], ax: "Axes | None" = None) -> "Axes":
    """Each model's loss and 95% interval, beside the baseline.

    Args:
        summaries: One model's summary, or several by name.
        ax: The Matplotlib axes to draw on. By default, those of a new figure.

    Examples:
        >>> logloss.plot_loss(logloss.evaluate([1, 0], [0.9, 0.2])).figure.savefig("loss.png")
    """
    named, ax = _by_name(summaries, Summary), _axes(ax)
    for row, summary in enumerate(named.values()):
        _dots(ax, row, [row], [summary.log_loss], [summary.interval])
    baseline = ax.axvline(next(iter(named.values())).baseline, color=_GREY, linestyle="--", linewidth=1)
    _legend(ax, {"baseline": baseline})
    return _with_rows(ax, list(named))


def plot_by_class(summaries: Summary | Mapping[str, Summary], ax: "Axes | None" = None) -> "Axes":
    """The mean loss of each class's rows. Of many classes, the first model's worst.

    Args:
        summaries: One model's record, or several by name.
        ax: As in `plot_loss`.

    Examples:
        >>> logloss.plot_by_class(logloss.evaluate([1, 0], [0.9, 0.2])).figure.savefig("plot.png")
    """
    named, ax = _by_name(summaries, Summary), _axes(ax)
    classes = [name for name, _ in next(iter(named.values())).shown_classes()]
    marks = {
        name: _dots(
            ax, model, _lanes(len(classes), model, len(named)), [summary.by_class.get(c, np.nan) for c in classes]
        )
        for model, (name, summary) in enumerate(named.items())
    }
    _legend(ax, marks if len(marks) > 1 else {})
    return _with_rows(ax, classes)


def plot_by_group(summaries: Summary | Mapping[str, Summary], ax: "Axes | None" = None) -> "Axes":
    """Each group's loss, 95% interval and baseline. Of many groups, the first model's worst.

    Args:
        summaries: One model's record, or several by name.
        ax: As in `plot_loss`.

    Examples:
        >>> logloss.plot_by_group(logloss.evaluate([1, 0], [0.9, 0.2], by=["a", "b"])).figure.savefig("plot.png")
    """
    named = _by_name(summaries, Summary)
    if len(keys := {frozenset(summary.groups) for summary in named.values()}) != 1 or not keys.pop():
        raise InputError("The summaries have no groups, or different ones.", Fix("Evaluate each with the same {by=}."))
    ax = _axes(ax)
    shown, marks = dict(shown_groups(next(iter(named.values())).groups, SHOWN)), {}
    for model, (name, summary) in enumerate(named.items()):
        groups = [summary.groups[key] for key in shown]
        rows = _lanes(len(groups), model, len(named))
        marks[name] = _dots(ax, model, rows, [group.log_loss for group in groups], [group.interval for group in groups])
    (baselines,) = ax.plot(
        [group.baseline for group in shown.values()], range(len(shown)), "|", color=_GREY, markersize=14
    )
    _legend(ax, (marks if len(marks) > 1 else {}) | {"baseline": baselines})
    return _with_rows(ax, list(shown))


def plot_reliability(calibrations: Calibration | Mapping[str, Calibration], ax: "Axes | None" = None) -> "Axes":
    """How often events happened, against their predicted probability. A dot's area shows its share of the rows.

    Args:
        calibrations: One model's record, or several by name.
        ax: As in `plot_loss`.

    Examples:
        >>> logloss.plot_reliability(logloss.calibration([1, 0], [0.9, 0.2])).figure.savefig("plot.png")
    """
    named, ax = _by_name(calibrations, Calibration), _axes(ax)
    marks: dict[str, Any] = {}
    for model, (name, calibration) in enumerate(named.items()):
        curve, colour = calibration.curve, _COLOURS[model % len(_COLOURS)]
        (marks[name],) = ax.plot(
            np.column_stack([curve.low, curve.high]).ravel(), curve.observed.repeat(2), color=colour
        )
        ax.scatter(
            curve.predicted, curve.observed, 400 * curve.weight / curve.weight.sum(), colour, alpha=0.45, linewidths=0
        )
    reach = min(1.0, 1.05 * max(max(c.curve.high[-1], c.curve.observed[-1], 1e-3) for c in named.values()))
    (diagonal,) = ax.plot([0, reach], [0, reach], color=_GREY, linestyle="--", linewidth=1, zorder=0)
    _legend(ax, (marks if len(marks) > 1 else {}) | {"calibrated": diagonal})
    top_class = any(c.of_likeliest_class for c in named.values())
    ax.set_xlabel("probability given to the likeliest class" if top_class else "predicted probability")
    ax.set_ylabel("how often it was right" if top_class else "how often it happened")
    return ax


def plot_contrasts(contrasts: Sequence[Contrast], ax: "Axes") -> "Axes":
    """Each rival's difference and 95% interval, as shares of the loss of the model that they are set against."""
    ax = _axes(ax)
    anchor, *rivals = labels([contrasts[0].standing.against, *(contrast.standing.name for contrast in contrasts)])
    for row, contrast in enumerate(contrasts):
        colour = TONES[tone(contrast)]
        ax.hlines(row, *contrast.relative_interval, color=colour, linewidth=5, alpha=0.35, capstyle="round")
        ax.plot(contrast.standing.relative, row, "o", color=colour, markersize=7)
    ax.axvline(0, color=_GREY, linewidth=1, zorder=0)
    left, right = ax.get_xlim()
    reach = max(-left, right)
    _with_rows(ax, rivals)
    ax.set_xlim(min(left, -0.15 * reach), max(right, 0.15 * reach))  # Both sides of the line are there to be seen.
    ax.set_xlabel(f"log loss against {anchor} (left is better)", parse_math=False, usetex=False)
    ax.xaxis.set_major_formatter(_signed_percent)
    ax.spines["left"].set_visible(False)
    return ax


def plot_trend(trend: Trend, ax: "Axes", anchor: Hashable = None) -> "Axes":
    """A loss and its baseline over time or, given the anchor's name, a difference from that model's loss."""
    ax, colour = _axes(ax), _COLOURS[0]
    marks = {"95% interval": ax.fill_between(trend.dates, trend.low, trend.high, color=colour, alpha=0.2, linewidth=0)}
    ax.plot(trend.dates, trend.values, ".-" if len(trend.dates) < 40 else "-", color=colour, linewidth=1.2)
    style: Any = "--" if anchor is None else "-"
    (level,) = ax.plot(trend.dates, trend.level, color=_GREY, linewidth=1, linestyle=style, zorder=0)
    (marked,) = ax.plot(trend.dates[trend.marked], trend.values[trend.marked], "o", color=TONES["bad"], markersize=4)
    if anchor is None:
        _legend(ax, marks | {"baseline": level})
        ax.set_ylabel("log loss (lower is better)")
    else:
        _legend(ax, marks | ({"beyond noise": marked} if trend.marked.any() else {}))
        ax.set_ylabel("difference (lower is better)")
        ax.yaxis.set_major_formatter(_signed_percent)
    if len(widths := (trend.high - trend.low)[np.isfinite(trend.high - trend.low)]):
        # The band of a period with few rows must not flatten all the others.
        drawn = np.concatenate([trend.values, trend.level])
        drawn, room, (bottom, top) = drawn[np.isfinite(drawn)], 2 * np.median(widths) or np.inf, ax.get_ylim()
        ax.set_ylim(max(bottom, drawn.min() - room), min(top, drawn.max() + room))
    ax.locator_params(axis="y", nbins=6)
    ax.margins(x=0.01)
    ax.grid(axis="y", alpha=0.25)
    return ax


def tone(contrast: Contrast) -> str:
    """What kind of news a contrast is. That a rival trails the best model is neither good nor bad."""
    return "bad" if contrast.is_setback else _TONE_OF[contrast.call]


def _signed_percent(share: float, _: float) -> str:
    return "0" if abs(share) < 1e-15 else f"{100 * share:+,.6g}%".replace("-", "\N{MINUS SIGN}")


def _by_name(results: Result | Mapping[str, Result], kind: type[Result]) -> Mapping[str, Result]:
    named = results if isinstance(results, Mapping) else {"model": results}
    if not named or not all(isinstance(result, kind) for result in named.values()):
        raise TypeError(f"This plot takes a {kind.__name__}, or a dict of them by name.")
    return named


def _axes(ax: "Axes | None") -> "Axes":
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _lanes(rows: int, model: int, models: int) -> list[float]:
    """Models sit side by side within each row."""
    return [row + (model - (models - 1) / 2) * min(0.25, 0.7 / models) for row in range(rows)]


def _dots(
    ax: "Axes",
    model: int,
    rows: Sequence[float],
    losses: Sequence[float],
    intervals: Sequence[tuple[float, float]] = (),
) -> Any:
    colour = _COLOURS[model % len(_COLOURS)]
    if intervals:
        ax.hlines(rows, *zip(*intervals, strict=True), color=colour, linewidth=2, alpha=0.55)
    return ax.plot(losses, rows, _MARKERS[model % len(_MARKERS)], color=colour, markersize=5.5, clip_on=False)[0]


def _with_rows(ax: "Axes", names: Sequence[Hashable]) -> "Axes":
    ax.set_yticks(range(len(names)), labels(names), parse_math=False, usetex=False)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_xlim(left=0)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel("log loss (lower is better)")
    ax.grid(axis="x", alpha=0.25)
    ax.tick_params(axis="y", length=0)
    return ax


def _legend(ax: "Axes", marks: Mapping[str, Any]) -> None:
    if not marks:
        return
    # Names are set afterwards, because Matplotlib drops those that start with _ and reads $ as mathematics.
    longest = max(map(len, labels(marks)))
    columns = min(max(_LEGEND_LETTERS // (longest + 5), 1), 3)
    legend = ax.legend(
        marks.values(),
        ["name"] * len(marks),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        borderpad=0,
        handlelength=1.4,
        columnspacing=1.0,
    )
    for text, name in zip(legend.get_texts(), labels(marks), strict=True):
        text.set(text=name, parse_math=False, usetex=False)
