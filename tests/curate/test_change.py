"""A change is shown first, made whole or not at all, and can be undone."""

import os
import shutil
from pathlib import Path

import pytest
from imported import state_of
from support import run_cli

import darknetpy
from darknetpy.curate import journal
from darknetpy.curate.change import Change


@pytest.fixture
def change(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "p/obj.data", "p/a.txt", "p/gone.txt", "source/b.txt", "net.cfg":
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(name)
    Path("p/b.txt").symlink_to("../source/b.txt")
    change = Change("p/obj.data", "the test's change")
    change.lines.append("Six files change.")
    change.write_lines("p/a.txt", ["new"])
    change.write_lines("p/b.txt", ["new"])
    change.remove("p/gone.txt")
    change.link("p/images/c.jpg", tmp_path / "source/b.txt")
    change.copy("p/images/d.jpg", "source/b.txt")
    change.replace_model_file("net.cfg", lambda path: path.write_text("new"))
    return change


def test_a_dry_run_only_shows(change, capsys):
    before = state_of(".")
    change.carry_out(dry_run=True)
    assert capsys.readouterr().out.startswith("Six files change.\nThat would change 6 files")
    assert state_of(".") == before and not Path("p/.undo").exists()


def test_changes_are_undone_in_turn_even_after_a_move(change, capsys):
    first = state_of(".")
    change.carry_out()
    second = state_of(".")
    assert second["source/b.txt"] == first["source/b.txt"] == second["p/images/d.jpg"]
    assert second["p/b.txt"] == b"new\n" and "p/gone.txt" not in second
    other = Change("p/obj.data", "another")
    other.write("p/a.txt", b"newer")
    other.carry_out()
    assert darknetpy.undo("p", dry_run=True) == darknetpy.undo("p/obj.data") == "another"
    assert state_of(".") == second
    os.rename("p", "q")
    assert run_cli(capsys, "undo q").status == 0
    os.rename("q", "p")
    assert state_of(".") == first
    assert "no change to undo" in run_cli(capsys, "undo p").err


def test_undo_keeps_what_was_edited_since(change):
    change.carry_out()
    Path("p/a.txt").write_text("an hour's work")
    with pytest.warns(match="kept_1"):
        darknetpy.undo("p")
    assert Path("p/a.txt").read_text() == "p/a.txt"
    assert Path("p/.undo/kept_1/a.txt").read_text() == "an hour's work"


def test_a_source_is_not_reached_through_a_linked_folder(change):
    Path("p/labels").symlink_to("../source")
    with pytest.raises(darknetpy.FileError, match="darknetpy init p/obj"):
        change.write("p/labels/b.txt", b"new")


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.parametrize("failing", range(8))
def test_a_change_that_is_cut_short_anywhere_is_taken_back(change, monkeypatch, failing, is_killed):
    before = state_of(".")
    moves = iter(range(99))
    move = shutil.move

    def faulty(*paths):
        if next(moves) == failing:
            raise OSError(28, "No space left on device")
        move(*paths)

    with monkeypatch.context() as patch, pytest.raises(darknetpy.FileError, match="No space"):
        patch.setattr(shutil, "move", faulty)
        if is_killed:  # and so cleans nothing up
            patch.setattr(journal, "_restore", lambda *_: None)
            patch.setattr(shutil, "rmtree", lambda *_, **__: None)
        change.carry_out()
    if is_killed:
        with pytest.raises(darknetpy.FileError, match="cut short"):
            change.carry_out()
        darknetpy.undo("p")
    assert state_of(".") == before
