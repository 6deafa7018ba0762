"""What this machine and this installation have."""

import json
import os
import platform
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from darknetpy import __version__
from darknetpy.system import child, machine, nvidia, usage

CPU, CUDA = "darknetpy._cpu", "darknetpy._cuda"
# By the name that is imported, with the name that is installed.
NEEDED = {
    "numpy": "numpy",
    "cv2": "opencv-python-headless",
    "simplejpeg": "simplejpeg",
    "imagesize": "imagesize",
    "bs4": "beautifulsoup4",
    "filelock": "filelock",
    "platformdirs": "platformdirs",
}
WANTED = {
    "tqdm": "tqdm",
    "matplotlib": "matplotlib",
    "yaml": "pyyaml",
    "lxml": "lxml",
    "jinja2": "jinja2",
}
TIMEOUT = 180  # seconds; torch loads slowly from a network disk
FEATURES = ("sse2", "avx2", "fma", "avx512f", "avx512_bf16", "amx_bf16", "asimd", "bf16")


@dataclass(frozen=True)
class Facts:
    loaded: dict[str, dict[str, Any]]  # what probes.py found, by module
    broken: dict[str, str]  # why each of the others failed
    has_card: bool
    driver: nvidia.Driver | None
    compilers: list[nvidia.Compiler]
    free_memory: int
    free_disk: int

    @property
    def cards(self) -> list[nvidia.Card]:
        return self.driver.usable_cards() if self.driver else []

    @property
    def built_for(self) -> list[int]:
        return [int(number) for number in self.loaded[CUDA]["architectures"].split()]


def probe(name: str) -> child.Outcome:
    return child.run(child.module("darknetpy.doctor.probes", name), TIMEOUT)


def examine(with_gpus: bool) -> Facts:
    names = ["torch", CPU, CUDA, *NEEDED, *WANTED]
    with ThreadPoolExecutor(machine.cores()) as pool:
        found = dict(zip(names, pool.map(probe, names), strict=True))
    return Facts(
        loaded={
            name: json.loads(output.splitlines()[-1])
            for name, (output, fault) in found.items()
            if not fault
        },
        broken={name: fault for name, (_, fault) in found.items() if fault},
        has_card=with_gpus and machine.has_nvidia_card(),
        driver=nvidia.find_driver() if with_gpus else None,
        compilers=list(nvidia.find_compilers()),
        free_memory=usage.free_memory(),
        free_disk=shutil.disk_usage(".").free,
    )


def summary(facts: Facts) -> list[tuple[str, str]]:
    features = [name for name in FEATURES if name in machine.processor_features()]
    libraries = (
        f"{name} {facts.loaded[module].get('version', '')}".strip()
        for module, name in (NEEDED | WANTED).items()
        if module in facts.loaded
    )
    compilers = (f"{compiler.version} at {compiler.path}" for compiler in facts.compilers)
    return [
        ("darknetpy", f"{__version__}, in {Path(__file__).parents[1]}"),
        ("Python", f"{platform.python_version()}, {sys.executable}"),
        ("system", f"{platform.system()} {platform.release()}, {platform.machine()}"),
        ("CPU", f"{machine.processor_name()}, {machine.cores()} usable cores"),
        *([("CPU features", " ".join(features))] if features else []),
        ("memory", f"{facts.free_memory / 1e9:.1f} GB free"),
        ("disk", f"{facts.free_disk / 1e9:.1f} GB free in {os.getcwd()}"),
        ("driver", facts.driver.version if facts.driver else "none"),
        *_gpus(facts),
        ("nvcc", ", ".join(compilers) or "none"),
        ("torch", _torch(facts)),
        ("libraries", ", ".join(libraries) or "none"),
        *_build(facts),
    ]


def _gpus(facts: Facts) -> list[tuple[str, str]]:
    cards = facts.driver.cards if facts.driver else ()
    rows = [("GPU", f"{card}, trains in {card.precision}") for card in cards]
    for gpu in facts.loaded.get("torch", {}).get("gpus", ()):
        if "free" in gpu:
            free = f"{gpu['free'] / 1e9:.1f} of {gpu['total'] / 1e9:.1f} GB free"
            rows.append(("GPU memory", f"{free} on GPU {gpu['index']}"))
    return rows or [("GPU", "an NVIDIA card that does not answer" if facts.has_card else "none")]


def _torch(facts: Facts) -> str:
    if not (torch := facts.loaded.get("torch")):
        return "does not load"
    if not torch["cuda"]:
        return f"{torch['version']}, for the CPU only"
    return (
        f"{torch['version']}, for CUDA {torch['cuda']} {' '.join(torch['architectures'])}".strip()
    )


def _build(facts: Facts) -> list[tuple[str, str]]:
    cpu, cuda = "do not load", "none"
    if CPU in facts.loaded:
        cpu = ", ".join(facts.loaded[CPU]["targets"])
    if CUDA in facts.loaded:
        cards = " ".join(f"sm_{number}" for number in facts.built_for)
        cuda = f"CUDA {facts.loaded[CUDA]['toolkit']}, for {cards} and PTX"
    return [("CPU kernels", cpu), ("CUDA kernels", cuda)]
