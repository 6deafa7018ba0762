"""A small wheel of darknetpy's own modules that run an exported model, for a device."""

import base64
import hashlib
import io
import zipfile
from importlib import resources
from pathlib import Path

from darknetpy import __version__

NAME = f"darknetpy_runtime-{__version__}"
FILE_NAME = f"{NAME}-py3-none-any.whl"
MODULES = (
    *("__init__.py", "errors.py", "limits.py", "system/*.py"),
    "progress.py",
    *("api/__init__.py", "api/detector.py", "api/inputs.py"),
    *("loader/__init__.py", "loader/windows.py"),
    *("dataset/*.py", "formats/*.py", "graph/*.py", "inference/*.py", "inference/exports/*.py"),
)
METADATA = f"""\
Metadata-Version: 2.1
Name: darknetpy-runtime
Version: {__version__}
Summary: darknetpy.Detector for exported models. It needs OpenCV and the model's runtime.
License: MIT
Requires-Python: >=3.11
Requires-Dist: numpy
Requires-Dist: psutil; sys_platform != "linux"
"""
WHEEL = "Wheel-Version: 1.0\nGenerator: darknetpy\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def wheel_bytes() -> bytes:
    """It names no OpenCV package, since a device's system often has its own."""
    root = Path(str(resources.files("darknetpy")))
    paths = sorted(path for pattern in MODULES for path in root.glob(pattern))
    files = {f"darknetpy/{path.relative_to(root).as_posix()}": path.read_bytes() for path in paths}
    files[f"{NAME}.dist-info/METADATA"] = METADATA.encode()
    files[f"{NAME}.dist-info/WHEEL"] = WHEEL.encode()
    record = f"{NAME}.dist-info/RECORD"
    rows = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    files[record] = "".join([*rows, f"{record},,\n"]).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
