"""From the facts to the faults, each with the commands that mend it, in the order to run them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from darknetpy.doctor.commands import OLDEST_TORCH, install_torch, pip, rebuild
from darknetpy.doctor.facts import CPU, CUDA, NEEDED, WANTED, Facts
from darknetpy.doctor.systems import GET_VISUAL_CPP_RUNTIME, this_system
from darknetpy.system import machine, nvidia

LITTLE_MEMORY, LITTLE_DISK = 2e9, 1e9
TRAIN = "darknetpy detector train obj.data yolo.cfg"


@dataclass(frozen=True)
class Fault:
    problem: str
    commands: Sequence[str]
    is_warning: bool = False  # a run would still work


def installation_faults(facts: Facts) -> Iterator[Fault]:
    """What stops a run on any device."""
    for module, package in (NEEDED | WANTED).items():
        if why := facts.broken.get(module):
            commands = [pip("install", "--force-reinstall", package)]
            if module == "cv2":  # the two packages share a folder, and the full one needs libGL
                commands.insert(0, pip("uninstall", "-y", "opencv-python", "opencv-contrib-python"))
            yield Fault(f"{package} does not load: {why}", commands, module in WANTED)
    if why := facts.broken.get("torch"):
        lacks_runtime = "WinError 126" in why or "DLL load failed" in why
        cure = GET_VISUAL_CPP_RUNTIME if lacks_runtime else install_torch(facts)
        yield Fault(f"torch does not load: {why}", [cure])
    elif _numbers(version := facts.loaded["torch"]["version"])[:2] < OLDEST_TORCH:
        problem = "torch {} is older than {}.{}, the oldest that darknetpy is tested with."
        yield Fault(problem.format(version, *OLDEST_TORCH), [install_torch(facts)], True)
    elif facts.loaded["torch"]["cuda"] and _is_early_arm() and not facts.has_card:
        problem = "torch's CUDA build has matrix products that this ARM processor cannot run."
        yield Fault(problem, [install_torch(facts)])
    if why := facts.broken.get(CPU):
        yield Fault(f"Our CPU kernels do not load: {why}", rebuild(facts))
    if facts.free_memory < LITTLE_MEMORY:
        problem = f"Only {facts.free_memory / 1e9:.1f} GB of memory is free."
        yield Fault(problem, [f"{TRAIN} -cache off -set subdivisions=64"], True)
    if facts.free_disk < LITTLE_DISK:
        problem = f"Only {facts.free_disk / 1e9:.1f} GB of disk is free here, for backups."
        yield Fault(problem, [f"{TRAIN} -keep 2 -backup /a/larger/disk"], True)


def _is_early_arm() -> bool:
    """ARMv8.0, as in a Raspberry Pi 3 or 4."""
    features = machine.processor_features()
    return "asimd" in features and "atomics" not in features


def gpu_faults(facts: Facts) -> Iterator[Fault]:
    if not facts.has_card:
        return
    driver = facts.driver
    if driver is None:
        yield Fault(
            "There is an NVIDIA card, but nvidia-smi finds no working driver. Install one, as "
            "below. In a container, start it with `docker run --gpus all` instead.",
            [this_system().get_driver],
        )
    elif driver.cards and not facts.cards:
        problem = f"The {driver.cards[0]} is too old: darknetpy needs sm_{nvidia.OLDEST_CARD}."
        yield Fault(problem, [f"{TRAIN} -nogpu"])
    elif driver.series < nvidia.OLDEST_DRIVER:
        problem = f"Driver {driver.version} is too old: CUDA 12 needs {nvidia.OLDEST_DRIVER}."
        yield Fault(f"{problem} Update it.", [this_system().get_driver])
    else:
        if "torch" in facts.loaded and (fault := _torch_fault(facts, driver)):
            yield fault
        if fault := _build_fault(facts, driver):
            yield fault


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def _torch_fault(facts: Facts, driver: nvidia.Driver) -> Fault | None:
    torch, install = facts.loaded["torch"], [install_torch(facts)]
    name = f"torch {torch['version']}"
    if torch["cuda"] is None:
        return Fault(f"There is an NVIDIA card, but {name} is built for the CPU only.", install)
    reason = nvidia.why_cuda_12(driver, [card.architecture for card in facts.cards])
    if reason and _numbers(torch["cuda"])[0] >= 13:
        return Fault(f"{name} is built for CUDA {torch['cuda']}, but {reason}.", install)
    for card in facts.cards if torch["architectures"] else ():
        if not any(_runs_on(card, code) for code in torch["architectures"]):
            age = "old" if card.architecture < _numbers(torch["architectures"][0])[0] else "new"
            return Fault(f"The {card} is too {age} for {name}.", install)
    if not torch["gpus"] and (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        problem = f"CUDA_VISIBLE_DEVICES={visible} hides every GPU."
        return Fault(problem, [this_system().unset.format(name="CUDA_VISIBLE_DEVICES")])
    errors = [gpu["error"] for gpu in torch["gpus"] if "error" in gpu]
    if any("out of memory" in error or "busy" in error for error in errors):
        problem = f"Another process holds the GPU ({errors[0]}). Find it, and stop it."
        return Fault(problem, ["nvidia-smi --query-compute-apps=pid,name,used_memory --format=csv"])
    if errors or not torch["gpus"]:
        why = errors[0] if errors else torch["complaint"] or "it finds none"
        problem = f"{name} cannot use the GPU: {why}. After sleep or an update, reload the driver."
        return Fault(problem, [this_system().reload_driver])
    return None


def _runs_on(card: nvidia.Card, code: str) -> bool:
    """A cubin (sm_) serves the later cards of its major version, and PTX (compute_) all later."""
    number = _numbers(code)[0]
    same_major = number // 10 == card.architecture // 10
    return number <= card.architecture and (same_major or code.startswith("compute"))


def _build_fault(facts: Facts, driver: nvidia.Driver) -> Fault | None:
    if nvidia.TORCH_CHOSEN.exists():
        problem = f"With {nvidia.SETTING}=torch, the GPU runs -kernels torch, which is slower."
        if this_system().builds_cuda:
            return Fault(problem, rebuild(facts), is_warning=True)
        return Fault(f"{problem} Ours need Linux, as in WSL2.", ["wsl --install"], is_warning=True)
    reason = nvidia.why_cuda_12(driver, [card.architecture for card in facts.cards])
    advice = f" They need a CUDA 12 toolkit here: {reason}." if reason else ""
    if why := facts.broken.get(CUDA):
        state = "were not built." if "No module named" in why else f"do not load: {why}"
        return Fault(f"Our CUDA kernels {state}{advice}", rebuild(facts))
    toolkit, built = facts.loaded[CUDA]["toolkit"], facts.built_for
    if reason and _numbers(toolkit)[0] >= 13:
        return Fault(f"Our CUDA kernels were built with nvcc {toolkit}.{advice}", rebuild(facts))
    for card in facts.cards:
        if card.architecture < built[0]:
            problem = f"Our CUDA kernels were built for sm_{built[0]} and newer, not the {card}."
            return Fault(problem + advice, rebuild(facts))
        if card.architecture >= 80 > built[-1]:
            problem = f"Our kernels were built for sm_{built[-1]}, so they are slow on the {card}."
            return Fault(problem, rebuild(facts), True)
    return None


def kernel_fault(facts: Facts, device: str, why: str) -> Fault:
    return Fault(
        f"Our kernels fail on the {device}: {why} Rebuild them. If that does not help, the fault "
        "is ours: please report this output, and add -kernels torch to your commands meanwhile.",
        rebuild(facts),
    )
