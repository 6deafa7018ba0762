"""Each wheel's tests, on its own platform or under an emulator of it."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from platforms import ROOT, WORK, registers, run, wheels
from platforms.installing import (
    PYTHON,
    TEST_TOOLS,
    TORCH,
    compilers,
    debian,
    gnu_tool,
    install_wheel,
    python_for,
)

KERNEL_TESTS = [
    "tests/test_native.py",
    "tests/ops/test_ops.py",
    "tests/ops/test_augment_op.py",
    "tests/ops/test_quality.py",
    "tests/model/test_parity.py",
    "tests/engine",
]
JOURNEY = ".ci/platforms/journey.py"

MICROSOFTS = "ucrtbase", "vcruntime140", "vcruntime140_1", "msvcp140", "msvcp140_atomic_wait"
ARM_CPU = "cortex-a76"  # a Raspberry Pi 5's. PyPI's torch cannot multiply matrices on a Pi 4's
ARM_CPUINFO = """\
Features : fp asimd evtstrm crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp
CPU implementer : 0x41
CPU architecture : 8
CPU variant : 0x4
CPU part : 0xd0b
CPU revision : 1
"""


def _pytest(python, tests, flags, environment):
    """In a copy that has no darknetpy/, so that the installed one is tested."""
    copy = WORK / f"tests-{Path(python[-1]).name}"
    shutil.rmtree(copy, ignore_errors=True)
    for name in "tests", "csrc", "cfg", "data", ".ci/platforms":
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", copy)
    # The CUDA emulator would need a compiler there. Shared data has this machine's paths.
    options = ["-q", "-k", "not emulated", "--durations=5"]
    environment = environment | {"PYTHONPATH": "", "DARKNETPY_SHARED": ""}
    environment["PYTHONDONTWRITEBYTECODE"] = ""  # or each command would compile torch again
    environment["OMP_WAIT_POLICY"] = "passive"  # some tests ask for more threads than cores
    run(*python, "-m", "pytest", *options, *(flags or tests), environment=environment, cwd=copy)


def linux_x86_64(flags):
    """In a new environment, with nothing else on PATH, and so no compiler."""
    wheel = wheels.linux_x86_64()
    venv = WORK / "venv"
    run(sys.executable, "-m", "venv", venv)
    pip = [venv / "bin/python", "-m", "pip", "install", "--quiet", "--no-compile"]
    bare = {"PATH": venv / "bin", "PYTHONPATH": ""}
    run(*pip, "--only-binary", ":all:", f"{wheel}[onnx]", TORCH, *TEST_TOOLS, environment=bare)
    run(*pip, "--force-reinstall", "--no-deps", wheel, environment=bare)
    _pytest([venv / "bin/python"], [*KERNEL_TESTS, JOURNEY], flags, bare)


def linux_arm64(flags):
    qemu = debian("qemu-user", "qemu-aarch64")
    prefix = python_for("linux-aarch64")
    site = prefix / f"lib/python{PYTHON}/site-packages"
    install_wheel(wheels.linux_arm64(), site, "aarch64-manylinux_2_28")
    (library,) = site.glob("darknetpy/_cpu*.so")
    registers.check(gnu_tool("aarch64", "objdump"), library)

    # Python takes this script for sys.executable, so that its children are emulated too.
    python = prefix / "bin/emulated-python"
    system = compilers() / "aarch64-conda-linux-gnu/sysroot"
    _describe_arm_processor(system)
    command = [qemu, "-cpu", ARM_CPU, "-L", system, "-0", python, prefix / "bin/python"]
    python.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    python.chmod(0o755)
    _pytest([python], [*KERNEL_TESTS, f"{JOURNEY}::test_a_short_training_learns"], flags, {})


def _describe_arm_processor(system):
    """torch reads these files as it loads, and crashes on those of an x86 machine."""
    cores = range(os.cpu_count())
    midr = "sys/devices/system/cpu/cpu{}/regs/identification/midr_el1"
    files = {midr.format(core): "0x00000000414fd0b1\n" for core in cores}
    files["proc/cpuinfo"] = "".join(f"processor : {core}\n{ARM_CPUINFO}\n" for core in cores)
    for name, text in files.items():
        (system / name).parent.mkdir(parents=True, exist_ok=True)
        (system / name).write_text(text)


def windows(flags):
    wine = debian("wine wine64", "wine")
    prefix = python_for("win-64")
    site = prefix / "Lib/site-packages"
    install_wheel(wheels.windows(), site, "x86_64-pc-windows-msvc", "[onnx]")
    environment = {
        "WINEPREFIX": WORK / "wine",
        "WINEDEBUG": "-all",
        # Microsoft's runtime, since Wine's lacks functions that numpy calls. And no debugger.
        "WINEDLLOVERRIDES": f"{','.join(MICROSOFTS)}=n,b;winedbg.exe=d",
        # torch's OpenMP runtime would ask about NUMA nodes, which Wine does not implement.
        "KMP_AFFINITY": "disabled",
        "LC_ALL": "C.UTF-8",
    }
    run(wine, "winecfg", "-v", "win10", environment=environment)
    _pytest([wine, prefix / "python.exe"], [*KERNEL_TESTS, JOURNEY], flags, environment)
