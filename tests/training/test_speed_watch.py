"""The messages that explain a slow run."""

import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from darknetpy.loader import cache
from darknetpy.loader.cache import Effort, ImageCache
from darknetpy.system import machine, usage
from darknetpy.training.logs import speed
from darknetpy.training.logs.speed import Evidence, SpeedWatch

USUAL = Evidence(300, 3000, 3, 0, 0, 0, 0, Effort(total_seconds=1))
SLOW = replace(USUAL, images=120, pixels=1200)


@pytest.fixture
def watch(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 4)
    watch = SpeedWatch(SimpleNamespace(threads=4, cache=ImageCache(3, 1, 0)))
    assert [watch.judge(USUAL) for _ in range(6)] == [None] * 6
    return watch


@pytest.mark.parametrize(
    ("changes", "cause", "setting"),
    [
        ({"swapped": 2e9, "page_ins": 5000}, "swapping: 2.0 GB", "-cache off"),
        ({"other_cores": 1.9}, "using 1.9 of the 4 cores", "-threads 2"),
        ({"waited": 2, "effort": Effort(100, 1, 9, 1, 11)}, "90 ms per file", "-cache"),
        ({"waited": 2, "effort": Effort(100, 12e8, 1, 9, 11)}, "12.0 megapixels", "-cache"),
        ({"waited": 2, "effort": Effort(total_seconds=12)}, "100.0 ms to prepare", "mosaic=0"),
        ({}, "in compute", "overheating"),
    ],
)
def test_a_fall_is_explained_once(watch, changes, cause, setting):
    message = watch.judge(replace(SLOW, **changes))
    assert message.startswith("Speed fell from 100.0 to 40.0 img/s.")
    assert cause in message and setting in message
    assert watch.judge(replace(SLOW, **changes)) is None


def test_a_second_fall_is_explained_after_a_recovery(watch):
    spoke = [watch.judge(seen) is not None for seen in (SLOW, SLOW, USUAL, SLOW)]
    assert spoke == [True, False, False, True]


def test_a_larger_random_size_is_no_fall(watch):
    assert watch.judge(replace(USUAL, images=80)) is None


def test_too_few_threads(watch):
    watch.loader.threads = 1
    message = watch.judge(replace(USUAL, waited=2))
    assert message.startswith("Data is the bottleneck") and "-threads 4" in message


def test_slow_reads_in_a_real_run(project, monkeypatch):
    read = cache.read_bytes
    monkeypatch.setattr(cache, "read_bytes", lambda path: time.sleep(0.1) or read(path))
    monkeypatch.setattr(speed, "WINDOW_SECONDS", 0)
    monkeypatch.setattr(usage, "busy_seconds", lambda: 0)
    result = project.train("-cache off -threads 1 -set max_batches=8")
    assert result.err.count("Data is the bottleneck") == 1 and "Reads are slow" in result.err
    assert "Reads are slow" in (project.folder / "backup/tiny.log").read_text()
