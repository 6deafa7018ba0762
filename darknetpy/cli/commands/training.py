"""The command that trains."""

from argparse import ArgumentTypeError

from darknetpy.cli.commands.command import Command
from darknetpy.cli.flags import COUNT, NETWORK, Flag, number, shared


def _cache(text: str) -> float | None:
    """In GB; None lets the loader choose."""
    if text in ("auto", "off"):
        return None if text == "auto" else 0
    return number(float, 0)(text.upper().removesuffix("GB"))


def _freeze(text: str) -> int | str:
    if text.isdecimal():
        return int(text)
    if text.lower() != "backbone":
        raise ArgumentTypeError(f"expected backbone or a number of layers, not {text!r}")
    return "backbone"


# These change what a run takes, so `check` has them too.
OF_A_RUNS_COST = {
    "epochs": Flag(
        "train this long, with max_batches, steps and burn_in scaled to suit", "N", number(float, 0)
    ),
    "mAP_epochs": Flag(
        "epochs between scores, 100 iterations at least",
        "N",
        number(float, 0),
        4,
        keyword="map_epochs",
    ),
    "freeze": Flag("leave the backbone, or the first N layers, as they are", "backbone|N", _freeze),
    "finetune": Flag("train on gently from good WEIGHTS, and end no worse; implies -map"),
    "transfer": Flag("WEIGHTS are a detector for other classes: keep the layers that fit"),
    "transfer_cfg": Flag("the cfg of those weights, if -transfer cannot tell", "FILE"),
    "transfer_names": Flag(
        "the class names of those weights: the heads keep the classes that remain", "FILE"
    ),
    "clear": Flag("count iterations from 0, whatever the weights have seen"),
    "backup": Flag("the backup folder, in place of the .data file's", "DIR"),
    "keep": Flag("keep only the newest N numbered backups", "N", number(int, 0)),
    "write_limit": Flag(
        "space the backups so that all that is ever written fits this, as on Google Drive",
        "GB",
        number(float, 0),
        keyword="write_limit_gb",
    ),
    "cache": Flag(
        "memory for decoded images; auto is a quarter of what is free",
        "auto|off|GB",
        _cache,
        keyword="cache_gb",
    ),
    **shared("seed"),
}
OF_TRAINING = {
    "map": Flag("report the valid list's mAP and loss, and keep _best.weights"),
    "patience": Flag("stop after N scores without a better mAP; implies -map", "N", COUNT),
    "resume": Flag("go on from the newest whole backup, or start afresh if there is none"),
    **OF_A_RUNS_COST,
    "at_once": Flag("subdivisions in one launch on a GPU (default: as many as fit)", "N", COUNT),
    "cuda_graphs": Flag("replay steps as CUDA graphs, even where that is not the default"),
    "no_cuda_graphs": Flag("launch each kernel from Python, and skip the graphs' check"),
    "cudnn_benchmark": Flag(
        "let cuDNN time its engines; a seeded run then no longer repeats bit for bit"
    ),
    "show_imgs": Flag("draw the first augmented images and their boxes to augmented.jpg"),
    "tensorboard": Flag("also write TensorBoard's events, beside the backups"),
    "quiet": Flag("print a line a minute; the log keeps them all"),
}

COMMANDS = (
    Command(
        "detector train",
        "train",
        "train a detector, from a backbone, a backup or nothing",
        ("data", "cfg", "weights?"),
        {**OF_TRAINING, **shared("iou_thresh", "thresh", "skip_bad"), **NETWORK},
        "obj.data yolov4-tiny.cfg yolov4-tiny.conv.29 -map",
    ),
)
