"""Flags that a command is given and would not act on.

One that cannot change the result gets a notice, since users paste whole lines from Darknet's
recipes. Any other is taken for the flag that was meant, or is refused with that flag's name.
"""

import difflib
from argparse import Namespace
from collections.abc import Collection

from darknetpy import progress
from darknetpy.cli.commands import COMMANDS
from darknetpy.cli.commands.command import Command
from darknetpy.cli.commands.training import OF_TRAINING
from darknetpy.cli.flags import IDLE_FLAGS
from darknetpy.errors import UsageError
from darknetpy.graph.net import SELECTION_KEYS
from darknetpy.graph.vocabulary import NET, Support

HARMLESS = {
    *OF_TRAINING,
    *("dont_show", "show", "ext_output", "dontdraw_bbox", "layers", "skip_bad", "num_of_clusters"),
    *IDLE_FLAGS,
    *("i", "gpus", "nogpu", "threads", "precision", "kernels"),
}
# These values ask for what happens anyway.
IDLE_VALUES = {"points": 0, "iou_thresh": 0.5, "time_limit_sec": 0, "c": 0}
OF_DETECTION = (
    *("width", "height", "channels", "pixel_range"),
    *("letter_box", "tile", "tile_overlap", "box_voting"),
)

# The rest is by the command's module.
TRAINERS = ("train", "fit", "check", "bench")
ALSO_HARMLESS = {"calc_anchors": ("thresh", "iou_thresh", "points")}
MEANT = {
    "detect": {"json": "out", "json_file_output": "out"},
    "demo": {"json": "json_file_output"},
    "score": {"out": "json", "json_file_output": "json"},
}
_FRAMES = "Use -prefix NAME to save each frame."
_PICTURES = "It draws predictions.jpg, and -pictures DIR draws every image."
_IN_THE_CFG = "Set it in the cfg's [net], and give that with -cfg."
_NMS = "-iou_thresh is for `detector map`. For NMS, use -nms_thresh."
_FIGURES = "For figures at other thresholds, use `detector map`."
INSTEAD = {
    "train": {
        "out": "Its weights go to -backup DIR.",
        "valid": "Name the list in the .data file, as in valid = test.txt.",
        "time_limit_sec": "Set the run's length with -epochs N.",
        "points": "It scores by the area under the curve. `detector map` takes -points.",
    },
    "detect": {
        "out_filename": f"{_PICTURES} For a video, use `darknetpy detect`.",
        "prefix": _PICTURES,
        "valid": "Give the list after the weights, without a flag.",
        "iou_thresh": _NMS,
    },
    "demo": {"pictures": _FRAMES, "save_labels": _FRAMES, "iou_thresh": _NMS},
    "score": {"pictures": "-plots DIR draws the worst images."},
    "valid": {
        "thresh": "It keeps every score above 0.001, as the VOC and COCO tools need.",
        "coco": "Put eval = coco in the .data file.",
        "json": "Put eval = coco in the .data file, and name the file with -out.",
    },
    "recall": {"thresh": _FIGURES, "iou_thresh": _FIGURES},
    "calc_anchors": {
        "out": "It writes anchors.txt, and -write puts the anchors into the -cfg.",
        **dict.fromkeys(("letter_box", "tile", "set"), _IN_THE_CFG),
    },
}
# What other tools call our flags.
SYNONYMS = {
    **dict.fromkeys(("conf", "conf_thres", "confidence"), "thresh"),
    **dict.fromkeys(("o", "output"), "out"),
    **dict.fromkeys(("iou_thres", "nms_threshold"), "nms_thresh"),
    **dict.fromkeys(("agnostic", "agnostic_nms"), "nms_agnostic"),
    "device": "i",
    "workers": "threads",
    "half": "fp16",
    "fp16": "precision",
}
CLOSENESS = 0.75


