"""Race the peers: `python -m bench [WORDS...]` runs the cases whose names hold any of the words, or all."""

import sys

from bench import arrays, race

print(race.HEADER)
for name, prepare in arrays.CASES.items():
    if not sys.argv[1:] or any(words in name for words in sys.argv[1:]):
        race.run(name, prepare())
