"""`make demo` in one precision or on one path, which must learn as well as it does on a CPU."""

import os
import runpy
import sys
from pathlib import Path

import torch

import darknetpy
from darknetpy.cli import main as command
from gpu_check import ROOT

LEAST_MAP = 0.9
TRAINING_FLAGS = ("no_cuda_graphs", "cudnn_benchmark", "map")  # -map scores beside a live graph
ANCHOR_FREE_HEAD = (
    "[convolutional]\nfilters=67\nsize=1\nactivation=linear\n[anchor_free]\nbins=16\nclasses=3\n"
)
REHEARSAL = {"max_batches": 3, "batch": 2, "width": 32, "height": 32}


def write_cfg(way):
    text = (ROOT / "cfg/shapes.cfg").read_text()
    if way in ("anchor_free", "fit"):
        text = text[: text.rindex("[convolutional]")] + ANCHOR_FREE_HEAD
    Path("shapes.cfg").write_text(text)


def train(way, rehearse):
    """Returns the command's status, and the cfg and weights that it leaves."""
    flags = ["-seed", "1", "-threads", "1" if rehearse else "2"]
    if way in TRAINING_FLAGS:
        flags += [f"-{way}"]
    elif way in ("fp32", "fp16", "bf16", "native"):
        flags += ["-kernels" if way == "native" else "-precision", way]
    if rehearse:  # our CPU kernels have no fp16
        flags += ["-nogpu", *["-kernels", "torch"] * (way == "fp16")]
        flags += [f"-set={key}={value}" for key, value in REHEARSAL.items()]
    if way == "fit":
        flags += [
            "-model",
            "shapes.cfg",
            "-random_weights",
            "-minutes",
            "0.01" if rehearse else "1",
        ]
        return command(["fit", "shapes.data", *flags]), "project/model.cfg", "project/model.weights"
    status = command(["detector", "train", "shapes.data", "shapes.cfg", "-quiet", *flags])
    return status, "shapes.cfg", "backup/shapes_final.weights"


def main(device, way, folder):
    rehearse = device == "cpu"
    if way == "bf16" and torch.cuda.get_device_capability() < (8, 0):
        print("This GPU has no bf16.")
        return 0
    runpy.run_path(str(ROOT / "data/shapes.py"))["generate"](Path(folder), *[4, 2] * rehearse)
    os.chdir(folder)
    write_cfg(way)
    status, *model = train(way, rehearse)
    if status:
        return status
    log = "".join(path.read_text() for path in Path().rglob("*.log"))
    if not rehearse and way != "no_cuda_graphs" and "CUDA graphs: on" not in log:
        print("CUDA graphs did not pass their check.")
        return 1
    kernels = "native" if way == "native" else "auto"
    score = darknetpy.evaluate("shapes.data", *model, device=device, kernels=kernels).map
    print(f"mAP {score:.1%}", "after 3 iterations" if rehearse else f"(at least {LEAST_MAP:.0%})")
    return int(score < LEAST_MAP and not rehearse)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
