"""What the build decides on simulated machines, the sdist, and the Colab notebook."""

import json
import os
import platform
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest
from machines import GT_710, GTX_1080, H100, RTX_3060, RTX_5090, T4, put_nvcc, simulate
from support import ROOT

from csrc import build, toolchain
from darknetpy.system import machine, nvidia


@pytest.fixture
def on(tmp_path, monkeypatch):
    return lambda *description: simulate(tmp_path, monkeypatch, *description)


def plan():
    return nvidia.plan_build(nvidia.find_driver(), list(nvidia.find_compilers()))


@pytest.mark.parametrize(
    ("driver", "cards", "nvcc", "architectures"),
    [
        ("550.54.15", [T4], "12.5", (75,)),
        ("580.65", [H100, H100], "13.0", (90,)),
        ("580.65", [RTX_3060, GT_710, T4], "13.0", (75, 86)),
        ("580.65", [GTX_1080], "12.5", (61,)),
        ("580.65", [RTX_5090], "12.5", (90,)),
        (None, [], "12.5", (60, 70, 75, 80, 90)),
        (None, [], "13.0", (75, 80, 90)),
    ],
)
def test_the_architectures_follow_the_cards(on, driver, cards, nvcc, architectures):
    on(driver, cards, nvcc)
    assert (plan().compiler.version, plan().architectures) == (nvcc, architectures)
    assert build.requirements() == []


@pytest.mark.parametrize("nvcc", [None, "11.5"])
def test_a_driver_alone_asks_for_the_wheels_and_then_uses_them(on, tmp_path, monkeypatch, nvcc):
    on("580.65", [RTX_3060], nvcc)
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.39"))
    assert build.requirements() == ["cuda-toolkit[nvcc,crt,nvvm,cudart,cccl]==13.0.*"]
    with pytest.raises(SystemExit, match=r"need nvcc.*pip install 'cuda-toolkit"):
        build.build_into(tmp_path / "package")
    put_nvcc(tmp_path / "site/nvidia/cu13/bin", "13.0")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert (plan().compiler.version, plan().architectures) == ("13.0", (86,))


@pytest.mark.parametrize(("glibc", "nvcc"), [("2.9", "13.0"), ("2.41", "13.0"), ("2.42", "13.2")])
def test_the_wheels_suit_the_c_library(on, monkeypatch, glibc, nvcc):
    on("580.65", [RTX_5090], None)
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", glibc))
    assert build.requirements()[0].endswith(f"=={nvcc}.*")


def test_an_nvcc_that_cannot_compile_here_gives_way_to_the_next(on, tmp_path, monkeypatch, capsys):
    on("580.65", [RTX_3060], None)
    put_nvcc(tmp_path / "bin", "12.5", "echo 'error: unsupported GNU version!' >&2; exit 1")
    assert build.requirements() == [nvidia.wheels()]
    with pytest.raises(SystemExit, match="that works here"):
        build.build_into(tmp_path / "package")
    assert re.search(r"12\.5 at .* cannot compile .* unsupported GNU", capsys.readouterr().out)
    put_nvcc(tmp_path / "site/nvidia/cu13/bin", "13.0")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert plan().compiler.version == "13.0"


def test_cuda_home_comes_before_the_path(on, tmp_path, monkeypatch):
    on("580.65", [T4], "13.0")
    put_nvcc(tmp_path / "home/bin", "12.5")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "home"))
    assert plan().compiler.path == str(tmp_path / "home/bin/nvcc")


@pytest.mark.parametrize("nvcc", [None, "13.0"])
@pytest.mark.parametrize(
    ("driver", "card", "message"),
    [
        ("580.65", GTX_1080, r"need a CUDA 12 toolkit.*below sm_75.*\n.*conda create"),
        ("550.54", T4, r"need a CUDA 12 toolkit.*driver 580.*550.54.*\n.*conda create"),
        ("470.82", T4, "need driver 525"),
        ("535.10", GT_710, r"need sm_60.*GT 710"),
    ],
)
def test_what_cannot_work_stops_the_build(on, monkeypatch, driver, card, nvcc, message):
    on(driver, [card], nvcc)
    with pytest.raises(SystemExit, match=f"{message}(.|\n)*DARKNETPY_CUDA_ARCHS=none"):
        build.requirements()
    monkeypatch.setenv("DARKNETPY_CUDA_ARCHS", "none")
    assert plan() is None


def test_the_architectures_can_be_named(on, monkeypatch):
    on(None, [], None)
    assert plan() is None
    monkeypatch.setenv("DARKNETPY_CUDA_ARCHS", "8.6;7.5")
    assert plan() == nvidia.Plan(None, (75, 86))
    monkeypatch.setenv("DARKNETPY_CUDA_ARCHS", "ampere")
    with pytest.raises(SystemExit, match="as in 75,86"):
        build.requirements()


def test_windows_with_a_card_must_choose_what_the_gpu_runs(on, monkeypatch):
    on("580.65", [T4], "13.0")
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    monkeypatch.setattr(sysconfig, "get_platform", lambda: "win-amd64")
    with pytest.raises(SystemExit, match=r"Linux only.*ARCHS=torch"):
        build.requirements()
    monkeypatch.setenv(nvidia.SETTING, "torch")
    assert build.requirements() == [toolchain.ZIG]


