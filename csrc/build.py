"""Writes and runs the ninja files that compile the extension. setup.py and the tests load this.

`python -m csrc.build` builds in place. Nothing here imports torch: the kernels do not link it, so
one build serves every torch version.
"""

import fcntl
import filecmp
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pybind11

from darknetpy import machine, nvidia
from darknetpy.errors import DeviceError

CSRC = Path(__file__).resolve().parent
CXX = shlex.split(os.environ.get("CXX", "c++"))
COMMON = ["-std=c++17", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wno-psabi"]
# No fast-math: activations and NaN checks rely on IEEE infinities and NaNs.
KERNEL = ["-O3", "-fno-math-errno", "-ffp-contract=fast", "-fopenmp"]
AVX2 = ["-mavx2", "-mfma"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
BF16 = ["-mavx512bf16", "-mamx-tile", "-mamx-bf16"]
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")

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
        command = [*_bindings_command(), *flags]
        self.compile("bindings", [source, *sorted(CSRC.glob("ops/*.cpp"))], command)

    def link(self, name: str, command: Sequence[str], libraries: Sequence[str] = ()) -> Path:
        library = f"{name}{SUFFIX}"
        self.steps.append(
            f"build {library}: link {' '.join(self.objects)}\n"
            f"  command_line = {_escape(shlex.join(command))}\n"
            f"  libraries = {_escape(shlex.join(libraries))}\n"
        )
        self.folder.mkdir(parents=True, exist_ok=True)
        ninja = shutil.which("ninja") or str(Path(sys.executable).with_name("ninja"))
        jobs = os.environ.get("MAX_JOBS") or machine.cores()
        # Tests that run side by side each ask for the emulator.
        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (self.folder / "build.ninja").write_text("\n".join(self.steps), encoding="utf-8")
            subprocess.run([ninja, "-C", str(self.folder), f"-j{jobs}"], check=True)
        return self.folder / library


def _bindings_command() -> list[str]:
    includes = ["-isystem", pybind11.get_include(), "-isystem", sysconfig.get_path("include")]
    return [*CXX, *COMMON, "-O2", *includes]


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


def compiles_bf16() -> bool:
    """Whether the compiler and its assembler know AMX, as they do from GCC 11 and binutils 2.36."""
    command = [*CXX, *BF16, "-x", "c++", "-c", "-", "-o", os.devnull]
    source = b'void release() { asm("tilerelease"); }'
    return subprocess.run(command, input=source, capture_output=True).returncode == 0


def build_cpu(folder: Path) -> Path:
    project = Project(folder / "cpu")
    project.compile("core", [CSRC / "core/buffers.cpp"], [*CXX, *COMMON, "-O2"])
    project.compile("bindings", [CSRC / "bindings/engine.cpp"], _bindings_command())
    with_bf16 = compiles_bf16()
    project.compile_bindings(CSRC / "bindings/cpu.cpp", ["-DDN_BF16"] if with_bf16 else [])
    for name, lanes, registers, flags in cpu_targets():
        defines = [f"-DDN_TARGET={name}", f"-DDN_LANES={lanes}", f"-DDN_REGISTERS={registers}"]
        command = [*CXX, *COMMON, *KERNEL, *flags, *defines]
        project.compile(name, kernel_sources("cpu/*.cpp"), command)
        project.compile(f"{name}/engine", sorted(CSRC.glob("engine/*.cpp")), command)
        if name == "avx512" and with_bf16:
            project.compile("bf16", sorted(CSRC.glob("cpu/bf16/*.cpp")), [*command, *BF16])
        elif name == "avx512":
            print("Building without the bf16 convolutions, which need GCC 11.", flush=True)
    return project.link("_cpu", [*CXX, "-shared", "-fopenmp"])


def build_cuda(folder: Path, plan: nvidia.Plan) -> Path:
    assert plan.compiler is not None
    compiler = plan.compiler
    numbers = plan.architectures
    codes = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in numbers]
    codes.append(f"-gencode=arch=compute_{numbers[-1]},code=compute_{numbers[-1]}")
    project, nvcc = Project(folder / "cuda"), compiler.path
    defines = [
        f'-DDN_CUDA_TOOLKIT="{compiler.version}"',
        f"-DDN_CUDA_OLDEST={numbers[0]}",
        f'-DDN_CUDA_ARCHITECTURES="{" ".join(map(str, numbers))}"',
    ]
    project.compile_bindings(CSRC / "bindings/cuda.cpp", defines)
    flags = ["-std=c++17", "-O3", "-Xcompiler=-fPIC,-fvisibility=hidden", "-DDN_TARGET=cuda"]
    project.compile("cuda", kernel_sources("cuda/*.cu"), [nvcc, *flags, *plan.flags, *codes])
    # The runtime is static and private, so it can neither go missing nor clash with torch's.
    private = ["-cudart=static", "-Xlinker=--exclude-libs,ALL"]
    # NVIDIA's wheels keep it in lib, where their nvcc looks in lib64.
    libraries = [
        f"-L{path.parent}" for path in Path(nvcc).parents[1].glob("lib/libcudart_static.a")
    ]
    return project.link("_cuda", [nvcc, "-shared", codes[0], *private], libraries)


def _plan() -> nvidia.Plan | None:
    try:
        return nvidia.plan_build(nvidia.find_driver(), list(nvidia.find_compilers()))
    except DeviceError as error:
        raise SystemExit(f"error: {error}") from None


def cuda_requirements() -> list[str]:
    """What pip must install before the build."""
    plan = _plan()
    return [nvidia.wheels()] if plan and not plan.compiler else []


def build_into(package: Path) -> None:
    """Builds both modules side by side, and puts them in a package's folder."""
    plan, folder = _plan(), CSRC.parent / "build/ninja"
    package.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(1 if os.environ.get("MAX_JOBS") else 2) as pool:
        builds = []
        for rejection in plan.rejections if plan else ():
            print(rejection, flush=True)
        if plan is None:
            print("Building without the CUDA kernels.", flush=True)
            (package / f"_cuda{SUFFIX}").unlink(missing_ok=True)
        elif plan.compiler is None:
            raise SystemExit(
                "error: the CUDA kernels need nvcc 12 or newer that works here, on PATH or in "
                f"CUDA_HOME. To get it: {sys.executable} -m pip install '{nvidia.wheels()}'\n"
                f"{nvidia.WITHOUT}"
            )
        else:
            cards = ", ".join(f"sm_{number}" for number in plan.architectures)
            print(f"Building for {cards} and PTX, with {plan.compiler.path}.", flush=True)
            builds.append(pool.submit(build_cuda, folder, plan))
        for build in (pool.submit(build_cpu, folder), *builds):
            _place(build.result(), package)


def _place(library: Path, package: Path) -> None:
    target = package / library.name
    if not (target.exists() and filecmp.cmp(library, target, shallow=False)):
        target.unlink(missing_ok=True)  # a running process may have it mapped
        shutil.copy2(library, target)


if __name__ == "__main__":
    build_into(CSRC.parent / "darknetpy")
