import subprocess
import sys

import numpy as np
import pytest
from support import TINY_CFG, graph_of, make_backend

from darknetpy import native
from darknetpy.errors import FileError
from darknetpy.inference import nms
from darknetpy.inference.network import make_predictor
from darknetpy.inference.prefetch import prefetch
from darknetpy.model.network import Network

WITHOUT_TORCH = """
import sys
sys.modules["torch"] = sys.modules["darknetpy._cpu"] = None
import numpy as np
from darknetpy.inference import found, predictor, results, runtime, selection, views

class TwoBoxes(runtime.Runtime):
    threads = 1

    def candidates(self, views, selection):
        boxes = np.float32([[0.5, 0.5, 0.2, 0.2], [0.51, 0.5, 0.2, 0.2]])
        return [found.Found(boxes, np.float32([0.5, 0.75]), np.int64([0, 0])) for _ in views]

tiled = predictor.Predictor(TwoBoxes(views.Framing(64, 64, 3, False, True, 0), None))
print(*tiled.detect(np.zeros((64, 128, 3), np.uint8), selection.Selection(0.25)).scores)
"""


def test_another_runtime_is_tiled_and_suppressed_without_torch():
    assert subprocess.check_output([sys.executable, "-c", WITHOUT_TORCH]) == b"0.75 0.75\n"


@pytest.mark.parametrize("beta", [None, 0.6, 1])
def test_nms_in_numpy_keeps_what_the_kernel_keeps(beta):
    boxes = np.float32(np.random.default_rng(0).uniform(0.05, (1, 1, 0.3, 0.3), (900, 4)))
    starts = np.array([0, 1, 600, 900])
    backend = make_backend(native.cpu_extension().targets[0])
    runtime = make_predictor(Network(graph_of(TINY_CFG), seed=0), backend).runtime
    keep = nms.suppress(boxes, starts, 0.45, beta)
    assert 100 < keep.sum() < 800
    assert np.array_equal(keep, runtime.suppress(boxes, starts, 0.45, beta))


@pytest.mark.parametrize(
    ("items", "expected"), [("", []), ("x", ["!"]), ("abxde", ["AB", "!D", "E"])]
)
def test_prefetch_keeps_the_order_and_hands_on_errors(items, expected):
    def load(item):
        if item == "x":
            raise FileError(item, "unreadable")
        return item.upper()

    batches = prefetch(load, items, 2, 3)
    marked = ["".join("!" if isinstance(x, FileError) else x for x in batch) for batch in batches]
    assert marked == expected
