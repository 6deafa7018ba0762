"""Choosing a device on simulated machines, and the check of our kernels before a GPU run."""

import sys
from dataclasses import replace

import pytest
import torch
from support import ROOT, TINY_CFG, graph_of, make_backend

from darknetpy import native, selfcheck
from darknetpy.api.compute import backend_for
from darknetpy.doctor.kernels import every_layer
from darknetpy.errors import DeviceError
from darknetpy.graph.graph import load_graph
from darknetpy.ops import devices
from darknetpy.ops.devices import Hardware, choose_backend
from darknetpy.system import machine, nvidia, usage


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """A machine where torch sees no GPU, and whose kernel files the test writes."""
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return tmp_path


@pytest.fixture
def card(monkeypatch):
    """Sets the name and compute capability of a GPU that torch can use."""
    monkeypatch.setattr(devices, "_choose_device", lambda _: torch.device("cuda", 0))

    def insert(major, minor, name="NVIDIA card"):
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (major, minor))
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: name)

    return insert


def test_without_a_gpu_the_cpu_runs(bare, capsys):
    assert choose_backend(Hardware(), True).device.type == "cpu"
    assert choose_backend(Hardware(gpu=0), True).device.type == "cpu"
    assert capsys.readouterr().err.count("this machine has none") == 1
    with pytest.raises(DeviceError, match=r"no GPU 1.* -nogpu"):
        choose_backend(Hardware(gpu=1), True)


@pytest.mark.parametrize(
    ("cuda", "reason"), [(None, "built without CUDA"), ("13.0", "no working driver")]
)
def test_a_gpu_that_cannot_be_used_stops_the_run(bare, monkeypatch, cuda, reason):
    write(bare / "sys/bus/pci/devices/0", {"vendor": "0x10de\n", "class": "0x030200\n"})
    monkeypatch.setattr(torch.version, "cuda", cuda)
    with pytest.raises(DeviceError, match=f"{reason}.* -nogpu"):
        choose_backend(Hardware(), True)
    assert choose_backend(Hardware(gpu=-1), True).device.type == "cpu"


def test_a_build_without_cuda_kernels_stops_a_gpu_run(card, monkeypatch):
    card(8, 6)
    monkeypatch.setitem(sys.modules, "darknetpy._cuda", None)
    with pytest.raises(DeviceError, match=r"without its CUDA kernels.* -kernels torch"):
        choose_backend(Hardware(), True)


def test_a_build_that_chose_torch_for_the_gpu_says_so_in_each_run(
    card, monkeypatch, tmp_path, capsys
):
    card(8, 6)
    monkeypatch.setitem(sys.modules, "darknetpy._cuda", None)
    monkeypatch.setattr(nvidia, "TORCH_CHOSEN", tmp_path)
    for _ in range(2):
        backend = choose_backend(Hardware(), True)
        assert backend.device.type == "cuda" and backend.kernels is None
        assert "uses -kernels torch" in capsys.readouterr().err
    with pytest.raises(DeviceError, match="without its CUDA kernels"):
        choose_backend(Hardware(kernels="native"), True)


@pytest.mark.parametrize(
    ("major", "minor", "name", "dtype"),
    [
        (12, 0, "NVIDIA GeForce RTX 5090", torch.bfloat16),
        (8, 0, "NVIDIA A100-SXM4-40GB", torch.bfloat16),
        (7, 5, "Tesla T4", torch.float16),
        (7, 5, "NVIDIA GeForce RTX 2060", torch.float16),
        (7, 0, "Tesla V100-SXM2-16GB", torch.float16),
        (7, 5, "NVIDIA GeForce GTX 1660 SUPER", torch.float32),
        (7, 5, "NVIDIA T1000 8GB", torch.float32),
        (7, 5, "NVIDIA GeForce MX450", torch.float32),
        (6, 1, "NVIDIA GeForce GTX 1080 Ti", torch.float32),
        (6, 0, "Tesla P100-PCIE-16GB", torch.float32),
    ],
)
def test_a_gpus_precision_follows_its_hardware(card, major, minor, name, dtype):
    card(major, minor, name)
    assert choose_backend(Hardware(kernels="torch"), training=True).dtype == dtype
    assert choose_backend(Hardware(kernels="torch"), training=False).dtype == torch.float32


