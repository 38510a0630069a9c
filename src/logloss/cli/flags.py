"""The flags that every command shares, and the spelling of Python's options as flags."""

import functools
import inspect
import shlex
from collections.abc import Callable
from typing import Annotated, Any

import typer

from logloss.core.errors import Fix, InputError, Option, spell
from logloss.sources.tables.request import as_label

Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE", help="Files of tables or arrays, folders, patterns, databases, addresses, or - for a pipe."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _classes(texts: list[str]) -> list[int | str]:
    return [as_label(text.strip()) for text in (texts[0].split(",") if len(texts) == 1 else texts)]


def _eps(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise InputError(
            f"{text!r} is not a clip.", Fix('Set {eps=} to a number from 0 to 0.5, or to "auto".')
        ) from None


def _class_weight(text: str) -> Any:
    items = [item.rpartition("=") for item in text.split(",")]
    if all(is_keyed for _, is_keyed, _ in items):
        return {as_label(label.strip()): weight for label, _, weight in items}
    return text.split(",") if len(items) > 1 else text


# The groups of the help. In each, Python's keyword: the flag, its type, what stands for its value, and its help.
_GROUPS: dict[str, dict[str, tuple[str, Any, str | None, str]]] = {
    "Columns, which are worked out where they are not named": {
        "truth": ("--truth", list[str], "COLS", "What happened: a column, a comma-separated list or a pattern."),
        "proba": ("--proba", list[str], "COLS", "The probabilities: a column, one for each class ('p_*'), or lists."),
        "predicted": ("--predicted", list[str], "COL", "The predicted label, if the probability is its confidence."),
        "loglik": ("--loglik", list[str], "COL", "The log-probability of what happened, or a list of them."),
        "classes": ("--classes", list[str], "A,B,...", "The class of each probability column, in their order."),
        "pos_label": ("--positive", str, "LABEL", "The class that a single probability column refers to."),
    },
    "Groups": {
        "by": ("--by", list[str], "COLS", "Also give the result for each group."),
        "cluster": ("--cluster", list[str], "COLS", "Rows that are not independent, such as one user's."),
        "every": ("--every", str, "PERIOD", "Cut the keys' dates to the hour, day, week or month, in UTC."),
    },
    "Which rows count, and how much": {
        "where": ("--where", str, "SQL", "Keep the rows that match, as in \"fold = 3 AND country = 'NZ'\"."),
        "drop_missing": ("--drop-missing", bool, None, "Leave out, and count, the rows with a missing value."),
        "ignore": ("--ignore", str, "LABEL", "Leave out the rows with this label."),
        "mask": ("--mask", str, "COL", "Leave out the rows where this column is false."),
        "weight": ("--weight", str, "COL", "Each row's weight."),
        "class_weight": ("--class-weight", str, "WEIGHTS", "'1,5' in the columns' order, 'ham=1,spam=5', or balanced."),
        "count": ("--count", str, "COL", "How many identical rows each row stands for."),
        "trials": ("--trials", str, "COL", "The truth counts positives among this many, such as impressions."),
        "length": ("--length", str, "COL", "Each row's size in bytes or words, for a loss per byte or word."),
    },
    "Reading": {
        "truth_file": ("--truth-file", list[str], "FILE", "Take the truth from this file, by --id or position."),
        "id": ("--id", list[str], "COL", "The column that identifies a row. Repeat it for each name it has."),
        "na": ("--na", list[str], "TEXT", "One more word for a missing value. May be repeated."),
        "encoding": ("--encoding", str, "NAME", "The encoding of text files that are not UTF-8, such as cp1252."),
        "sheet": ("--sheet", str, "NAME", "The sheet to read, in a workbook that has several tables."),
        "query": ("--query", str, "SQL", "The query to run on a database. By default, its only table is read."),
        "scheduler": ("--scheduler", str, "ADDRESS", "Spread the files over the Dask cluster at this address."),
    },
    "Scoring": {
        "logits": ("--logits", bool, None, "The values are logits, not probabilities."),
        "log_proba": ("--log-proba", bool, None, "The values are natural logarithms of probabilities."),
        "axis": ("--axis", int, "N", "The class axis of stored arrays that have more than two."),
        "shift": ("--shift", bool, None, "In such arrays, the values at position t predict the truth at t + 1."),
        "multilabel": ("--multilabel", bool, None, "Each column is its own yes/no outcome."),
        "soft": ("--soft", bool, None, "A few fractions in a truth of 0 and 1 are meant."),
        "renormalize": ("--renormalize", bool, None, "Divide each row by its sum."),
        "eps": ("--eps", str, "X", "Clip probabilities to [X, 1 - X]; 2**-52 by default. 0 turns clipping off."),
        "like": ("--like", str, "TOOL", "Reproduce another tool's number, such as sklearn, torch or xgboost."),
    },
}
_SHARED = {keyword: flag for group in _GROUPS.values() for keyword, flag in group.items()}
# These commands refuse these flags, with advice, so their help leaves them out.
_NOT_TAKEN = {"explain": ("by",), "calibration": ("by", "loglik")}
_PARSERS: dict[str, Callable[[Any], Any]] = {
    "classes": _classes,
    "pos_label": as_label,
    "ignore": lambda text: float(text) if text.lower() == "nan" else as_label(text),
    "eps": _eps,
    "class_weight": _class_weight,
}
_FLAGS = {keyword: flag for keyword, (flag, *_) in _SHARED.items()} | {
    "sample_weight": "--weight",
    "labels": "--classes",
    "rows": "--rows",
    "models": "--model",
    "expected": "--expected",
}


def with_shared_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared flags. Those that are used arrive in its `**keywords`, as Python spells them."""
    own = [part for part in inspect.signature(command).parameters.values() if part.kind is not part.VAR_KEYWORD]
    hidden = _NOT_TAKEN.get(command.__name__, ())
    shared = [
        inspect.Parameter(
            keyword,
            inspect.Parameter.KEYWORD_ONLY,
            default=False if kind is bool else None,
            annotation=Annotated[
                kind if kind is bool else kind | None,
                typer.Option(flag, metavar=value, help=text, rich_help_panel=title, hidden=keyword in hidden),
            ],
        )
        for title, group in _GROUPS.items()
        for keyword, (flag, kind, value, text) in group.items()
    ]

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        for keyword in _SHARED:
            if (value := given.pop(keyword)) is not None and value is not False:
                given[keyword] = _PARSERS[keyword](value) if keyword in _PARSERS else value
        command(**given)

    parameters = sorted([*shared, *own], key=lambda part: part.kind)
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {part.name: part.annotation for part in parameters}
    return with_flags


def as_flags(fix: str) -> str:
    """A fix with its options as flags, ready to paste: `pos_label='a b'` becomes `--positive 'a b'`."""
    return spell(fix, _as_flag)


def _as_flag(option: Option) -> str:
    flag = _FLAGS.get(option.name, "--" + option.name.replace("_", "-"))
    if option.value is ... or (option.value is True and option.name not in ("pos_label", "ignore")):
        return flag
    texts = list(map(str, option.value)) if isinstance(option.value, list) else [str(option.value)]
    texts = texts if any("," in text for text in texts) else [",".join(texts)]
    return " ".join(f"{flag} {shlex.quote(text)}" for text in texts)
