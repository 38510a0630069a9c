"""Imports point only against the flow of data."""

import ast
import re
from pathlib import Path

import logloss

PACKAGE = Path(logloss.__file__).parent
LAYERS = [
    "core",
    "backends",
    "data",
    "scoring",
    "sources",
    "stats",
    "confirmation",
    "explanation",
    "render",
    "api",
    "cli",
]


def rank(name):
    """The top-level modules come before all layers."""
    return LAYERS.index(name) if name in LAYERS else -1


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            for alias in node.names:
                parts = [*(getattr(node, "module", None) or "").split("."), *alias.name.split(".")]
                if "logloss" in parts:
                    yield parts[parts.index("logloss") + 1]


def test_every_folder_is_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


def test_no_layer_imports_a_later_one():
    modules = [path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py"]
    imports = {(path.relative_to(PACKAGE), layer) for path in modules for layer in imported_layers(path)}
    assert len(imports) > len(LAYERS)
    assert [(path, layer) for path, layer in imports if rank(layer) > rank(path.parts[0])] == []


def test_fixes_keep_their_options_apart_from_their_words():
    """An option in plain text would reach the command line in Python's spelling."""
    option = re.compile(rf"(?<![\w{{])({'|'.join(logloss.Options.__optional_keys__ | {'where', 'id', 'by'})})=")
    errors = (
        (path, node)
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("InputError", "Finding", "Fix")
    )
    texts = [(path, x.value) for path, node in errors for x in ast.walk(node) if isinstance(x, ast.Constant)]
    assert len(texts) > 200
    assert [(path.name, text) for path, text in texts if option.search(str(text))] == []