def test_bf16_is_refused_where_it_would_be_emulated(card):
    card(7, 5, "Tesla T4")
    with pytest.raises(DeviceError, match=r"no bf16.* -precision fp16"):
        choose_backend(Hardware(precision="bf16"), True)


def test_the_cpu_kernels_refuse_fp16(bare):
    with pytest.raises(DeviceError, match="fp16 is for GPUs"):
        choose_backend(Hardware(precision="fp16"), True)


@pytest.mark.parametrize("has_bf16", [False, True])
def test_a_cpu_trains_in_bf16_only_if_it_has_it(bare, monkeypatch, has_bf16):
    monkeypatch.setattr(native.cpu_extension(), "has_bf16", has_bf16)
    assert (choose_backend(Hardware(), True).dtype == torch.bfloat16) == has_bf16
    assert choose_backend(Hardware(), False).dtype == torch.float32


@pytest.mark.parametrize(
    ("windows", "users_cap", "gigabytes"), [(False, 1, 7), (True, 1, 6.5), (True, 0.25, 2)]
)
def test_under_windows_training_may_take_only_what_the_card_has(
    bare, card, monkeypatch, windows, users_cap, gigabytes
):
    card(8, 6)
    if windows:
        write(bare, {"dev/dxg": ""})
    caps = [users_cap]
    stand_ins = {
        "mem_get_info": lambda _: (6 << 30, 8 << 30),
        "memory_reserved": lambda _: 1 << 30,
        "get_per_process_memory_fraction": lambda _: caps[-1],
        "set_per_process_memory_fraction": lambda fraction, _: caps.append(fraction),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    with backend_for(Hardware(kernels="torch"), training=True) as backend:
        assert devices.gpu_room(backend.device) == gigabytes * 2**30
        assert caps[-1] == (gigabytes / 8 if windows else 1)
    assert caps[-1] == users_cap


def test_cudnns_flags_are_set_and_restored():
    backend = replace(make_backend("torch"), device=torch.device("cuda", 0))
    before = torch.backends.cudnn.conv.fp32_precision
    with backend.library_settings():
        assert (
            torch.backends.cudnn.conv.fp32_precision == "ieee"
            and torch.backends.cudnn.deterministic
        )
    assert (
        torch.backends.cudnn.conv.fp32_precision == before
        and not torch.backends.cudnn.deterministic
    )


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/pod/job\n",
            "sys/fs/cgroup/pod/cpu.max": "350000 100000\n",
            "sys/fs/cgroup/pod/job/cpu.max": "max 100000\n",
            "sys/fs/cgroup/pod/job/memory.max": "5000\n",
            "sys/fs/cgroup/pod/job/memory.stat": "anon 1000\nfile 3000\n",
        },
        {
            "proc/self/cgroup": "4:cpu,cpuacct:/docker/1\n3:memory:/docker/1\n",
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "300000\n",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
            "sys/fs/cgroup/memory/memory.stat": "total_rss 1000\n",
        },
    ],
    ids=["v2", "v1"],
)
def test_container_limits_count(bare, monkeypatch, files):
    write(bare, files)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)))
    assert (machine.cores(), machine.physical_cores(), usage.free_memory()) == (3, 3, 4000)


