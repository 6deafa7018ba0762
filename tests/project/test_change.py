"""A change is shown first, made whole or not at all, and can be undone. One is made at a time."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from imported import state_of
from kills import Killed, killed_at
from support import run_cli

import darknetpy
from darknetpy.project.change import Change
from darknetpy.project.locks import fit_lock, write_lock
from darknetpy.project.project import Project


@pytest.fixture
def change(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "p/obj.names", "p/a.txt", "p/gone.txt", "source/b.txt", "net.cfg":
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(name)
    Path("p/obj.data").write_text("names = obj.names\nroot = .\n")
    Path("p/b.txt").symlink_to("../source/b.txt")
    change = Change(Project("p"), "the test's change")
    change.lines.append("Six files change.")
    change.write_lines("p/a.txt", ["new"])
    change.write_lines("p/b.txt", ["new"])
    change.replace("p/gone.txt", None)
    change.link("p/images/c.jpg", tmp_path / "source/b.txt")
    change.copy("p/images/d.jpg", "source/b.txt")
    change.replace("net.cfg", lambda path: path.write_text("new"))
    return change


def test_a_dry_run_only_shows(change, capsys):
    before = state_of(".")
    change.commit(dry_run=True)
    assert "6 files" in capsys.readouterr().out
    assert state_of(".") == before and not Path("p/.undo").exists()


def test_changes_are_undone_in_turn_even_after_a_move(change, capsys):
    first = state_of(".")
    change.commit()
    second = state_of(".")
    assert second["source/b.txt"] == first["source/b.txt"] == second["p/images/d.jpg"]
    assert second["p/b.txt"] == b"new\n" and "p/gone.txt" not in second
    other = Change(Project("p"), "another")
    other.write("p/a.txt", b"newer")
    other.commit()
    assert darknetpy.undo("p", dry_run=True) == darknetpy.undo("p/obj.data") == "another"
    assert state_of(".") == second
    os.rename("p", "q")
    assert run_cli(capsys, "undo q").status == 0
    os.rename("q", "p")
    assert state_of(".") == first
    assert "no change to undo" in run_cli(capsys, "undo p").err


def test_undo_deletes_neither_an_edit_nor_what_the_change_brought(change):
    change.commit()
    Path("p/a.txt").write_text("an hour's work")
    with pytest.warns(match="kept_1"):
        darknetpy.undo("p")
    assert Path("p/a.txt").read_text() == "p/a.txt"
    assert Path("p/.undo/kept_1/a.txt").read_text() == "an hour's work"
    assert Path("p/.undo/undone_1/images/d.jpg").read_text() == "source/b.txt"


def test_a_source_is_not_reached_through_a_linked_folder(change):
    Path("p/labels").symlink_to("../source")
    with pytest.raises(darknetpy.FileError, match="darknetpy init p/obj"):
        change.write("p/labels/b.txt", b"new")


@pytest.mark.filterwarnings("ignore:.*cut short")
@pytest.mark.parametrize("error", [Killed(), KeyboardInterrupt(), OSError(28, "No space left")])
def test_a_change_that_is_cut_short_anywhere_is_taken_back(change, error):
    before = state_of(".")
    for step in range(1, 99):  # where the first, a link, fails, the file is copied
        try:
            with killed_at(step, error):
                change.commit()
            break
        except (Killed, KeyboardInterrupt, darknetpy.FileError):
            Project("p")
            assert state_of(".") == before
    assert step > 9 and Path("p/a.txt").read_text() == "new\n"


@pytest.mark.filterwarnings("ignore:.*cut short")
def test_an_undo_that_is_cut_short_anywhere_is_finished(change):
    before = state_of(".")
    for step in range(20):
        change.commit()
        after = state_of(".")
        try:
            with killed_at(step):
                darknetpy.undo("p")
        except Killed:
            Project("p")
        if state_of(".") == after:  # it had not begun
            darknetpy.undo("p")
        assert state_of(".") == before


@pytest.mark.parametrize("name", ["p/obj.names", "p/a.txt", "p/images/d.jpg"])
def test_a_change_is_refused_if_what_it_read_no_longer_holds(change, name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("another command's")
    before = state_of(".")
    with pytest.raises(darknetpy.FileError, match=f"{name}.*Run it again"):
        change.commit()
    assert state_of(".") == before


def test_a_change_waits_for_the_one_before_it(change):
    waiting = threading.Thread(target=change.commit)
    with write_lock(Path("p")):
        waiting.start()
        waiting.join(0.2)
        assert Path("p/a.txt").read_text() == "p/a.txt"
    waiting.join()
    assert Path("p/a.txt").read_text() == "new\n"


def test_during_a_fit_only_labels_change(change):
    with fit_lock(Path("p")):
        label = Change(Project("p"), "a correction", during_fit=True)
        label.write("p/c.txt", b"")
        label.commit()
        for command in change.commit, lambda: darknetpy.undo("p"), fit_lock(Path("p")).__enter__:
            with pytest.raises(darknetpy.TrainingError, match="a fit is at work"):
                command()
    assert Path("p/c.txt").exists() and Path("p/gone.txt").exists()


def test_a_dead_process_holds_no_lock(change):
    script = (
        "import os, pathlib; from darknetpy.project.locks import *; p = pathlib.Path('p')\n"
        "with fit_lock(p), write_lock(p): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert Path("p/fit.lock").exists() and Path("p/.write.lock").exists()
    change.commit()
    assert Path("p/a.txt").read_text() == "new\n" and not list(Path("p").glob("*.lock"))
