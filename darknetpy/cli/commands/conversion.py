"""The command that brings in a network from elsewhere."""

from darknetpy.cli.commands.command import Command
from darknetpy.cli.flags import Flag, shared

COMMANDS = (
    Command(
        "convert",
        "convert",
        "turn a YOLOX, YOLOv5, v7, v8 or v9 ONNX file into a cfg and weights that can be trained",
        ("model",),
        {
            "out": Flag("write NAME.cfg, .weights and .names (default: the model's name)", "NAME"),
            **shared("threads"),
        },
        "yolox_nano.onnx -out yolox-nano",
    ),
)
