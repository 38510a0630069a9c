"""When a column is named for a class."""

import functools
import itertools
import math
import os
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

_SYNONYMS = {"yes": "1", "true": "1", "no": "0", "false": "0", "-0": "0"}
_NEAR = 8  # Classes may share this many characters at either end, as "cat" and "cow" share one.
_SEPARATOR = re.compile(r"[\s_.-]")
_WORD = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[^\W\d_][^\W\d_A-Z]*|\d+")
_NEGATIVE, _POSITIVE = {"negative", "neg"}, {"positive", "pos"}
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:\.0*)?")
_WORD_BREAK = re.compile(r"(?<=[^\W\d_])[\s_.-]+(?=[^\W\d_])")
_PROBABILITY_OF = re.compile(
    r"[\s._]*(?:y_?)?(?:(?:probabilit(?:y|ies)|proba?s?|predict(?:ed|ion)|pred|pr|p)(?:[\s._:(\[-]+(?:of[\s_])?))+"
    r"(.+?)[)\]]?\s*",
    re.IGNORECASE,
)


def name_key(label: object) -> str:
    """What spellings of one name share: letter case and spacing aside, and with yes, true, 1.0 and 1 alike."""
    return _key_of(label.decode(errors="replace") if isinstance(label, bytes) else str(label))


@functools.lru_cache(maxsize=2**14)  # Every batch of a wide table asks for the same names.
def _key_of(name: str) -> str:
    text = _WORD_BREAK.sub(" ", unicodedata.normalize("NFC", name).strip().casefold())
    if whole := _WHOLE_NUMBER.fullmatch(text):
        text = whole[1]
    return _SYNONYMS.get(text, text)


def as_number(label: object) -> float | None:
    """The number that a label is, or spells."""
    try:
        return None if label is None else float(name_key(label))
    except ValueError:
        return None


def is_fraction(label: object) -> bool:
    return isinstance(label, float) and math.isfinite(label) and not label.is_integer()


def spells_fraction(label: object) -> bool:
    return not isinstance(label, int) and is_fraction(as_number(label))


def is_plain_range(names: Sequence[Hashable]) -> bool:
    """Whether these are the placeholders that a data frame gives to columns without names."""
    return all(str(name).removeprefix("column_") == str(position) for position, name in enumerate(names))


def stems(names: Sequence[Hashable], anchor: object = None) -> Iterator[list[str]]:
    """The names without prefixes and suffixes that they all share, least removed first. Numbers are never cut.

    Trying every pair of cuts would take cubic time. A class's name holds the part in which the names differ, so the
    cuts are those near that part, and those that leave `anchor`, which is one of the labels.
    """
    texts = [str(name).strip() for name in names]
    lowered = [text.lower() for text in texts]
    prefix, suffix = map(len, _shared_ends(lowered))
    starts, ends = ({0, *range(max(shared - _NEAR, 0), shared + 1)} for shared in (prefix, suffix))
    wanted = _SEPARATOR.sub(" ", "" if anchor is None else str(anchor).strip().lower())
    for text in lowered if wanted and max(prefix, suffix) > _NEAR else ():
        start = _SEPARATOR.sub(" ", text).find(wanted, max(len(text) - suffix - len(wanted), 0))
        if 0 <= start <= prefix:
            starts.add(start)
            ends.add(len(text) - start - len(wanted))
            break
    shortest = min(map(len, texts))
    starts = {n for n in starts if not any(_in_number(text, n) for text in texts)}
    ends = {n for n in ends if not any(_in_number(text, len(text) - n) for text in texts)}
    for start, end in sorted(itertools.product(sorted(starts), sorted(ends)), key=sum):
        if start + end < shortest:
            yield [text[start : len(text) - end] for text in texts]


def _shared_ends(texts: list[str]) -> tuple[str, str]:
    shared = os.path.commonprefix
    return shared(texts), shared([text[::-1] for text in texts])[::-1]


def abbreviated(names: Sequence[str]) -> str:
    """`p_cat` and `p_dog` as `p_*`."""
    prefix = _shared_ends(list(names))[0]
    return f"{prefix}*" if prefix and len(names) > 1 else ",".join(names)


def _in_number(text: str, cut: int) -> bool:
    return cut > 0 and re.fullmatch(r"\d\d", text[cut - 1 : cut + 1]) is not None


def _covers(classes: list[str], labels: Iterable[object]) -> Callable[[object], str] | None:
    """The way of comparing names, if any, by which the classes are distinct and include every label."""
    for key in (str, name_key):
        keys = set(map(key, classes))
        if len(keys) == len(classes) and all(key(label) in keys for label in labels):
            return key
    return None


