"""How many threads can run at once. Left alone, the engines count the whole machine's cores."""

import math
import os
from collections.abc import Iterable
from pathlib import Path

SYSTEM = Path("/sys")


def usable_cores() -> int:
    """The physical cores that this process may run on, within its container's CPU quota."""
    if not hasattr(os, "sched_getaffinity"):
        return machine_cores()
    return math.ceil(min(_physical(os.sched_getaffinity(0)), _quota()))


def machine_cores() -> int:
    return _physical(range(os.cpu_count() or 1))


def _physical(cpus: Iterable[int]) -> int:
    """Hyperthreads of one core share its arithmetic units, so they count once."""
    siblings = "devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return len({_read(siblings.format(cpu)) or cpu for cpu in cpus})


def _quota() -> float:
    """In cores, from either version of cgroups. No limit is written as "max" or -1."""
    old = [_read(f"fs/cgroup/cpu/cpu.cfs_{name}_us") for name in ("quota", "period")]
    quota, period = _read("fs/cgroup/cpu.max").split() or old
    return int(quota) / int(period) if quota.isdigit() else math.inf


def _read(path: str) -> str:
    try:
        return (SYSTEM / path).read_text().strip()
    except OSError:
        return ""
