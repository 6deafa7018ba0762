"""Compilers, emulators and other platforms' Pythons, installed by their package names."""

import os
import shutil
import sys
import sysconfig

from platforms import WORK, run

PYTHON = sysconfig.get_python_version()
GLIBC = "2.28"  # the oldest that torch's wheels run on
TORCH = "torch==2.13.0"
TEST_TOOLS = ("pytest", "hypothesis", "pillow", "pybind11")


def debian(package, program):
    """The path of that package's program."""
    if not shutil.which(program):
        sudo = ["sudo"] if os.geteuid() else []
        run(*sudo, "apt-get", "update", "--quiet")
        run(*sudo, "apt-get", "install", "--yes", "--no-install-recommends", *package.split())
    return shutil.which(program)


def conda(name, platform, *packages):
    prefix = WORK / name
    if not (prefix / "conda-meta").is_dir():
        if not shutil.which("micromamba"):
            raise SystemExit("error: this needs micromamba on PATH, for conda-forge's packages.")
        options = ["--quiet", "--yes", "--channel", "conda-forge", "--platform", platform]
        run("micromamba", "create", *options, "--prefix", prefix, *packages)
    return prefix


def python_for(platform):
    return conda(f"python-{platform}", platform, f"python={PYTHON}")


def compilers():
    """GCC for both processors, with an old C library to link against."""
    packages = []
    for platform in "linux-64", "linux-aarch64":
        packages += [f"gxx_impl_{platform}=14", f"sysroot_{platform}={GLIBC}"]
    prefix = conda("compilers", "linux-64", *packages)
    # conda's GCC would write this folder into each library's search path.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.write_text(specs.read_text().replace(f"-rpath {prefix}/lib", ""))
    return prefix


def gnu_tool(processor, name):
    return compilers() / f"bin/{processor}-conda-linux-gnu-{name}"


def install_wheel(wheel, site, platform, extras=""):
    """With what it depends on there. pip would choose that for this machine, and uv does not."""
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--target", site]
    install += ["--python-platform", platform, "--only-binary", ":all:"]
    run(*install, "--reinstall-package", "darknetpy", f"{wheel}{extras}", TORCH, *TEST_TOOLS)
