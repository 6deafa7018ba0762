"""What this machine has: cores and NVIDIA cards, and the limits that a container sets.

The build imports this, as does a device that only runs an export, and neither has our dependencies.
"""

import math
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path("/")


def _read(path: Path) -> str:
    """A kernel file's text, or nothing where this system does not have it."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def _fields(path: Path) -> dict[str, str]:
    pairs = (line.partition(":") for line in _read(path).splitlines())
    return {name.strip(): value.strip() for name, _, value in pairs}


def _control_groups(controller: str) -> list[Path]:
    """This process's cgroup folders, version 1 or 2, and their parents, whose limits apply too."""
    base = ROOT / "sys/fs/cgroup"
    folders = []
    for line in _read(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            mount = base / controller if controllers else base
            folders += [mount / part for part in (group, *group.parents)]
    return folders


def affinity() -> set[int]:
    if sys.platform == "linux":
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def cores() -> int:
    """The cores that this process may use, by its affinity and its container's quota."""
    count = len(affinity())
    for group in _control_groups("cpu"):
        limit = _read(group / "cpu.max").split()
        limit = limit or [_read(group / f"cpu.cfs_{part}_us") for part in ("quota", "period")]
        if limit[0].strip().isdigit():
            count = min(count, max(1, math.floor(int(limit[0]) / int(limit[1]))))
    return count


def physical_cores() -> int:
    """Like `cores`, but counting hyper-threads once: they share a core's vector units."""
    if sys.platform == "linux":  # where a job may have only some of them
        siblings = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        count = len({_read(ROOT / siblings.format(number)) or number for number in affinity()})
    else:
        import psutil

        count = psutil.cpu_count(logical=False) or cores()
    # On a very small machine the second thread of a core is still worth having.
    return min(cores(), max(count, 2))


def room_in_containers() -> Iterator[int]:
    """The bytes left under each cgroup's limit."""
    for group in _control_groups("memory"):
        limit = (_read(group / "memory.max") or _read(group / "memory.limit_in_bytes")).strip()
        if limit.isdigit():
            # The group's page cache is left out of its use, since it gives way when needed.
            counters = dict(line.split() for line in _read(group / "memory.stat").splitlines())
            yield int(limit) - int(counters.get("anon", counters.get("total_rss", 0)))


def status_bytes(process: int | str, field: str) -> int:
    return int(_fields(ROOT / f"proc/{process}/status").get(field, "0").split()[0]) * 1024


def cache_folder() -> Path:
    import platformdirs

    if chosen := os.environ.get("XDG_CACHE_HOME"):  # on Windows too
        return Path(chosen, "darknetpy")
    return platformdirs.user_cache_path("darknetpy", appauthor=False)


def processor_name() -> str:
    fields = _fields(ROOT / "proc/cpuinfo")
    # A Raspberry Pi names its board instead.
    name = fields.get("model name") or fields.get("Model")
    return name or platform.processor() or platform.machine()


def processor_features() -> list[str]:
    fields = _fields(ROOT / "proc/cpuinfo")
    return fields.get("flags", fields.get("Features", "")).split()


def is_under_windows() -> bool:
    """In WSL2 too, or in a container there, a GPU is reached through Windows' driver."""
    return platform.system() == "Windows" or (ROOT / "dev/dxg").exists()


def has_nvidia_card() -> bool:
    """Whether there is an NVIDIA GPU, even one without a driver, or one that torch cannot see."""
    for device in (ROOT / "sys/bus/pci/devices").glob("*"):
        is_display = _read(device / "class").startswith("0x03")
        if is_display and _read(device / "vendor").strip() == "0x10de":
            return True
    # Windows has no such folder, and under WSL2 the card is not on the PCI bus.
    if tool := shutil.which("nvidia-smi"):
        return subprocess.run([tool, "-L"], capture_output=True).stdout.startswith(b"GPU")
    return False
