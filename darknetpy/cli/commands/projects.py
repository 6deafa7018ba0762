"""The commands that set a project up."""

from darknetpy.cli.commands.command import Command
from darknetpy.cli.flags import COUNT, Flag, shared

COMMANDS = (
    Command(
        "cfg",
        "make_cfg",
        "write a cfg that is ready to train, from a model's name or your own cfg",
        ("model",),
        {
            "classes": Flag("the number of classes", "N", COUNT),
            "channels": Flag("3 for colour, 1 for grey", "N", COUNT),
            **shared("width", "height", "out"),
        },
        "yolov4-tiny -classes 3 -out yolov4-tiny.cfg",
    ),
)
