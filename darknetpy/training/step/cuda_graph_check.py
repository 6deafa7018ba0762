"""Whether a run may use CUDA graphs unasked: only once they have given this net's ordinary result.

The comparison runs in a child process, which is this module, since a capture that goes wrong can
leave a process unable to use the card.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from darknetpy import progress, selfcheck
from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import IMAGE
from darknetpy.loader.batches import Batch
from darknetpy.model.network import Network
from darknetpy.model.parameters import gather
from darknetpy.ops.backend import Backend
from darknetpy.selfcheck.layers import small_shapes
from darknetpy.system import child
from darknetpy.training import distributed
from darknetpy.training.memory.planner import MemoryPlanner
from darknetpy.training.step.stepper import Stepper

CHILD = child.module("darknetpy.training.step.cuda_graph_check")
STEPS = 4  # an ordinary one, the one that records, and two more replays
BATCH = 4


def choose_cuda_graphs(
    graph: Graph, backend: Backend, asked: bool | None, command: Sequence[str] = CHILD
) -> tuple[bool, str]:
    """Whether to use them, and a line for the log. If the user has `asked`, that settles it."""
    if asked is not None:
        return asked, ""
    if backend.kernels is None or not backend.on_gpu:
        return False, ""
    if graph.last_head.random:
        return False, "CUDA graphs: off, since random= changes the size."
    if distributed.size() > 1:
        return False, "CUDA graphs: off, so that the ranks' all-reduce can overlap backward."
    marker = selfcheck.marker_of(graph, backend, f"graphs {selfcheck.identity_of(backend.device)}")
    if not marker.exists():
        progress.say("Checking CUDA graphs on this GPU, once for this network...")
        if fault := selfcheck.ask_child(command, graph, backend, selfcheck.TIMEOUT):
            return False, (
                f"CUDA graphs: off, since their check did not pass: {fault.rstrip('.')}. The run "
                "trains the same without them. -no_cuda_graphs skips the check."
            )
        selfcheck.remember(marker)
    return True, "CUDA graphs: on. -no_cuda_graphs turns them off."


def first_difference(graph: Graph, backend: Backend) -> str | None:
    """Trains the net on a few small images, with graphs and without, and compares the bits."""
    _, height, width = small_shapes(graph)[IMAGE]
    if graph.net.width * graph.net.height < width * height:
        width = graph.net.width
        height = graph.net.height
    net = replace(graph.net, width=width, height=height, batch=BATCH, subdivisions=2)
    plain, replayed = (_train(replace(graph, net=net), backend, way) for way in (False, True))
    for what, expected in plain.items():
        if not np.array_equal(replayed[what], expected, equal_nan=True):
            return f"a replay gave other {what} than an ordinary step."
    return None


def _train(graph: Graph, backend: Backend, cuda_graphs: bool) -> dict[str, np.ndarray]:
    net = graph.net
    network = Network(graph, seed=0).to(backend.device)
    stepper = Stepper(network, backend, 0, MemoryPlanner(graph, backend, at_once=2), cuda_graphs)
    random = np.random.default_rng(0)
    losses = []
    for iteration in range(1, STEPS + 1):
        images = random.integers(256, size=(BATCH, net.height, net.width, net.channels))
        # Of class 0, and as many in each batch, but in other images.
        counts = np.roll(np.arange(BATCH), iteration)
        boxes = [random.uniform(0.2, 0.7, (count, 5)) * (0, 1, 1, 1, 1) for count in counts]
        batch = Batch(images.astype(np.uint8), [rows.astype(np.float32) for rows in boxes])
        losses.append(stepper.step(iteration, batch))
    # During burn-in the weights hardly move, but the velocities hold every gradient.
    velocities = stepper.optimiser_state()["velocities"]
    return {"losses": np.array(losses), "gradients": velocities, "weights": gather(network)}


if __name__ == "__main__":
    sys.exit(first_difference(*selfcheck.read_request()))
