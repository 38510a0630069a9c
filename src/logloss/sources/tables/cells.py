"""SQL that reads a cell as a number or as a key.

A number is NaN where the cell is missing and NULL where it holds something else, so one column tells all three apart.
"""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from logloss.sources.files.database import literals
from logloss.sources.files.source import TEXT, Source

NO_LABEL = ("", "na", "n/a", "nan", "null", "<na>", "#n/a")  # "None" is a common name for a class
NO_NUMBER = (*NO_LABEL, "none", "-nan", ".", "-", "?", "\\n")

_NAN = "'nan'::FLOAT"
_SPACE = r"[\s\pZ\x{200B}\x{FEFF}]"
# With both marks, or with spaces, thousands have one reading.
_GROUPED = r"'[-+]?\d{1,3}((,\d{3})+[.]\d+|([.]\d{3})+,\d+|([\pZ'']\d{3})+([.,]\d+)?)'"
_ROUND_NUMBER = r"'[1-9]([.][0-9]{1,4})?e[+](0[5-9]|1[0-4])'"
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)|BOOLEAN")


def is_numeric(sql_type: str) -> bool:
    return bool(_NUMERIC.fullmatch(sql_type))


def is_list(sql_type: str) -> bool:
    return sql_type.endswith("]")


@dataclass(frozen=True)
class Cells:
    """The cells of one source. `na` holds the user's own words for "missing", in lower case."""

    source: Source
    na: Sequence[str] = ()
    plain: bool = False  # read only plain numbers, and give NULL for anything else, blank or missing too

    @property
    def may_be_plain(self) -> bool:
        """Whether a plain cast is right wherever it succeeds."""
        return not self.na and self.source.decimal_mark == "."

    def number(self, column: int, *, is_truth: bool = False) -> str:
        cell, sql_type = Source.column(column), self.source.types[column]
        if not is_numeric(sql_type):
            return self.number_in(f"{cell}::{TEXT}", is_truth=is_truth)
        # A decimal goes through text, because DuckDB's direct cast is not correctly rounded.
        value = f"{cell}::{TEXT}::DOUBLE" if sql_type.startswith("DECIMAL") else f"{cell}::DOUBLE"
        if self.plain:
            return value
        if codes := [text for text in self.na if _is_float(text)]:
            value = f"CASE WHEN {value} NOT IN ({literals(codes)}) THEN {value} END"
        return f"coalesce({value}, {_NAN})"

    def number_in(self, text: str, *, is_truth: bool = False) -> str:
        """Plain numbers take one cast; only the cells that it fails on pay for the rest."""
        # 1,234 may be a thousand where decimals have points, and 1.234 where they have commas.
        if self.source.decimal_mark == ".":
            plain, thousands = f"try_cast({text} AS DOUBLE)", ","
        else:
            plain = f"CASE WHEN NOT contains({text}, '.') THEN try_cast(replace({text}, ',', '.') AS DOUBLE) END"
            thousands = "[.]"
        if self.plain:
            return plain
        word = f"lower({trimmed(text)})"
        ungrouped = f"CASE WHEN regexp_full_match({word}, {_GROUPED}) THEN {_without_groups(word)} ELSE {word} END"
        respelled = f"regexp_replace(translate({ungrouped}, ',\u2212', '.-'), '{_SPACE}*%$', 'e-2')"
        yes_no = f"WHEN {word} IN ('true', 'yes') THEN 1 WHEN {word} IN ('false', 'no') THEN 0" if is_truth else ""
        value = (
            f"coalesce({plain}, CASE WHEN {text} IS NULL OR {word} IN ({literals(NO_NUMBER)}) THEN {_NAN} {yes_no}"
            f" WHEN NOT regexp_full_match({word}, '[-+]?[1-9][0-9]{{0,2}}{thousands}[0-9]{{3}}')"
            f" THEN try_cast({respelled} AS DOUBLE) END)"
        )
        return f"CASE WHEN {word} IN ({literals(self.na)}) THEN {_NAN} ELSE {value} END" if self.na else value

    def numbers(self, column: int, array: str, width: int) -> str:
        """A list of exactly `width` numbers, as the type `array`."""
        cell = Source.column(column)
        if self.plain:
            return f"try_cast({cell} AS {array})"
        missing = f"list_resize([{_NAN}], {width}, {_NAN})::{array}"
        if is_list(self.source.types[column]):
            values = f"list_transform({cell}, lambda x: coalesce(x::DOUBLE, {_NAN}))"
            return f"CASE WHEN {cell} IS NULL THEN {missing} ELSE try_cast({values} AS {array}) END"
        parts = f"regexp_split_to_array(trim({cell}, '[]() '), '[\\s,;]+')"  # NumPy prints lists with no commas
        return (
            f"coalesce(try_cast({cell} AS {array}), CASE WHEN isnan({self.number(column)}) THEN {missing}"
            f" ELSE try_cast({parts} AS {array}) END)"
        )

    def key(self, column: int, *, as_text: bool) -> str:
        """A group, a cluster or an id; NULL if missing. `NA` is a place as often as a gap, so it takes `na`."""
        cell, sql_type = Source.column(column), self.source.types[column]
        if sql_type in ("FLOAT", "DOUBLE"):
            cell = f"nullif({cell}, {_NAN})"
        text = f"nullif(nfc_normalize({trimmed(f'{cell}::{TEXT}')}), '')"
        value = text if as_text or not is_numeric(sql_type) or sql_type.startswith("DECIMAL") else cell
        return f"CASE WHEN lower({text}) NOT IN ({literals(self.na)}) THEN {value} END" if self.na else value

    def id(self, column: int) -> str:
        """Always text, so long ids and leading zeros survive. pandas' `7.0` is `7`, and R's `1e+05` is `100000`."""
        text = self.key(column, as_text=True)
        return (
            f"CASE WHEN suffix({text}, '.0') THEN regexp_replace({text}, '^(-?[0-9]+)[.]0$', '\\1')"
            f" WHEN contains({Source.column(column)}::{TEXT}, 'e+') AND regexp_full_match({text}, {_ROUND_NUMBER})"
            f" THEN {text}::DOUBLE::BIGINT::{TEXT} ELSE {text} END"
        )

    def blank(self) -> str:
        """Whether the whole row is empty."""
        cells = ", ".join(map(Source.column, range(len(self.source.names))))
        return f"CASE WHEN coalesce({cells}) >= '!' THEN false ELSE {trimmed(f'concat({cells})')} = '' END"


def trimmed(text: str) -> str:
    """Without surrounding spaces of any kind. Most cells have none, and asking is far cheaper than trimming."""
    is_bare = f"ascii({text}) BETWEEN 33 AND 126 AND ascii(right({text}, 1)) BETWEEN 33 AND 126"
    return f"CASE WHEN {is_bare} THEN {text} ELSE regexp_replace({text}, '^{_SPACE}+|{_SPACE}+$', '', 'g') END"


def _without_groups(text: str) -> str:
    """Without spaces, and without any mark but the last."""
    return rf"regexp_replace({text}, '([.,]\d+$)|[\pZ''.,]', '\1', 'g')"


def _is_float(text: str) -> bool:
    with contextlib.suppress(ValueError):
        float(text)
        return True
    return False
