"""Runs that are killed, interrupted, starved of disk or fed NaN, through the command line."""

import errno
import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from runs import (
    RUN,
    TRAIN,
    after_step,
    first_iteration,
    metrics,
    plant_scores,
    running,
    saved,
    unbroken,
)
from support import ROOT

from darknetpy.training import validation
from darknetpy.training.checkpoint import writer
from darknetpy.training.checkpoint.folder import BackupFolder
from darknetpy.training.step.stepper import Stepper

# Dies, as by a power cut, just before its n-th rename, leaving that temporary file cut in half.
DYING = """\
import os, sys
from darknetpy.cli import main
left, replace = int(sys.argv.pop(1)), os.replace
def die_or_replace(source, target):
    global left
    left -= 1
    if left == 0:
        os.truncate(source, os.path.getsize(source) // 2)
        os.kill(os.getpid(), 9)
    replace(source, target)
os.replace = die_or_replace
sys.exit(main())
"""


@pytest.fixture(autouse=True)
def _saving_often(project, monkeypatch):
    project.edit("shapes.data", "backup = backup", "backup = backup\nsavelast = 3\nsaveweights = 4")
    monkeypatch.setattr(writer, "RETRY_SECONDS", 0)


def test_a_run_killed_in_mid_write_ends_with_the_same_bytes(project):
    project.edit("tiny.cfg", "num=2", "num=2\nrandom=1")
    flags = f"{RUN} -map -resume -set mosaic=1"
    # In turn: the run's record, which is three files; the first side file; _last; the side file
    # after _last; a numbered file; _best.
    for renames in (3, 4, 5, 6, 7, 11):
        command = [sys.executable, "-c", DYING, str(renames), *f"{TRAIN} {flags}".split()]
        assert subprocess.run(command, capture_output=True).returncode == -9
    assert first_iteration(project.train(flags).out) > 3
    assert saved() == unbroken(project, flags) and len(saved()) == 6
    assert sorted(set(os.listdir("backup")) - set(saved())) == [
        "metrics.csv",
        "tiny.log",
        "tiny.resume",
        "tiny_command.txt",
        "tiny_used.cfg",
        "tiny_used.names",
    ]
    assert metrics() == metrics("unbroken") and len(metrics()) == 12


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "term"])
def test_a_signal_saves_and_prints_the_command(project, number):
    with running("-seed 1 -threads 1 -set max_batches=100000") as process:
        process.send_signal(number)
        out = process.communicate()[0]
    assert process.returncode == 128 + number
    done, command = (
        int(re.findall(r"saved at iteration (\d+)", out)[0]),
        out.split("run:")[1].split(),
    )
    assert command[0] == "darknetpy" and command[-1] == "-resume"
    end = f"-set max_batches={done + 2}"
    assert first_iteration(project.run(f"{' '.join(command[1:])} {end}").out) == done + 1
    assert project.weights() == unbroken(project, f"-seed 1 -threads 1 {end}")["tiny_final.weights"]


def test_a_run_whose_reader_has_left_saves(project):
    project.edit("shapes.data", "savelast = 3", "savelast = 99999")
    with running("-set max_batches=100000") as process:
        process.stdout.close()
        assert process.wait() == 128 + signal.SIGPIPE and project.weights("last")


def test_a_second_ctrl_c_exits_at_once(project):
    with running("-set max_batches=100000 -cache off") as process:
        # Reading this image now blocks, as on a hung disk, so one signal cannot end the run.
        os.mkfifo("pipe")
        os.replace("pipe", "images/train_000.jpg")
        with open("images/train_000.jpg", "wb"):
            for _ in range(100):
                process.send_signal(signal.SIGINT)
                try:
                    process.communicate(timeout=0.2)
                    break
                except subprocess.TimeoutExpired:
                    pass
    assert process.returncode == -signal.SIGINT


