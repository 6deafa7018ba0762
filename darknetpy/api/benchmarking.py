"""What `bench` does. Each function says what it is about to time, since that takes minutes."""

import sys
from itertools import chain

from darknetpy import progress
from darknetpy.api.inputs import Overrides, as_text, read_data, read_graph
from darknetpy.bench.frame import FrameResults, time_frame
from darknetpy.bench.results import Earlier, Results
from darknetpy.bench.run import OVERRIDES, Benchmark
from darknetpy.dataset.files import project_files
from darknetpy.dataset.lists import ImageLists
from darknetpy.errors import UsageError
from darknetpy.extension import load_cpu
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.image import read_image
from darknetpy.formats.outputs import TIMINGS, prepare_output
from darknetpy.model.table import layer_table
from darknetpy.ops.devices import Hardware, choose_backend, describe
from darknetpy.selfcheck import ensure_kernels_work


def bench_frame(
    hardware: Hardware,
    cfg: str,
    *,
    seconds: float,
    weights: str | None = None,
    image: str | None = None,
    overrides: Overrides | None = None,
) -> FrameResults:
    graph = read_graph(cfg, overrides, training=False)
    if graph.net.tile:
        raise UsageError("-frame times one pass of the net, without tiling. Add -set tile=0.")
    pixels = read_image(image, graph.net.channels, graph.net.pixel_range) if image else None
    backend = choose_backend(hardware, training=False)
    if backend.device.type != "cpu":
        raise UsageError("-frame compares runtimes on the CPU. Add -nogpu.")
    if backend.precision != "fp32" and not (backend.precision == "bf16" and load_cpu().has_bf16):
        raise UsageError(f"this processor has no fast {backend.precision}. Use -precision fp32.")
    progress.say("\n".join(describe(backend)))
    progress.say(f"{graph.path} at {graph.net.width} x {graph.net.height}\n")
    return time_frame(graph, weights, pixels, backend, seconds)


def bench_training(
    hardware: Hardware,
    cfg: str,
    data: str | None = None,
    *,
    seconds: float,
    darknet: str | None = None,
    json: str | None = None,
    compare: str | None = None,
    skip_bad: bool = False,
    overrides: Overrides | None = None,
) -> tuple[Results, Earlier | None]:
    """The results, which `json` saves, and those that `compare` names."""
    if hardware.kernels == "torch":
        raise UsageError("bench times -kernels torch beside ours anyway. Leave the flag out.")
    if darknet and sys.platform != "linux":
        raise UsageError("-darknet works on Linux only. Leave the flag out.")
    file = read_data(data) if data else None
    inputs = chain([cfg, compare, darknet], project_files(file) if file else ())
    output = prepare_output(json, TIMINGS, inputs) if json else None
    keys = as_text(overrides) | OVERRIDES
    graph, dataset = read_graph(cfg, keys, training=True), None
    if file:
        lists = ImageLists(file, graph.last_head.classes)
        dataset = lists.training()
        lists.settle(skip_bad)
    benchmark = Benchmark(graph, hardware)
    earlier = Earlier.read(compare) if compare else None
    if earlier:
        earlier.require_same(benchmark.settings())

    net = graph.net
    layers = layer_table(graph, benchmark.backend) if progress.shows_layers() else []
    progress.say("\n".join([*describe(benchmark.backend), *layers]))
    progress.say(
        f"{graph.path} at {net.width} x {net.height}, batch={net.batch}, subdivisions="
        f"{net.subdivisions}, on {dataset.path if dataset else 'generated images'}\n"
    )
    ensure_kernels_work(graph, benchmark.backend)
    results = benchmark.run(dataset, seconds, darknet, keys, settle=bool(json or compare))
    if output:
        write_atomically(output, results.as_json().encode())
    if earlier and earlier.device != results.machine["device"]:
        progress.warn(
            f"{earlier.path} is from {earlier.device}, and ratios vary with the hardware."
        )
    return results, earlier
