"""Detecting on a CPU, in a process that has not loaded torch."""

import os
import subprocess
import sys
import textwrap

import pytest
from untrained import write_weights


@pytest.fixture
def run(project):
    write_weights()

    def in_new_process(script):
        script = f"import sys, darknetpy\n{textwrap.dedent(script)}"
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        command = [sys.executable, "-c", script]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)
        assert done.returncode == 0, done.stderr

    return in_new_process


def test_what_only_detects_loads_no_torch(run):
    run("""
        import cv2, numpy as np
        from darknetpy import cli
        noise = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8)
        cv2.imwrite("new.png", noise)
        video = cv2.VideoWriter("new.avi", cv2.VideoWriter_fourcc(*"MJPG"), 5, (64, 48))
        video.write(noise)
        video.release()
        image, model = open("valid.txt").readline().strip(), "tiny.cfg tiny.weights"
        for line in (
            f"detect {model} {image} -dont_show",
            f"detector test shapes.data {model} {image} -dont_show",
            *(f"detector {name} shapes.data {model}" for name in ("map", "valid", "recall")),
            f"compare shapes.data {model} {model}",
            f"audit shapes.data {model}",
            "label shapes.data new.png -cfg tiny.cfg -weights tiny.weights",
            f"detector demo shapes.data {model} new.avi -dont_show",
        ):
            assert cli.main(line.split()) == 0, line
            assert "torch" not in sys.modules, line
    """)


def test_threads_change_no_bit_through_a_fork_and_torchs_arrival(run):
    run("""
        import os
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        image = np.random.default_rng(0).integers(256, size=(50, 70, 3), dtype=np.uint8)

        def scores(threads):
            detector = darknetpy.Detector("tiny.cfg", "tiny.weights", threads=threads)
            return detector(image, thresh=0.01).scores.tobytes()

        expected = scores(1)
        with ThreadPoolExecutor(3) as pool:
            assert expected and set(pool.map(scores, [2, 3, 4] * 3)) == {expected}
        if hasattr(os, "fork"):
            if os.fork() == 0:
                os._exit(scores(3) != expected)
            assert os.wait()[1] == 0
        assert "torch" not in sys.modules
        import torch
        assert scores(3) == expected
    """)
