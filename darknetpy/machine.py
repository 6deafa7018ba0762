"""What this machine has: cores, memory and NVIDIA cards, container limits included."""

import ctypes
import math
import mmap
import os
import platform
import resource
import shutil
import subprocess
from pathlib import Path

ROOT = Path("/")
LARGE_COPY = 64 << 20  # bytes; see passing_memory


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


def cores() -> int:
    """The cores that this process may use, by its affinity and its container's quota."""
    count = len(os.sched_getaffinity(0))
    for group in _control_groups("cpu"):
        limit = _read(group / "cpu.max").split()
        limit = limit or [_read(group / f"cpu.cfs_{part}_us") for part in ("quota", "period")]
        if limit[0].strip().isdigit():
            count = min(count, max(1, math.floor(int(limit[0]) / int(limit[1]))))
    return count


def physical_cores() -> int:
    """Like `cores`, but counting hyper-threads once: they share a core's vector units."""
    topology = ROOT / "sys/devices/system/cpu"
    siblings = {
        _read(topology / f"cpu{number}/topology/thread_siblings_list") or number
        for number in os.sched_getaffinity(0)
    }
    # On a very small machine the second thread of a core is still worth having.
    return min(cores(), max(len(siblings), 2))


def free_memory() -> int:
    """The bytes that this process could still take without swapping or being killed."""
    free = int(_fields(ROOT / "proc/meminfo")["MemAvailable"].split()[0]) * 1024
    for group in _control_groups("memory"):
        limit = (_read(group / "memory.max") or _read(group / "memory.limit_in_bytes")).strip()
        if limit.isdigit():
            # The group's page cache is left out of its use, since it gives way when needed.
            counters = dict(line.split() for line in _read(group / "memory.stat").splitlines())
            free = min(free, int(limit) - int(counters.get("anon", counters.get("total_rss", 0))))
    return max(free, 0)


def peak_bytes(process: int) -> int:
    """The most memory that a process has had resident."""
    return int(_fields(ROOT / f"proc/{process}/status").get("VmHWM", "0").split()[0]) * 1024


def swapped_bytes() -> int:
    return int(_fields(ROOT / "proc/self/status").get("VmSwap", "0").split()[0]) * 1024


def busy_seconds() -> float:
    """The time that any process, or another virtual machine, has spent on our cores."""
    ours = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    rows = (line.split() for line in _read(ROOT / "proc/stat").splitlines())
    user, nice, system, steal = 1, 2, 3, 8
    ticks = sum(int(row[i]) for row in rows if row[0] in ours for i in (user, nice, system, steal))
    return ticks / os.sysconf("SC_CLK_TCK")


def process_identity(process: int) -> str | None:
    """What tells a live process from any other that has had its number, on any machine."""
    fields = _read(ROOT / f"proc/{process}/stat").rpartition(")")[2].split()
    state, start_time = 0, 19
    if not fields or fields[state] == "Z":
        return None
    return f"{_read(ROOT / 'proc/sys/kernel/random/boot_id').strip()} {fields[start_time]}"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "darknetpy")


def processor_name() -> str:
    return _fields(ROOT / "proc/cpuinfo").get("model name", platform.machine())


def processor_features() -> list[str]:
    fields = _fields(ROOT / "proc/cpuinfo")
    return fields.get("flags", fields.get("Features", "")).split()


def is_under_windows() -> bool:
    """In WSL2, or in a container there, a GPU is reached through Windows' driver at this device."""
    return (ROOT / "dev/dxg").exists()


def has_nvidia_card() -> bool:
    """Whether there is an NVIDIA GPU, even one without a driver, or one that torch cannot see."""
    for device in (ROOT / "sys/bus/pci/devices").glob("*"):
        is_display = _read(device / "class").startswith("0x03")
        if is_display and _read(device / "vendor").strip() == "0x10de":
            return True
    # Under WSL2 the card is not on the PCI bus.
    if tool := shutil.which("nvidia-smi"):
        return subprocess.run([tool, "-L"], capture_output=True).stdout.startswith(b"GPU")
    return False


def keep_freed_memory() -> None:
    """Makes glibc reuse freed blocks. By default it unmaps large ones, and a training step
    then spends much of its time faulting the same pages in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_max = ctypes.CDLL(None).mallopt, -1, -4
        mallopt(mmap_max, 0)
        mallopt(trim_threshold, -1)


def passing_memory(size: int) -> mmap.mmap | bytearray:
    """Memory for a backup's copy. A large one takes the place of the freed blocks that are kept,
    and goes back to the system once it is written, so that it does not raise a run's peak."""
    if size < LARGE_COPY or platform.libc_ver()[0] != "glibc":
        return bytearray(size)
    return_freed_memory()
    try:
        return mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except OSError:  # under `ulimit -v`, the heap may hold all of the address space
        return bytearray(size)


def return_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def memory_within_reach(sharers: int = 1) -> int:
    """What this process has resident, and its share of the free memory, within `ulimit -v`."""
    pages = _read(ROOT / "proc/self/statm").split()[:2]
    mapped, resident = (int(count) * mmap.PAGESIZE for count in pages)
    more, limit = free_memory() // sharers, resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit != resource.RLIM_INFINITY:
        # Threads and libraries that are yet to start map far more than they use.
        more = min(more, limit - mapped - (256 << 20))
    return resident + max(more, 0)
