"""Each convolution of the target nets, on our kernels, and on cuDNN untuned and tuned.

A time is the whole layer's, forward and backward, since ours take the batch-norm statistics on the
way. The last lines say which classes of shape can go into conv_library.OURS_ON_GPU.
"""

import statistics
import sys
import time
from collections import Counter, defaultdict
from dataclasses import replace
from unittest.mock import patch

import torch

from darknetpy.graph.layers import IMAGE
from darknetpy.model.layers import Convolution, Pass, conv_shape
from darknetpy.model.network import Network
from darknetpy.ops import conv_library
from darknetpy.ops.activation import Activation
from darknetpy.ops.source import Source
from darknetpy.selfcheck import TOLERANCES, error_of
from gpu_check.nets import TARGETS, backend_on, graph_of

REPEATS = 5
HEAD_START = 6_000_000  # GPU cycles, a few milliseconds
ROW = "{:<15}{:>9}{:>11}  {:>8}{:>8}  {:>8}{:>8}  {:>8}{:>8}  {:>7}{:>8}{:>8}".format


def timed(work, device):
    """The result, and the milliseconds that the device spent on it."""
    if device.type == "cpu":
        start = time.perf_counter()
        return work(), 1000 * (time.perf_counter() - start)
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    # The GPU waits while Python queues the work, as it does behind earlier layers in a real step.
    torch.cuda._sleep(HEAD_START)
    start.record()
    result = work()
    stop.record()
    stop.synchronize()
    return result, start.elapsed_time(stop)


def measure(layer, x, run, in_library, repeats=REPEATS):
    """The forward and backward milliseconds, and what they computed."""
    leaves, device = [layer.weights, *[x] * x.requires_grad], x.device
    times, dy = [], None

    def forward():
        return layer([Source(x)], run).values

    def backward():
        return torch.autograd.grad(z, leaves, dy)

    with run.backend.library_settings(), patch.object(conv_library, "is_faster") as rule:
        rule.return_value = in_library
        for _ in range(1 + repeats * (device.type == "cuda")):
            z, there = timed(forward, device)
            if dy is None:
                torch.manual_seed(0)
                dy = torch.randn_like(z)
            gradients, back = timed(backward, device)
            times.append((there, back))
    return [*map(statistics.median, zip(*times[-REPEATS:], strict=True))], [z.detach(), *gradients]


def compare(layer, graph, backend):
    """Prints a row. Returns the milliseconds of each of the three, and how far ours are off."""
    device, net, link = backend.device, graph.net, layer.spec.inputs[0]
    channels, height, width = graph.shapes[link]
    size = net.batch, height, width, channels
    if link == IMAGE:
        x = torch.randint(256, size, dtype=torch.uint8, device=device)
    else:
        x = torch.randn(size, dtype=backend.dtype, device=device, requires_grad=True)
    momentum = torch.full([net.subdivisions], 0.01, device=device) if backend.takes_groups else 0.01
    run = Pass(backend, net.width, net.height, torch.tensor([0, 0], device=device), momentum)
    # Linear, since rounding would put some values on different sides of an activation's kink.
    with patch.object(layer, "settings", layer.settings._replace(fused=Activation.linear)):
        found, expected = (measure(layer, x, run, library, 0)[1] for library in (False, True))
    ours, theirs = (measure(layer, x, run, library)[0] for library in (False, True))
    free, _ = measure(layer, x, replace(run, backend=replace(backend, cudnn_benchmark=True)), True)
    error = max(map(error_of, found, expected))
    flops = 2 * layer.weights.numel() * found[0][..., 0].numel() * len(found)
    print(
        ROW(
            conv_library.shape_class(layer.weights.shape, conv_shape(layer.spec)),
            *(f"{width}x{height}", f"{channels}>{len(layer.weights)}"),
            *(f"{part:.3f}" for part in (*ours, *theirs, *free)),
            *(f"{sum(theirs) / sum(ours):.2f}x", f"{flops / sum(ours) / 1e9:.1f}", f"{error:.0e}"),
        )
    )
    return (sum(ours), sum(theirs), sum(free)), error


def verdicts(totals, wrong):
    """`totals` has a step's milliseconds (ours, cuDNN, cuDNN tuned) by class and net."""
    lines, movable, slower = [], [], []
    for kind, nets in sorted(totals.items()):
        for name, (ours, theirs, free) in nets.items():
            times = f"{ours:>9.2f}{theirs:>9.2f}{free:>14.2f}{theirs / ours:>8.2f}x"
            lines.append(f"{kind:<15}{name:<13}{times}{'  WRONG' * (kind in wrong)}")
        is_as_fast = all(ours <= theirs for ours, theirs, _ in nets.values()) and kind not in wrong
        if is_as_fast != (kind in conv_library.OURS_ON_GPU):
            (movable if is_as_fast else slower).append(kind)
    _, theirs, free = map(sum, zip(*(t for n in totals.values() for t in n.values()), strict=True))
    return [
        f"{'ms a step':<28}{'ours':>9}{'cuDNN':>9}{'cuDNN tuned':>14}{'speed':>9}",
        *lines,
        f"Can move to the default (OURS_ON_GPU): {', '.join(movable) or 'none'}. Should leave it: "
        f"{', '.join(slower) or 'none'}. "
        f"Doing without -cudnn_benchmark costs {theirs / free - 1:+.1%}.",
    ]


def fitting(device):
    """A comparison holds about 250 MB an image, so a smaller card takes part of the batch."""
    if device.type != "cuda" or (free := torch.cuda.mem_get_info(device)[0]) > 32e9:
        return {}
    subdivisions = max(int(free / 2e9), 1)
    return {"batch": 4 * subdivisions, "subdivisions": subdivisions}


def main(device):
    backend = backend_on(device, "native")
    totals, wrong = defaultdict(lambda: defaultdict(lambda: [0, 0, 0])), set()
    for name in TARGETS if device != "cpu" else ["yolov4-tiny"]:
        graph, layers, counts = graph_of(name, device, **fitting(backend.device)), {}, Counter()
        for layer in Network(graph, seed=0).to(backend.device).modules():
            if isinstance(layer, Convolution):
                key = (
                    graph.shapes[layer.spec.inputs[0]],
                    layer.weights.shape,
                    conv_shape(layer.spec),
                )
                layers.setdefault(key, layer)
                counts[key] += 1
        print(f"\n{name}: {graph.net.batch} images in {backend.precision}, in milliseconds")
        print(ROW(*[""] * 3, "ours", "", "cuDNN", "", "tuned", "", *[""] * 3).rstrip())
        print(
            ROW("class", "input", "channels", *["forward", "back"] * 3, "speed", "TFLOP/s", "error")
        )
        for key, layer in layers.items():
            times, error = compare(layer, graph, backend)
            kind = conv_library.shape_class(layer.weights.shape, conv_shape(layer.spec))
            for column, milliseconds in enumerate(times):
                totals[kind][name][column] += counts[key] * milliseconds
            if not error <= TOLERANCES[backend.dtype]:
                wrong.add(kind)
    print("", *verdicts(totals, wrong), sep="\n")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
