"""Pieces of terminal output, in which users' text is never read as markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from logloss.core.phrases import safe


def text(words: str, style: str = "") -> RenderableType:
    """Words that are never read as markup."""
    return Text(safe(words), style)


def facts(pairs: Iterable[tuple[str, str]]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in pairs:
        grid.add_row(text(name), text(value))
    return grid


def table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> RenderableType:
    """The first `left` columns hold words, and the rest numbers."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        grid.add_column(text(name), justify="left" if position < left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(text, row))
    return grid


def stacked(*sections: RenderableType | None) -> RenderableType:
    """Sections with an empty line between them."""
    return Group(*[part for section in sections if section is not None for part in ("", section)][1:])


def titled(title: str, *body: RenderableType) -> RenderableType:
    return Group(text(title, "bold"), *body)


def indented(body: RenderableType) -> RenderableType:
    return Padding(body, (0, 0, 0, 3), expand=False)
