"""The device's wheel, in a Python that has only what a device needs."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
from support import ROOT

from darknetpy.exporters import wheel

MODEL = ROOT / "tests/formats/exports-1/model.onnx"
SCRIPT = """\
import site, sys
site.addsitedir(sys.argv[1])
import numpy, darknetpy
print(darknetpy.Detector(sys.argv[2])(numpy.full((9, 9, 3), (255, 0, 0), "u1")).names)
"""


def run(script, *arguments):
    command = [sys.executable, "-I", "-S", "-c", script, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_it_stands_in_for_darknetpy_and_shares_no_file_with_it(tmp_path):
    site = tmp_path / "site"
    built = wheel.build_wheel(tmp_path)
    with zipfile.ZipFile(built) as archive:
        assert all(name.startswith("darknetpy_runtime") for name in archive.namelist())
        archive.extractall(site)
    assert built.name == wheel.FILE_NAME
    packages = Path(np.__file__).parents[1]
    for pattern in "numpy*", "scipy*", "tqdm", "imagesize*", "simplejpeg", "opencv*", "onnxruntime":
        for path in packages.glob(pattern):
            (site / path.name).symlink_to(path)
    shutil.copytree(packages / "cv2", site / "cv2")  # whose loader does not follow a link
    assert run(SCRIPT, site, MODEL) == "['red']"

    (site / "darknetpy").mkdir()
    (site / "darknetpy/__init__.py").write_text("print('whole')")
    assert run(SCRIPT.rpartition("print")[0], site) == "whole"
