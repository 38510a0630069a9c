"""Addresses such as `s3://bucket/key` and `postgresql://host/db`, whose secrets must never be shown."""

import re
from pathlib import PurePath
from urllib.parse import quote, unquote

_SCHEME = re.compile(r"([a-z][a-z0-9+.:-]+)://", re.IGNORECASE)
# A password may hold any character, escaped or not, so it is taken to reach as far as it could.
_PASSWORD = re.compile(r"(?<=:/)(/?[^:/]*):(.*)@", re.DOTALL)
# A secret among the parameters reaches to the end too. After a slash, `token=1` is only a folder's key.
_PARAMETER = re.compile(r"((?:^|[?&;\s])\w*(?:password|pwd|passfile|secret|token)\s*=\s*)(.*)", re.IGNORECASE)
_WEB = ("http", "https")


def scheme_of(name: str) -> str | None:
    """None for a local path. SQLAlchemy's `postgresql+psycopg` is `postgresql`."""
    found = _SCHEME.match(name)
    return found[1].lower().partition("+")[0] if found else None


def is_postgres(name: str) -> bool:
    return scheme_of(name) in ("postgresql", "postgres")


def is_web(name: str) -> bool:
    return scheme_of(name) in _WEB


def redacted(name: str) -> str:
    """What messages and results call a source: its name without a password, and without a signed query."""
    name = _PASSWORD.sub(r"\1@", _PARAMETER.sub(r"\1***", name))
    return name.partition("?")[0] if is_postgres(name) or is_web(name) else name


def title_of(name: str) -> str:
    """What a file, a folder or a pattern is called without its folders, its suffixes and its wildcards."""
    fixed = re.split(r"[*?\[]", redacted(name), maxsplit=1)[0]
    *folders, last = re.split(r"[/\\]", fixed.rstrip("/\\"))
    if fixed != redacted(name) and not fixed.endswith(("/", "\\")):  # The pattern starts in the middle of a name.
        last = last.rstrip("-_.")
        return folders[-1] if folders and (last in ("", "part", "data") or "=" in last) else last
    return last if fixed != redacted(name) else PurePath(last.removesuffix(".gz").removesuffix(".zst")).stem


def scrubbed(message: str, name: str) -> str:
    """A library's message without the secrets of an address, of which it may quote any piece."""
    message = _PARAMETER.sub(r"\1***", message.replace(name, redacted(name)))
    secrets = [found[2] for pattern in (_PASSWORD, _PARAMETER) for found in pattern.finditer(name)]
    secrets += [name.partition("?")[2]] * is_web(name)
    spellings = {spelt for secret in secrets for spelt in (secret, unquote(secret), *re.split(r"[@/?#:&\s]", secret))}
    for secret in sorted(filter(None, spellings), key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return message


def for_libpq(address: str) -> str:
    """A PostgreSQL address in the one form that its client takes, with the password escaped."""
    rest = address.partition("://")[2]
    if found := re.fullmatch(r"([^:/?]*):(?![0-9]+(?:/[^@]*)?\?)(.*)@([^@]*)", rest, re.DOTALL):
        rest = f"{quote(unquote(found[1]), safe='')}:{quote(unquote(found[2]), safe='')}@{found[3]}"
    return f"postgresql://{rest}"
