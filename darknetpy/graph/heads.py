"""The specs of the detection heads, [yolo] and [region]."""

import math
from dataclasses import dataclass, field
from typing import Any

from darknetpy import limits
from darknetpy.errors import Place
from darknetpy.graph.keys import Keys
from darknetpy.graph.layers import Layer, unread

IOU_KINDS = ("iou", "giou", "diou", "ciou")


@dataclass(frozen=True, kw_only=True, repr=False)
class Head(Layer):
    classes: int
    classes_place: Place = field(compare=False, repr=False)
    anchors: tuple[float, ...]  # width, height, width, ...
    mask: tuple[int, ...]
    focal_loss: bool
    nms_beta: float | None  # the exponent of the distance term; None for plain IoU
    # The loader takes these from the last head.
    jitter: float
    resize: float
    random: float
    max_boxes: int | None

    @property
    def channels(self) -> int:
        return (self.classes + 5) * len(self.mask)

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        count = keys.integer("num", 1, most=1000)
        anchors = keys.reals("anchors") or (0.5,) * 2 * count
        if len(anchors) < 2 * count or min(anchors) <= 0:
            raise keys.error(
                "anchors",
                f"num={count} needs {2 * count} positive numbers in anchors=, a width and a height "
                f"each; there are {sum(side > 0 for side in anchors)}. Correct num or anchors.",
            )
        if len(anchors) > 2 * count:
            keys.remark(
                "anchors", f"num={count}, so the anchors after the first {count} are unused."
            )
        return {
            "classes": keys.integer("classes", 20, most=limits.CHANNELS),
            "classes_place": keys.place("classes"),
            "anchors": anchors[: 2 * count],
            "mask": tuple(range(count)),
            "focal_loss": keys.flag("focal_loss"),
            "nms_beta": None,
            "jitter": keys.real("jitter", 0.2, 0, 1),
            "resize": keys.real("resize", 1, 0.1, 10),
            "random": keys.real("random", 0, 0, 10),
            "max_boxes": keys.integer("max", 1) if keys.has("max") else None,
        }


@dataclass(frozen=True, kw_only=True, repr=False)
class Yolo(Head):
    UNREAD = unread(
        {"map": "", "embedding_layer": ""},
        harmless=(
            *("track_history_size", "sim_thresh", "dets_for_track", "dets_for_show"),
            *("track_ciou_norm", "uc_normalizer", "beta1"),
        ),
    )

    class_multipliers: tuple[float, ...]
    scale_x_y: float
    ignore_thresh: float
    truth_thresh: float
    iou_thresh: float
    iou_normalizer: float
    obj_normalizer: float
    cls_normalizer: float
    delta_normalizer: float
    max_delta: float
    label_smooth_eps: float
    iou_loss: str
    iou_thresh_kind: str
    new_coords: bool
    objectness_smooth: bool
    show_details: bool

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        head = super().settings(keys, index)
        count = len(head["mask"])
        mask = keys.integers("mask") or head["mask"]
        if not all(0 <= anchor < count for anchor in mask) or len(set(mask)) < len(mask):
            raise keys.error("mask", f"mask must list different anchors from 0 to {count - 1}.")
        max_delta = keys.real("max_delta", math.inf, 0)
        # greedynms is DIoU with a fixed exponent, whatever beta_nms says.
        betas = {"default": None, "greedynms": 0.6, "diounms": keys.real("beta_nms", 0.6, 0)}
        return head | {
            "mask": mask,
            "nms_beta": betas[keys.choice("nms_kind", "default", tuple(betas))],
            "class_multipliers": _class_multipliers(keys, head["classes"], max_delta),
            "scale_x_y": keys.real("scale_x_y", 1),
            "ignore_thresh": keys.real("ignore_thresh", 0.5),
            "truth_thresh": keys.real("truth_thresh", 1),
            "iou_thresh": keys.real("iou_thresh", 1),
            "iou_normalizer": keys.real("iou_normalizer", 0.75),
            "obj_normalizer": keys.real("obj_normalizer", 1),
            "cls_normalizer": keys.real("cls_normalizer", 1),
            "delta_normalizer": keys.real("delta_normalizer", 1),
            "max_delta": max_delta,
            "label_smooth_eps": keys.real("label_smooth_eps", 0, 0, 1),
            "iou_loss": keys.choice("iou_loss", "mse", ("mse", *IOU_KINDS)),
            "iou_thresh_kind": keys.choice("iou_thresh_kind", "iou", IOU_KINDS),
            "new_coords": keys.flag("new_coords"),
            "objectness_smooth": keys.flag("objectness_smooth"),
            "show_details": keys.flag("show_details", True),
        }


def _class_multipliers(keys: Keys, classes: int, limit: float) -> tuple[float, ...]:
    counters = [max(counter, 1) for counter in keys.integers("counters_per_class")]
    if counters and len(counters) != classes:
        raise keys.error(
            "counters_per_class",
            f"counters_per_class has {len(counters)} values, but classes={classes}. "
            "calc_anchors prints the right line.",
        )
    return tuple(min(max(counters) / counter, limit) for counter in counters)


@dataclass(frozen=True, kw_only=True, repr=False)
class Region(Head):
    UNREAD = unread(
        {"coords": "4", "tree": "", "map": "", "classfix": "0"},
        harmless=("absolute", "log", "sqrt", "mask_scale"),
    )

    thresh: float
    coord_scale: float
    object_scale: float
    noobject_scale: float
    class_scale: float
    softmax: bool
    bias_match: bool
    rescore: bool

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        scales = ("coord_scale", "object_scale", "noobject_scale", "class_scale")
        return super().settings(keys, index) | {
            "thresh": keys.real("thresh", 0.5),
            **{key: keys.real(key, 1) for key in scales},
            **{key: keys.flag(key) for key in ("softmax", "bias_match", "rescore")},
        }
