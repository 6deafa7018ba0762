"""Scores that go stale, and a backup folder that is emptied while a run is live."""

import os
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from runs import RUN, TRAIN, after_step, metrics, plant_scores, running, saved, unbroken

from darknetpy.training import plan


@pytest.mark.parametrize("more", ["", "-set max_batches=7"], ids=["finished", "going on"])
@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("10,10, 20,20", "30,9, 9,30", "the cfg's layers have changed"),
        ("width=64", "width=96", "the cfg's width has changed from 64 to 96"),
        ("hue=.1", "hue=.1\nletter_box=1", "the cfg's letter_box has changed"),
    ],
    ids=["anchors", "size", "letter box"],
)
def test_a_printed_score_is_true_of_the_present_cfg(project, monkeypatch, old, new, change, more):
    plant_scores(monkeypatch, 0.422, 0.0028, 0.001)
    assert "42.20%" in project.train("-map -resume").out
    project.edit("tiny.cfg", old, new)
    result = project.train(f"-map -resume {more}")
    assert change in result.err and "42.20%" not in result.out
    assert "the best mAP, 0.28%, at iteration 6" in result.out


def test_without_map_a_finished_run_gives_no_score(project, monkeypatch):
    plant_scores(monkeypatch, 0.422)
    project.train("-map")
    Path("images/valid_000.txt").write_text("")
    out = project.train("-resume").out
    assert "%" not in out and out.endswith("backup/tiny_best.weights\n")


def empty(folder):
    for path in Path(folder).iterdir():
        path.unlink()


@pytest.mark.parametrize(
    "lose",
    [empty, shutil.rmtree, lambda folder: os.rename(folder, "trash")],
    ids=["emptied", "deleted", "moved"],
)
def test_a_lost_folder_is_made_again_and_locked(project, monkeypatch, lose):
    expected, seen = unbroken(project), []
    after_step(monkeypatch, 3, lambda: lose("backup"))
    with monkeypatch.context() as patch:
        after_step(patch, 5, lambda: seen.append(project.run(TRAIN)))
        result = project.train(RUN)
    assert "another run" in seen[0].err and "was emptied or deleted" in seen[0].err
    assert project.weights() == expected["tiny_final.weights"] and project.weights("last")
    assert metrics() == metrics("unbroken")[2:] and "cannot write" not in result.err
    assert " 12: " in Path("backup/tiny.log").read_text() and not list(Path().glob("backup/*.lock"))


def test_a_run_that_finds_another_in_its_folder_saves_elsewhere(project, monkeypatch):
    def make_way():
        shutil.rmtree("backup")
        stack.enter_context(running("-threads 1 -set max_batches=100000")).send_signal(19)

    expected = unbroken(project)
    with ExitStack() as stack, monkeypatch.context() as patch:
        after_step(patch, 3, make_way)
        result = project.run(f"{TRAIN} {RUN}")
        assert result.status == 1 and Path("backup/tiny.lock").exists() and not saved()
    project.train(f"{RUN} {re.findall('go on with (.*)', result.err)[0]}")
    assert saved("backup/tiny_run1")["tiny_final.weights"] == expected["tiny_final.weights"]


def test_a_deleted_best_is_replaced_by_the_next_score(project, monkeypatch):
    monkeypatch.setattr(plan, "LEAST_SCORE_INTERVAL", 3)
    plant_scores(monkeypatch, 0.9, 0.2)

    def delete():
        while not Path("backup/tiny_best.weights").exists():
            os.sched_yield()
        os.remove("backup/tiny_best.weights")

    after_step(monkeypatch, 5, delete)
    assert "20.00%, at iteration 6" in project.train("-map -mAP_epochs 0").out
