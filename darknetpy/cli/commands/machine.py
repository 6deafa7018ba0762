"""The commands that examine this machine."""

from darknetpy.cli.commands.command import Command
from darknetpy.cli.flags import NETWORK, Flag, number, shared

COMMANDS = (
    Command(
        "doctor",
        "doctor",
        "show this machine and build, test each kernel, and say how to mend each fault",
        (),
        {"nogpu": Flag("leave the GPUs out")},
        "",
    ),
    Command(
        "bench",
        "bench",
        "time training against PyTorch and Darknet, and show where the time goes",
        ("cfg", "data?"),
        {
            "seconds": Flag(
                "how long the trainers take turns, five rounds at least",
                "N",
                number(float, 0.01),
                60,
            ),
            "darknet": Flag("a Darknet binary to time as well", "PATH"),
            "json": Flag("save the results", "FILE"),
            "compare": Flag("fail if a ratio has fallen since these saved results", "FILE"),
            "frame": Flag("time detection in one frame instead, beside other runtimes"),
            "weights": Flag("with -frame: trained weights, in place of random ones", "FILE"),
            "image": Flag("with -frame: a photo, in place of a generated 640 x 480 one", "FILE"),
            **shared("skip_bad"),
            **NETWORK,
        },
        "yolov4-tiny.cfg obj.data -set batch=8 -set subdivisions=1 -json before.json",
    ),
)
