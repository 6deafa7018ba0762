"""The doctor's whole round: the facts, then the kernels on each device that can run them."""

from collections.abc import Callable

from darknetpy.doctor.facts import CUDA, Facts
from darknetpy.doctor.faults import Fault, gpu_faults, installation_faults, kernel_fault
from darknetpy.system import child

TIMEOUT = 600  # seconds; a card newer than the build first has to compile the kernels


def find_faults(facts: Facts, on_check: Callable[[str], None]) -> list[Fault]:
    """`on_check` gets a line for each check of the kernels, since they may take minutes."""
    faults, devices = list(installation_faults(facts)), {}
    if all(fault.is_warning for fault in faults):
        devices["cpu"] = "CPU"
    faults += gpu_faults(facts)
    if facts.has_card and CUDA in facts.loaded and all(fault.is_warning for fault in faults):
        indices = (gpu["index"] for gpu in facts.loaded["torch"]["gpus"])
        devices |= {f"cuda:{index}": f"GPU {index}" for index in indices}
    on_check("Each kernel against its reference:" + " not run" * (not devices))
    for device, name in devices.items():
        output, why = child.run(child.module("darknetpy.doctor.kernels", device), TIMEOUT)
        for line in output.splitlines():
            on_check(f"  {name}, {line}")
        if why:
            faults.append(kernel_fault(facts, name, why))
    return faults
