"""`darknetpy doctor` on this machine, on broken installations and on simulated machines."""

import json
import os
import platform
import re
import subprocess
import sys

import pytest
import torch
from machines import GT_710, GTX_1080, H100, RTX_3060, RTX_5090, T4, simulate
from support import ROOT, make_backend, run_cli

from darknetpy import native, selfcheck
from darknetpy.doctor import commands, facts, kernels, probes
from darknetpy.doctor.faults import installation_faults
from darknetpy.graph.graph import load_graph
from darknetpy.system import child, machine, nvidia

BUILDS = {
    "cpu": (None, []),
    "cu126": ("12.6", ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"]),
    "cu128": ("12.8", ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]),
    "cu130": ("13.0", ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]),
}
WORKING = [{"index": 0, "free": 15e9, "total": 16e9}]


@pytest.fixture
def doctor(tmp_path, monkeypatch, capsys):
    """Runs it where the child processes answer as they would on the machine described."""

    def run(driver, cards, nvcc=None, torch="cu130", ours=None, gpus=WORKING, mismatch=None):
        simulate(tmp_path, monkeypatch, driver, cards, nvcc)
        cuda, architectures = BUILDS[torch]
        answers = {
            facts.CPU: {"targets": ["avx2", "sse2"]},
            facts.CUDA: ours and {"toolkit": ours[0], "architectures": ours[1]},
            "torch": {
                **{"version": f"2.11.0+{torch}", "cuda": cuda, "architectures": architectures},
                **{"gpus": gpus if cuda and driver else [], "complaint": None},
            },
        }

        def answer(command, timeout):
            name = command[-1]
            if command[-2].endswith("kernels"):
                return child.Outcome("fp32: all match", mismatch if name != "cpu" else None)
            if (found := answers.get(name, {})) is None:
                return child.Outcome("", f"ModuleNotFoundError: No module named '{name}'")
            return child.Outcome(json.dumps(found), None)

        monkeypatch.setattr(child, "run", answer)
        return run_cli(capsys, "doctor")

    return run


def faults(result):
    return re.findall(r"^fault: (.*(?:\n    .*)+)", result.out, re.MULTILINE)


def test_windows_gets_its_own_cures(doctor, monkeypatch, tmp_path):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    (fault,) = faults(doctor(None, [T4]))
    assert "nvidia.com/drivers" in fault and "sudo" not in fault
    (fault,) = faults(doctor("580.65", [T4]))
    assert 'set "DARKNETPY_CUDA_ARCHS=torch" && ' in fault
    monkeypatch.setattr(nvidia, "TORCH_CHOSEN", tmp_path)
    result = doctor("580.65", [T4])
    assert result.status == 0 and "GPU 0, " not in result.out
    assert re.search(r"warning: .*-kernels torch.*\n    wsl --install", result.out)


@pytest.mark.parametrize(
    ("system", "broken", "cure", "absent"),
    [
        ("Windows", {"torch": "OSError: [WinError 126] not found"}, "VCRedist", "pip"),
        ("Windows", {facts.CPU: "ImportError"}, "--force-reinstall", "apt"),
        ("Darwin", {facts.CPU: "ImportError"}, "xcode-select --install", "apt"),
        ("Darwin", {"torch": "ImportError"}, "torch>=", "--index-url"),
    ],
)
def test_a_broken_installation_is_cured_in_its_systems_words(
    monkeypatch, system, broken, cure, absent
):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setenv("PATH", "")
    found = facts.Facts(
        {"torch": {"version": "2.11", "cuda": None}}, broken, False, None, [], 10**10, 10**10
    )
    (fault,) = installation_faults(found)
    assert cure in " ".join(fault.commands) and absent not in " ".join(fault.commands)


@pytest.mark.parametrize(("features", "count"), [(["asimd"], 1), (["asimd", "atomics"], 0)])
def test_a_raspberry_pi_4_needs_torchs_cpu_build(doctor, monkeypatch, features, count):
    monkeypatch.setattr(machine, "processor_features", lambda: features)
    found = faults(doctor(None, []))
    assert len(found) == count and all("whl/cpu" in fault for fault in found)


