"""The commands that take a trained network elsewhere."""

from dataclasses import replace

from darknetpy.cli.commands.command import Command
from darknetpy.cli.flags import COUNT, SELECTION, Flag, choice, number, shared

MOST_CANDIDATES = 4096

COMMANDS = (
    Command(
        "export",
        "export",
        "write a trained network for onnxruntime, ncnn, OpenVINO or LiteRT, and check it there",
        ("cfg", "weights"),
        {
            "format": replace(
                choice("by default that of -out, or onnx", "onnx", "ncnn", "openvino", "litert"),
                default=None,
            ),
            "out": Flag("the model's file (default: the weights' name, with its ending)", "FILE"),
            "data": Flag("a project's .data file, to compare mAP, size and latency on", "FILE"),
            "int8": Flag("quantise to 8 bits, calibrated on the training images of -data"),
            "wheel": Flag("also write the small wheel that runs the model on a device"),
            "names": Flag("the classes' names, from a .names or a .data file", "FILE"),
            "nms": Flag("put non-maximum suppression into the model"),
            "candidates": Flag(
                "with -nms, how many of an image's best boxes enter it (default: 512)",
                "N",
                number(int, 1, MOST_CANDIDATES),
            ),
            "fp16": Flag("store and compute in half precision"),
            "dynamic": Flag("take a batch of any size, not of one image"),
            **SELECTION,
            **shared("set", "letter_box", "tile", "threads", "skip_bad"),
        },
        "yolo.cfg backup/yolo_final.weights -out model.onnx -names obj.names",
    ),
    Command(
        "models",
        "models",
        "list each model's size, operations, pretrained weights and latency on this machine",
        ("model*",),
        {
            "classes": Flag("the number of classes (default: COCO's 80)", "N", COUNT),
            **shared("width", "height", "i", "gpus", "nogpu", "threads", "precision", "kernels"),
        },
        "-threads 1",
    ),
)
