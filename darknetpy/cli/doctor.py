"""darknetpy doctor"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.doctor.examination import find_faults
from darknetpy.doctor.facts import examine, summary


def run(values: Namespace) -> int:
    facts = examine(with_gpus=not values.nogpu)
    progress.say("\n".join(f"{name:<14}{value}" for name, value in summary(facts)))
    progress.say("")
    faults = find_faults(facts, progress.say)
    for fault in faults:
        commands = "".join(f"\n    {command}" for command in fault.commands)
        progress.say(f"\n{'warning' if fault.is_warning else 'fault'}: {fault.problem}{commands}")
    count = sum(not fault.is_warning for fault in faults)
    progress.say(f"\n{count or 'No'} fault{'s' * (count != 1)} found.")
    return int(count > 0)
