"""NVIDIA's driver, cards and compilers on this machine, and which of them go together.

The build reads this too, before darknetpy's dependencies are installed, so it imports none.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from darknetpy.errors import DeviceError

SETTING = "DARKNETPY_CUDA_ARCHS"
# The build leaves this file if the setting is "torch".
TORCH_CHOSEN = Path(__file__).parents[1] / "torch_on_gpu.txt"
# For a build without a card in sight. A cubin runs on every later card of its major version.
COMMON_ARCHITECTURES = (60, 70, 75, 80, 90)
OLDEST_CARD, OLDEST_CARD_OF_13 = 60, 75
OLDEST_DRIVER, OLDEST_DRIVER_OF_13 = 525, 580
GET_CUDA_12 = "conda create -y -p ~/cuda12 -c conda-forge cuda-nvcc cuda-version=12.6"
GET_DRIVER = "sudo ubuntu-drivers install && sudo reboot"
# The system's headers that the kernels include. Where nvcc and the system disagree, it is in these.
TRIAL_SOURCE = """\
#include <cuda_runtime.h>
#include <math.h>
#include <numeric>
#include <stdexcept>
#include <string>
#include <tuple>
__global__ void trial(float* x) { *x = sqrtf(*x); }
"""
# glibc 2.41 declares sinpi, and 2.42 rsqrt, differently from the headers of CUDA before 13.2.
# These flags hide glibc's declarations.
WITHOUT_C23_MATH = ("-U_GNU_SOURCE", "-D_DEFAULT_SOURCE")


@dataclass(frozen=True)
class Card:
    name: str
    architecture: int  # as in sm_86

    @property
    def has_tensor_cores(self) -> bool:
        # Turing's small chips have the instructions, but run them on ordinary units, slowly.
        return self.architecture >= 70 and not re.search(r"GTX 16|\bMX\d|\bT\d{3}", self.name)

    @property
    def precision(self) -> str:
        """The one to train in. By architecture: older cards only emulate bf16."""
        return "bf16" if self.architecture >= 80 else "fp16" if self.has_tensor_cores else "fp32"

    def __str__(self) -> str:
        return f"{self.name} (sm_{self.architecture})"


@dataclass(frozen=True)
class Driver:
    version: str
    cards: tuple[Card, ...]

    @property
    def series(self) -> int:
        return int(self.version.split(".")[0])

    def usable_cards(self) -> list[Card]:
        """An ancient card that only drives the screen does not hold back the others."""
        return [card for card in self.cards if card.architecture >= OLDEST_CARD]


@dataclass(frozen=True)
class Compiler:
    path: str
    version: str
    architectures: tuple[int, ...]

    @property
    def major(self) -> int:
        return int(self.version.split(".")[0])


@dataclass(frozen=True)
class Plan:
    compiler: Compiler | None  # None until `wheels()` are installed
    architectures: tuple[int, ...]  # the last also gets PTX, for later cards
    flags: tuple[str, ...] = ()  # that the compiler needs on this system
    rejections: tuple[str, ...] = ()  # why each earlier candidate could not compile


def wheels() -> str:
    """The pip requirement for the oldest nvcc 13 that supports this system's C library."""
    version = tuple(map(int, re.findall(r"\d+", platform.libc_ver()[1])))
    return f"cuda-toolkit[nvcc,crt,nvvm,cudart,cccl]=={'13.2' if version >= (2, 42) else '13.0'}.*"


def _ask(*command: str) -> str:
    """A tool's output, or nothing if it is missing or broken."""
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if result.returncode else result.stdout


def find_driver() -> Driver | None:
    def query(fields: str) -> str:
        return _ask("nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader")

    # Apart, since drivers before 510 refuse a query that has compute_cap.
    if not (version := re.match(r"\d+\.[\d.]+", query("driver_version"))):
        return None
    rows = re.findall(r"^(.+), (\d+)\.(\d)$", query("name,compute_cap"), re.MULTILINE)
    return Driver(version[0], tuple(Card(name, int(major + minor)) for name, major, minor in rows))


def find_compilers() -> Iterator[Compiler]:
    """In order: CUDA_HOME's, PATH's, and that of NVIDIA's wheels."""
    folders = [str(Path(home, "bin")) for home in [os.environ.get("CUDA_HOME")] if home]
    folders += [os.environ.get("PATH", ""), *(f"{entry}/nvidia/cu13/bin" for entry in sys.path)]
    for path in dict.fromkeys(shutil.which("nvcc", path=folder) for folder in folders):
        if path and (version := re.search(r"release (\d+\.\d+)", _ask(path, "--version"))):
            known = re.findall(r"compute_(\d+)", _ask(path, "--list-gpu-arch"))
            yield Compiler(os.path.abspath(path), version[1], tuple(sorted(map(int, known))))


