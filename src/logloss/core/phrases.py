"""Counts and lists, as messages spell them."""

import itertools
from collections.abc import Collection


def count(amount: float, noun: str) -> str:
    return f"{amount:,.0f} {noun}{'' if amount == 1 else 'es' if noun.endswith('s') else 's'}"


def listed(items: Collection[object], most: int = 12) -> str:
    shown = ", ".join(f"{item!r:.60}" for item in itertools.islice(items, most))
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")
