"""The one way to import a runtime's package: with its telemetry off, or with a clear error."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable
from types import ModuleType

from darknetpy.errors import DarknetError


def import_package(name: str) -> ModuleType:
    # As they load, onnxruntime and OpenVINO would each store an id and report to their makers.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if name == "openvino":  # which takes a stub if this is missing; 2025's has no other switch
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    try:
        module = importlib.import_module(name)
    except ImportError as error:
        raise _missing([name.partition(".")[0]], f" ({error})") from error
    if name == "onnxruntime":
        module.disable_telemetry_events()  # older versions, on Windows
    return module


def require_packages(names: Iterable[str]) -> None:
    """Without the seconds that importing them takes."""
    if missing := [name for name in names if importlib.util.find_spec(name) is None]:
        raise _missing(missing)


def _missing(names: list[str], reason: str = "") -> DarknetError:
    names = [name.replace("_", "-") for name in names]
    return DarknetError(
        f"this needs {' and '.join(names)}{reason}. Run: pip install {' '.join(names)}"
    )
