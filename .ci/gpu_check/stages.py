"""What each stage runs, and its weight in the sharing of the time."""

import shutil
import sys
from pathlib import Path

from darknetpy.system import nvidia
from gpu_check import ROOT
from gpu_check.runner import Task, Wave

# Each part has the whole time limit, so that the timings cannot crowd out what shows correctness.
PARTS = (
    ("build", "doctor", "tests", "demo", "sanitizer"),
    ("paths", "convolutions"),
    ("targets", "bench"),
)
STAGES = sum(PARTS, ())
NETS = {"yolov4-tiny": 70, "yolov4": 180, "yolov3-spp": 120}
PATH_NETS = {"yolov4-tiny": 45, "yolov4": 75}  # launches weigh most on one, and bytes on the other
DEMOS = ("fp16", "map", "anchor_free", "fit")  # which a rehearsal runs too
MORE_DEMOS = ("fp32", "bf16", "no_cuda_graphs", "cudnn_benchmark", "native")


def _python(module, *arguments):
    return [sys.executable, "-m", module, *map(str, arguments)]


def _pytest(path, shard, shards, *arguments):
    flags = ("-q", "-rfEs", "--tb=short", "-p", "no:cacheprovider", "-p", "gpu_check.selection")
    return _python("pytest", *flags, f"--path={path}", f"--shard={shard}/{shards}", *arguments)


def parts(stages, rehearse, work, report):
    """The waves of each part that has any of these stages."""
    chosen = (set(part) & set(stages) for part in PARTS)
    return [waves(part, rehearse, work, report) for part in chosen if part]


def waves(stages, rehearse, work, report):
    device = "cpu" if rehearse else "cuda:0"
    # Several processes are faster, and a fault that ruins one's CUDA context spares the others.
    shards = [(0, 50)] if rehearse else [(number, 4) for number in range(4)]
    checks = [
        Task("doctor", "", _python("darknetpy", "doctor", *["-nogpu"] * rehearse)),
        *(Task("tests", f"{n + 1} of {of}", _pytest(device, n, of)) for n, of in shards),
        *(
            Task("demo", name, _python("gpu_check.demo", device, name, work / name))
            for name in (DEMOS if rehearse else DEMOS + MORE_DEMOS)
        ),
    ]
    sizes = ["batch=2", "subdivisions=1", "width=32", "height=32"] if rehearse else []
    bench = _python(
        *("darknetpy", "bench", "cfg/shapes.cfg" if rehearse else "cfg/yolov4-tiny.cfg"),
        *["-nogpu", "-threads", 1] * rehearse,
        *(f"-set={setting}" for setting in sizes),
        *("-seconds", 0.05 if rehearse else 3, "-json", report / "bench.json"),
    )
    everything = [
        Wave(1, [Task("build", "", _python("csrc.build"))]),
        Wave(70, checks),
        Wave(45, _sanitizer(device, rehearse)),
        *(
            Wave(weight, [Task("targets", net, _python("gpu_check.targets", device, net))])
            for net, weight in NETS.items()
            if not rehearse or net.endswith("tiny")
        ),
        *(
            Wave(weight, [Task("paths", net, _python("gpu_check.paths", device, net))])
            for net, weight in PATH_NETS.items()
            if not rehearse or net.endswith("tiny")
        ),
        Wave(45, [Task("convolutions", "", _python("gpu_check.convolutions", device))]),
        Wave(50, [Task("bench", "", bench)]),
    ]
    chosen = [
        Wave(wave.weight, tasks)
        for wave in everything
        if (tasks := [task for task in wave.tasks if task.stage in stages])
    ]
    if len(chosen) > 1 and "build" in stages:
        # Nothing runs without the build, so it may take as long as all the rest.
        chosen[0].weight = sum(wave.weight for wave in chosen[1:])
    return chosen


def _sanitizer(device, rehearse):
    kernels = _python("darknetpy.doctor.kernels", device, "native")
    if rehearse:
        return [Task("sanitizer", "workload alone", kernels)]
    beside_nvcc = (Path(compiler.path).resolve().parent for compiler in nvidia.find_compilers())
    folders = [None, *beside_nvcc, "/usr/local/cuda/bin"]
    found = (shutil.which("compute-sanitizer", path=folder) for folder in folders)
    program = next(filter(None, found), "compute-sanitizer")
    # Only kernels in our namespace are watched, and torch's start-up makes harmless API errors.
    flags = ["--kernel-name", "kns=2dn", "--report-api-errors", "no", "--error-exitcode", "9"]
    # Otherwise an overrun lands in torch's own pool, where the tool cannot see it.
    apart = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    work = [(tool, "every kernel", kernels) for tool in ("memcheck", "racecheck", "synccheck")]
    op_tests = ROOT / "tests/ops"
    files = [str(path) for name in ("ops", "cuda_*") for path in op_tests.glob(f"test_{name}.py")]
    work += [
        ("memcheck", f"op tests {n + 1} of 4", _pytest(device, n, 4, *files)) for n in range(4)
    ]
    return [
        Task("sanitizer", f"{tool}, {title}", [program, "--tool", tool, *flags, *command], apart)
        for tool, title, command in work
    ]
