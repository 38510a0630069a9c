"""Time logloss beside its peers, check that the values agree, and print the ratios."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

CLOSE_TO_BARE_READ = 1.15
TURNS = 4
SLOW = 5  # seconds; such a call is timed once


class Rivals(NamedTuple):
    """Calls that give the same number as ours. The fastest of them, over our time, should be at least `target`."""

    calls: dict[str, Callable[[], float]]
    target: float
    tolerance: float | None = 1e-9  # None for a call that gives no loss


class Race(NamedTuple):
    ours: Callable[[], float]
    rivals: list[Rivals]
    bare_read: Callable[[], object] | None = None  # a time close to this meets any target


def best_time(call, budget):
    """Of one call. Very short ones are timed in runs."""
    time.sleep(0.05)  # for the last contestant's threads to stop spinning
    start, calls, best = time.perf_counter(), 1, math.inf
    while best == math.inf or time.perf_counter() - start < budget:
        began = time.perf_counter()
        for _ in range(calls):
            call()
        best = min(best, (time.perf_counter() - began) / calls)
        calls = max(1, int(2e-4 / best))
    return best


def shown(seconds):
    size, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * size:.3g} {unit}"


HEADER = "| Work | logloss | Fastest peer | Ratio | Target | Over bare read | Met |\n|---|---|---|---|---|---|---|"


def run(name, race, budget):
    """Print a row for each set of rivals. Contestants take turns, so that a busy moment does not fall on one alone."""
    calls = [race.ours, *filter(None, [race.bare_read]), *(call for r in race.rivals for call in r.calls.values())]
    values, times = {}, dict.fromkeys(calls, math.inf)
    for turn in range(TURNS):
        for call in calls:
            if not turn:
                values[call] = call()  # which may compile
            if not turn or times[call] < SLOW:
                times[call] = min(times[call], best_time(call, budget / TURNS))
    ours = times[race.ours]
    over_bare = ours / times[race.bare_read] if race.bare_read else math.inf
    for rivals in race.rivals:
        for peer, call in rivals.calls.items():
            if rivals.tolerance and not math.isclose(values[race.ours], values[call], rel_tol=rivals.tolerance):
                raise AssertionError(f"{name}: logloss gives {values[race.ours]}, but {peer} gives {values[call]}")
        fastest, theirs = min(((peer, times[call]) for peer, call in rivals.calls.items()), key=lambda pair: pair[1])
        ratio = theirs / ours
        met = "yes" if ratio >= rivals.target else "by bare read" if over_bare <= CLOSE_TO_BARE_READ else "**no**"
        bare = "" if math.isinf(over_bare) else f"{over_bare:.2f}x"
        cells = (name, shown(ours), f"{fastest}, {shown(theirs)}", f"{ratio:,.{2 if ratio < 10 else 0}f}x")
        print(f"| {' | '.join(cells)} | {rivals.target:.3g}x | {bare} | {met} |", flush=True)