def test_the_choice_of_torch_lasts_until_the_next_build(on, tmp_path, monkeypatch):
    on("580.65", [T4], None)
    monkeypatch.setattr(build, "build_cpu", lambda *_: ROOT / "LICENSE")
    for setting in "torch", "none":
        monkeypatch.setenv(nvidia.SETTING, setting)
        build.build_into(tmp_path / "package")
        assert (tmp_path / "package" / nvidia.TORCH_CHOSEN.name).exists() == (setting == "torch")


def test_a_missing_compiler_is_named(on, tmp_path, monkeypatch):
    on(None, [], None)
    monkeypatch.setenv("CXX", "g++-99")
    with pytest.raises(SystemExit, match=r"no C\+\+ compiler called g\+\+-99.*wheel"):
        build.build_into(tmp_path / "package")


def test_nvcc_gets_a_cubin_for_each_card_and_ptx_for_the_newest(tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: None)
    compiler = nvidia.Compiler("/cuda/bin/nvcc", "13.0", ())
    build.build_cuda(
        tmp_path, toolchain.current(), nvidia.Plan(compiler, (75, 86), ("-DNEEDED_HERE",))
    )
    words = (tmp_path / "cuda/build.ninja").read_text().split()
    codes = {word for word in words if "code=" in word}
    assert "-DNEEDED_HERE" in words
    assert {code.rpartition("=")[2] for code in codes} == {"sm_75", "sm_86", "compute_86"}


def test_the_sdist_has_all_that_its_build_needs(on, tmp_path):
    def backend(folder, call):
        command = [sys.executable, "-P", "-c", f"from csrc import backend; print(backend.{call})"]
        environment = os.environ | {"PYTHONPATH": str(folder)}
        result = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()[-1]

    with tarfile.open(tmp_path / backend(ROOT, f"build_sdist({str(tmp_path)!r})")) as archive:
        archive.extractall(tmp_path / "sdist", filter="data")
    (source,) = (tmp_path / "sdist").iterdir()
    for path in (*(ROOT / "csrc").rglob("*.*"), *(ROOT / "darknetpy").rglob("*.*")):
        assert path.suffix in (".pyc", ".so") or (source / path.relative_to(ROOT)).exists()
    on("580.65", [T4], None)
    # If this Python has NVIDIA's wheels, their nvcc is passed over: that machine has no gcc for it.
    assert "cuda-toolkit[" in backend(source, "get_requires_for_build_wheel()")


# These share this file with the sdist's test, since both write darknetpy.egg-info.
NOTEBOOK = json.loads((ROOT / "docs/colab.ipynb").read_text())
SETTINGS, *CELLS = ("".join(x["source"]) for x in NOTEBOOK["cells"] if x["cell_type"] == "code")


@pytest.fixture
def colab(tmp_path, monkeypatch):
    """A Python that has our dependencies but not darknetpy, and no network."""
    venv.create(tmp_path / "env")
    (site,) = tmp_path.glob("env/lib/python*/site-packages")
    (site / "colab.pth").write_text(sysconfig.get_path("purelib"))
    tools = tmp_path / "env/bin"
    (tools / "ninja").symlink_to(shutil.which("ninja") or Path(sys.executable).with_name("ninja"))
    others = [x for x in os.get_exec_path() if not os.path.exists(f"{x}/darknetpy")]
    monkeypatch.setenv("PATH", os.pathsep.join([str(tools), *others]))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    # To pip, 0 here means no isolation.
    settings = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    settings["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    if not machine.has_nvidia_card():
        settings[nvidia.SETTING] = "none"
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    stand_ins = {
        "google.colab": {"drive": SimpleNamespace(mount=str)},
        "IPython.display": {"Image": os.path.getsize, "display": print},
    }
    for name, contents in stand_ins.items():
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(**contents))
    (tmp_path / "content").mkdir()
    monkeypatch.chdir(tmp_path / "content")


def test_the_notebook_goes_from_the_source_to_a_detector_on_drive(colab, tmp_path):
    drive, said = tmp_path / "My Drive", []
    runpy.run_path(str(ROOT / "data/shapes.py"))["generate"](tmp_path / "shapes", 6, 2)

    def shell(line):
        result = subprocess.run(line, shell=True, capture_output=True, text=True)
        assert result.returncode == 0, f"{line}\n{result.stdout}\n{result.stderr}"
        said.append(result.stdout)

    scope = {"shell": shell}
    exec(SETTINGS, scope)
    scope |= {
        "SOURCE": str(ROOT),
        "DATASET": shutil.make_archive(str(drive / "dataset"), "zip", tmp_path / "shapes"),
        "RESULTS": str(drive / "results"),
        "MINUTES": 0.02,
        "FIT_FLAGS": "-model yolo-fastest -random_weights -width 64 -height 64 -threads 1",
    }
    for cell in CELLS:
        exec(re.sub(r"(?m)^( *)!(.*)", lambda m: f"{m[1]}shell(f{m[2]!r})", cell), scope)
    report = next(text for text in said if "No faults found" in text)
    assert f"in {tmp_path}/env/lib" in report and "fp32: all match" in report
    assert "Predicted in" in said[-1]
    (kept,) = (drive / "results").iterdir()
    assert {"model.cfg", "model.names", "model.weights", "project.zip"} <= set(os.listdir(kept))


def test_the_notebook_installs_each_dependency_but_those_that_colab_must_keep():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"] if ";" not in line}
    words = re.search(r"pip install --quiet (.*)", "\n".join(CELLS))[1].split()
    installed = [re.search(r"[\w-]+", word)[0] for word in words]
    assert needed - set(installed) == {"torch", "numpy", "opencv-python-headless"}
