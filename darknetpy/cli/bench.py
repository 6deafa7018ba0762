"""darknetpy bench"""

from argparse import Namespace
from pathlib import Path

from darknetpy import progress
from darknetpy.bench.results import Earlier
from darknetpy.bench.run import OVERRIDES, Benchmark
from darknetpy.cli.compute import hardware
from darknetpy.cli.inputs import output_file, read_data, read_graph
from darknetpy.dataset.project import Project
from darknetpy.errors import UsageError
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.outputs import TIMINGS
from darknetpy.model.table import layer_table
from darknetpy.ops.devices import describe
from darknetpy.selfcheck import ensure_kernels_work


def run(values: Namespace) -> int:
    if values.kernels == "torch":
        raise UsageError("bench times -kernels torch beside ours anyway. Leave the flag out.")
    if values.json:
        output_file(values, values.json, TIMINGS)
    values.set = [*(values.set or ()), *OVERRIDES.items()]
    graph, dataset = read_graph(values, training=True), None
    if values.data:
        project = Project(read_data(values), graph.last_head.classes)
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
