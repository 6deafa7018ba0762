"""The commands that take a trained network elsewhere."""

from darknetpy.cli.commands.command import Command
from darknetpy.cli.flags import COUNT, SELECTION, Flag, shared

COMMANDS = (
    Command(
        "export",
        "export",
        "write a model for onnxruntime, ncnn, OpenVINO, LiteRT or Darknet, and check it",
        ("cfg", "weights"),
        {
            "format": Flag("by default that of -out, or onnx", "onnx|ncnn|openvino|litert|darknet"),
            "out": Flag("the model's file (default: the weights' name, with its ending)", "FILE"),
            "data": Flag("a .data file to score the export on (default: the project's)", "FILE"),
            "int8": Flag("quantise to 8 bits, calibrated on the training images of -data"),
            "wheel": Flag("also write the small wheel that runs the model on a device"),
            "names": Flag("the classes' names, from a .names or a .data file", "FILE"),
            "nms": Flag("put non-maximum suppression into the model"),
            "candidates": Flag(
                "the boxes that enter that NMS (default: 512, or enough)", "N", COUNT
            ),
            "fp16": Flag("store and compute in half precision"),
            "dynamic": Flag("take a batch of any size, not of one image"),
            **SELECTION,
            **shared("set", "letter_box", "tile", "threads", "skip_bad"),
        },
        "my-project -out model.onnx",
        takes_exports=True,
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
