"""The public functions in a forked child, whose parent has used them on several threads."""

import subprocess
import sys

from untrained import write_weights

SCRIPT = """
import multiprocessing, signal
import cv2, numpy, torch
import darknetpy

FILES = "tiny.cfg", "tiny.weights"
torch.set_num_threads(2)
detectors = [darknetpy.Detector(*FILES, device="cpu", kernels=k) for k in ("auto", "torch")]

def work():
    large = cv2.resize(cv2.imread("images/valid_000.jpg"), (1500, 1500))
    return (
        [found.highest for detect in detectors for found in detect([large] * 3, bgr=True)],
        darknetpy.evaluate("shapes.data", *FILES, device="cpu").detections,
        darknetpy.load(*FILES)(torch.ones(8, 3, 64, 64))[0].sum().item(),
        torch.ones(1 << 20).sum().item(),
    )

def work_and_train():
    darknetpy.train("shapes.data", "tiny.cfg", device="cpu", overrides={"max_batches": 1})
    return work()

before = work()
# The alarm ends a child that hangs.
with multiprocessing.get_context("fork").Pool(1, signal.alarm, [60]) as pool:
    print(pool.apply_async(work_and_train).get(59) == before, work() == before)
"""


def test_parent_and_child_both_go_on_with_the_same_results(project):
    write_weights()
    assert subprocess.check_output([sys.executable, "-c", SCRIPT]).split() == [b"True", b"True"]
    assert "tiny_final.weights" in project.backups()
