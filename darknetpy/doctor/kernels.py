"""Every kernel against its reference, in each precision that a device has. A child process.

python -m darknetpy.doctor.kernels cpu|cuda:N [auto|native]
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from darknetpy import native, progress
from darknetpy.graph.graph import Graph, load_graph
from darknetpy.ops.backend import Backend
from darknetpy.ops.devices import DTYPES, card_of
from darknetpy.selfcheck import first_mismatch


def every_layer() -> Graph:
    return load_graph(str(Path(__file__).with_name("layers.cfg")))


def any_mismatch(backend: Backend) -> str | None:
    anchor_free = load_graph(str(Path(__file__).with_name("anchor_free.cfg")))
    return first_mismatch(anchor_free, backend) or first_mismatch(every_layer(), backend)


def backends(device: torch.device, paths: list[str]) -> Iterator[tuple[str, Backend]]:
    if device.type == "cpu":
        kernels = native.cpu_kernels()
        for precision in ("fp32", "bf16"):
            yield f"{kernels.name}, {precision}", Backend(device, DTYPES[precision], kernels)
        return
    torch.cuda.set_device(device)
    kernels = native.cuda_kernels(device)
    for precision in dict.fromkeys((card_of(device).precision, "fp32", "fp16")):
        for path in paths:
            yield (
                f"{path}, {precision}",
                Backend(device, DTYPES[precision], kernels, path == "auto"),
            )


def main(device: str, *paths: str) -> str | None:
    faults = []
    torch.set_num_threads(1)
    for name, backend in backends(torch.device(device), list(paths or ("auto", "native"))):
        fault = any_mismatch(backend)
        progress.say(f"{name}: {fault or 'all match'}")
        faults += [f"in {name}, {fault}"] if fault else []
    return faults[0] if faults else None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
