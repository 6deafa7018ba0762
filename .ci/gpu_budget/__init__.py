"""`make gpu-budget`: what a training step asks of a GPU, counted without one. See docs/scaling.md.

The real step runs on the simulated card of tests/helpers, with tensors that hold no values.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests"), str(ROOT / "tests/helpers")]