@pytest.mark.gpu
@pytest.mark.parametrize("case", ["v2", "v4", "csp"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=["fp32", "bf16"])
def test_the_cuda_kernels_pass_their_check(case, dtype):
    graph = load_graph(str(ROOT / "tests/parity/steps" / case / "net.cfg"))
    backend = make_backend("cuda" if torch.cuda.is_available() else "emulated", dtype)
    assert selfcheck.first_mismatch(graph, replace(backend, use_cudnn=case == "v2")) is None


@pytest.mark.gpu
def test_real_fp16_rounding_is_far_from_a_false_alarm(monkeypatch):
    """Every kind of layer, on the path that a T4 takes, with a third of the tolerance."""
    backend = make_backend("cuda" if torch.cuda.is_available() else "emulated", torch.float16)
    monkeypatch.setitem(
        selfcheck.TOLERANCES, torch.float16, selfcheck.TOLERANCES[backend.dtype] / 3
    )
    assert selfcheck.first_mismatch(every_layer(), replace(backend, use_cudnn=True)) is None


@pytest.mark.parametrize(
    ("kernel", "output", "what"),
    [
        ("maxpool_forward", 2, "the output of layer 1 (net.cfg:21)"),
        ("conv_backward", 5, "the gradient of layer 0"),
        ("yolo_loss", 3, "the deltas of layer 4"),
        ("norm_fixed", 0, "the output at inference of layer 0"),
        ("sgd", 1, "the SGD update"),
    ],
)
def test_the_check_finds_a_wrong_kernel(kernel, output, what, monkeypatch):
    backend = make_backend(native.cpu_extension().targets[0])
    call = backend.kernels.call

    def faulty(name, *arguments):
        call(name, *arguments)
        if name == kernel:
            wrong = arguments[output]
            if isinstance(wrong, tuple):  # a Norm, whose table is wrong only with scales
                wrong = wrong[0] if wrong[2] is not None else torch.ones(1)
            wrong.mul_(1.01)

    monkeypatch.setattr(backend.kernels, "call", faulty)
    assert selfcheck.first_mismatch(graph_of(TINY_CFG), backend).startswith(what)


def check(script, cfg=TINY_CFG, timeout=60):
    child = [sys.executable, "-c", script]
    selfcheck.check_once(graph_of(cfg), make_backend(None), "a card", child, timeout)


@pytest.mark.parametrize(
    ("script", "timeout", "message"),
    [
        ("raise SystemExit('layer 3 differs')", 60, "layer 3 differs"),
        ("raise RuntimeError('illegal access\\nadvice')", 60, "illegal access"),
        ("import os; os.kill(os.getpid(), 9)", 60, "crashed with signal 9"),
        ("import time; time.sleep(60)", 0.3, "hung"),
    ],
)
def test_a_failed_check_names_the_way_out(tmp_path, monkeypatch, script, timeout, message):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(DeviceError, match=f"{message}.*\n.*-kernels torch"):
        check(script, timeout=timeout)
    assert not list(tmp_path.iterdir())


def test_a_pass_is_remembered_for_that_net(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    check(
        "import torch; from darknetpy import native; torch.cuda.set_device = str; "
        "native.cuda_kernels = lambda _: native.cpu_kernels(); import darknetpy.selfcheck.__main__"
    )
    check("raise SystemExit(1)")
    with pytest.raises(DeviceError):
        check("raise SystemExit(1)", TINY_CFG.replace("leaky", "mish"))


def test_where_the_card_admits_no_child_the_check_runs_here(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    exclusive = (
        "import torch\n"
        "def refuse(_): raise RuntimeError('CUDA-capable device(s) is/are busy or unavailable')\n"
        "torch.cuda.set_device = refuse\n"
        "import darknetpy.selfcheck.__main__"
    )
    state = torch.get_rng_state()
    with torch.inference_mode():
        check(exclusive)
    assert "runs in this process" in capsys.readouterr().out
    assert torch.get_rng_state().equal(state)
    monkeypatch.setattr(selfcheck, "first_mismatch", lambda *_: "layer 3 differs")
    with pytest.raises(DeviceError, match="layer 3 differs"):
        check(f"print({selfcheck.CANNOT_OPEN!r}); exit(1)", TINY_CFG.replace("leaky", "mish"))