def test_a_sound_machine(doctor):
    result = doctor("550.54.15", [T4], "12.5", "cu126", ("12.5", "75"))
    assert result.status == 0 and result.out.endswith("No faults found.\n")
    for line in (
        "driver +550.54.15",
        r"GPU +Tesla T4 \(sm_75\), trains in fp16",
        "GPU memory +15.0 of 16.0 GB",
        r"torch +2.11.0\+cu126, for CUDA 12.6",
        "CUDA kernels +CUDA 12.5, for sm_75 and PTX",
        "CPU features +sse2 avx2",
        "memory +9.2 GB free",
        r"disk +[\d.]+ GB free",
        "  GPU 0, fp32: all match",
    ):
        assert re.search(f"^{line}", result.out, re.MULTILINE)


REBUILD = r"-m pip install --force-reinstall --no-deps --no-cache-dir --editable \S"
GET_12 = rf"conda create .*cuda-version=12.*\n +CUDA_HOME=~/cuda12 .*{REBUILD}"
MACHINES = {
    "a CPU-only torch": (
        ("580.65", [RTX_3060], None, "cpu", ("13.0", "86")),
        ["CPU only.*\n.*pip install .*whl/cu130"],
    ),
    "a CPU-only torch and an old card": (
        ("580.65", [GTX_1080], "12.5", "cpu", ("12.5", "61")),
        ["CPU only.*\n.*whl/cu126"],
    ),
    "a card too old for torch": (
        ("580.65", [GTX_1080], "12.5", "cu128", ("12.5", "61")),
        [r"GTX 1080 \(sm_61\) is too old for torch.*\n.*whl/cu126"],
    ),
    "a card too new for torch": (
        ("570.86", [RTX_5090], "12.5", "cu126", ("12.5", "90")),
        ["too new for torch.*\n.*whl/cu128"],
    ),
    "a card too old for torch and nvcc": (
        ("580.65", [GTX_1080], "13.0", "cu130", ("13.0", "75 80 90")),
        [
            "dropped cards below sm_75.*\n.*whl/cu126",
            f"built with nvcc 13.0.*CUDA 12.*\n +{GET_12}",
        ],
    ),
    "a driver too old for CUDA 13": (
        ("550.54", [T4], None, "cu130", None, []),
        ["needs driver 580.*\n.*whl/cu126", f"were not built.*CUDA 12.*\n +{GET_12}"],
    ),
    "no CUDA kernels": (("580.65", [H100]), [f"were not built.\n.*{REBUILD}"]),
    "a build for another card": (
        ("580.65", [T4], "13.0", "cu130", ("13.0", "86")),
        [f"built for sm_86 and newer.*\n.*{REBUILD}"],
    ),
    "no driver": ((None, [T4]), ["no working driver.*--gpus all.*\n.*ubuntu-drivers install"]),
    "an ancient driver": (("470.82", [T4]), ["470.82 is too old.*\n.*ubuntu-drivers install"]),
    "an ancient card": (("535.10", [GT_710]), ["GT 710 .* too old.*\n.*-nogpu"]),
    "a full card": (
        ("580.65", [T4], None, "cu130", ("13.0", "75"), [{"error": "CUDA error: out of memory"}]),
        ["Another process.*\n +nvidia-smi"],
    ),
    "a stuck driver": (
        ("580.65", [T4], None, "cu130", ("13.0", "75"), []),
        ["cannot use the GPU.*\n.*modprobe"],
    ),
    "a wrong kernel": (
        ("580.65", [T4], None, "cu130", ("13.0", "75"), WORKING, "it hung for 600 seconds."),
        [f"fail on the GPU 0: it hung.*-kernels torch.*\n.*{REBUILD}"],
    ),
}


@pytest.mark.parametrize("name", MACHINES)
def test_each_fault_comes_with_its_command(doctor, name):
    description, expected = MACHINES[name]
    result = doctor(*description)
    assert result.status == 1 and "CPU, fp32: all match" in result.out
    for fault, pattern in zip(faults(result), expected, strict=True):
        assert re.search(pattern, fault)


