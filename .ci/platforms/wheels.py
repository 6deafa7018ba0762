"""A wheel for each platform, through the same setup.py that pip runs."""

import re
import shlex
import shutil
import sys

from csrc import toolchain
from darknetpy.system import nvidia
from platforms import ROOT, WORK, run
from platforms.installing import GLIBC, PYTHON, gnu_tool, python_for

DIST = ROOT / "dist"
SOURCES = ("darknetpy", "csrc", "cfg", "setup.py", "pyproject.toml", "README.md", "LICENSE")
# A cubin also runs on the later cards of its major version, and the last comes with PTX.
CUDA_ARCHITECTURES = "75,80,90,100,120"
ABI = PYTHON.replace(".", "")


def linux_x86_64():
    compiler = gnu_tool("x86_64", "g++")
    settings = {
        nvidia.SETTING: CUDA_ARCHITECTURES,
        "NVCC_PREPEND_FLAGS": f"-ccbin={compiler} -Xcompiler=-static-libstdc++",
    }
    return _manylinux("x86_64", "linux-64", settings)


def linux_arm64():
    return _manylinux("aarch64", "linux-aarch64", {nvidia.SETTING: "none"})


def windows():
    settings = {
        nvidia.SETTING: "torch",
        "CXX": shlex.join(toolchain.zig("x86_64-windows-gnu")),
        "DARKNETPY_PYTHON_HEADERS": python_for("win-64") / "include",
        "SETUPTOOLS_EXT_SUFFIX": f".cp{ABI}-win_amd64.pyd",
    }
    return _published(_build("win-amd64", settings))


def macos():
    """It stays out of dist/, since nothing has run it."""
    settings = {
        nvidia.SETTING: "none",
        "CXX": shlex.join(toolchain.zig("aarch64-macos.14.0")),
        "DARKNETPY_PYTHON_HEADERS": python_for("osx-arm64") / f"include/python{PYTHON}",
        "SETUPTOOLS_EXT_SUFFIX": f".cpython-{ABI}-darwin.so",
    }
    return _build("macosx-14.0-arm64", settings)


def _manylinux(processor, conda_platform, settings):
    settings = settings | {
        "CXX": shlex.quote(str(gnu_tool(processor, "g++"))),
        # This compiler's C++ library is newer than those of the systems that the wheel is for.
        "LDFLAGS": "-static-libstdc++ -Wl,--exclude-libs,ALL",
        "DARKNETPY_PYTHON_HEADERS": python_for(conda_platform) / f"include/python{PYTHON}",
        "SETUPTOOLS_EXT_SUFFIX": f".cpython-{ABI}-{processor}-linux-gnu.so",
    }
    wheel = _build(f"linux-{processor}", settings)
    run(sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", wheel.parent, wheel)
    (repaired,) = wheel.parent.glob("*manylinux*.whl")
    if int(re.search(r"manylinux_2_(\d+)", repaired.name)[1]) > int(GLIBC.removeprefix("2.")):
        raise SystemExit(f"error: {repaired.name} needs a glibc newer than {GLIBC}.")
    return _published(repaired)


def _published(wheel):
    DIST.mkdir(exist_ok=True)
    return shutil.copy(wheel, DIST)


def _build(platform, settings):
    """In a copy of the sources, whose objects are kept for the next build."""
    source = WORK / f"source-{platform}"
    source.mkdir(parents=True, exist_ok=True)
    built = shutil.ignore_patterns("*.so", "__pycache__", nvidia.TORCH_CHOSEN.name)
    for stale in *SOURCES, "dist", *source.glob("build/lib*"):
        shutil.rmtree(source / stale, ignore_errors=True)
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, source / name, ignore=built)
        else:
            shutil.copy2(ROOT / name, source)
    settings = settings | {"_PYTHON_HOST_PLATFORM": platform, "PYTHONPATH": ""}
    command = ["-m", "build", "--quiet", "--wheel", "--no-isolation", "--skip-dependency-check"]
    run(sys.executable, "-P", *command, environment=settings, cwd=source)
    (wheel,) = source.glob("dist/*.whl")
    return wheel
