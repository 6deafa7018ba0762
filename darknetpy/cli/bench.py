"""darknetpy bench"""

import sys
from argparse import Namespace
from pathlib import Path

from darknetpy import progress
from darknetpy.bench.frame import time_frame
from darknetpy.bench.results import Earlier
from darknetpy.bench.run import OVERRIDES, Benchmark
from darknetpy.cli.compute import hardware
from darknetpy.cli.inputs import output_file, read_data, read_graph
from darknetpy.dataset.lists import ImageLists
from darknetpy.errors import UsageError
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.image import read_image
from darknetpy.formats.outputs import TIMINGS
from darknetpy.model.table import layer_table
from darknetpy.ops.devices import choose_backend, describe
from darknetpy.selfcheck import ensure_kernels_work


def run(values: Namespace) -> int:
    return _time_frame(values) if values.frame else _time_training(values)


def _time_frame(values: Namespace) -> int:
    if values.data or values.darknet or values.json or values.compare:
        raise UsageError("DATA, -darknet, -json and -compare are for training, and not for -frame.")
    graph = read_graph(values, training=False)
    if graph.net.tile:
        raise UsageError("-frame times one pass of the net, without tiling. Add -set tile=0.")
    image = None
    if values.image:
        image = read_image(values.image, graph.net.channels, graph.net.pixel_range)
    backend = choose_backend(hardware(values), training=False)
    if backend.device.type != "cpu" or backend.precision != "fp32":
        raise UsageError("-frame compares runtimes on the CPU in fp32. Use -nogpu -precision fp32.")
    progress.say("\n".join(describe(backend)))
    progress.say(f"{graph.path} at {graph.net.width} x {graph.net.height}\n")
    results = time_frame(graph, values.weights, image, backend, values.seconds)
    progress.say("\n".join(results.table()))
    return 0


def _time_training(values: Namespace) -> int:
    if values.weights or values.image:
        raise UsageError("-weights and -image go with -frame.")
    if values.kernels == "torch":
        raise UsageError("bench times -kernels torch beside ours anyway. Leave the flag out.")
    if values.darknet and sys.platform != "linux":
        raise UsageError("-darknet works on Linux only. Leave the flag out.")
    if values.json:
        output_file(values, values.json, TIMINGS)
    values.set = [*(values.set or ()), *OVERRIDES.items()]
    graph, dataset = read_graph(values, training=True), None
    if values.data:
        project = ImageLists(read_data(values), graph.last_head.classes)
        dataset = project.training()
        project.settle(values.skip_bad)
    benchmark = Benchmark(graph, hardware(values))
    earlier = Earlier.read(values.compare) if values.compare else None
    if earlier:
        earlier.require_same(benchmark.settings())

    net = graph.net
    progress.say("\n".join(describe(benchmark.backend)))
    if values.layers:
        progress.say("\n".join(layer_table(graph, benchmark.backend)))
    progress.say(
        f"{graph.path} at {net.width} x {net.height}, batch={net.batch}, subdivisions="
        f"{net.subdivisions}, on {dataset.path if dataset else 'generated images'}\n"
    )
    ensure_kernels_work(graph, benchmark.backend)
    settle = bool(values.json or values.compare)
    results = benchmark.run(dataset, values.seconds, values.darknet, dict(values.set), settle)
    progress.say("\n".join(results.table()))
    if values.json:
        write_atomically(Path(values.json), results.as_json().encode())
    if earlier is None:
        return 0
    if earlier.device != results.machine["device"]:
        progress.warn(
            f"{earlier.path} is from {earlier.device}, and ratios vary with the hardware."
        )
    verdicts, has_fallen = earlier.compare(results.ratios)
    progress.say("\n".join(["", *verdicts]))
    return int(has_fallen)
