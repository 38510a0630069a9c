"""What text is a number, and which. Arrow's own parser takes the plain spellings, and agrees with `NUMBER` on them."""

import contextlib
import re
from collections.abc import Callable
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logloss.data.buffers import nulls, values
from logloss.sources.files.arrays import from_numpy, is_among, matches, rewritten, to_mask

DecimalMark = Literal[".", ","] | None

NO_LABEL = ("", "na", "n/a", "nan", "null", "<na>", "#n/a")  # "None" is a common name for a class.
NO_NUMBER = (*NO_LABEL, "none", "-nan", ".", "-", "?", "\\n")
SPACES = " \t\r\n\f\v\x1a\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200C)))

# The patterns suit both Python and Arrow.
_SIGN = "[-+\u2212]?"
_GAP = "[ '\u2019\xa0\u2009\u202f]"
_ENDING = f"(e{_SIGN}[0-9]+|{_GAP}?%)?"
# With both marks, or with gaps, thousands have one reading.
_GROUPED = rf"{_SIGN}[0-9]{{1,3}}((,[0-9]{{3}})+\.[0-9]+|(\.[0-9]{{3}})+,[0-9]+|({_GAP}[0-9]{{3}})+([.,][0-9]+)?)"
_DIGITS = f"{_SIGN}([0-9]+([.,][0-9]*)?|[.,][0-9]+)"
NUMBER = f"({_DIGITS}|{_GROUPED}){_ENDING}|{_SIGN}inf(inity)?"
THOUSANDS = f"{_SIGN}[1-9][0-9]{{0,2}}([.,][0-9]{{3}})+"  # 4.253 is a number only if the point is the decimal mark.

_NUMBER = re.compile(NUMBER, re.IGNORECASE)
_TRUTH_WORDS = {1.0: ("true", "yes"), 0.0: ("false", "no")}


def is_number(text: str) -> bool:
    """Whether trimmed text is a number under one decimal mark or the other."""
    return _NUMBER.fullmatch(text) is not None


def trimmed(texts: pa.Array) -> pa.Array:
    return pc.utf8_trim(texts, SPACES)


def shown_mark(texts: pa.Array) -> DecimalMark:
    """The mark of most of the numbers that have only one reading, or None if there are none."""
    texts = trimmed(texts)
    is_clear = matches(texts, NUMBER) & ~matches(texts, THOUSANDS)
    points, commas = (np.count_nonzero(is_clear & matches(texts, f".*[{mark}][0-9][^.,]*")) for mark in ".,")
    return "," if commas > points else "." if points else None


def parse_numbers(texts: pa.Array, find_mark: Callable[[], DecimalMark], truth_words: bool = False) -> pa.Array:
    """Floats that are NaN where a value is missing and null where the text is no number.

    `find_mark` may have to read a whole file, so it is called only if it matters.
    With `truth_words`, yes and true are 1, and no and false are 0.
    """
    with contextlib.suppress(pa.ArrowInvalid):
        plain = texts.cast(pa.float64())
        if not to_mask(pc.match_substring(texts, ".")).any() or find_mark() == ".":
            return from_numpy(np.where(nulls(plain), np.nan, values(plain))) if plain.null_count else plain
    distinct = texts.dictionary_encode(null_encoding="encode")
    return _parse_any(trimmed(distinct.dictionary), find_mark, truth_words).take(distinct.indices)


def _parse_any(texts: pa.Array, find_mark: Callable[[], DecimalMark], truth_words: bool) -> pa.Array:
    is_read = matches(texts, NUMBER)
    if (has_two_readings := is_read & matches(texts, THOUSANDS)).any():
        mark = find_mark()
        is_read &= ~has_two_readings | (to_mask(pc.match_substring(texts, mark)) if mark else False)
    spelt = texts.filter(from_numpy(is_read))
    spelt = rewritten(spelt, matches(spelt, _GROUPED + _ENDING), _without_groups)
    spelt = rewritten(spelt, matches(spelt, f".*{_GAP}%"), lambda some: pc.replace_substring_regex(some, _GAP, ""))
    for old, new in ((",", "."), ("\u2212", "-"), ("%", "e-2")):  # Dividing by 100 would round a second time.
        spelt = pc.replace_substring(spelt, old, new)
    numbers = np.full(len(texts), np.nan)
    numbers[is_read] = values(spelt.cast(pa.float64()))
    for number, words in _TRUTH_WORDS.items() if truth_words else ():
        is_word = is_among(texts, words)
        numbers[is_word], is_read = number, is_read | is_word
    return from_numpy(numbers, ~(is_read | nulls(texts) | is_among(texts, NO_NUMBER)))


def _without_groups(texts: pa.Array) -> pa.Array:
    """Keeps only the last mark."""
    return pc.replace_substring_regex(pc.replace_substring_regex(texts, _GAP, ""), r"([.,][^.,]*$)|[.,]", r"\1")
