"""Simulated machines: an nvidia-smi and an nvcc that answer as the real ones do."""

import os
from types import SimpleNamespace

import psutil

from darknetpy.system import machine, nvidia

H100, RTX_3060, RTX_5090 = "NVIDIA H100, 9.0", "NVIDIA RTX 3060, 8.6", "NVIDIA RTX 5090, 12.0"
T4, GTX_1080, GT_710 = "Tesla T4, 7.5", "NVIDIA GeForce GTX 1080, 6.1", "NVIDIA GT 710, 3.5"
KNOWN = {
    "11.5": (35, 50, 60, 61, 70, 75, 80, 86),
    "12.5": (50, 60, 61, 70, 75, 80, 86, 89, 90),
    "13.0": (75, 80, 86, 89, 90, 100, 120),
}


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def _lines(lines):
    return "printf '%s\\n' " + " ".join(f"'{line}'" for line in lines)


def put_driver(folder, version, cards):
    refusal = "echo 'Field \"compute_cap\" is not a valid field to query.'; exit 2"
    script(
        folder / "nvidia-smi",
        f"""case "$1" in
            -L) echo 'GPU 0: a card';;
            --query-gpu=driver_version) {_lines([version] * len(cards))};;
            --query-gpu=name,compute_cap) {refusal if version < "510" else _lines(cards)};;
            *) exit 2;;
        esac""",
    )


def put_nvcc(folder, version, compiling=":"):
    """`compiling` is the shell command that stands for any compilation."""
    script(
        folder / "nvcc",
        f"""case "$1" in
            --version) echo 'Cuda compilation tools, release {version}, V{version}.88';;
            --list-gpu-arch) {_lines(f"compute_{number}" for number in KNOWN[version])};;
            *) {compiling};;
        esac""",
    )


def simulate(root, monkeypatch, driver=None, cards=(), nvcc=None):
    """Cards without a driver show on the PCI bus alone."""
    files = {"proc/cpuinfo": "flags : sse2 avx2\n"}
    if cards:
        files |= {"sys/bus/pci/devices/0/vendor": "0x10de", "sys/bus/pci/devices/0/class": "0x0300"}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    script(root / "bin/c++", "")
    if driver:
        put_driver(root / "bin", driver, cards)
    if nvcc:
        put_nvcc(root / "bin", nvcc)
    monkeypatch.setattr(machine, "ROOT", root)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=9.2e9))
    monkeypatch.setenv("PATH", str(root / "bin"))
    for name in ("CUDA_HOME", "CUDA_VISIBLE_DEVICES", "CXX", nvidia.SETTING):
        monkeypatch.delenv(name, raising=False)
    # This Python may have NVIDIA's wheels.
    real = nvidia.find_compilers
    monkeypatch.setattr(
        nvidia,
        "find_compilers",
        lambda: (found for found in real() if found.path.startswith(f"{root}{os.sep}")),
    )
