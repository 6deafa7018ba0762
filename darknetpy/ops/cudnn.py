"""cuDNN's settings, and what to make of its trouble in finding an engine for a convolution.

torch tries cuDNN's engines from the fastest down, passes over any whose workspace it cannot get,
and keeps the first that runs. So a nearly full card gives a slower engine, or none, in silence.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from darknetpy import progress
from darknetpy.errors import DeviceError

NO_ENGINE = "unable to find an engine"
NEARLY_FULL = 256 << 20  # free bytes, below which cuDNN may fail to load an engine's code
SLOWER_ENGINE = (
    "the GPU was too full for cuDNN's first choice of engine, so a convolution now runs on "
    "another. That may be slower, and rounds differently, so this run may not repeat bit for bit. "
    "Free some of the GPU's memory, or train with a lower -at_once."
)


@contextmanager
def cudnn_settings(benchmark: bool) -> Iterator[None]:
    """Without TF32. With `benchmark`, cuDNN times its engines, even those that do not repeat."""
    cudnn = torch.backends.cudnn
    conv = cudnn.conv  # type: ignore[attr-defined]
    before = conv.fp32_precision, cudnn.deterministic, cudnn.benchmark
    conv.fp32_precision = "ieee"
    cudnn.deterministic = not benchmark
    cudnn.benchmark = benchmark
    try:
        yield
    finally:
        conv.fp32_precision, cudnn.deterministic, cudnn.benchmark = before


@contextmanager
def watching_engines(device: torch.device, benchmark: bool) -> Iterator[None]:
    before = _refused_allocations(device)
    try:
        yield
    except RuntimeError as error:
        if NO_ENGINE not in str(error):
            raise
        was_refused = _refused_allocations(device) > before
        if was_refused or torch.cuda.mem_get_info(device)[0] < NEARLY_FULL:
            raise torch.OutOfMemoryError("CUDA out of memory, for a cuDNN engine.") from error
        raise DeviceError(
            "cuDNN has no engine for one of this net's convolutions, though the GPU has memory to "
            "spare. Most often another cuDNN on LD_LIBRARY_PATH hides torch's own: unset it. Or "
            "add -kernels native, which does not use cuDNN."
        ) from error
    # A benchmark finds the largest workspace that it can have by being refused larger ones.
    if not benchmark and _refused_allocations(device) > before:
        progress.warn(SLOWER_ENGINE)


def _refused_allocations(device: torch.device) -> int:
    """Those whose error torch caught are counted too."""
    return int(torch.cuda.memory_stats_as_nested_dict(device).get("num_ooms", 0))
