"""Writes and runs the ninja files that compile the extension. setup.py and the tests load this.

`python -m csrc.build` builds in place. Nothing here imports torch: the kernels do not link it, so
one build serves every torch version.
"""

import filecmp
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from csrc import toolchain
from csrc.toolchain import BF16, Toolchain
from darknetpy.errors import DeviceError
from darknetpy.system import machine, nvidia

CSRC = Path(__file__).resolve().parent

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

    def __init__(self, folder: Path, tools: Toolchain) -> None:
        self.folder = folder.resolve()
        self.tools = tools
        self.steps = [RULES]
        self.objects: list[str] = []

    def compile(self, group: str, sources: Iterable[Path], command: Sequence[str]) -> None:
        line = _line([*command, f"-I{CSRC}"])
        for source in sources:
            target = f"{group}/{source.stem}.o"
            self.steps.append(f"build {target}: compile {_path(source)}\n  command_line = {line}")
            self.objects.append(target)

    def compile_bindings(self, source: Path, flags: Sequence[str] = ()) -> None:
        command = [*self.tools.bindings_command(), *flags]
        self.compile("bindings", [source, *sorted(CSRC.glob("ops/*.cpp"))], command)

    def link(self, name: str, command: Sequence[str], libraries: Sequence[str] = ()) -> Path:
        library = f"{name}{self.tools.suffix}"
        self.steps.append(
            f"build {library}: link {' '.join(self.objects)}\n"
            f"  command_line = {_line(command)}\n"
            f"  libraries = {_line(libraries)}\n"
        )
        self.folder.mkdir(parents=True, exist_ok=True)
        ninja = shutil.which("ninja") or str(Path(sys.executable).with_name("ninja"))
        jobs = os.environ.get("MAX_JOBS") or machine.cores()
        # Tests that run side by side each ask for the emulator.
        with FileLock(self.folder / "lock"):
            (self.folder / "build.ninja").write_text("\n".join(self.steps), encoding="utf-8")
            subprocess.run([ninja, "-C", str(self.folder), f"-j{jobs}"], check=True)
        return self.folder / library


def _line(words: Sequence[str]) -> str:
    """ninja gives it to a shell, or on Windows to the program itself."""
    return _escape(subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words))


def _escape(text: str) -> str:
    return text.replace("$", "$$")


def _path(path: Path) -> str:
    return _escape(str(path)).replace(" ", "$ ").replace(":", "$:")


def kernel_sources(pattern: str) -> list[Path]:
    return [*sorted(CSRC.glob(pattern)), CSRC / "core/table.cpp"]


def build_cpu(folder: Path, tools: Toolchain) -> Path:
    project = Project(folder / "cpu", tools)
    core = [CSRC / f"core/{name}.cpp" for name in ("buffers", "pages", "threads")]
    project.compile("core", core, tools.command("-O2"))
    project.compile("bindings", [CSRC / "bindings/engine.cpp"], tools.bindings_command())
    with_bf16 = tools.compiles_bf16()
    project.compile_bindings(CSRC / "bindings/cpu.cpp", ["-DDN_BF16"] if with_bf16 else [])
    for instructions in tools.instruction_sets():
        name = instructions.name
        command = tools.kernel_command(instructions)
        project.compile(name, kernel_sources("cpu/*.cpp"), command)
        pairs = ["-mavx512bf16"] if name == "avx512" and with_bf16 else []
        project.compile(f"{name}/engine", sorted(CSRC.glob("engine/*.cpp")), [*command, *pairs])
        if name == "avx512" and with_bf16:
            project.compile("bf16", sorted(CSRC.glob("cpu/bf16/*.cpp")), [*command, *BF16])
        elif name == "avx512":
            print("Building without the bf16 convolutions, which need GCC 11.", flush=True)
    return project.link("_cpu", tools.link_command(), tools.python_library())


def build_cuda(folder: Path, tools: Toolchain, plan: nvidia.Plan) -> Path:
    assert plan.compiler is not None
    compiler = plan.compiler
    numbers = plan.architectures
    codes = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in numbers]
    codes.append(f"-gencode=arch=compute_{numbers[-1]},code=compute_{numbers[-1]}")
    project = Project(folder / "cuda", tools)
    nvcc = compiler.path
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


def requirements() -> list[str]:
    """The compilers that pip must install before the build."""
    plan = _plan()
    needed = [nvidia.wheels()] if plan and not plan.compiler else []
    return [*needed, toolchain.ZIG] if toolchain.needs_zig() else needed


def build_into(package: Path) -> None:
    """Builds both modules side by side, and puts them in a package's folder."""
    plan = _plan()
    tools = toolchain.current()
    folder = CSRC.parent / "build/ninja"
    package.mkdir(parents=True, exist_ok=True)
    _note_torch_choice(package / nvidia.TORCH_CHOSEN.name)
    with ThreadPoolExecutor(1 if os.environ.get("MAX_JOBS") else 2) as pool:
        builds = []
        for rejection in plan.rejections if plan else ():
            print(rejection, flush=True)
        if plan is None:
            print("Building without the CUDA kernels.", flush=True)
            (package / f"_cuda{tools.suffix}").unlink(missing_ok=True)
        elif plan.compiler is None:
            raise SystemExit(
                "error: the CUDA kernels need nvcc 12 or newer that works here, on PATH or in "
                f"CUDA_HOME. To get it: {sys.executable} -m pip install '{nvidia.wheels()}'\n"
                f"{nvidia.WITHOUT}"
            )
        else:
            cards = ", ".join(f"sm_{number}" for number in plan.architectures)
            print(f"Building for {cards} and PTX, with {plan.compiler.path}.", flush=True)
            builds.append(pool.submit(build_cuda, folder, tools, plan))
        for build in (pool.submit(build_cpu, folder, tools), *builds):
            _place(build.result(), package)


def _note_torch_choice(note: Path) -> None:
    note.unlink(missing_ok=True)
    if nvidia.setting() == "torch":
        note.write_text(f"{nvidia.SETTING}=torch built this, so a GPU runs PyTorch's ops.\n")


def _place(library: Path, package: Path) -> None:
    target = package / library.name
    if not (target.exists() and filecmp.cmp(library, target, shallow=False)):
        target.unlink(missing_ok=True)  # a running process may have it mapped
        shutil.copy2(library, target)


if __name__ == "__main__":
    build_into(CSRC.parent / "darknetpy")
