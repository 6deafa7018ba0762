"""What several test files need."""

import re
import runpy
from dataclasses import dataclass
from pathlib import Path

import torch
from emulator import EmulatedKernels

from darknetpy import native
from darknetpy.cli import main
from darknetpy.formats.cfg import parse_cfg
from darknetpy.graph.graph import build_graph
from darknetpy.ops.backend import Backend

ROOT = Path(__file__).resolve().parents[2]
CPU = torch.device("cpu")
GPU_PATHS = ["emulated", *["cuda"] * torch.cuda.is_available()]
# These differ from avx512 only in their bf16 convolutions.
BF16_PATHS = [name for name in native.cpu_extension().targets if name in ("amx", "avx512bf16")]
CPU_PATHS = [name for name in native.cpu_extension().targets if name not in BF16_PATHS]
PATHS = [*CPU_PATHS, *GPU_PATHS]
TYPED_PATHS = [
    *((path, dtype) for path in PATHS for dtype in (torch.float32, torch.bfloat16)),
    *((path, torch.bfloat16) for path in BF16_PATHS),
    *((path, torch.float16) for path in GPU_PATHS),
]

TINY_CFG = """\
[net]
batch=4
subdivisions=2
width=64
height=64
channels=3
learning_rate=0.001
max_batches=6
hue=.1
saturation=1.5
exposure=1.5

[convolutional]
batch_normalize=1
filters=8
size=3
stride=2
pad=1
activation=leaky

[maxpool]
size=4
stride=4

[dropout]
probability=.1

[convolutional]
filters=16
size=1
activation=linear

[yolo]
mask=0,1
anchors=10,10, 20,20
classes=3
num=2
"""


def make_backend(path, dtype=torch.float32):
    if path == "torch":
        return Backend(CPU, dtype, None)
    if path == "cuda":
        device = torch.device("cuda", 0)
        return Backend(device, dtype, native.cuda_kernels(device))
    return Backend(
        CPU, dtype, EmulatedKernels() if path == "emulated" else native.cpu_kernels(path)
    )


def graph_of(text, **overrides):
    settings = {key: str(value) for key, value in overrides.items()}
    return build_graph(parse_cfg(text, "net.cfg"), "net.cfg", settings)


def assert_near(actual, expected, tolerance):
    """Within a share of the largest expected value."""
    actual, expected = (torch.as_tensor(x).detach().cpu().double() for x in (actual, expected))
    assert actual.shape == expected.shape
    error, scale = (actual - expected).abs().max(), expected.abs().max()
    assert error <= tolerance * scale, f"off by {error:.3g} of {scale:.3g}"


@dataclass
class Result:
    status: int
    out: str
    err: str

    def number(self, pattern):
        return float(re.findall(pattern, self.out)[-1])


def run_cli(capsys, line):
    status = main(line.split())
    return Result(status, *capsys.readouterr())


class Project:
    """A few images of shapes and a tiny cfg, in the current folder."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys
        runpy.run_path(str(ROOT / "data/shapes.py"))["generate"](folder, 8, 4)
        (folder / "tiny.cfg").write_text(TINY_CFG)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def run(self, line):
        return run_cli(self.capsys, line)

    def train(self, flags=""):
        result = self.run(f"detector train shapes.data tiny.cfg -nogpu {flags}")
        assert result.status == 0, result.err
        return result

    def backups(self):
        return sorted(path.name for path in (self.folder / "backup").glob("*.weights"))

    def weights(self, name="final"):
        return (self.folder / f"backup/tiny_{name}.weights").read_bytes()