def test_a_signal_while_scoring_leaves_the_score_to_the_resumed_run(project, monkeypatch):
    tally = validation.tally
    with monkeypatch.context() as patch:
        patch.setattr(
            validation, "tally", lambda *a, **k: signal.raise_signal(15) or tally(*a, **k)
        )
        assert (
            project.run(f"{TRAIN} {RUN} -map").status == 143 and "tiny_best.weights" not in saved()
        )
    project.train(f"{RUN} -map -resume")
    assert saved() == unbroken(project, f"{RUN} -map")
    assert metrics() == metrics("unbroken") and metrics()[-1]["map"]


def test_resume_starts_afresh_and_then_says_it_has_finished(project):
    assert "no whole backup" in project.train("-resume").out
    before = saved()
    assert "already finished" in project.train("-resume").out and saved() == before


def test_last_by_name_goes_on_exactly(project):
    project.train("-seed 1 -threads 1")
    project.train("backup/tiny_last.weights -threads 1 -set max_batches=12")
    assert saved() == unbroken(project)


def test_last_by_name_keeps_a_better_best(project, monkeypatch):
    project.train("-map")
    os.remove("backup/tiny.resume")
    best = project.weights("best")
    plant_scores(monkeypatch, 0.9, 0.1)
    out = project.train("backup/tiny_last.weights -map -set max_batches=9").out
    assert "momentum starts from zero" in out and project.weights("best") == best


def test_damaged_backups_are_passed_over(project):
    project.train()
    for name in ("tiny.resume", "tiny_last.weights", "tiny_final.weights"):
        os.truncate(f"backup/{name}", 400)
    result = project.train("-resume")
    assert first_iteration(result.out) == 5 and "side file is damaged" in result.err


@pytest.mark.parametrize(("version", "flags"), [(1, ""), (2, "-set adam=1 -patience 5"), (3, "")])
def test_a_side_file_of_each_format_opens(project, version, flags):
    os.mkdir("backup")
    shutil.copy(ROOT / f"tests/formats/tiny-{version}.resume", "backup/tiny.resume")
    result = project.train(f"-resume -set max_batches=7 {flags}")
    assert first_iteration(result.out) == 7 and "seed: 1\n" in result.out
    # The samples' images and processor are not this run's, and its length is new.
    changed = set(re.findall(r"warning: (.*) ha(?:s|ve) changed", result.err))
    datasets = {"the training dataset", "the validation dataset"}
    machine = {"the precision", "the kernel path", "the thread count"}
    assert changed - datasets - machine == {"the cfg's max_batches"}


def test_changes_are_reported(project):
    project.train("-seed 1")
    Path("images/train_000.txt").write_text("")
    project.edit("tiny.cfg", "probability=.1", "probability=.2")
    err = project.train("-resume -seed 2 -set max_batches=8").err
    for change in (
        "max_batches has changed from 6 to 8",
        "layers have",
        "dataset has",
        "-seed 2 is",
    ):
        assert change in err
    project.edit("tiny.cfg", "filters=8", "filters=12")
    assert "do not fit tiny.cfg" in project.run(f"{TRAIN} -resume -set max_batches=9").err


def test_a_new_run_sets_the_earlier_one_aside(project):
    Path("backup").mkdir()
    Path("backup/tiny_3l_last.weights").write_text("another cfg's")
    project.train()
    first = saved()
    assert "Moved the earlier run's backups to backup/tiny_run1" in project.train().out
    assert first.pop("tiny_3l_last.weights") and saved("backup/tiny_run1") == first
    second = project.weights()
    project.train("backup/tiny_4.weights")
    assert saved("backup/tiny_run2")["tiny_final.weights"] == second


def test_keep(project):
    project.train("-keep 2 -set max_batches=20")
    assert project.backups() == [f"tiny_{name}.weights" for name in (16, 20, "final", "last")]


