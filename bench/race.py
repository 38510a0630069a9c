"""Time logloss beside its peers, check that the values agree, and print the ratios."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

CLOSE_TO_BARE_READ = 1.25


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
    """The value, and the best time of one call, after a first call that may compile."""
    time.sleep(0.05)  # for the last contestant's threads to stop spinning
    start = time.perf_counter()
    value = call()
    if time.perf_counter() - start > 20:
        return value, time.perf_counter() - start
    start = time.perf_counter()
    call()
    once = time.perf_counter() - start
    calls, times = max(1, int(2e-4 / once)), [once]
    while len(times) < (3 if once < 1.5 else 2) or time.perf_counter() - start < budget:
        began = time.perf_counter()
        for _ in range(calls):
            call()
        times.append((time.perf_counter() - began) / calls)
    return value, min(times)


def shown(seconds):
    size, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * size:.3g} {unit}"


HEADER = "| Work | logloss | Fastest peer | Ratio | Target | Over bare read | Met |\n|---|---|---|---|---|---|---|"


def run(name, race, budget):
    """Print a row for each set of rivals."""
    value, ours = best_time(race.ours, budget)
    over_bare = math.inf if race.bare_read is None else ours / best_time(race.bare_read, budget)[1]
    for rivals in race.rivals:
        times = {}
        for peer, call in rivals.calls.items():
            theirs, times[peer] = best_time(call, budget)
            if rivals.tolerance is not None and not math.isclose(value, theirs, rel_tol=rivals.tolerance):
                raise AssertionError(f"{name}: logloss gives {value}, but {peer} gives {theirs}")
        fastest = min(times, key=times.get)
        ratio = times[fastest] / ours
        met = "yes" if ratio >= rivals.target else "by bare read" if over_bare <= CLOSE_TO_BARE_READ else "**no**"
        bare = "" if math.isinf(over_bare) else f"{over_bare:.2f}x"
        cells = (name, shown(ours), f"{fastest}, {shown(times[fastest])}", f"{ratio:,.{2 if ratio < 10 else 0}f}x")
        print(f"| {' | '.join(cells)} | {rivals.target:.3g}x | {bare} | {met} |", flush=True)
