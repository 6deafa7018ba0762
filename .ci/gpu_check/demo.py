"""`make demo` in one precision or on one path, which must learn as well as it does on a CPU."""

import contextlib
import io
import os
import re
import runpy
import sys
from pathlib import Path

import torch

from darknetpy.cli import main as darknetpy
from gpu_check import ROOT

LEAST_MAP = 0.9
TRAINING_FLAGS = ("no_cuda_graphs", "cudnn_benchmark")


def _log():
    return "".join(path.read_text() for path in Path("backup").glob("*.log"))


def main(device, way, folder):
    rehearse = device == "cpu"
    training = [f"-{way}"] if way in TRAINING_FLAGS else []
    flags = [] if training else ["-kernels" if way == "native" else "-precision", way]
    if rehearse:
        # Our CPU kernels have no fp16.
        flags += ["-nogpu", "-set", "max_batches=3", *["-kernels", "torch"] * (way == "fp16")]
        flags += ["-set", "batch=2", "-set", "width=32", "-set", "height=32"]
    elif way == "bf16" and torch.cuda.get_device_capability() < (8, 0):
        print("This GPU has no bf16.")
        return 0
    runpy.run_path(str(ROOT / "data/shapes.py"))["generate"](Path(folder), *[4, 2] * rehearse)
    os.chdir(folder)
    files = ["shapes.data", str(ROOT / "cfg/shapes.cfg")]
    flags += ["-threads", "1" if rehearse else "2"]
    if status := darknetpy(
        ["detector", "train", *files, "-seed", "1", "-quiet", *flags, *training]
    ):
        return status
    if not rehearse and way != "no_cuda_graphs" and "CUDA graphs: on" not in _log():
        print("CUDA graphs did not pass their check.")
        return 1
    with contextlib.redirect_stdout(io.StringIO()) as said:
        status = darknetpy(["detector", "map", *files, "backup/shapes_final.weights", *flags])
    if status:
        return status
    score = float(re.findall(r"\(mAP@0.50\) = ([\d.]+)", said.getvalue())[0])
    print(f"mAP {score:.1%}", "after 3 iterations" if rehearse else f"(at least {LEAST_MAP:.0%})")
    return int(score < LEAST_MAP and not rehearse)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
