"""How many CPUs this process may keep busy."""

import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def cpu_count() -> int:
    """The CPUs that the process may run on, capped by its container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cpus, cpu_quota() or cpus)


@functools.cache
def cpu_quota(root: Path = Path("/")) -> int | None:
    """The tightest limit on this process's control groups and their ancestors, rounded up to whole CPUs."""
    try:
        quotas = [quota for folder in _cgroup_folders(root) if (quota := _read_quota(folder))]
    except (OSError, ValueError):  # The system is not Linux, or hides /proc.
        return None
    return math.ceil(min(quotas)) if quotas else None


def _cgroup_folders(root: Path) -> Iterator[Path]:
    groups = {}
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(group)
    for line in (root / "proc/self/mountinfo").read_text(errors="replace").splitlines():
        mount, _, system = line.partition(" - ")
        kind, options = system.partition(" ")[0], system.rpartition(" ")[2].split(",")
        if kind in groups and (kind == "cgroup2" or "cpu" in options):
            # A container's mount starts at its own group, and shows none of those above.
            top, mount_point = mount.split()[3:5]
            below = groups[kind].relative_to(top) if groups[kind].is_relative_to(top) else PurePosixPath()
            yield from (root / mount_point.lstrip("/") / folder for folder in (below, *below.parents))


def _read_quota(folder: Path) -> float | None:
    """Version 2 writes "max 100000" for no limit. Version 1 has a file for each number, and writes -1."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        try:
            quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
        except (OSError, ValueError):
            continue
        return quota / period if quota > 0 and period > 0 else None
    return None
