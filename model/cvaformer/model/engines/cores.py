"""How many threads can run at once. Left alone, the engines count the whole machine's cores."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

ROOT = Path("/")


def usable_cores() -> int:
    """The physical cores that this process may run on, within its CPU quota."""
    every = range(os.cpu_count() or 1)
    cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else every
    return math.ceil(min([len({_core_of(cpu) or cpu for cpu in cpus}), *_quotas()]))


def machine_cores() -> int | None:
    """The physical cores, or None where the system does not list them."""
    return len({_core_of(cpu) for cpu in range(os.cpu_count() or 1)} - {""}) or None


def _core_of(cpu: int) -> str:
    """Hyperthreads of one core share its arithmetic units, so they count once."""
    return _read(f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")


def _quotas() -> Iterator[float]:
    """In cores, of this process's cgroup and those above it. No limit reads "max" or -1."""
    for line in _read("proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            mount, files = "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):  # the first version of cgroups
            mount, files = "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        for group in (path, *PurePosixPath(path).parents):
            match " ".join(_read(f"{mount}{group}/{name}") for name in files).split():
                case [quota, period] if quota.isdigit():
                    yield int(quota) / int(period)


def _read(path: str) -> str:
    try:
        return (ROOT / path).read_text(errors="replace").strip()
    except OSError:
        return ""
