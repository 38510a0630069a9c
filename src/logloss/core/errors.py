"""The error for input that cannot be scored, and the advice that comes with it."""

import ast
import contextlib
import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from logloss.core.phrases import without_passwords


class Option(NamedTuple):
    """An option that a fix names. The value is `...` where it is for the user to choose."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        return f"{self.name}=" + ("" if self.value is ... else repr(self.value))


class Fix(str):
    """Advice whose options stay apart from its words, so that the command can spell them as flags.

    As text, it spells them as Python does. In the template, `{logits=True}` and `{classes=}` are options, and a keyword
    argument gives such an option its value. Each `{}` takes the next argument: an `Option`, a `Fix` or plain text.
    Users' own text belongs in the arguments, never in the template.

    >>> Fix("Pass {ignore=} or {logits=True}.", ignore=-100)
    'Pass ignore=-100 or logits=True.'
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, template: str = "", /, *arguments: str | Option, **values: Any) -> "Fix":
        parts: list[str | Option] = []
        remaining = iter(arguments)
        for words, field, _, _ in string.Formatter().parse(template):
            parts.append(words)
            if field:
                name, _, value = field.partition("=")
                parts.append(Option(name, ast.literal_eval(value) if value else values.get(name, ...)))
            elif field is not None:
                argument = next(remaining)
                parts += argument.parts if isinstance(argument, Fix) else [argument]
        fix = super().__new__(cls, "".join(map(str, parts)))
        fix.parts = tuple(parts)
        return fix

    def __reduce__(self) -> tuple[Any, ...]:
        return Fix, ("{}" * len(self.parts), *self.parts)


def spell(fix: str, spelling: Callable[[Option], str]) -> str:
    """A fix with its options in another spelling. Plain text has no options, and stays as it is."""
    parts = fix.parts if isinstance(fix, Fix) else [fix]
    return "".join(spelling(part) if isinstance(part, Option) else part for part in parts)


def choose_one(choices: Sequence[Option | Fix], most: int = 12) -> Fix:
    """A fix that lists each reading on a line of its own, ready to paste."""
    lines: list[str | Option] = [*choices[:most], *[f"and {len(choices) - most:,} more"] * (len(choices) > most)]
    return Fix("Choose one:" + "\n  {}" * len(lines), *lines)


@dataclass(eq=False)
class InputError(ValueError):
    """Input that is wrong, or that has two readings.

    Attributes:
        problem: What is wrong, with the user's own values.
        fix: The way out, if one is known. It is a `Fix` if it names options.
        row: The first bad row, counted from 0.
        place: Where a person finds that row, such as a file and a line. It is shown in place of the row.
        model: The position of the model that the error is about, which a source turns into the place.
        item_shape: For rows with several axes, the shape of one text or image, which turns `row` into `index`.
    """

    problem: str
    fix: str = ""
    row: int | None = None
    place: str | None = None
    model: int | None = None
    item_shape: tuple[int, ...] = ()

    @property
    def index(self) -> int | tuple[int, ...] | None:
        """The row as it would be looked up in the truth, such as (2, 17)."""
        if self.row is None or not self.item_shape:
            return self.row
        index: tuple[int, ...] = (self.row,)
        for size in reversed(self.item_shape):
            index = (*divmod(index[0], size), *index[1:])
        return index

    def __str__(self) -> str:
        place = self.place or (None if self.row is None else f"Row {self.index}")
        return without_passwords(f"{place + ': ' if place else ''}{self.problem} {self.fix}".rstrip())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.fix, self.row, self.place, self.model, self.item_shape)


@contextlib.contextmanager
def about_model(model: int) -> Iterator[None]:
    """Mark any `InputError` from the block as being about this model."""
    try:
        yield
    except InputError as error:
        error.model = model
        raise


@contextlib.contextmanager
def about_rows(shape: tuple[int, ...]) -> Iterator[None]:
    """Mark any `InputError` from the block as being about rows of this shape."""
    try:
        yield
    except InputError as error:
        error.item_shape = shape[1:]
        raise
