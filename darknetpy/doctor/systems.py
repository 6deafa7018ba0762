"""How each operating system spells the cures. Windows' are for its Command Prompt."""

import platform
from dataclasses import dataclass

from darknetpy.system import nvidia


@dataclass(frozen=True)
class System:
    get_compiler: str | None  # None where pip fetches one
    get_driver: str = nvidia.GET_DRIVER
    reload_driver: str = "sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm"
    unset: str = "unset {name}"
    run_with: str = "{name}={value} {command}"
    has_torch_builds: bool = True  # for the CPU and for each CUDA, beside PyPI's
    builds_cuda: bool = True


LINUX = System("sudo apt install g++ python3-dev")
MACOS = System("xcode-select --install", has_torch_builds=False, builds_cuda=False)
WINDOWS = System(
    get_compiler=None,
    get_driver="start https://www.nvidia.com/drivers",
    reload_driver="shutdown /r",
    unset='set "{name}="',
    run_with='set "{name}={value}" && {command}',
    builds_cuda=False,
)
GET_VISUAL_CPP_RUNTIME = "winget install Microsoft.VCRedist.2015+.x64"


def this_system() -> System:
    return {"Windows": WINDOWS, "Darwin": MACOS}.get(platform.system(), LINUX)
