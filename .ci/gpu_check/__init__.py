"""`make gpu-check`: everything that only a GPU can show, in one report. See docs/architecture.md.

It needs torch, numpy, OpenCV, pybind11, ninja and pytest, and nothing installed of darknetpy's.
"""

from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
