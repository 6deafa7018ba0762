"""The commands that take a trained network elsewhere."""

from darknetpy.cli.commands.command import Command
from darknetpy.cli.flags import SELECTION, Flag, number, shared

COMMANDS = (
    Command(
        "export",
        "export",
        "write a trained network as an ONNX model, for onnxruntime, OpenCV and others",
        ("cfg", "weights"),
        {
            "out": Flag("the model's file (default: the weights' name, with .onnx)", "FILE"),
            "names": Flag("the classes' names, from a .names or a .data file", "FILE"),
            "nms": Flag("put non-maximum suppression into the model"),
            "candidates": Flag(
                "with -nms, how many of an image's best boxes enter it (default: 512)",
                "N",
                number(int, 1, 4096),
            ),
            "fp16": Flag("store and compute in half precision"),
            "dynamic": Flag("take a batch of any size, not of one image"),
            **SELECTION,
            **shared("set", "letter_box", "tile"),
        },
        "yolo.cfg backup/yolo_final.weights -out model.onnx -names obj.names",
    ),
)
