"""The batch, the rate and the length, for a budget."""

import math
from dataclasses import replace
from typing import NamedTuple

from darknetpy.dataset.index import Dataset
from darknetpy.graph.graph import Graph
from darknetpy.graph.net import Net
from darknetpy.loader.windows import epoch_size
from darknetpy.recipe.choice import Settings
from darknetpy.training.memory.estimate import gpu_peak
from darknetpy.training.optim.schedule import FINETUNE_RATE

BATCH, MOST_BATCH = 16, 64  # a small batch gives a short run more steps
MOST_ITERATIONS = 20_000  # beyond these the batch grows instead
LEAST_ITERATIONS = 5
COOLDOWN = 0.7  # the rate is constant before it, so that a run's length can change as it goes
SGD_RATE = 0.001  # at BATCH
NEW_CLASS_RATE = 0.8  # of the cfg's. More learns it faster, and costs the old classes more
USUAL_AREA = 416 * 416
SMALL_GPU = 3 << 30  # what a 4 GB card has left beside its driver and a desktop
FROZEN_UNDER = 8  # the stride. Finer layers see edges and colours, which all images share
SPARE_EPOCHS, SPARE_ITERATIONS = 40, 1000  # past both, more steps add little
_OF_OTHER_POLICIES = dict.fromkeys(("steps", "scales", "sgdr_cycle", "learning_rate_min"))


class Budget(NamedTuple):
    samples: float  # images or windows
    is_timed: bool  # the length will follow the clock

    def iterations(self, batch: int) -> int:
        return max(round(self.samples / batch), LEAST_ITERATIONS)


def budget_by_epochs(dataset: Dataset, net: Net) -> Budget:
    """The larger the dataset, the fewer its epochs: 68 for 300 images, down to 30 from 4,500.

    Windows make up the pixels of an image, or of one of the usual size if that has fewer.
    """
    size = epoch_size(dataset, net)
    images = max(375 * size**0.7, 30 * size, 6400)
    windows = min(net.width * net.height, USUAL_AREA) / math.prod(net.window_size)
    return Budget(round(images * max(windows, 1) / 800) * 800, is_timed=False)


def whole_epochs(dataset: Dataset, net: Net, samples: float) -> float:
    return samples / epoch_size(dataset, net) * math.prod(net.window_size) / net.width / net.height


def batch_keys(graph: Graph, budget: Budget) -> Settings:
    """The rate grows with the root of the batch. SGD's stops at the cfg's own."""
    batch = BATCH
    while budget.samples / batch > MOST_ITERATIONS and batch < MOST_BATCH:
        batch *= 2
    own = graph.net.schedule.learning_rate
    growth = math.sqrt(batch / BATCH)
    rate = own * growth if graph.net.adamw else min(SGD_RATE * growth, own)
    return {"batch": batch, "learning_rate": f"{rate:.2g}"}


def subdivisions(graph: Graph) -> int:
    """The fewest that fit a small GPU. This machine is not asked: a project may move."""
    net = graph.net
    count = max(net.batch // BATCH, 1)
    while 2 * count <= net.batch:
        if gpu_peak(replace(graph, net=replace(net, subdivisions=count)), "fp32") <= SMALL_GPU:
            break
        count *= 2
    return count


def length_keys(net: Net, budget: Budget) -> Settings:
    iterations = budget.iterations(net.batch)
    if net.adamw or budget.is_timed:
        return {"max_batches": iterations, "ema_alpha": None, **cooldown_keys(iterations)}
    # Darknet's average of the weights spans from max_batches / 2 to 1,000 before the end.
    average = {"ema_alpha": None} if iterations <= 2000 else {}
    burn_in = min(max(iterations // 20, 50), 1000)
    return {"max_batches": iterations, "burn_in": burn_in, **step_keys(iterations), **average}


def cooldown_keys(iterations: int) -> Settings:
    keys = {"policy": "constant", "cooldown": COOLDOWN, "burn_in": min(iterations // 20, 100)}
    return _OF_OTHER_POLICIES | keys


def step_keys(iterations: int) -> Settings:
    steps = f"{iterations * 8 // 10},{iterations * 9 // 10}"
    return {"policy": "steps", "steps": steps, "scales": "0.1,0.1", "cooldown": None}


def finetune_keys(net: Net, budget: Budget, has_new_class: bool) -> dict[str, str]:
    """For one run from trained weights. The cfg keeps its own, so that each round starts alike."""
    iterations = budget.iterations(net.batch)
    rate = net.schedule.learning_rate * (NEW_CLASS_RATE if has_new_class else FINETUNE_RATE)
    keys = {"max_batches": iterations, "learning_rate": f"{rate:.2g}", **cooldown_keys(iterations)}
    return {key: str(value) for key, value in keys.items() if value is not None}


def has_time_to_spare(dataset: Dataset, net: Net, budget: Budget) -> bool:
    is_repeating = whole_epochs(dataset, net, budget.samples) >= SPARE_EPOCHS
    return is_repeating and budget.iterations(net.batch) >= SPARE_ITERATIONS


def layers_to_freeze(graph: Graph, on_gpu: bool) -> int:
    """Of a pretrained net. On a CPU they are a third of a thin net's step; a GPU has the time."""
    coarse = (
        layer.index
        for layer in graph.layers
        if graph.net.width >= FROZEN_UNDER * graph.shapes[layer.index].width
    )
    return 0 if on_gpu else min(next(coarse, 0), graph.backbone_end())
