"""A Darknet-style YOLO trainer. The names in `__all__` and the `darknetpy` command are public."""

import importlib
from typing import TYPE_CHECKING

from darknetpy.system import forks

__version__ = "0.1.0"

forks.end_thread_pools_before_forks()

if TYPE_CHECKING:
    from darknetpy.api.anchors import Anchors as Anchors
    from darknetpy.api.anchors import calc_anchors as calc_anchors
    from darknetpy.api.auditing import apply_audit as apply_audit
    from darknetpy.api.auditing import audit as audit
    from darknetpy.api.checking import CheckResult as CheckResult
    from darknetpy.api.checking import check as check
    from darknetpy.api.comparing import compare as compare
    from darknetpy.api.converting import Conversion as Conversion
    from darknetpy.api.converting import convert as convert
    from darknetpy.api.detector import Detector as Detector
    from darknetpy.api.exporting import export as export
    from darknetpy.api.fitting import fit as fit
    from darknetpy.api.initialising import InitResult as InitResult
    from darknetpy.api.initialising import init as init
    from darknetpy.api.labelling import label as label
    from darknetpy.api.model import Model as Model
    from darknetpy.api.model import load as load
    from darknetpy.api.projects import add as add
    from darknetpy.api.projects import classes as classes
    from darknetpy.api.projects import standalone as standalone
    from darknetpy.api.projects import undo as undo
    from darknetpy.api.reviewing import review as review
    from darknetpy.api.scoring import Evaluation as Evaluation
    from darknetpy.api.scoring import evaluate as evaluate
    from darknetpy.api.training import train as train
    from darknetpy.errors import DarknetError as DarknetError
    from darknetpy.errors import DeviceError as DeviceError
    from darknetpy.errors import FileError as FileError
    from darknetpy.errors import TrainingError as TrainingError
    from darknetpy.errors import UsageError as UsageError
    from darknetpy.exporters.results import ExportResult as ExportResult
    from darknetpy.fitting.results import FitResult as FitResult
    from darknetpy.inference.counting import Line as Line
    from darknetpy.inference.counting import Zone as Zone
    from darknetpy.inference.results import Detection as Detection
    from darknetpy.inference.results import Detections as Detections
    from darknetpy.training.results import Iteration as Iteration
    from darknetpy.training.results import TrainingResult as TrainingResult
else:
    # Each module is imported when one of its names is first used, since torch takes seconds.
    _EXPORTS = {
        "api.anchors": ("Anchors", "calc_anchors"),
        "api.auditing": ("apply_audit", "audit"),
        "api.checking": ("CheckResult", "check"),
        "api.comparing": ("compare",),
        "api.converting": ("Conversion", "convert"),
        "api.detector": ("Detector",),
        "api.exporting": ("export",),
        "api.fitting": ("fit",),
        "api.initialising": ("InitResult", "init"),
        "api.labelling": ("label",),
        "api.model": ("Model", "load"),
        "api.projects": ("add", "classes", "standalone", "undo"),
        "api.reviewing": ("review",),
        "api.scoring": ("Evaluation", "evaluate"),
        "api.training": ("train",),
        "errors": ("DarknetError", "DeviceError", "FileError", "TrainingError", "UsageError"),
        "exporters.results": ("ExportResult",),
        "fitting.results": ("FitResult",),
        "inference.counting": ("Line", "Zone"),
        "inference.results": ("Detection", "Detections"),
        "training.results": ("Iteration", "TrainingResult"),
    }
    __all__ = sorted(name for names in _EXPORTS.values() for name in names)

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
