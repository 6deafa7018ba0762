"""Writes and runs the ninja files that compile the extension. setup.py and the tests load this.

Nothing here imports torch: the kernels do not link it, so one build serves every torch version.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sysconfig
from collections.abc import Iterable, Sequence
from pathlib import Path

import pybind11

CSRC = Path(__file__).resolve().parent
CXX = shlex.split(os.environ.get("CXX", "c++"))
COMMON = ["-std=c++17", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wno-psabi"]
# No fast-math: activations and NaN checks rely on IEEE infinities and NaNs.
KERNEL = ["-O3", "-fno-math-errno", "-ffp-contract=fast", "-fopenmp"]
AVX2 = ["-mavx2", "-mfma"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
# A cubin runs on every later card of its major version; newer cards compile the PTX.
ARCHITECTURES = (60, 70, 75, 80, 90)

RULES = """\
rule compile
  command = $command_line -MMD -MF $out.d -c $in -o $out
  depfile = $out.d
  deps = gcc
  description = compiling $out
rule link
  command = $command_line $in $libraries -o $out
  description = linking $out
"""


class Project:
    """One shared library, built in its own folder so that later builds redo only what changed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.steps = [RULES]
        self.objects: list[str] = []

    def compile(self, group: str, sources: Iterable[Path], command: Sequence[str]) -> None:
        line = _escape(shlex.join([*command, f"-I{CSRC}"]))
        for source in sources:
            target = f"{group}/{source.stem}.o"
            self.steps.append(f"build {target}: compile {_path(source)}\n  command_line = {line}")
            self.objects.append(target)

    def compile_bindings(self, source: Path, flags: Sequence[str] = ()) -> None:
        includes = ["-isystem", pybind11.get_include(), "-isystem", sysconfig.get_path("include")]
        command = [*CXX, *COMMON, "-O2", *includes, *flags]
        self.compile("bindings", [source, *sorted(CSRC.glob("core/check*.cpp"))], command)

    def link(self, name: str, command: Sequence[str], libraries: Sequence[str] = ()) -> Path:
        library = f"{name}{sysconfig.get_config_var('EXT_SUFFIX')}"
        self.steps.append(
            f"build {library}: link {' '.join(self.objects)}\n"
            f"  command_line = {_escape(shlex.join(command))}\n"
            f"  libraries = {_escape(shlex.join(libraries))}\n"
        )
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "build.ninja").write_text("\n".join(self.steps), encoding="utf-8")
        jobs = [f"-j{os.environ['MAX_JOBS']}"] if "MAX_JOBS" in os.environ else []
        subprocess.run(["ninja", "-C", str(self.folder), *jobs], check=True)
        return self.folder / library


def _escape(text: str) -> str:
    return text.replace("$", "$$")


def _path(path: Path) -> str:
    return _escape(str(path)).replace(" ", "$ ").replace(":", "$:")


def kernel_sources(pattern: str) -> list[Path]:
    return [*sorted(CSRC.glob(pattern)), CSRC / "core/table.cpp"]


def cpu_targets() -> list[tuple[str, int, int, list[str]]]:
    """The name, lanes, vector registers and flags of each instruction set, plainest first.

    The order matters. Where objects share a standard-library template, the linker keeps the first
    copy, and that must be one that every processor can run.
    """
    if platform.machine() == "x86_64":
        return [("baseline", 4, 16, []), ("avx2", 8, 16, AVX2), ("avx512", 16, 32, AVX512)]
    return [("baseline", 4, 32, [])]


def build_cpu(folder: Path) -> Path:
    project = Project(folder / "cpu")
    project.compile_bindings(CSRC / "bindings/cpu.cpp")
    for name, lanes, registers, flags in cpu_targets():
        defines = [f"-DDN_TARGET={name}", f"-DDN_LANES={lanes}", f"-DDN_REGISTERS={registers}"]
        command = [*CXX, *COMMON, *KERNEL, *flags, *defines]
        project.compile(name, kernel_sources("cpu/*.cpp"), command)
    return project.link("_cpu", [*CXX, "-shared", "-fopenmp"])


def find_nvcc() -> str | None:
    home = os.environ.get("CUDA_HOME")
    return (home and shutil.which("nvcc", path=str(Path(home, "bin")))) or shutil.which("nvcc")


def _ask(nvcc: str, flag: str) -> str:
    return subprocess.run([nvcc, flag], check=True, capture_output=True, text=True).stdout


def cuda_architectures(nvcc: str) -> list[int]:
    if chosen := os.environ.get("DARKNETPY_CUDA_ARCHS"):
        return sorted(int(number) for number in re.findall(r"\d+", chosen.replace(".", "")))
    known = _ask(nvcc, "--list-gpu-arch").split()
    return [number for number in ARCHITECTURES if f"compute_{number}" in known]


def build_cuda(folder: Path, nvcc: str) -> Path:
    numbers = cuda_architectures(nvcc)
    codes = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in numbers]
    codes.append(f"-gencode=arch=compute_{numbers[-1]},code=compute_{numbers[-1]}")
    toolkit = re.findall(r"release (\d+\.\d+)", _ask(nvcc, "--version"))[0]

    project = Project(folder / "cuda")
    defines = [f'-DDN_CUDA_TOOLKIT="{toolkit}"', f"-DDN_CUDA_OLDEST={numbers[0]}"]
    project.compile_bindings(CSRC / "bindings/cuda.cpp", defines)
    flags = ["-std=c++17", "-O3", "-Xcompiler=-fPIC,-fvisibility=hidden", "-DDN_TARGET=cuda"]
    project.compile("cuda", kernel_sources("cuda/*.cu"), [nvcc, *flags, *codes])
    # The runtime is static and private, so it can neither go missing nor clash with torch's.
    private = ["-cudart=static", "-Xlinker=--exclude-libs,ALL"]
    return project.link("_cuda", [nvcc, "-shared", codes[0], *private])
