"""What a flag is, and the flags that several commands share."""

import math
from argparse import ArgumentTypeError
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Flag:
    help: str = ""
    value: str | None = None  # what the help calls its value; a switch has none
    convert: Callable[[str], Any] = str
    default: Any = None
    repeats: bool = False
    keyword: str | None = None  # of the command's function, if that is not the flag's name


def number(kind: type[float], least: float, most: float = math.inf) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            if least <= kind(text) <= most and math.isfinite(kind(text)):
                return kind(text)
        except ValueError:
            pass
        limits = f"from {least} " + ("up" if most == math.inf else f"to {most}")
        raise ArgumentTypeError(
            f"expected a {'whole ' * (kind is int)}number {limits}, not {text!r}"
        )

    return convert


def choice(help: str, *choices: str) -> Flag:
    def convert(text: str) -> str:
        if text not in choices:
            raise ArgumentTypeError(f"expected {' or '.join(choices)}, not {text!r}")
        return text

    return Flag(help, "|".join(choices), convert, choices[0])


def _setting(text: str) -> tuple[str, str]:
    key, _, value = "".join(text.lower().split()).partition("=")
    if not key or not value:
        raise ArgumentTypeError(f"expected key=value, such as batch=64, not {text!r}")
    return key, value


def _gpus(text: str) -> list[int]:
    return [int(number(int, 0)(part)) for part in text.split(",")]


COUNT, SHARE = number(int, 1), number(float, 0, 1)

_SHARED = {
    "i": Flag("the GPU to use; -1 is the CPU", "N", number(int, -1)),
    "gpus": Flag("the GPUs to train on, as in 0,1; other commands use the first", "N,N", _gpus),
    "nogpu": Flag("run on the CPU"),
    "threads": Flag("CPU threads (default: the cores available)", "N", number(int, 1, 1024)),
    "precision": choice(
        "auto trains in bf16 on a CPU or GPU that has it, in fp16 on older tensor cores, "
        "and else in fp32",
        *("auto", "fp32", "bf16", "fp16"),
    ),
    "kernels": choice(
        "ours, or plain PyTorch; auto adds cuDNN on a GPU", "auto", "native", "torch"
    ),
    "set": Flag("override a [net] key; repeatable", "KEY=VALUE", _setting, repeats=True),
    "letter_box": Flag("keep the images' proportions, and pad them"),
    "tile": Flag("work on windows of each image at its own resolution, as tile=1 in the cfg does"),
    "dont_show": Flag("open no window"),
    "layers": Flag("list every layer, in place of the summary"),
    "skip_bad": Flag("leave out bad images and labels, instead of stopping"),
    "dry_run": Flag("show what would change, and change nothing"),
    "seed": Flag("repeat a run's random choices", "N", number(int, 0, 2**63 - 1)),
    "thresh": Flag("the score that a detection needs (default: the model's, or 0.25)", "X", SHARE),
    "nms_thresh": Flag(
        "the overlap above which NMS removes a box (default: the model's, or 0.45)", "X", SHARE
    ),
    "nms_agnostic": Flag("run NMS across the classes, so that an object gets one class"),
    "iou_thresh": Flag("the IoU that a true detection needs", "X", SHARE, 0.5),
    "out": Flag("write the result to this file", "FILE"),
    "width": Flag("the network's width", "N", COUNT),
    "height": Flag("the network's height", "N", COUNT),
}


def shared(*names: str) -> dict[str, Flag]:
    return {name: _SHARED[name] for name in names}


SELECTION = shared("thresh", "nms_thresh", "nms_agnostic")
NETWORK = shared(
    *("i", "gpus", "nogpu", "threads", "precision", "kernels"),
    *("set", "letter_box", "tile", "dont_show", "layers"),
)

# The rest of Darknet's detector flags. No command takes them, but users paste them from recipes.
IDLE_FLAGS = {
    **dict.fromkeys(("benchmark", "benchmark_layers", "cuda_debug_sync"), Flag()),
    **dict.fromkeys(("mjpeg_port", "json_port", "http_post_host", "avgframes"), Flag(value="X")),
    **dict.fromkeys(("hier", "s", "chart"), Flag(value="X")),
}
