"""The specs of the detection heads: [yolo], [Gaussian_yolo], [region] and [anchor_free]."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from darknetpy import limits
from darknetpy.errors import Place
from darknetpy.graph.keys import Keys
from darknetpy.graph.layers import Layer

# The keys of [yolo] that only loss=darknet acts on, and only loss=quality.
DARKNET_LOSS_KEYS = (
    *("ignore_thresh", "truth_thresh", "iou_thresh", "iou_thresh_kind", "iou_loss", "max_delta"),
    *("objectness_smooth", "label_smooth_eps", "focal_loss", "counters_per_class", "show_details"),
)
QUALITY_LOSS_KEYS = ("anchor_ratio", "class_balance", "joint_score")

# The keys of the one loss that a net's [anchor_free] heads share.
ALIGNED_NORMALIZERS = ("cls_normalizer", "iou_normalizer", "dfl_normalizer")
ALIGNED_LOSS_KEYS = (
    *("bins", "objectness", "top_k", "score_power", "iou_power"),
    *ALIGNED_NORMALIZERS,
)
MOST_BINS = 64
# As in csrc/ops/anchor_free.h.
MOST_TOP_K = 32
MOST_SCALES = 6


class HeadLayout(NamedTuple):
    """A head's input channels: `slots` times over, the box, any objectness, and the classes."""

    slots: int  # predictions in each cell: one for each anchor, or one in all
    box: int
    has_objectness: bool
    classes: int

    @property
    def first_class(self) -> int:
        return self.box + self.has_objectness

    @property
    def slot_channels(self) -> int:
        return self.first_class + self.classes

    @property
    def channels(self) -> int:
        return self.slots * self.slot_channels


@dataclass(frozen=True, kw_only=True)
class Head(Layer):
    BOX: ClassVar[int] = 4  # channels

    classes: int
    classes_place: Place = field(compare=False, repr=False)
    anchors: tuple[float, ...] = ()  # width, height, width, ...; an anchor-free head has none
    mask: tuple[int, ...] = ()
    focal_loss: bool
    nms_beta: float | None  # the exponent of the distance term; None for plain IoU
    # The loader takes these from the last head.
    jitter: float
    resize: float
    random: float
    max_boxes: int | None

    @property
    def layout(self) -> HeadLayout:
        return HeadLayout(len(self.mask), self.BOX, True, self.classes)

    @property
    def new_class_logit(self) -> float:
        """A chance of 0.12: under the usual threshold. Without an objectness it is 0.0015."""
        return -2.0 if self.layout.has_objectness else -6.5

    @property
    def channels(self) -> int:
        return self.layout.channels

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        return {
            "classes": keys.integer("classes", most=limits.CHANNELS),
            "classes_place": keys.place("classes"),
            "nms_beta": None,
            "jitter": keys.real("jitter", 0, 1),
            "resize": keys.real("resize", 0.1, 10),
            "random": keys.real("random", 0, 10),
            "max_boxes": keys.integer("max") if keys.has("max") else None,
        }


