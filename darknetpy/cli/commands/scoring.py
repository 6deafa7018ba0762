"""The commands that score a detector."""

from argparse import ArgumentTypeError

from darknetpy.cli.commands.command import Command
from darknetpy.cli.flags import NETWORK, SELECTION, Flag, shared


def _points(text: str) -> int:
    if not text.isdecimal() or int(text) == 1:
        raise ArgumentTypeError(f"expected 0, 11 or 101, not {text!r}")
    return int(text)


_VALID = {"valid": Flag("a list of images, in place of the .data file's valid list", "FILE")}
_SPLIT = {"split": Flag("train, valid, test, or a list of images (default: valid)", "SPLIT")}
_TRAINED = "obj.data yolov4-tiny.cfg backup/yolov4-tiny_best.weights"

COMMANDS = (
    Command(
        "detector map",
        "score",
        "score weights on the validation list",
        ("data", "cfg?", "weights?"),
        {
            "points": Flag(
                "recall points for AP; 0 is the area under the curve", "0|11|101", _points, 0
            ),
            "coco": Flag("add COCO's AP, AP50, AP75 and AP by size"),
            "json": Flag("save all the figures", "FILE"),
            "plots": Flag("draw the curves, the confusion matrix and the worst images", "DIR"),
            "report": Flag("write a page of scores, mistakes and what would help next", "FILE"),
            **_VALID,
            **_SPLIT,
            **SELECTION,
            **shared("iou_thresh", "skip_bad"),
            **NETWORK,
        },
        f"{_TRAINED} -coco -report report.html",
        takes_exports=True,
    ),
    Command(
        "compare",
        "compare",
        "say whether two models really differ: by default, a project's last two",
        ("project", "model*"),
        {
            "split": Flag("train, valid, test, or a list (default: test, or else valid)", "SPLIT"),
            **shared("iou_thresh", "skip_bad"),
            **NETWORK,
        },
        "project model.onnx int8.onnx",
        takes_exports=True,
    ),
    Command(
        "detector valid",
        "valid",
        "write the validation list's detections as VOC or COCO result files",
        ("data", "cfg", "weights"),
        {
            "out": Flag("how the files' names start", "NAME"),
            **_VALID,
            **shared("skip_bad"),
            **NETWORK,
        },
        _TRAINED,
    ),
    Command(
        "detector recall",
        "recall",
        "count the labelled boxes that have a proposal, of whatever class",
        ("data", "cfg", "weights"),
        {**_VALID, **shared("skip_bad"), **NETWORK},
        _TRAINED,
    ),
)
