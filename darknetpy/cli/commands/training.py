"""The command that trains."""

from darknetpy.cli.commands.command import Command
from darknetpy.cli.flags import NETWORK, Flag, number, shared


def _cache(text: str) -> int | None:
    """In bytes; None lets the loader choose."""
    if text in ("auto", "off"):
        return None if text == "auto" else 0
    return int(number(float, 0)(text.upper().removesuffix("GB")) * 1e9)


COMMANDS = (
    Command(
        "detector train",
        "train",
        "train a detector, from a backbone, a backup or nothing",
        ("data", "cfg", "weights?"),
        {
            "map": Flag("score the valid list while training, and keep _best.weights"),
            "mAP_epochs": Flag(
                "epochs between scores, 100 iterations at least", "N", number(float, 0), 4
            ),
            "clear": Flag("count iterations from 0, whatever the weights have seen"),
            "resume": Flag("go on from the newest whole backup, or start afresh if there is none"),
            "backup": Flag("the backup folder, in place of the .data file's", "DIR"),
            "keep": Flag("keep only the newest N numbered backups", "N", number(int, 0)),
            "cache": Flag(
                "memory for decoded images; auto is a quarter of what is free",
                "auto|off|GB",
                _cache,
            ),
            "quiet": Flag("print a line a minute; the log keeps them all"),
            **shared("iou_thresh", "thresh", "skip_bad", "seed"),
            **NETWORK,
        },
        "obj.data yolov4-tiny.cfg yolov4-tiny.conv.29 -map",
    ),
)
