"""The device's wheel, in a Python that has only what a device needs."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import cv2
import numpy as np
from support import ROOT

from darknetpy.exporters import wheel

MODEL = ROOT / "tests/formats/exports-1/model.onnx"
OTHER_NAMES = "bs4", "soupsieve", "typing_extensions"  # what beautifulsoup4 installs
START = "import site; site.addsitedir('site'); import darknetpy\n"
DETECT = f"""\
from darknetpy.cli.device import main
assert main(["detect", {str(MODEL)!r}, "list.txt", "-counts", "counts.csv", "-threads", "1"]) == 0
print(darknetpy.Detector({str(MODEL)!r}, threads=1)("red.png").names)
"""


def last_line_of(script):
    """With a home of its own, and without the switch that the product must set itself."""
    settings = {key: x for key, x in os.environ.items() if not key.startswith(("ORT_", "XDG_"))}
    command = [sys.executable, "-I", "-S", "-B", "-c", script]
    home = {"HOME": str(Path("home").absolute())}
    result = subprocess.run(command, capture_output=True, text=True, env=settings | home)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()[-1]


def test_it_stands_in_for_darknetpy_and_shares_no_file_with_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    built = wheel.build_wheel(tmp_path)
    assert built.name == wheel.FILE_NAME
    with zipfile.ZipFile(built) as archive:
        assert all(name.startswith("darknetpy_runtime") for name in archive.namelist())
        archive.extractall("site")
    packages = Path(np.__file__).parents[1]
    for requirement in *wheel.PROJECT["dependencies"], "opencv", "onnxruntime", *OTHER_NAMES:
        for path in packages.glob(re.match(r"\w+", requirement)[0] + "*"):
            Path("site", path.name).symlink_to(path)
    shutil.copytree(packages / "cv2", "site/cv2")  # whose loader does not follow a link
    cv2.imwrite("red.png", np.full((9, 9, 3), (0, 0, 255), np.uint8))
    Path("list.txt").write_text("red.png")
    Path("home").mkdir()
    assert last_line_of(START + DETECT) == "['red']"
    assert Path("counts.csv").is_file() and not list(Path("home").iterdir())

    Path("site/darknetpy").mkdir()
    Path("site/darknetpy/__init__.py").write_text("print('whole')")
    assert last_line_of(START) == "whole"