class Anchored(Head):
    @classmethod
    def anchor_count(cls, keys: Keys) -> int:
        return keys.integer("num", most=1000)

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        anchors = _anchors(keys, cls.anchor_count(keys))
        mask = tuple(range(len(anchors) // 2))
        return super().settings(keys, index) | {"anchors": anchors, "mask": mask}


def _nms_beta(keys: Keys) -> float | None:
    # greedynms is DIoU with a fixed exponent, whatever beta_nms says.
    betas = {"default": None, "greedynms": 0.6, "diounms": keys.real("beta_nms", 0)}
    return betas[keys.choice("nms_kind")]


def _anchors(keys: Keys, count: int) -> tuple[float, ...]:
    default = keys.default("anchors")
    anchors = keys.reals("anchors") or (default,) * 2 * count
    if len(anchors) == 2 * count - 1:  # as in Darknet's own cspx-p7-mish_hp.cfg
        keys.remark(
            "anchors",
            f"anchors= is one number short for num={count}, so the last is {default}, as in "
            "Darknet. Look for a missing comma.",
        )
        anchors += (default,)
    if len(anchors) < 2 * count or min(anchors) <= 0:
        raise keys.error(
            "anchors",
            f"num={count} needs {2 * count} positive numbers in anchors=, a width and a height "
            f"each; there are {sum(side > 0 for side in anchors)}. Correct num or anchors.",
        )
    if len(anchors) > 2 * count:
        keys.remark("anchors", f"num={count}, so the anchors after the first {count} are unused.")
    return anchors[: 2 * count]


@dataclass(frozen=True, kw_only=True)
class Yolo(Anchored):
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
    loss: str = "darknet"
    anchor_ratio: float = 4
    class_balance: float = 0
    joint_score: bool = False
    objectness_prior: float = 0

    @classmethod
    def anchor_count(cls, keys: Keys) -> int:
        count, needed = super().anchor_count(keys), max(keys.integers("mask"), default=0) + 1
        if not count < needed <= len(keys.reals("anchors")) // 2:
            return count
        # Darknet's own cspx-p7-mish.cfg does this.
        keys.remark(
            "num",
            f"num={count} is too few for this mask, and Darknet would read past its anchors. "
            f"It counts as {needed} here. Set num={needed} in every head.",
        )
        return needed

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        head = super().settings(keys, index)
        count = len(head["mask"])
        mask = keys.integers("mask") or head["mask"]
        if not all(0 <= anchor < count for anchor in mask) or len(set(mask)) < len(mask):
            raise keys.error("mask", f"mask must list different anchors from 0 to {count - 1}.")
        max_delta = keys.real("max_delta", 0)
        return head | {
            "mask": mask,
            "nms_beta": _nms_beta(keys),
            "class_multipliers": _class_multipliers(keys, head["classes"], max_delta),
            "scale_x_y": keys.real("scale_x_y"),
            "ignore_thresh": keys.real("ignore_thresh"),
            "truth_thresh": keys.real("truth_thresh"),
            "iou_thresh": keys.real("iou_thresh"),
            "iou_normalizer": keys.real("iou_normalizer"),
            "obj_normalizer": keys.real("obj_normalizer"),
            "cls_normalizer": keys.real("cls_normalizer"),
            "delta_normalizer": keys.real("delta_normalizer"),
            "max_delta": max_delta,
            "label_smooth_eps": keys.real("label_smooth_eps", 0, 1),
            "iou_loss": keys.choice("iou_loss"),
            "iou_thresh_kind": keys.choice("iou_thresh_kind"),
            "objectness_smooth": keys.flag("objectness_smooth"),
            **cls.own_settings(keys),
        }

    @classmethod
    def own_settings(cls, keys: Keys) -> dict[str, Any]:
        """Those that [yolo] and [Gaussian_yolo] do not share."""
        return {
            **{key: keys.flag(key) for key in ("new_coords", "focal_loss", "show_details")},
            "loss": _loss(keys),
            "anchor_ratio": keys.real("anchor_ratio", 1.01),
            "class_balance": keys.real("class_balance", 0, 1),
            "joint_score": keys.flag("joint_score"),
            "objectness_prior": keys.real("objectness_prior", 0, 0.5),
        }


@dataclass(frozen=True, kw_only=True)
class GaussianYolo(Yolo):
    BOX = 8  # x, y, w and h are each followed by their uncertainty

    uc_normalizer: float

    @classmethod
    def own_settings(cls, keys: Keys) -> dict[str, Any]:
        absent = dict.fromkeys(("new_coords", "focal_loss", "show_details"), False)
        return absent | {"uc_normalizer": keys.real("uc_normalizer")}


def _loss(keys: Keys) -> str:
    loss = keys.choice("loss")
    if loss == "quality" and keys.real("scale_x_y") < 1:
        raise keys.error("scale_x_y", "loss=quality needs a scale_x_y of at least 1. Try 2.")
    for key in filter(keys.has, DARKNET_LOSS_KEYS if loss == "quality" else QUALITY_LOSS_KEYS):
        keys.remark(key, f"{key} has no effect with loss={loss}. Remove it.", "training warning")
    return loss


def _class_multipliers(keys: Keys, classes: int, limit: float) -> tuple[float, ...]:
    counters = [max(counter, 1) for counter in keys.integers("counters_per_class")]
    if counters and len(counters) != classes:
        raise keys.error(
            "counters_per_class",
            f"counters_per_class has {len(counters)} values, but classes={classes}. "
            "calc_anchors prints the right line.",
        )
    return tuple(min(max(counters) / counter, limit) for counter in counters)


@dataclass(frozen=True, kw_only=True)
class Region(Anchored):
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
            "thresh": keys.real("thresh"),
            **{key: keys.real(key) for key in scales},
            **{key: keys.flag(key) for key in ("softmax", "bias_match", "rescore", "focal_loss")},
        }


@dataclass(frozen=True, kw_only=True)
class AnchorFree(Head):
    """One prediction in each cell. csrc/math/anchor_free.h has its boxes and its loss."""

    bins: int  # for each side's distance; 0 for YOLOX's x, y, log w and log h
    objectness: bool
    top_k: int
    score_power: float
    iou_power: float
    cls_normalizer: float
    iou_normalizer: float
    dfl_normalizer: float

    @property
    def layout(self) -> HeadLayout:
        return HeadLayout(1, self.BOX * max(self.bins, 1), self.objectness, self.classes)

    @classmethod
    def settings(cls, keys: Keys, index: int) -> dict[str, Any]:
        bins = keys.integer("bins", least=0, most=MOST_BINS)
        if bins == 1:
            raise keys.error("bins", "one bin cannot hold a distance. Use 16, or 0 for no bins.")
        return super().settings(keys, index) | {
            "focal_loss": False,
            "nms_beta": _nms_beta(keys),
            "bins": bins,
            "objectness": keys.flag("objectness"),
            "top_k": keys.integer("top_k", most=MOST_TOP_K),
            "score_power": keys.real("score_power", 0, 10),
            "iou_power": keys.real("iou_power", 0, 10),
            **{key: keys.real(key, 0, 1e6) for key in ALIGNED_NORMALIZERS},
        }
