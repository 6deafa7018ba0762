import os
import shutil
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import torch
from importing import init, pictures  # noqa: F401
from support import PATHS, TYPED_PATHS, Project, make_backend

from darknetpy.training.logs import chart


@pytest.fixture(autouse=True)
def _repeatable(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    threads = torch.get_num_threads()
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def _no_downloads(monkeypatch):
    """Only a test's own server may be asked."""
    urlopen = urllib.request.urlopen

    def local_only(request, *arguments, **keywords):
        address = getattr(request, "full_url", request)
        assert urlsplit(address).hostname in ("127.0.0.1", "localhost"), address
        return urlopen(request, *arguments, **keywords)

    monkeypatch.setattr(urllib.request, "urlopen", local_only)


@pytest.fixture(autouse=True)
def _no_chart(request, monkeypatch):
    """Drawing one takes longer than most of these runs do."""
    if not request.node.get_closest_marker("charts"):
        monkeypatch.setattr(chart, "draw", lambda *_: None)


@pytest.fixture(params=PATHS)
def backend(request):
    """Each kernel path in turn: every instruction set, the emulator, and a GPU if there is one."""
    return make_backend(request.param)


@pytest.fixture(params=["torch", *PATHS])
def any_backend(request):
    return make_backend(request.param)


@pytest.fixture(params=TYPED_PATHS, ids=lambda pair: f"{pair[0]}-{str(pair[1])[6:]}")
def typed(request):
    return make_backend(*request.param)


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, capsys)


@pytest.fixture(scope="session")
def shared():
    if not os.environ.get("DARKNETPY_SHARED"):
        pytest.skip("DARKNETPY_SHARED does not name a folder of real datasets and cfgs")
    return Path(os.environ["DARKNETPY_SHARED"])


@pytest.fixture(scope="session")
def shared_copy(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    for name in ("bccd", "yolo-fastest", "photos"):
        shutil.copytree(shared / name, folder / name, copy_function=shutil.copyfile)
        (folder / name).chmod(0o755)
    return folder
