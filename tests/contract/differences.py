"""Every difference between the ways in that is on purpose. A case that is not named here has one outcome by all."""

from contract.cases import Refused, Scored
from contract.ways import Kind

SAY_CLASSES, SAY_POSITIVE = Refused(fix="classes="), Refused(fix="pos_label=")

# Neither a tally nor a table puts text labels in sorted order.
TEXT_IS_NOT_SORTED = {
    "greater label": SAY_POSITIVE,
    "not_ is no word for probability": SAY_POSITIVE,
    "ordered as sorted": SAY_CLASSES,
    "ignored text": SAY_CLASSES,
}

# More labels may come, so a tally sorts no numbers either, and always takes integers as column numbers.
NOTHING_IS_SORTED = {
    "a range is not names": Refused("2", "classes=", row=1),
    "numbers that are no columns": Refused("10", "classes=", row=0),
    "perhaps from 1": Scored(0.2, 0.6),
    "mixed kinds": SAY_CLASSES,
}

# A text file cannot tell digits from numbers, so no table does.
DIGITS_ARE_NUMBERS = {"digits as text": Scored(0.8, 0.7)}

# A table words a bad cell by its column, and can leave out the row.
MISSING_CELL = Refused("missing", "drop_missing=True", row=1)
BAD_CELLS = {
    "NaN": MISSING_CELL,
    "None": MISSING_CELL,
    "NaN in another class": MISSING_CELL,
    "NaN logit": MISSING_CELL,
    "NaN binary logit": MISSING_CELL,
    "NaN truth": MISSING_CELL,
    "NaN among text": MISSING_CELL,
    "pandas NA": MISSING_CELL,
    "missing category": MISSING_CELL,
    "polars null": MISSING_CELL,
    "null list": MISSING_CELL,
    "NaN share": MISSING_CELL,
    "NaN weight": MISSING_CELL,
    "text": Refused("'high'.*not a number", "drop_missing=True", row=1),
    "ragged lists": Refused("not a list of 2 numbers", "drop_missing=True", row=1),
}

ON_PURPOSE = {
    Kind.WHOLE: {},
    Kind.STREAM: TEXT_IS_NOT_SORTED | NOTHING_IS_SORTED,
    Kind.TABLE: TEXT_IS_NOT_SORTED | DIGITS_ARE_NUMBERS | BAD_CELLS,
}
