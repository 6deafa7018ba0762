"""The batch, rate and length that suit a dataset of some size. docs/projects.md has a table."""

import math
from dataclasses import replace

from darknetpy.graph.graph import Graph
from darknetpy.training.memory.estimate import gpu_peak

SMALL_GPU = 3 << 30  # what a 4 GB card has left beside its driver and a desktop
BASE_BATCH, BASE_RATE = 16, 0.001


def batch_for(samples: int) -> int:
    """A small batch gives a short run more steps."""
    return BASE_BATCH * (1 + (samples > 2000) + 2 * (samples > 10000))


def samples_to_train(samples: int) -> int:
    """The larger the dataset, the fewer its epochs: 68 for 300 images, down to 30 from 4,500."""
    return round(max(375 * samples**0.7, 30 * samples, 6400))


def schedule_keys(graph: Graph, samples: int) -> dict[str, object]:
    """Keys of [net], for an epoch of `samples` images or windows."""
    batch = batch_for(samples)
    iterations = round(samples_to_train(samples) / batch / 50) * 50
    rate = min(BASE_RATE * math.sqrt(batch / BASE_BATCH), graph.net.schedule.learning_rate)
    # Darknet's average of the weights spans from max_batches / 2 to 1,000 before the end.
    average = {"ema_alpha": 0} if graph.net.ema_alpha and iterations <= 2000 else {}
    return {
        **average,
        "batch": batch,
        "subdivisions": subdivisions_for(graph, batch),
        "learning_rate": f"{rate:.3g}",
        "burn_in": min(max(iterations // 200 * 10, 50), 1000),
        "max_batches": iterations,
        "policy": "steps",
        "steps": f"{iterations * 8 // 10},{iterations * 9 // 10}",
        "scales": "0.1,0.1",
    }


def subdivisions_for(graph: Graph, batch: int) -> int:
    """The fewest that fit a small GPU. This machine is not asked: a project may move."""
    count = batch // BASE_BATCH
    while count < batch:
        net = replace(graph.net, batch=batch, subdivisions=count, adam=True)  # a recipe may add it
        if gpu_peak(replace(graph, net=net), "fp32") <= SMALL_GPU:
            break
        count *= 2
    return count
