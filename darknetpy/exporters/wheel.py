"""darknetpy's Python modules as a wheel, which runs exported models on a device.

It has a folder of its own, and stands in for darknetpy only where that is not installed. So the
two share no file, and either can be removed.
"""

from importlib import resources
from pathlib import Path

from darknetpy import __version__

NAME = "darknetpy_runtime"
FILE_NAME = f"{NAME}-{__version__}-py3-none-any.whl"
PROJECT = {
    "name": NAME,
    "version": __version__,
    "description": "darknetpy's Detector for exported models. It needs OpenCV and their runtime.",
    "license": "MIT",
    "requires-python": ">=3.11",
    # No OpenCV package is named, since a device's system often has its own.
    "dependencies": [
        "numpy",
        "scipy",
        "tqdm",
        "imagesize>=2",
        "simplejpeg>=1.8",
        "psutil",
        "beautifulsoup4>=4.12",
    ],
    "scripts": {"darknetpy-runtime": "darknetpy.cli.device:main"},
}
STAND_IN = '''\
"""Puts this folder's darknetpy on the path, unless the whole of it is installed."""

import importlib.util
import os
import sys

_whole = importlib.util.find_spec("darknetpy")
if _whole is None or _whole.origin is None:
    sys.path.append(os.path.dirname(__file__))
'''


def build_wheel(folder: Path) -> Path:
    """In this folder, which it also works in."""
    from hatchling.builders.wheel import WheelBuilder

    package = Path(str(resources.files("darknetpy")))
    files = {
        str(module): f"{NAME}/darknetpy/{module.relative_to(package).as_posix()}"
        for module in sorted(package.rglob("*.py"))
    }
    for name, text in (f"{NAME}/__init__.py", STAND_IN), (f"{NAME}.pth", f"import {NAME}\n"):
        source = folder / Path(name).name
        source.write_bytes(text.encode())
        files[str(source)] = name
    wheel = {"force-include": files, "bypass-selection": True}
    config = {"project": PROJECT, "tool": {"hatch": {"build": {"targets": {"wheel": wheel}}}}}
    (built,) = WheelBuilder(str(folder), config=config).build(directory=str(folder))
    return Path(built)
