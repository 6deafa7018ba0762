"""What this process and the others use of the machine's memory and cores."""

import ctypes
import mmap
import platform
import sys

import psutil

from darknetpy.system import machine

if sys.platform != "win32":
    import resource

LARGE_COPY = 64 << 20  # bytes; see passing_memory


def total_memory() -> int:
    return psutil.virtual_memory().total


def free_memory() -> int:
    """The bytes that this process could still take without swapping or being killed."""
    return max(min([psutil.virtual_memory().available, *machine.room_in_containers()]), 0)


def memory_within_reach(sharers: int = 1) -> int:
    """What this process has resident, and its share of the free memory, within `ulimit -v`."""
    own = psutil.Process().memory_info()
    more = free_memory() // sharers
    if sys.platform == "linux":
        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        if limit != resource.RLIM_INFINITY:
            # Threads and libraries that are yet to start map far more than they use.
            more = min(more, limit - own.vms - (256 << 20))
    return int(own.rss + max(more, 0))


def peak_bytes(process: int) -> int:
    """The most memory that a process has had resident. macOS tells only the caller's own."""
    if sys.platform == "win32":
        return int(psutil.Process(process).memory_info().peak_wset)
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return machine.status_bytes(process, "VmHWM")


def swapped_bytes() -> int:
    """Of this process. Only Linux tells."""
    return machine.status_bytes("self", "VmSwap")


def page_ins() -> int:
    if sys.platform == "win32":
        return 0
    return resource.getrusage(resource.RUSAGE_SELF).ru_majflt


def busy_seconds() -> float:
    """The time that any process, or another virtual machine, has spent on our cores."""
    ours = machine.affinity()
    times = (each for core, each in enumerate(psutil.cpu_times(percpu=True)) if core in ours)
    kinds = "user", "nice", "system", "steal"
    return float(sum(getattr(each, kind, 0.0) for each in times for kind in kinds))


def process_identity(process: int) -> str | None:
    """What tells a live process from any other that has had its number, on any machine."""
    try:
        found = psutil.Process(process)
        is_live = found.status() != psutil.STATUS_ZOMBIE
        return f"{platform.node()} {found.create_time()}" if is_live else None
    except psutil.Error:
        return None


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
    if sys.platform != "linux" or size < LARGE_COPY or platform.libc_ver()[0] != "glibc":
        return bytearray(size)
    return_freed_memory()
    try:
        return mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except OSError:  # under `ulimit -v`, the heap may hold all of the address space
        return bytearray(size)


def return_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
