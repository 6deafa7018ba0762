"""The commands that mend an installation, written for this Python and these cards."""

import json
import os
import shlex
import shutil
import sys
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from darknetpy.doctor.facts import Facts
from darknetpy.doctor.systems import this_system
from darknetpy.errors import DeviceError
from darknetpy.system import nvidia, shell

OLDEST_TORCH = (2, 11)
CLONE = Path(__file__).resolve().parents[2]


def pip(*arguments: str) -> str:
    return shell.join([sys.executable, "-m", "pip", *arguments])


def install_torch(facts: Facts) -> str:
    architectures = [card.architecture for card in facts.cards]
    build = "cu130" if facts.has_card else "cpu"
    if nvidia.why_cuda_12(facts.driver, architectures):
        # 12.6 is the last that torch builds for Pascal, and 12.8 the first that knows Blackwell.
        build = "cu128" if max(architectures, default=0) >= 100 else "cu126"
    wanted = "torch>={}.{}".format(*OLDEST_TORCH)
    index = ["--index-url", f"https://download.pytorch.org/whl/{build}"]
    return pip(
        "install", "--force-reinstall", wanted, *(index if this_system().has_torch_builds else [])
    )


def rebuild(facts: Facts) -> list[str]:
    system = this_system()
    commands = []
    if system.get_compiler and not shutil.which(shlex.split(os.environ.get("CXX", "c++"))[0]):
        commands.append(system.get_compiler)
    if nvidia.SETTING in os.environ:
        commands.append(system.unset.format(name=nvidia.SETTING))
    install = pip("install", "--force-reinstall", "--no-deps", "--no-cache-dir", *_source())
    if facts.has_card and not system.builds_cuda:
        return [
            *commands,
            system.run_with.format(name=nvidia.SETTING, value="torch", command=install),
        ]
    try:
        if facts.driver:
            nvidia.require_usable(facts.driver)
    except DeviceError:
        return [*commands, f"{nvidia.SETTING}=none {install}"]
    needs_12 = nvidia.why_cuda_12(facts.driver, [card.architecture for card in facts.cards])
    if needs_12 and not any(compiler.major == 12 for compiler in facts.compilers):
        return [*commands, nvidia.GET_CUDA_12, f"CUDA_HOME=~/cuda12 {install}"]
    return [*commands, install]


def _source() -> list[str]:
    """Where this copy came from. Never its name: on PyPI that is someone else's project."""
    if (CLONE / "csrc/build.py").exists():
        return ["--editable", str(CLONE)]
    for package in metadata.distributions(name="darknetpy"):
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        if "vcs_info" in origin:
            return [
                f"{origin['vcs_info']['vcs']}+{origin['url']}@{origin['vcs_info']['commit_id']}"
            ]
        if (url := origin.get("url", "")) and not url.endswith(".whl"):
            return [url2pathname(urlsplit(url).path) if url.startswith("file:") else url]
    return ["PATH_OF_THE_SOURCE"]