def test_warnings_do_not_fail(doctor, monkeypatch):
    monkeypatch.setattr(facts.usage, "free_memory", lambda: 1e9)
    result = doctor("580.65", [RTX_3060], None, "cu130", ("13.0", "75"))
    assert result.status == 0 and "GPU 0, fp32" in result.out
    assert re.search(r"warning: Only 1.0 GB(.|\n)*warning: .*slow on the NVIDIA RTX", result.out)


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ({"url": "file:///home/a%20b/darknetpy", "dir_info": {}}, "'/home/a b/darknetpy'"),
        ({"url": "ssh://x/y", "vcs_info": {"vcs": "git", "commit_id": "1f"}}, "git+ssh://x/y@1f"),
        ({"url": "file:///darknetpy-1-cp311.whl"}, "PATH_OF_THE_SOURCE"),
    ],
)
def test_a_rebuild_names_where_this_copy_came_from(doctor, tmp_path, monkeypatch, origin, source):
    (info := tmp_path / "darknetpy-1.dist-info").mkdir()
    (info / "direct_url.json").write_text(json.dumps(origin))
    package = commands.metadata.PathDistribution(info)
    monkeypatch.setattr(commands.metadata, "distributions", lambda name: [package])
    monkeypatch.setattr(commands, "CLONE", tmp_path)
    assert faults(doctor("580.65", [H100]))[0].endswith(f"--no-cache-dir {source}")


def test_the_probe_tries_each_card_that_could_train(monkeypatch):
    def ones(size, device):
        if device == "cuda:2":
            raise RuntimeError("CUDA error: out of memory\nadvice")
        return torch.zeros(size)

    monkeypatch.setattr(torch, "ones", ones)
    for name, stand_in in {
        "is_available": lambda: True,
        "device_count": lambda: 3,
        "get_device_capability": [(5, 2), (8, 6), (8, 6)].__getitem__,
        "mem_get_info": lambda index: (1, 2),
        "get_arch_list": list,
    }.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    assert probes._torch()["gpus"] == [
        {"index": 1, "free": 1, "total": 2},
        {"error": "CUDA error: out of memory"},
    ]


def test_a_broken_installation_is_still_diagnosed(tmp_path):
    breakages = {
        "torch.py": "import os; os.kill(os.getpid(), 4)",
        "cv2.py": "raise ImportError('libGL.so.1: cannot open shared object file')",
        "numpy.py": "raise ImportError('built for another Python')",
        "matplotlib.py": "raise ModuleNotFoundError('No module named matplotlib')",
        "sitecustomize.py": "import sys; sys.modules['darknetpy._cpu'] = None",
    }
    for name, text in breakages.items():
        (tmp_path / name).write_text(text)
    result = subprocess.run(
        [sys.executable, "-m", "darknetpy", "doctor", "-nogpu"],
        env=os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (1, "")
    for pattern in (
        r"fault: torch does not load: .*Illegal instruction.*\n.*pip install .*whl/cpu",
        r"fault: opencv.*libGL.*\n.*uninstall -y opencv-python .*\n.*opencv-python-headless",
        rf"fault: Our CPU kernels do not load.*(\n    .*)*{REBUILD}",
        r"warning: matplotlib does not load",
        r"5 faults found",  # simplejpeg needs numpy
    ):
        assert re.search(pattern, result.stdout)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_the_cuda_kernels_pass_it_in_the_emulator(dtype):
    assert kernels.any_mismatch(make_backend("emulated", dtype)) is None


@pytest.mark.parametrize("case", ["activations", "attention", "conv_shared", "shortcut_weighted"])
def test_rounding_raises_no_false_alarm(case):
    graph = load_graph(str(ROOT / "tests/parity/layers" / case / "net.cfg"))
    backend = make_backend(native.cpu_extension().targets[0], torch.bfloat16)
    assert selfcheck.first_mismatch(graph, backend) is None


# The inference engine's, which are not called through Kernels. tests/engine checks them.
ENGINE = ("new_program", "pack_conv", "suppress")


def test_it_notices_any_kernel_that_does_nothing(monkeypatch):
    """A new kernel fails here until doctor/layers.cfg or selfcheck/others.py reach it."""
    backend = make_backend(native.cpu_extension().targets[0])
    call, empty, missed = backend.kernels.call, backend.kernels.empty, []
    monkeypatch.setattr(backend.kernels, "empty", lambda *arguments: empty(*arguments).zero_())
    names = [name for name in vars(backend.kernels.target) if not name.startswith("_")]
    names = [x for x in names if x not in ENGINE]
    assert "conv_forward" in names
    for idle in [None, *names]:
        monkeypatch.setattr(
            backend.kernels,
            "call",
            lambda name, *rest, idle=idle: name == idle or call(name, *rest),
        )
        if not kernels.any_mismatch(backend):
            missed.append(idle)
    assert missed == [None]
