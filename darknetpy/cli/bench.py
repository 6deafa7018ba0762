"""darknetpy bench"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.api.benchmarking import bench_frame, bench_training
from darknetpy.cli.calling import call
from darknetpy.cli.compute import hardware
from darknetpy.errors import UsageError


def run(values: Namespace) -> int:
    if values.frame:
        if values.data or values.darknet or values.json or values.compare:
            raise UsageError(
                "DATA, -darknet, -json and -compare are for training, and not for -frame."
            )
        progress.say("\n".join(call(bench_frame, values, hardware(values)).table()))
        return 0
    if values.weights or values.image:
        raise UsageError("-weights and -image go with -frame.")
    results, earlier = call(bench_training, values, hardware(values))
    progress.say("\n".join(results.table()))
    if earlier is None:
        return 0
    verdicts, has_fallen = earlier.compare(results.ratios)
    progress.say("\n".join(["", *verdicts]))
    return int(has_fallen)