def settle(command: Command, name: str, value: str | None) -> str | None:
    """For a flag of other commands: the flag that it stands for here, or None to pass over it."""
    if not command.name.startswith("detect"):
        raise _refusal(command, name)
    if meant := _meant(command, name, value or ""):
        progress.notice(f"-{name} is taken as -{meant}.")
        return meant
    is_idle = name in IDLE_VALUES and _number(value) == IDLE_VALUES[name]
    if not (is_idle or name in HARMLESS or name in ALSO_HARMLESS.get(command.module, ())):
        raise _refusal(command, name)
    advice = ""
    if command.module == "demo" and name in ("json_port", "http_post_host", "mjpeg_port"):
        advice = " Nothing is sent: -json_file_output and -out_filename save the results."
    progress.notice(f"-{name} has no effect on {command.name}.{advice}")
    return None


def hint(command: Command, name: str) -> str:
    """A sentence on what to write in place of a flag that the command lacks, or nothing."""
    name = name.replace("-", "_").lower()
    if advice := INSTEAD.get(command.module, {}).get(name):
        return f" {advice}"
    is_key = name in NET and NET[name].support in (Support.YES, Support.OURS)
    if is_key and "set" in command.flags:
        return f" That is a key of the cfg: use -set {name}=VALUE."
    if name in (operand.rstrip("?*") for operand in command.operands):
        return f" Give the {name.upper()} without a flag, in its place."
    if name == "names" and "data" in command.operands:
        return " The names come from the .data file. `darknetpy detect` takes -names."
    flags = {flag.lower(): flag for flag in command.flags}
    close = [
        *([SYNONYMS[name]] if SYNONYMS.get(name) in flags else []),
        *difflib.get_close_matches(name, flags, cutoff=CLOSENESS),
        *(flag for flag in flags if len(name) >= 3 and flag.startswith(name)),
    ]
    return f" Did you mean -{flags[close[0]]}?" if close else ""


def reconcile(command: Command, values: Namespace, given: Collection[str]) -> None:
    """For flags that the command takes, but that another flag, or the lack of one, makes idle."""
    if command.module == "train" and not (values.map or values.patience or values.finetune):
        if "mAP_epochs" in given:
            progress.notice("-mAP_epochs implies -map.")
            values.map = True
        elif idle := [f"-{name}" for name in ("thresh", "iou_thresh") if name in given]:
            progress.notice(f"nothing is scored without -map, so {idle[0]} has no effect.")
    if command.module == "demo" and "c" in given and values.video is not None:
        progress.notice("-c has no effect, since a video is named.")
    if "i" in given and "gpus" in given and values.i != values.gpus[0]:
        raise UsageError("-i and -gpus name different devices. Leave one out.")
    if "i" in given and "nogpu" in given and values.i != -1:
        progress.notice("-i has no effect, since -nogpu chooses the CPU.")
    if "set" in given and command.module not in TRAINERS:
        for key, value in dict(values.set).items():
            if key == "batch" and command.module == "export" and _number(value) != 1:
                raise UsageError("-set batch does not reach the model. Use -dynamic instead.")
            if key in SELECTION_KEYS:
                if "nms_thresh" not in command.flags:
                    raise UsageError(
                        f"{command.name} keeps Darknet's thresholds. Leave out -set {key}."
                    )
            elif key in NET and key not in OF_DETECTION:
                progress.notice(f"-set {key} is for training, and has no effect on {command.name}.")


def _meant(command: Command, name: str, value: str) -> str | None:
    if command.module == "demo" and name == "out":
        return "json_file_output" if value.lower().endswith(".json") else "out_filename"
    if command.module == "score" and not value.lower().endswith(".json"):
        return None
    return MEANT.get(command.module, {}).get(name)


def _refusal(command: Command, name: str) -> UsageError:
    advice = hint(command, name)
    if command.module == "score" and name in MEANT["score"]:
        advice = " -json FILE saves the figures, and -plots DIR draws them."
    if not advice and (owners := [other.name for other in COMMANDS if name in other.flags]):
        advice = f" It is a flag of {', '.join(owners[:3])}{' and others' if owners[3:] else ''}."
    return UsageError(
        f"{command.name} does not take -{name}.{advice} See `darknetpy {command.name} -help`."
    )


def _number(text: str | None) -> float | None:
    try:
        return float(text or "")
    except ValueError:
        return None
