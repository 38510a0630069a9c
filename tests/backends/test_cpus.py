"""A container's CPU quota, from copies of the files that Linux shows."""

import pytest

from logloss.backends.cpus import cpu_quota

V2 = "30 23 0:26 {} /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
V1 = (
    "35 30 0:31 {0} /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
    "36 30 0:32 {0} /sys/fs/cgroup/cpu,cpuacct rw master:12 - cgroup cgroup rw,cpu,cpuacct\n"
)


def v1(folder, quota):
    return {f"cpu,cpuacct/{folder}/cpu.cfs_quota_us": quota, f"cpu,cpuacct/{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("groups", "mounts", "files", "expected"),
    [
        ("0::/", V2.format("/"), {"cpu.max": "200000 100000"}, 2),
        ("0::/", V2.format("/"), {"cpu.max": "250000 100000"}, 3),
        ("0::/", V2.format("/"), {"cpu.max": "10000 100000"}, 1),
        ("0::/", V2.format("/"), {"cpu.max": "max 100000"}, None),
        ("0::/", V2.format("/"), {"cpu.max": ""}, None),
        ("0::/pod/app", V2.format("/"), {"pod/cpu.max": "300000 100000", "pod/app/cpu.max": "max 100000"}, 3),
        ("0::/pod/app", V2.format("/"), {"pod/cpu.max": "300000 100000", "pod/app/cpu.max": "100000 50000"}, 2),
        ("0::/pod/app", V2.format("/"), {"pod/other/cpu.max": "100000 100000"}, None),
        ("5:cpuset:/\n4:cpu,cpuacct:/docker/a1", V1.format("/docker/a1"), v1(".", 400_000), 4),
        ("4:cpu,cpuacct:/jobs/7\n0::/", V1.format("/") + V2.format("/"), v1(".", -1) | v1("jobs/7", 150_000), 2),
        ("4:cpu,cpuacct:/", V1.format("/"), v1(".", -1), None),
        ("nonsense", "nonsense", {}, None),
    ],
)
def test_quota(groups, mounts, files, expected, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts.strip()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cpu_quota(tmp_path) == expected


def test_a_system_without_control_groups(tmp_path):
    assert cpu_quota(tmp_path) is None
