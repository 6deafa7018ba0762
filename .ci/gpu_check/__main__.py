import argparse
import itertools
import os
import signal
import sys
import tempfile
from pathlib import Path

from darknetpy.system import nvidia
from gpu_check import HERE, ROOT
from gpu_check.report import Report
from gpu_check.runner import run_waves
from gpu_check.stages import STAGES, parts


def main():
    parser = argparse.ArgumentParser("gpu_check")
    parser.add_argument("stages", nargs="*", help=f"of {', '.join(STAGES)} (default: all)")
    parser.add_argument("--report", type=Path, default=ROOT / "build/gpu-check", help="a folder")
    parser.add_argument("--seconds", type=float, default=470, help="for each of the three parts")
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, at small sizes")
    options = parser.parse_args()
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"there is no stage {min(unknown)}. The stages are: {' '.join(STAGES)}")
    driver = nvidia.find_driver()
    if not options.rehearse and not driver:
        parser.error("nvidia-smi finds no GPU. To rehearse on the CPU: make gpu-check REHEARSE=1")

    folders = [HERE / "stand_ins", ROOT, HERE.parent, *filter(None, [os.getenv("PYTHONPATH")])]
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, folders))
    os.environ["PYTHONUNBUFFERED"] = os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    os.environ.pop("DARKNETPY_SHARED", None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as work:
        os.environ["XDG_CACHE_HOME"] = f"{work}/cache"
        folder = options.report.resolve()
        chosen = parts(options.stages or STAGES, options.rehearse, Path(work), folder)
        report = Report(folder, itertools.chain(*chosen), None if options.rehearse else driver)
        try:
            for waves in chosen:
                run_waves(waves, options.seconds, Path(work), report.write)
        except KeyboardInterrupt:
            report.write()
    print("", *report.summary(), "", f"The report is {report.path}.", sep="\n")
    return int(any(task.state != "passed" for task in report.tasks))


sys.exit(main())
