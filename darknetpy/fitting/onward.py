"""`fit`'s choices for a project that has a model already."""

import math
from collections.abc import Callable
from pathlib import Path

from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ValidationSet
from darknetpy.errors import FileError
from darknetpy.fitting.freezing import freezing_choices, layers_to_freeze
from darknetpy.fitting.plan import FitPlan
from darknetpy.fitting.timing import time_run
from darknetpy.formats.text import read_text
from darknetpy.formats.weights import Weights, read_weights
from darknetpy.graph.graph import Graph
from darknetpy.loader.windows import epoch_size
from darknetpy.ops.backend import Backend
from darknetpy.recipe import recipe
from darknetpy.recipe.choices import Choice, Wishes
from darknetpy.training.optim.schedule import FINETUNE_RATE
from darknetpy.zoo.retarget import set_net

SCORES = 3  # during the run, and one more before it
NEW_CLASS_RATE = 0.8  # of the cfg's. More learns it faster, and costs the old classes more


def plan_onward(
    model: tuple[Path, Path],
    dataset: Dataset,
    valid: ValidationSet,
    wishes: Wishes,
    backend: Backend,
    seconds_left: Callable[[], float],
) -> FitPlan:
    """The cfg keeps its own schedule, so that each round starts from the same rate."""
    name = str(model[0])
    text = set_net(read_text(name, "cfg file"), name, wishes.keys)
    graph = recipe.graph_of(text, name)
    if graph.last_head.classes != len(valid.names):
        raise FileError(
            graph.last_head.classes_place,
            f"the model has {graph.last_head.classes} classes, and the project {len(valid.names)}. "
            "Change classes with `darknetpy classes`, or give -out a new folder to start afresh.",
        )
    weights = read_weights(str(model[1]))
    frozen = layers_to_freeze(graph, backend)
    timing = time_run(graph, dataset, valid.truths, backend, seconds_left(), frozen)
    net = graph.net
    iterations = timing.iterations_in(seconds_left() - (SCORES + 2) * timing.scoring, net.batch)
    is_learning = _has_new_class(weights, graph)
    rate = net.schedule.learning_rate * (NEW_CLASS_RATE if is_learning else FINETUNE_RATE)
    need = "a new class needs a brisk rate" if is_learning else "good weights need a gentle rate"
    settings = {
        **{key: str(value) for key, value in recipe.length_keys(iterations).items()},
        "policy": "constant",
        "cooldown": str(recipe.COOLDOWN),
        "learning_rate": f"{rate:.2g}",
    }
    settings |= {key: value for key, value in wishes.keys.items() if key in settings}
    choices = [
        Choice(
            f"training on from {model[1]}",
            "it is scored first, and only a better model replaces it",
        ),
        *freezing_choices(frozen),
        Choice(
            f"about {iterations:,} iterations, at a rate of {settings['learning_rate']}",
            f"{need}, and the length follows this machine's speed",
        ),
    ]
    map_epochs = float(f"{1.1 * iterations / SCORES * net.batch / epoch_size(dataset, net):.3g}")
    closing = timing.closing + 2 * timing.scoring
    return FitPlan(text, weights, choices, closing, frozen, settings, map_epochs)


def _has_new_class(weights: Weights, graph: Graph) -> bool:
    """`add` and `classes` give a new class filters of zeros, which the first step changes."""
    head = graph.last_head
    rows = (
        len(head.mask),
        head.VALUES + head.classes,
        graph.input_channels(graph.layers[head.index - 1]),
    )
    filters = weights.values[: graph.stored_floats(head.index)][-math.prod(rows) :].reshape(rows)
    return not filters[:, head.VALUES :].any(axis=(0, 2)).all()