@pytest.mark.parametrize("has_locks", [True, False])
def test_a_live_run_blocks_its_names_and_a_dead_one_does_not(project, monkeypatch, has_locks):
    def unsupported(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    if not has_locks:
        monkeypatch.setattr(fcntl, "flock", unsupported)
        monkeypatch.setattr(os, "fsync", unsupported)
    with running("-set max_batches=100000") as process:
        process.send_signal(signal.SIGSTOP)
        assert f"another run (process {process.pid})" in project.run(TRAIN).err
        project.train("-backup elsewhere")
    assert project.train().err == "" and project.weights()


def test_the_folder_is_tried_first(project, monkeypatch):
    result = project.run(f"{TRAIN} -backup tiny.cfg/backup")
    assert "cannot write to the backup folder" in result.err and "avg loss" not in result.out
    monkeypatch.setattr(BackupFolder, "free_bytes", lambda _: 5000)
    assert "planned backups will not fit" in project.train().err


def test_a_full_disk_harms_no_backup_and_fails_the_run(project):
    project.train()
    before = saved()
    script = (
        "import resource, sys; from darknetpy.cli import main; import darknetpy.training.setup; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); sys.exit(main())"
    )
    command = [sys.executable, "-c", script, *f"{TRAIN} -resume -set max_batches=12".split()]
    result = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"TMPDIR": "."}
    )
    assert (
        result.returncode == 1 and " 12: " in result.stdout and "Training goes on" in result.stderr
    )
    assert "tiny_final.weights was not saved" in result.stderr and saved() == before
    assert not list(Path("backup").glob(".*"))


def test_a_failed_write_is_tried_again(project, monkeypatch):
    Path("backup/tiny_4.weights").mkdir(parents=True)
    after_step(monkeypatch, 7, Path("backup/tiny_4.weights").rmdir)
    assert "will try again" in project.train("-set max_batches=7").err and project.weights("4")


def test_final_weights_that_cannot_be_saved_are_rescued(project, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(project.folder))
    Path("backup/tiny_final.weights").mkdir(parents=True)
    result = project.run(TRAIN)
    copy = re.findall(r"A copy is in (\S+):", result.err)[0]
    assert result.status == 1 and Path(copy).read_bytes() == project.weights("last")


@pytest.mark.parametrize("kernels", ["native", "torch"])
def test_a_bad_step_leaves_no_trace(project, monkeypatch, kernels):
    start = Stepper.start

    def poisoned(self, iteration, batch):
        if iteration == 4:
            object.__setattr__(batch, "images", np.full(batch.images.shape, np.nan, np.float32))
        return start(self, iteration, batch)

    monkeypatch.setattr(Stepper, "start", poisoned)
    project.edit("shapes.data", "saveweights = 4", "saveweights = 1")
    assert project.train(f"-kernels {kernels}").err.count("is skipped") == 1
    assert project.weights("3")[20:] == project.weights("4")[20:] != project.weights("5")[20:]
    assert np.isfinite(np.frombuffer(project.weights(), "<f4", offset=20)).all()


@pytest.mark.parametrize("last", [9, 50])
def test_a_diverged_run_stops_and_saves_nothing(project, last):
    project.train()
    before = saved()
    result = project.run(f"{TRAIN} -resume -set learning_rate=1e30 -set max_batches={last}")
    assert result.status == 1 and "likely causes" in result.err and saved() == before
    project.train(f"-resume -set max_batches={last}")


def test_an_image_that_goes_bad_is_reported_once_and_skipped(project, monkeypatch):
    after_step(
        monkeypatch, 1, lambda: [os.truncate(f"images/{x}_001.jpg", 99) for x in ("train", "valid")]
    )
    err = project.train("-cache off -map -set max_batches=12").err
    assert err.count("train_001.jpg: this is damaged") == err.count("valid_001.jpg: this is") == 1


def test_a_dataset_that_vanishes_stops_the_run_and_saves_it(project, monkeypatch):
    after_step(monkeypatch, 1, lambda: os.rename("images", "gone"))
    result = project.run(f"{TRAIN} -cache off -set max_batches=12")
    assert result.status == 1 and "become unreadable" in result.err and project.weights("last")
