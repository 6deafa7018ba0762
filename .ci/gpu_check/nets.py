"""The nets that have speed targets, and the backends that they are timed on."""

import torch

from darknetpy.bench.run import OVERRIDES, steady
from darknetpy.graph.graph import load_graph
from darknetpy.ops.devices import Hardware, choose_backend
from gpu_check import ROOT

# The size, the speed over eager PyTorch's, and the busy share with the loader. For an H100.
TARGETS = {"yolov4": (608, 2, 0.95), "yolov3-spp": (608, 2, 0.95), "yolov4-tiny": (416, 3, None)}


def graph_of(name, device, **settings):
    """As published: 80 classes and batch=64. A rehearsal takes a few small images."""
    size = 32 if device == "cpu" else TARGETS[name][0]
    small = {"batch": 8, "subdivisions": 2} if device == "cpu" else {}
    settings = {"width": size, "height": size, **small, **settings}
    overrides = OVERRIDES | {key: str(value) for key, value in settings.items()}
    return steady(load_graph(str(ROOT / f"cfg/{name}.cfg"), overrides))


def backend_on(device, kernels, tune_allocator=True):
    gpu, threads = (-1, 1) if device == "cpu" else (torch.device(device).index, None)
    return choose_backend(Hardware(gpu, threads, kernels=kernels), True, tune_allocator)
