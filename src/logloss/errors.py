"""The error for input that cannot be scored."""

from dataclasses import dataclass


@dataclass(eq=False)
class InputError(ValueError):
    """Input that is wrong, or that has two readings.

    The parts stay apart so that a table can name a file and line in place of a row, and the command line can
    spell the options in `fix` as flags without touching the user's own text, which belongs in `problem`.
    """

    problem: str
    fix: str = ""
    row: int | None = None
    place: str | None = None

    def __str__(self) -> str:
        place = self.place or (None if self.row is None else f"Row {self.row}")
        return f"{place + ': ' if place else ''}{self.problem} {self.fix}".rstrip()

    def __reduce__(self) -> tuple[type["InputError"], tuple[str, str, int | None, str | None]]:
        return type(self), (self.problem, self.fix, self.row, self.place)
