"""What `-recipe` sets, in every command: the optimiser, the rate's course, the loss and voting."""

import math

from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import DARKNET_LOSS_KEYS, QUALITY_LOSS_KEYS, AnchorFree, Yolo
from darknetpy.graph.layers import Convolutional
from darknetpy.recipe import schedule
from darknetpy.zoo.backbones import record_for

# Adam moves each weight by about the rate, and weights shrink with the root of a filter's length.
RATE_TIMES_ROOT_LENGTH = 0.064
DETECTOR_RATE = 0.4  # of that, which is for an untrained neck
CONVERTED_RATE = 0.2  # likewise, since a converted net's filters have a norm of only 1
CLASS_LAYER_RATE = 4  # times the net's: in an anchor-free head, only that layer is new
MOST_FOR_MUON = 4e6  # weights of a converted net. Muon would cost a larger one's step too much
QUORUM = 8  # of box voting

# The rate falls to 0, which leaves too little noise for ema_alpha to average away.
TUNED_NET = {"adamw": 1, "b2": 0.99, "decay": 0.05, "power": 1, "box_voting": QUORUM}
UNUSED_WHEN_TUNED = "adam", "momentum", "ema_alpha"
TUNED_YOLO = {
    "loss": "quality",
    "scale_x_y": 2,
    "iou_normalizer": 5,
    "obj_normalizer": 1,
    "class_balance": 0.5,
    "objectness_prior": 0.01,
}
ONE_CLASS = {"joint_score": None, "cls_normalizer": 1}
SEVERAL_CLASSES = {"joint_score": 1, "cls_normalizer": 0.25}

DARKNET_NET = {"learning_rate": 0.001, "decay": 0.0005, "power": 4}
UNKNOWN_TO_DARKNET = "adamw", "muon", "b2", "precise_bn", "box_voting"
DARKNET_YOLO = {"iou_loss": "ciou", "iou_normalizer": 0.07, "ignore_thresh": 0.7}


def with_recipe(cfg: Cfg, recipe: str, from_detector: bool = False) -> Cfg:
    """The batch and the length stay. `from_detector` if more than the backbone is pretrained."""
    return _tuned(cfg, from_detector) if recipe == "tuned" else _darknet(cfg)


def is_converted(graph: Graph) -> bool:
    return graph.net.remeasure_bn > 0


def _tuned(cfg: Cfg, from_detector: bool) -> Cfg:
    graph = cfg.graph()
    share = CONVERTED_RATE if is_converted(graph) else DETECTOR_RATE if from_detector else 1
    tuned = cfg.with_net(
        {
            **dict.fromkeys(UNUSED_WHEN_TUNED),
            **TUNED_NET,
            "muon": 1 if _takes_muon(graph) else None,
            "learning_rate": f"{share * _full_rate(graph):.2g}",
            **schedule.cooldown_keys(graph.net.schedule.max_batches),
        }
    )
    for head, section in zip(graph.heads, tuned.heads, strict=True):
        if isinstance(head, AnchorFree):
            class_layer = graph.feeders_of(head)[-1]
            tuned.layers[class_layer.index].update({"learning_rate": CLASS_LAYER_RATE})
        elif type(head) is Yolo:  # [region] and [Gaussian_yolo] have only their own loss
            section.update(dict.fromkeys(DARKNET_LOSS_KEYS) | TUNED_YOLO)
            section.update(SEVERAL_CLASSES if head.classes > 1 else ONE_CLASS)
    return tuned


def _takes_muon(graph: Graph) -> bool:
    if is_converted(graph):
        return graph.stored_floats() <= MOST_FOR_MUON
    record = record_for(graph)
    return record is not None and record.optimiser == "muon"


def _darknet(cfg: Cfg) -> Cfg:
    """Only what is tuned changes. scale_x_y stays, since trained weights depend on it."""
    graph = cfg.graph()
    plain = cfg.copy()
    if graph.net.adamw:
        plain.net.update(dict.fromkeys(UNKNOWN_TO_DARKNET) | DARKNET_NET)
        plain.net.update(schedule.step_keys(graph.net.schedule.max_batches))
    for head, section in zip(graph.heads, plain.heads, strict=True):
        if isinstance(head, Yolo) and head.loss == "quality":
            section.update(dict.fromkeys(("loss", "objectness_prior", *QUALITY_LOSS_KEYS)))
            section.update(DARKNET_YOLO | {"cls_normalizer": 1})
    return plain


def _full_rate(graph: Graph) -> float:
    layers = [layer for layer in graph.layers if isinstance(layer, Convolutional)]
    weights = sum(layer.weight_count(graph.input_channels(layer)) for layer in layers)
    return RATE_TIMES_ROOT_LENGTH / math.sqrt(weights / sum(layer.filters for layer in layers))
