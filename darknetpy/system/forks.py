"""Keeping the threads of torch, which our kernels share, and of OpenCV usable after a fork.

Each keeps a pool of threads. A forked child inherits the record of a pool but not its threads, and
would wait for them for ever. So the pools are ended before each fork, and parent and child each
start new ones when they next need them.
"""

import os
import sys

OMP_PAUSE_SOFT = 1


def end_thread_pools_before_forks() -> None:
    if sys.platform != "win32":
        os.register_at_fork(before=_end_openmp_pool)
        os.register_at_fork(before=_end_opencv_pool)


def _end_openmp_pool() -> None:
    if "torch._C" in sys.modules:
        from darknetpy.system import openmp

        if pause := openmp.function("omp_pause_resource_all"):
            pause(OMP_PAUSE_SOFT)


def _end_opencv_pool() -> None:
    if cv2 := sys.modules.get("cv2"):
        threads = cv2.getNumThreads()
        cv2.setNumThreads(1)
        cv2.setNumThreads(threads)
