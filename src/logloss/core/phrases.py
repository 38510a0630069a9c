"""Counts, lists, numbers and users' own text, as messages and tables spell them."""

import collections
import itertools
import math
import os
import re
from collections.abc import Collection, Iterable

_LABEL_LENGTH = 40


def count(amount: float, noun: str) -> str:
    return f"{amount:,.0f} {noun}{'' if amount == 1 else 'es' if noun.endswith('s') else 's'}"


def listed(items: Collection[object], most: int = 12) -> str:
    shown = ", ".join(f"{item!r:.60}" for item in itertools.islice(items, most))
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def safe(value: object, most: int | None = None) -> str:
    """Users' text with control characters spelt out, so that it cannot steer a terminal."""
    text = "".join(c if c.isprintable() or (c == "\n" and most is None) else repr(c)[1:-1] for c in str(value))
    return text if most is None or len(text) <= most else text[: most - 1] + "…"


def without_passwords(message: str) -> str:
    """A message in which no address has a password, even one that was given in the wrong place or cut short."""
    return re.sub(r"(?i)\b(postgres\S*?:/{1,2}[^\s:@]*):(?![0-9]+(?:[/'\s]|$))(?:\S*@|[^\s']*)", r"\1@", message)


def label(key: object) -> str:
    """A class, a model's name or a group's key, short enough for a table."""
    parts = key if isinstance(key, tuple) else (key,)
    return ", ".join("(missing)" if part is None else _cut(_one_line(part)) for part in parts)


def labels(keys: Iterable[object]) -> list[str]:
    """The label of each. Different keys that would be cut alike are cut around where they part, or else numbered."""
    keys = list(keys)
    alike: dict[str, dict[object, str]] = collections.defaultdict(dict)
    for key in keys:
        alike[label(key)][key] = ", ".join(map(_one_line, key if isinstance(key, tuple) else (key,)))
    apart: dict[object, str] = {}
    for short, texts in alike.items():
        if len(texts) > 1 and "…" in short:
            start = max(len(os.path.commonprefix(list(texts.values()))) - 6, 0)  # noqa: RUF071
            cuts = [safe(text[:10] + "…" + text[start:] if start > 10 else text, 34) for text in texts.values()]
            is_enough = len(set(cuts)) == len(cuts)
            apart |= {key: cuts[at] + f" ({at + 1})" * (not is_enough) for at, key in enumerate(texts)}
    return [apart.get(key) or label(key) for key in keys]


def _one_line(value: object) -> str:
    return safe(value).replace("\n", "\\n")


def _cut(text: str) -> str:
    """In the middle, since names most often differ at an end."""
    half = _LABEL_LENGTH // 2
    return text if len(text) <= _LABEL_LENGTH else f"{text[: half - 1]}…{text[-half:]}"


def number(value: float, digits: int = 6) -> str:
    return "undefined" if math.isnan(value) else "0" if value == 0 else f"{value:#.{digits}g}".rstrip(".")


def span(interval: tuple[float, float]) -> str:
    return "undefined" if math.isnan(interval[0]) else f"{number(interval[0], 4)} to {number(interval[1], 4)}"


def percent(share: float) -> str:
    return "undefined" if math.isnan(share) else f"{share:,.1%}"


def share(part: float, digits: int = 3, sign: str = "") -> str:
    """A percentage that may be tiny, to so many significant digits."""
    if not math.isfinite(part) or part == 0:
        return "0%" if part == 0 else number(part)
    decimals = digits - 3 - math.floor(math.log10(abs(float(f"{part:.{digits}g}"))))
    return f"{part:{sign},.{max(decimals, 0)}%}" if decimals < 8 else f"{100 * part:{sign}.{digits - 1}e}%"


def p_text(p_value: float) -> str:
    return "undefined" if math.isnan(p_value) else "< 0.0001" if p_value < 1e-4 else f"{p_value:.2g}"
