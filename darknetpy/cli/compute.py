"""Setting up the device and the network for a command that runs one."""

from argparse import Namespace

from darknetpy import progress
from darknetpy.evaluation.detect import Detector
from darknetpy.graph.graph import Graph
from darknetpy.model.network import Network
from darknetpy.model.parameters import load_weights
from darknetpy.model.table import layer_table
from darknetpy.ops.devices import Hardware, choose_backend, describe
from darknetpy.selfcheck import ensure_kernels_work


def hardware(values: Namespace) -> Hardware:
    gpu = -1 if values.nogpu else values.gpus[0] if values.gpus else values.i
    if len(values.gpus or ()) > 1 and not values.nogpu:
        progress.notice(f"-gpus: darknetpy runs on one GPU, so it uses only GPU {gpu}.")
    return Hardware(gpu, values.threads, values.precision, values.kernels)


def load_detector(values: Namespace, graph: Graph) -> Detector:
    backend = choose_backend(hardware(values), training=False)
    network = Network(graph, seed=None)
    load_weights(network, values.weights, backbone_allowed=False)
    progress.say("\n".join([*describe(backend), *layer_table(graph, backend)]))
    ensure_kernels_work(graph, backend)
    return Detector(network.to(backend.device), backend)
