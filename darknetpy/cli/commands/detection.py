"""The commands that run, score or fit a detector."""

from argparse import ArgumentTypeError

from darknetpy.cli.commands.command import Command
from darknetpy.cli.flags import COUNT, NETWORK, Flag, shared


def _points(text: str) -> int:
    if not text.isdecimal() or int(text) == 1:
        raise ArgumentTypeError(f"expected 0, 11 or 101, not {text!r}")
    return int(text)


COMMANDS = (
    Command(
        "detector map",
        "score",
        "score weights on the validation list",
        ("data", "cfg", "weights"),
        {
            "points": Flag(
                "recall points for AP; 0 is the area under the curve", "0|11|101", _points, 0
            ),
            **shared("iou_thresh", "thresh", "skip_bad"),
            **NETWORK,
        },
        "obj.data yolov4-tiny.cfg backup/yolov4-tiny_best.weights -iou_thresh 0.75",
    ),
    Command(
        "detector test",
        "detect",
        "find objects in images, and draw predictions.jpg",
        ("data", "cfg", "weights", "image*"),
        {
            "ext_output": Flag("print each box in pixels"),
            **shared("thresh", "out"),
            **NETWORK,
        },
        "obj.data yolov4-tiny.cfg backup/yolov4-tiny_best.weights dog.jpg -out result.json",
    ),
    Command(
        "detector calc_anchors",
        "calc_anchors",
        "cluster the training boxes into anchors, and write anchors.txt",
        ("data",),
        {
            "num_of_clusters": Flag("how many anchors", "N", COUNT, 5),
            **shared("width", "height", "seed", "skip_bad"),
        },
        "obj.data -num_of_clusters 9 -width 416 -height 416",
    ),
)
