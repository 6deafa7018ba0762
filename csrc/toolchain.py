"""The compiler, and the flags that each platform needs of it.

The kernels are written in GCC's and clang's vector syntax, which Visual Studio's compiler lacks.
On Windows they are built with the clang that is in Zig, which pip fetches for the build alone.
"""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pybind11

ZIG = "ziglang==0.15.2"
COMMON = ["-std=c++17", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wno-psabi"]
# No fast-math: activations and NaN checks rely on IEEE infinities and NaNs.
KERNEL = ["-O3", "-fno-math-errno", "-ffp-contract=fast", "-fopenmp-simd"]
AVX2 = ["-mavx2", "-mfma"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
BF16 = ["-mavx512bf16", "-mamx-tile", "-mamx-bf16"]


@dataclass(frozen=True)
class InstructionSet:
    name: str
    lanes: int
    registers: int
    flags: Sequence[str] = ()

    @property
    def defines(self) -> list[str]:
        values = {"TARGET": self.name, "LANES": self.lanes, "REGISTERS": self.registers}
        return [f"-DDN_{name}={value}" for name, value in values.items()]


@dataclass(frozen=True)
class Toolchain:
    platform: str  # as in linux-x86_64, win-amd64 and macosx-14.0-arm64
    cxx: Sequence[str]
    headers: Path  # Python's
    suffix: str  # of an extension's file

    @property
    def is_windows(self) -> bool:
        return self.platform.startswith("win")

    def command(self, *flags: str) -> list[str]:
        return [*self.cxx, *COMMON, *flags]

    def bindings_command(self) -> list[str]:
        includes = ["-isystem", pybind11.get_include(), "-isystem", str(self.headers)]
        return self.command("-O2", *includes, *(["-DMS_WIN64"] if self.is_windows else []))

    def kernel_command(self, instructions: InstructionSet) -> list[str]:
        return self.command(*KERNEL, *instructions.flags, *instructions.defines)

    def link_command(self) -> list[str]:
        return [*self.cxx, "-shared", *_words("LDFLAGS")]

    def python_library(self) -> list[str]:
        """How the linker is to find Python's functions. Linux's leaves them for the loader."""
        if self.is_windows:
            version = sysconfig.get_config_var("py_version_nodot")
            return [str(self.headers.with_name("libs") / f"python{version}.lib")]
        return ["-undefined", "dynamic_lookup"] if self.platform.startswith("macosx") else []

    def instruction_sets(self) -> list[InstructionSet]:
        """Plainest first. Where objects share a standard-library template, the linker keeps the
        first copy, and that must be one that every processor can run."""
        if self.platform.endswith(("x86_64", "amd64")):
            # Zig's clang takes the 512-bit registers for a feature apart from AVX-512.
            wide = ["-mevex512"] if self.accepts(["-Werror", "-mevex512"]) else []
            return [
                InstructionSet("baseline", 4, 16),
                InstructionSet("avx2", 8, 16, AVX2),
                InstructionSet("avx512", 16, 32, [*AVX512, *wide]),
            ]
        # On ARM, GCC moves loads up before it assigns registers, and then runs out of them.
        unscheduled = ["-fno-schedule-insns"]
        flags = unscheduled if self.accepts(["-Werror", *unscheduled]) else []
        return [InstructionSet("baseline", 4, 32, flags)]

    def accepts(self, flags: Sequence[str], source: str = "") -> bool:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "trial.cpp").write_text(source)
            command = [*self.cxx, *flags, "-c", "trial.cpp", "-o", "trial.o"]
            return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0

    def compiles_bf16(self) -> bool:
        """Whether the compiler and its assembler know AMX, as from GCC 11 and binutils 2.36."""
        return self.accepts(BF16, 'void release() { asm("tilerelease"); }')


def _words(variable: str) -> list[str]:
    return shlex.split(os.environ.get(variable, "").replace(os.sep, "/"))


def zig(target: str) -> list[str]:
    """Without a target, it would compile for this very processor."""
    package = importlib.util.find_spec("ziglang")
    if not (package and package.origin):
        raise SystemExit(
            f"error: the build needs a compiler: {sys.executable} -m pip install {ZIG}"
        )
    return [str(Path(package.origin).with_name("zig")), "c++", "-target", target, "-g0"]


def needs_zig() -> bool:
    return sysconfig.get_platform().startswith("win") and not _words("CXX")


def current() -> Toolchain:
    """For this Python, or for the one that the variables of a cross-build describe."""
    cxx = zig("x86_64-windows-gnu") if needs_zig() else _words("CXX") or ["c++"]
    if not (needs_zig() or shutil.which(cxx[0])):
        raise SystemExit(
            f"error: there is no C++ compiler called {cxx[0]}. Install one, as with `apt install "
            "g++ python3-dev` or `xcode-select --install`, or install a wheel of darknetpy."
        )
    return Toolchain(
        sysconfig.get_platform(),
        cxx,
        Path(os.environ.get("DARKNETPY_PYTHON_HEADERS") or sysconfig.get_path("include")),
        os.environ.get("SETUPTOOLS_EXT_SUFFIX") or sysconfig.get_config_var("EXT_SUFFIX"),
    )
