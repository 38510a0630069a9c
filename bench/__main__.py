"""Race the peers: `python -m bench [TABLE] [WORDS...]`. With words, only the cases whose names hold one of them."""

import compileall
import importlib
import sys
from pathlib import Path

import logloss
from bench import race

TABLES = (
    "arrays",
    "first_call",
    "files",
    "comparisons",
    "streams",
    "explanations",
    "sweep",
    "commands",
    "engines",
    "sources",
    "memory",
)

if __name__ == "__main__":  # Dask's workers import this module
    compileall.compile_dir(Path(logloss.__file__).parent, quiet=1)  # as pip has done for the peers
    words = [word for word in sys.argv[1:] if word not in TABLES]
    for table in [word for word in sys.argv[1:] if word in TABLES] or TABLES[:6]:
        module = importlib.import_module(f"bench.{table}")
        if hasattr(module, "CASES"):
            print(race.HEADER)
            for name, prepare in module.CASES.items():
                if not words or any(word in name for word in words):
                    race.run(name, prepare(), getattr(module, "SECONDS", 1.0))
        if hasattr(module, "print_rows"):
            module.print_rows(words)
        if hasattr(module, "print_sizes") and (not words or "sizes" in words):
            module.print_sizes()
        print()
