"""A cfg's training recipe, rewritten. docs/accuracy.md has the evidence for each value."""

import math
from collections.abc import Iterable, Mapping

from darknetpy.formats.cfg import Section, parse_cfg
from darknetpy.graph.graph import Graph, build_graph
from darknetpy.graph.heads import DARKNET_LOSS_KEYS, QUALITY_LOSS_KEYS, Yolo
from darknetpy.graph.layers import Convolutional
from darknetpy.zoo.retarget import Editor

# Adam moves each weight by about the rate, and weights shrink with the root of a filter's length.
RATE_TIMES_ROOT_LENGTH = 0.064

TUNED_NET = {"adamw": 1, "b2": 0.99, "decay": 0.05, "policy": "sgdr", "power": 1}
TUNED_HEAD = {
    "loss": "quality",
    "scale_x_y": 2,
    "iou_normalizer": 5,
    "obj_normalizer": 1,
    "cls_normalizer": 1,
    "class_balance": 0.5,
    "objectness_prior": 0.01,
}
DARKNET_NET = {"learning_rate": 0.001, "decay": 0.0005, "policy": "steps", "power": 4}
DARKNET_HEAD = {"iou_loss": "ciou", "iou_normalizer": 0.07, "ignore_thresh": 0.7}


class _Rewrite:
    def __init__(self, text: str, path: str) -> None:
        sections = parse_cfg(text, path)
        self.graph, self.editor = build_graph(sections, path, {}), Editor(text)
        self.net = sections[0]
        self.heads = [(head, sections[head.index + 1]) for head in self.graph.heads]

    def change(self, section: Section, keys: Mapping[str, object], unused: Iterable[str]) -> None:
        for key, value in keys.items():
            self.editor.set(section, key, value)
        for key in unused:
            if key in section.entries:
                self.editor.comment_out(section, key, "being of another recipe")


def tuned(text: str, path: str) -> tuple[str, list[str]]:
    """The new text, and a line for each change. The batch and the length stay."""
    cfg = _Rewrite(text, path)
    unused: tuple[str, ...] = (
        "adam",
        "ema_alpha",
        "momentum",
        "steps",
        "scales",
        "sgdr_cycle",
        "learning_rate_min",
    )
    unused += "muon", "cooldown"
    burn_in = min(cfg.graph.net.schedule.max_batches // 20, 1000)
    pace = {"learning_rate": f"{_rate(cfg.graph):.2g}", "burn_in": burn_in}
    cfg.change(cfg.net, TUNED_NET | pace, unused)
    for head, section in cfg.heads:
        if type(head) is Yolo:
            cfg.change(section, TUNED_HEAD, (*DARKNET_LOSS_KEYS, "joint_score"))
        else:
            note = f"line {head.place.line}: this head keeps its loss; the tuned one is for [yolo]"
            cfg.editor.changes.append(note)
    return cfg.editor.text, cfg.editor.changes


def darknet(text: str, path: str) -> tuple[str, list[str]]:
    """As `tuned`, but only what is tuned changes: to the values of Darknet's own cfgs."""
    cfg = _Rewrite(text, path)
    if cfg.graph.net.adamw:
        last = cfg.graph.net.schedule.max_batches
        steps = {"steps": f"{last * 8 // 10},{last * 9 // 10}", "scales": "0.1,0.1"}
        cfg.change(cfg.net, DARKNET_NET | steps, ("adamw", "muon", "b2", "cooldown", "precise_bn"))
    for head, section in cfg.heads:
        if isinstance(head, Yolo) and head.loss == "quality":
            ours = "loss", *QUALITY_LOSS_KEYS, "objectness_prior"
            # With joint_score the classes' own term has less to do, and so a lower weight.
            weights = {"cls_normalizer": 1} if head.joint_score else {}
            cfg.change(section, DARKNET_HEAD | weights, ours)
    return cfg.editor.text, cfg.editor.changes


def _rate(graph: Graph) -> float:
    layers = [layer for layer in graph.layers if isinstance(layer, Convolutional)]
    weights = sum(layer.weight_count(graph.input_channels(layer)) for layer in layers)
    return RATE_TIMES_ROOT_LENGTH / math.sqrt(weights / sum(layer.filters for layer in layers))