def working_flags(compiler: Compiler, architecture: int) -> tuple[str, ...]:
    """The flags with which it compiles a small kernel here. Raises DeviceError if none will do."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "trial.cu")
        source.write_text(TRIAL_SOURCE)
        command = [compiler.path, "-std=c++17", f"-arch=sm_{architecture}", "-c", str(source)]
        for flags in (), WITHOUT_C23_MATH:
            result = subprocess.run(
                [*command, *flags], capture_output=True, text=True, errors="replace", cwd=folder
            )
            if result.returncode == 0:
                return flags
    complaint = re.search(r".*(error|fatal).*|$", result.stderr)
    cause = complaint and complaint[0].strip()
    raise DeviceError(
        f"nvcc {compiler.version} at {compiler.path} cannot compile on this system: "
        f"{cause or f'it exited with status {result.returncode}'}"
    )


def why_cuda_12(driver: Driver | None, architectures: Sequence[int]) -> str | None:
    """Why CUDA 13 will not do, for our build or for torch's. None if it will."""
    if architectures and min(architectures) < OLDEST_CARD_OF_13:
        return (
            f"CUDA 13 dropped cards below sm_{OLDEST_CARD_OF_13}, such as sm_{min(architectures)}"
        )
    if driver and driver.series < OLDEST_DRIVER_OF_13:
        return f"CUDA 13 needs driver {OLDEST_DRIVER_OF_13}, and this one is {driver.version}"
    return None


def setting() -> str:
    return os.environ.get(SETTING, "").strip().lower()


def plan_build(driver: Driver | None, compilers: Sequence[Compiler]) -> Plan | None:
    """How to build the CUDA kernels, or None for a build without them."""
    given = setting()
    if given in ("none", "torch"):
        return None
    named = sorted({int(number) for number in re.findall(r"\d+", given.replace(".", ""))})
    if given and (not named or named[0] < OLDEST_CARD):
        raise DeviceError(
            f"{SETTING}={given}: give numbers from 60 up, as in 75,86, or torch, or none."
        )
    if platform.system() == "Windows":
        if driver or named:
            raise DeviceError(f"Our CUDA kernels build on Linux only, which WSL2 has. {WITHOUT}")
        return None
    if driver and not named:
        require_usable(driver)
    wanted = named or [card.architecture for card in (driver.usable_cards() if driver else ())]
    reason = why_cuda_12(driver, wanted)
    rejections: list[str] = []
    for compiler in compilers:
        if compiler.major == 12 or (compiler.major > 12 and not reason):
            architectures = tuple(named) or _nearest(compiler, wanted)
            try:
                flags = working_flags(compiler, architectures[-1])
            except DeviceError as error:
                rejections.append(str(error))
            else:
                return Plan(compiler, architectures, flags, tuple(rejections))
    if reason:
        advice = (
            f"The CUDA kernels need a CUDA 12 toolkit here: {reason}. Get one, as with\n"
            f"    {GET_CUDA_12}\n"
            f"and install again with CUDA_HOME=~/cuda12. {WITHOUT}"
        )
        raise DeviceError("\n".join([*rejections, advice]))
    if wanted or rejections:
        return Plan(None, tuple(sorted(set(wanted))), rejections=tuple(rejections))
    return None


WITHOUT = (
    f"Or build without them: {SETTING}=torch runs PyTorch's slower ops on the GPU, and "
    f"{SETTING}=none is for runs with -nogpu."
)


def require_usable(driver: Driver) -> None:
    if driver.series < OLDEST_DRIVER:
        raise DeviceError(
            f"The CUDA kernels need driver {OLDEST_DRIVER} or newer, and this one is "
            f"{driver.version}. Update it (on Ubuntu: {GET_DRIVER}). {WITHOUT}"
        )
    if driver.cards and not driver.usable_cards():
        raise DeviceError(
            f"The CUDA kernels need sm_{OLDEST_CARD} or newer, and the {driver.cards[0]} is older. "
            f"Set {SETTING}=none to build without them, and run with -nogpu."
        )


def _nearest(compiler: Compiler, wanted: Sequence[int]) -> tuple[int, ...]:
    """A card that is newer than the compiler runs the PTX of the newest that it knows."""
    known = compiler.architectures
    if not wanted:
        return tuple(number for number in COMMON_ARCHITECTURES if number in known)
    return tuple(sorted({max(n for n in known if n <= number) for number in wanted}))
