"""darknetpy doctor"""

from argparse import Namespace
from collections.abc import Iterator

from darknetpy import progress
from darknetpy.doctor.facts import CUDA, Facts, examine, summary
from darknetpy.doctor.faults import Fault, gpu_faults, installation_faults, kernel_fault
from darknetpy.system import child

TIMEOUT = 600  # seconds; a card newer than the build first has to compile the kernels


def run(values: Namespace) -> int:
    facts = examine(with_gpus=not values.nogpu)
    progress.say("\n".join(f"{name:<14}{value}" for name, value in summary(facts)))
    faults, devices = list(installation_faults(facts)), {}
    if all(fault.is_warning for fault in faults):
        devices["cpu"] = "CPU"
    faults += gpu_faults(facts)
    if facts.has_card and CUDA in facts.loaded and all(fault.is_warning for fault in faults):
        indices = (gpu["index"] for gpu in facts.loaded["torch"]["gpus"])
        devices |= {f"cuda:{index}": f"GPU {index}" for index in indices}
    progress.say("\nEach kernel against its reference:" + " not run" * (not devices))
    faults += _check_kernels(facts, devices)

    for fault in faults:
        commands = "".join(f"\n    {command}" for command in fault.commands)
        progress.say(f"\n{'warning' if fault.is_warning else 'fault'}: {fault.problem}{commands}")
    count = sum(not fault.is_warning for fault in faults)
    progress.say(f"\n{count or 'No'} fault{'s' * (count != 1)} found.")
    return int(count > 0)


def _check_kernels(facts: Facts, devices: dict[str, str]) -> Iterator[Fault]:
    for device, name in devices.items():
        output, why = child.run(child.module("darknetpy.doctor.kernels", device), TIMEOUT)
        for line in output.splitlines():
            progress.say(f"  {name}, {line}")
        if why:
            yield kernel_fault(facts, name, why)
