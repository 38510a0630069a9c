"""What all records share: they print well in a terminal and a notebook, and become strict JSON."""

import dataclasses
import datetime
import io
import math
import shutil
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_HTML = '<pre style="font-family:Menlo,Consolas,monospace;line-height:1.3;overflow-x:auto">{code}</pre>'


class Plain:
    """A dataclass that can become JSON."""

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON: undefined is None and infinity is "inf"."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {field.name: plain(getattr(self, field.name)) for field in fields}


class Record(Plain):
    """One that also prints well."""

    def __rich__(self) -> "RenderableType":
        raise NotImplementedError

    def _printed(self, width: int) -> "Console":
        from rich.console import Console

        console = Console(file=io.StringIO(), width=width, record=True, force_jupyter=False)
        console.print(self)
        return console

    def __repr__(self) -> str:
        lines = self._printed(min(shutil.get_terminal_size((100, 0)).columns, 120)).export_text().splitlines()
        return "\n".join(line.rstrip() for line in lines)

    def _repr_html_(self) -> str:
        return self._printed(100).export_html(inline_styles=True, code_format=_HTML)


def plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {key if isinstance(key, str | int) else str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [plain(item) for item in value]
        return None if isinstance(value, tuple) and items == [None, None] else items  # an undefined interval
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def safe(value: object, most: int | None = None) -> str:
    """Users' text with control characters spelt out, so that it cannot steer a terminal."""
    text = "".join(c if c.isprintable() or (c == "\n" and most is None) else repr(c)[1:-1] for c in str(value))
    return text if most is None or len(text) <= most else text[: most - 1] + "…"


def label(key: object) -> str:
    parts = key if isinstance(key, tuple) else (key,)
    return ", ".join("(missing)" if part is None else safe(part, 40) for part in parts)


def number(value: float, digits: int = 6) -> str:
    return "undefined" if math.isnan(value) else "0" if value == 0 else f"{value:#.{digits}g}".rstrip(".")


def span(interval: tuple[float, float]) -> str:
    return "undefined" if math.isnan(interval[0]) else f"{number(interval[0], 4)} to {number(interval[1], 4)}"


def percent(share: float) -> str:
    return "undefined" if math.isnan(share) else f"{share:,.1%}"


def text(words: str, style: str = "") -> "RenderableType":
    """Words that are never read as markup."""
    from rich.text import Text

    return Text(safe(words), style)


def facts(pairs: Iterable[tuple[str, str]]) -> "RenderableType":
    from rich.table import Table

    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in pairs:
        grid.add_row(text(name), text(value))
    return grid


def table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> "RenderableType":
    """The first `left` columns hold words, and the rest numbers."""
    from rich import box
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        grid.add_column(text(name), justify="left" if position < left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(text, row))
    return grid


def stacked(*sections: "RenderableType | None") -> "RenderableType":
    """Sections with an empty line between them."""
    from rich.console import Group

    return Group(*[part for section in sections if section is not None for part in ("", section)][1:])


def titled(title: str, *body: "RenderableType") -> "RenderableType":
    from rich.console import Group

    return Group(text(title, "bold"), *body)


def indented(body: "RenderableType") -> "RenderableType":
    from rich.padding import Padding

    return Padding(body, (0, 0, 0, 3), expand=False)
