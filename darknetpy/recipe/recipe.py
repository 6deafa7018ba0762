"""The cfg that `fit` trains. docs/fit.md has the evidence for each value."""

import math
from collections.abc import Mapping

import numpy as np

from darknetpy.anchors import anchors_text, propose_masks
from darknetpy.dataset.index import Dataset
from darknetpy.formats.cfg import parse_cfg
from darknetpy.graph.graph import Graph, build_graph
from darknetpy.recipe.boxes import box_sizes, fitted_anchors
from darknetpy.zoo.retarget import HEAD_VALUES, Editor, set_anchors, set_net
from darknetpy.zoo.starting import starting_cfg, with_recipe

BATCH = 16
COOLDOWN = 0.7
NET = {
    "batch": BATCH,
    "subdivisions": 1,
    "policy": "constant",
    "cooldown": COOLDOWN,
    "hue": 0.015,
    "saturation": 1.5,
    "exposure": 1.5,
    "mosaic": 0,
}
HEAD = {"jitter": 0.1, "resize": 1.5, "random": 0}
SEVERAL_CLASSES = {"joint_score": 1, "cls_normalizer": 0.25}
DROPOUT = {"probability": 0}
RATE_SHARE = 0.4  # of the tuned recipe's, which is for a net whose neck is untrained
QUORUM = 8  # of box voting
MOST_ITERATIONS = 20_000  # beyond these the batch grows instead
MOST_BATCH = 64
ANCHOR_SPREAD = 0.3  # boxes are scaled by up to e to this power, as augmentation will scale them
MOST_ANCHOR_BOXES = 1000


def graph_of(text: str, name: str) -> Graph:
    return build_graph(parse_cfg(text, name), name, {})


def fit_cfg(model: str, classes: int, keys: Mapping[str, object], recipe: str = "tuned") -> str:
    """`keys` are those of [net] that were chosen. The anchors and the length are still to come."""
    text, _ = starting_cfg(model, classes, {})
    text, _ = with_recipe(text, model, recipe, f"fit -model {model}")
    editor = Editor(text)
    net, *layers = parse_cfg(text, model)
    for section in layers:
        if section.name in HEAD_VALUES or section.name == "dropout":
            for key, value in (DROPOUT if section.name == "dropout" else HEAD).items():
                editor.set(section, key, value)
        loss = section.entries.get("loss")
        if classes > 1 and loss and loss.value == "quality":
            for key, value in SEVERAL_CLASSES.items():
                editor.set(section, key, value)
    for key in {"steps", "scales", "ema_alpha"}.intersection(net.entries):
        editor.comment_out(net, key, "being of another schedule")
    own: dict[str, object] = {}
    if recipe == "tuned":
        own["learning_rate"] = f"{RATE_SHARE * float(net.entries['learning_rate'].value):.2g}"
        own["box_voting"] = QUORUM
    return set_net(editor.text, model, {**NET, **own, **keys})


def with_anchors(text: str, name: str, dataset: Dataset) -> tuple[str, float]:
    """The new text, and the anchors' mean IoU with the boxes."""
    graph = graph_of(text, name)
    random = np.random.default_rng(0)
    sizes = random.choice(box_sizes(dataset, graph.net), MOST_ANCHOR_BOXES)
    sizes *= np.exp(random.uniform(-ANCHOR_SPREAD, ANCHOR_SPREAD, (len(sizes), 1)))
    anchors = fitted_anchors(graph, sizes)
    masks = propose_masks(graph, anchors.sizes)
    text, _ = set_anchors(text, name, anchors_text(graph, anchors.sizes).strip(), masks)
    return text, anchors.mean_iou


def batch_keys(graph: Graph, samples: float) -> dict[str, object]:
    """For a run of this many images or windows. The rate grows with the root of the batch."""
    batch = BATCH
    while samples / batch > MOST_ITERATIONS and batch < MOST_BATCH:
        batch *= 2
    rate = graph.net.schedule.learning_rate * math.sqrt(batch / BATCH)
    return {"batch": batch, "learning_rate": f"{rate:.2g}"}


def length_keys(iterations: int) -> dict[str, object]:
    return {"max_batches": iterations, "burn_in": min(iterations // 20, 100)}
