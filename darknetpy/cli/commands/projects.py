"""The commands that set a project up."""

import os
import re
from argparse import ArgumentTypeError
from dataclasses import replace

from darknetpy.cli.commands.command import Command
from darknetpy.cli.commands.training import OF_A_RUNS_COST
from darknetpy.cli.flags import COUNT, NETWORK, Flag, choice, number, shared

FORMATS = (
    "darknet",
    "ultralytics",
    "voc",
    "coco",
    "labelme",
    "csv",
    "visdrone",
    "kitti",
    "dota",
    "oid",
)
RECIPES = ("tuned", "darknet")


def _picture(text: str) -> str:
    if not text.lower().endswith((".jpg", ".jpeg", ".png")):
        raise ArgumentTypeError(f"expected a name that ends in .jpg or .png, not {text!r}")
    return text


def _valid(text: str) -> float | str:
    """A share, or a path."""
    if re.fullmatch(r"(\d+\.?\d*|\.\d+)%?", text):
        share = float(text.rstrip("%")) / (100 if text.endswith("%") else 1)
        if share < 1:
            return share
    if not os.path.exists(text):
        raise ArgumentTypeError(f"expected a share such as 0.2, a file or a folder, not {text!r}")
    return text


COPY = {
    "link": Flag("link to the images, in place of holding copies"),
    "copy": Flag("hold copies of the images, which is the default"),
}
OF_A_SOURCE = {
    "valid": Flag(
        "the share of the images to score, or a list or a dataset of them (default: the "
        "source's own split, or else 0.2)",
        "SHARE|PATH",
        _valid,
    ),
    "names": Flag("the classes in order: a file, or as in cat,dog", "FILE|NAMES"),
    "recipe": choice("ours, which trains a better detector, or Darknet's", *RECIPES),
    "format": replace(choice("for a folder that holds several", *FORMATS), default=None),
    "shapes": replace(
        choice("what a label file's long rows are, if they fit both", "polygon", "pose"),
        default=None,
    ),
}

COMMANDS = (
    Command(
        "fit",
        "fit",
        "go from a labelled dataset to the best model that the time allows",
        ("source",),
        {
            "out": Flag("the project's folder (default: project, or SOURCE if it is one)", "DIR"),
            "minutes": Flag("how long it may take (default: 20)", "N", number(float, 0.01)),
            "pretrained": Flag("a folder to look in first for the COCO detectors", "DIR"),
            "latency": Flag(
                "the most that a frame may take on this machine",
                "MS",
                number(float, 0.01),
                keyword="latency_ms",
            ),
            "model": Flag("a model's name, your own cfg, or an ONNX file", "MODEL"),
            "random_weights": Flag("start from random weights, in place of pretrained ones"),
            **OF_A_SOURCE,
            **COPY,
            **shared("width", "height", "tile", "seed", "skip_bad", "set"),
            **shared("i", "gpus", "nogpu", "threads", "precision", "kernels"),
        },
        "my-dataset -out project -minutes 30",
    ),
    Command(
        "init",
        "init",
        "make a project that is ready to train, from a labelled dataset in any common format",
        ("source",),
        {
            "model": Flag("a model's name, or your own cfg", "MODEL", default="yolov4-tiny"),
            "out": Flag("a new folder for the project", "DIR", default="project"),
            **OF_A_SOURCE,
            **COPY,
            **shared("width", "height", "tile", "seed", "skip_bad"),
        },
        "my-dataset -model yolov4-tiny -out project",
    ),
    Command(
        "download",
        "download",
        "fetch the pretrained weights for a model or a cfg",
        ("model",),
        {
            "detector": Flag("the whole COCO detector, in place of its backbone"),
            "url": Flag("a mirror's address or a file, in place of the publisher's", "ADDRESS"),
            "out": Flag("write a copy here, beside the one in the cache", "FILE"),
        },
        "yolov4-tiny",
    ),
    Command(
        "check",
        "check",
        "say what a training run will take, give advice, and draw its augmented images",
        ("data", "cfg", "weights?"),
        {
            **OF_A_RUNS_COST,
            "out": Flag("the picture to draw (default: augmented.jpg)", "FILE", _picture),
            **shared("skip_bad"),
            **NETWORK,
        },
        "project/obj.data project/yolov4-tiny.cfg",
    ),
    Command(
        "cfg",
        "make_cfg",
        "write a cfg that is ready to train, from a model's name or your own cfg",
        ("model",),
        {
            "classes": Flag("the number of classes", "N", COUNT),
            "recipe": replace(
                choice("by default a model has Darknet's, and your cfg keeps its own", *RECIPES),
                default=None,
            ),
            "channels": Flag("3 for colour, 1 for grey", "N", COUNT),
            **shared("width", "height", "out"),
        },
        "yolov4-tiny -classes 3 -out yolov4-tiny.cfg",
    ),
)
