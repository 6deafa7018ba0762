"""Every command, with its operands and flags."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    name: str
    module: str  # in this package, with a function run(values)
    summary: str
    operands: tuple[str, ...]  # an optional one ends in ?, and a list in *
    flags: tuple[str, ...]
    example: str


_COMPUTE = ("i", "gpus", "nogpu", "threads", "precision", "kernels", "set")
_NETWORK = (*_COMPUTE, "letter_box", "dont_show")

COMMANDS = (
    Command(
        "detector train",
        "train",
        "train a detector, from a backbone, a backup or nothing",
        ("data", "cfg", "weights?"),
        (
            *("map", "mAP_epochs", "iou_thresh", "thresh", "clear", "resume", "backup", "keep"),
            *("skip_bad", "seed", "cache", "quiet", *_NETWORK),
        ),
        "obj.data yolov4-tiny.cfg yolov4-tiny.conv.29 -map",
    ),
    Command(
        "detector map",
        "score",
        "score weights on the validation list",
        ("data", "cfg", "weights"),
        ("iou_thresh", "thresh", "points", "skip_bad", *_NETWORK),
        "obj.data yolov4-tiny.cfg backup/yolov4-tiny_best.weights -iou_thresh 0.75",
    ),
    Command(
        "detector test",
        "detect",
        "find objects in images, and draw predictions.jpg",
        ("data", "cfg", "weights", "image*"),
        ("thresh", "ext_output", "out", *_NETWORK),
        "obj.data yolov4-tiny.cfg backup/yolov4-tiny_best.weights dog.jpg -out result.json",
    ),
    Command(
        "detector calc_anchors",
        "calc_anchors",
        "cluster the training boxes into anchors, and write anchors.txt",
        ("data",),
        ("num_of_clusters", "width", "height", "seed", "skip_bad"),
        "obj.data -num_of_clusters 9 -width 416 -height 416",
    ),
    Command(
        "cfg",
        "make_cfg",
        "write a cfg that is ready to train, from a model's name or your own cfg",
        ("model",),
        ("classes", "width", "height", "channels", "out"),
        "yolov4-tiny -classes 3 -out yolov4-tiny.cfg",
    ),
    Command(
        "bench",
        "bench",
        "time training against PyTorch and Darknet, and show where the time goes",
        ("cfg", "data?"),
        ("seconds", "darknet", "json", "compare", "skip_bad", *_NETWORK),
        "yolov4-tiny.cfg obj.data -set batch=8 -set subdivisions=1 -json before.json",
    ),
)

ALIASES = {"calc_anchors": "detector calc_anchors"}