def match_columns(labels: Sequence[Hashable], names: Sequence[Hashable]) -> list[str] | None:
    """The class that each column is named for, if every label has a column."""
    if len(labels) == 0 or is_plain_range(names):
        return None
    return next((classes for classes in stems(names, labels[0]) if _covers(classes, labels)), None)


def pair_columns(truth_names: Sequence[Hashable], proba_names: Sequence[Hashable]) -> list[int] | None:
    """For each column of one-hot truth, the position of the probability column that is named for the same class."""
    lone = str(truth_names[0]) if len(truth_names) == 1 else None
    candidates = [
        (key, {key(name): position for position, name in enumerate(classes)})
        for classes in stems(proba_names, lone)
        for key in (str, name_key)
    ]
    for labels in stems(truth_names) if lone is None else [[lone]]:
        keyed = {key: list(map(key, labels)) for key in (str, name_key)}
        for key, positions in candidates:
            own = keyed[key]
            if len(positions) == len(proba_names) and all(x in positions for x in own) and len(set(own)) == len(own):
                return [positions[x] for x in own]
    return None


def words_of(name: Hashable) -> list[str]:
    """The words and numbers of a name in lower case, however it joins them: `predProb_1` has pred, prob and 1."""
    return [word.lower() for word in _WORD.findall(str(name))]


def side_of(name: Hashable) -> int | None:
    """1 if a name says positive, and 0 if it says negative."""
    words = set(words_of(name))
    return int(bool(words & _POSITIVE)) if bool(words & _POSITIVE) != bool(words & _NEGATIVE) else None


def hints_at_negative(name: Hashable) -> bool:
    """Whether a single column, such as `p_0` or `prob_negative`, may be that of the negative class."""
    words = words_of(name)
    return side_of(name) == 0 or (
        len(words) > 1 and not {"0", "00", "zero", "no", "not", "non", "false"}.isdisjoint(words)
    )


def named_positive(labels: Sequence[Hashable], name: Hashable) -> Hashable | None:
    """The label that a single column is named for: `fraud` or `p_fraud`, but neither `not_fraud` nor `pred_0`."""
    if set(map(name_key, labels)) <= {"0", "1"}:  # `p_no` counts even before a no has been seen
        labels = [*labels, 0, 1]
    after_word = _PROBABILITY_OF.fullmatch(str(name))
    for text in (str(name), *(after_word.groups() if after_word else ())):
        if any(map(str.isalpha, text)):
            for label in labels:
                if name_key(label) == name_key(text):
                    return label
    return None


def class_names(names: Sequence[Hashable]) -> list[Hashable]:
    """The names without the whole words that they all start or end with: `p_cat` and `p_cow` give cat and cow."""
    texts = [str(name) for name in names]
    prefix, suffix = _shared_ends(texts)
    prefix, suffix = _from_word_break(prefix[::-1])[::-1], _from_word_break(suffix)
    short = [text.removeprefix(prefix).removesuffix(suffix) for text in texts]
    return list(short) if (prefix or suffix) and all(short) and len(set(short)) == len(short) else list(names)


def _from_word_break(text: str) -> str:
    return re.sub(r"^[^\W_]*", "", text)


def misplaced(labels: Sequence[Hashable], names: Sequence[Hashable]) -> bool:
    """Whether pairing by position would put a label under a column that is named for another.

    Numbers that rise, as in V1, V2, V3, only count the columns.
    """
    short = class_names(names)
    numbers = [re.fullmatch(r"\D*(\d+)\D*", str(name)) for name in short]
    counted = [(len(digits := number[1].lstrip("0")), digits) for number in numbers if number]
    is_counted, rise = all(numbers), counted == sorted(counted)
    if not any(re.search(r"[^\W\d]", name_key(label)) for label in labels):  # Only a whole name spells a number.
        places = {name_key(label): position for position, label in enumerate(labels)}
        return not rise if is_counted else any(places.get(name_key(x), n) != n for n, x in enumerate(short))
    if is_counted and not rise and len({re.sub(r"\d+", "", str(name)) for name in short}) == 1:
        return True
    owners: dict[str, set[int]] = {}
    for position, label in enumerate(labels):
        for word in _words(label):
            owners.setdefault(word, set()).add(position)
    words = [set(_words(name)) for name in names]
    shared = set.intersection(*words)
    named_for = ({place for word in own - shared for place in owners.get(word, ())} for own in words)
    return any(places and position not in places for position, places in enumerate(named_for))


def _words(label: Hashable) -> list[str]:
    return [name_key(word) for word in re.split(r"[\s_]+|(?<!\d)[.:]|[()\[\]]", name_key(label)) if word]
