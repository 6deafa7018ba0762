"""Every flag that any command takes."""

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


def _number(kind: type[float], least: float, most: float = math.inf) -> Callable[[str], float]:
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


def _choice(help: str, *choices: str) -> Flag:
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


def _points(text: str) -> int:
    if not text.isdecimal() or int(text) == 1:
        raise ArgumentTypeError(f"expected 0, 11 or 101, not {text!r}")
    return int(text)


def _gpus(text: str) -> list[int]:
    return [int(_number(int, 0)(part)) for part in text.split(",")]


def _cache(text: str) -> int | None:
    """In bytes; None lets the loader choose."""
    if text in ("auto", "off"):
        return None if text == "auto" else 0
    return int(_number(float, 0)(text.upper().removesuffix("GB")) * 1e9)


_COUNT, _SHARE = _number(int, 1), _number(float, 0, 1)

FLAGS = {
    "i": Flag("the GPU to use; -1 is the CPU", "N", _number(int, -1)),
    "gpus": Flag("like -i; of a list, only the first is used", "N", _gpus),
    "nogpu": Flag("run on the CPU"),
    "threads": Flag("CPU threads (default: the cores available)", "N", _number(int, 1, 1024)),
    "precision": _choice("auto is bf16 to train where the hardware has it", "auto", "fp32", "bf16"),
    "kernels": _choice(
        "ours, or plain PyTorch; auto adds cuDNN on a GPU", "auto", "native", "torch"
    ),
    "set": Flag("override a [net] key; repeatable", "KEY=VALUE", _setting, repeats=True),
    "letter_box": Flag("keep the images' proportions, and pad them"),
    "dont_show": Flag("open no window"),
    "map": Flag("score the valid list while training, and keep _best.weights"),
    "mAP_epochs": Flag("epochs between scores, 100 iterations at least", "N", _number(float, 0), 4),
    "clear": Flag("count iterations from 0, whatever the weights have seen"),
    "resume": Flag("go on from the newest whole backup, or start afresh if there is none"),
    "backup": Flag("the backup folder, in place of the .data file's", "DIR"),
    "keep": Flag("keep only the newest N numbered backups", "N", _number(int, 0)),
    "skip_bad": Flag("leave out bad images and labels, instead of stopping"),
    "seed": Flag("repeat a run's random choices", "N", _number(int, 0, 2**63 - 1)),
    "cache": Flag(
        "memory for decoded images; auto is a quarter of what is free", "auto|off|GB", _cache
    ),
    "quiet": Flag("print a line a minute; the log keeps them all"),
    "thresh": Flag("the score that a detection needs", "X", _SHARE, 0.25),
    "iou_thresh": Flag("the IoU that a true detection needs", "X", _SHARE, 0.5),
    "points": Flag("recall points for AP; 0 is the area under the curve", "0|11|101", _points, 0),
    "ext_output": Flag("print each box in pixels"),
    "out": Flag("write the result to this file", "FILE"),
    "seconds": Flag(
        "how long the trainers take turns, five rounds at least", "N", _number(float, 0.01), 60
    ),
    "darknet": Flag("a Darknet binary to time as well", "PATH"),
    "json": Flag("save the results", "FILE"),
    "compare": Flag("fail if a ratio has fallen since these saved results", "FILE"),
    "classes": Flag("the number of classes", "N", _COUNT),
    "channels": Flag("3 for colour, 1 for grey", "N", _COUNT),
    "num_of_clusters": Flag("how many anchors", "N", _COUNT, 5),
    "width": Flag("the network's width", "N", _COUNT),
    "height": Flag("the network's height", "N", _COUNT),
}

# The rest of Darknet's detector flags. Users paste them from recipes, so they get a notice.
IDLE_FLAGS = {
    **dict.fromkeys(("benchmark", "benchmark_layers", "show", "show_imgs"), Flag()),
    **dict.fromkeys(("dontdraw_bbox", "save_labels", "cuda_debug_sync"), Flag()),
    **dict.fromkeys(("mjpeg_port", "json_port", "http_post_host", "avgframes"), Flag(value="X")),
    **dict.fromkeys(("time_limit_sec", "out_filename", "json_file_output"), Flag(value="X")),
    **dict.fromkeys(("prefix", "hier", "c", "s", "chart"), Flag(value="X")),
}
