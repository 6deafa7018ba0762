"""A model that is named by its files or its project runs as it was trained, or not at all."""

import shutil
from pathlib import Path

import pytest

import darknetpy
from darknetpy.api.models import read_model
from darknetpy.errors import FileError
from darknetpy.formats.datafile import PROJECT_MARK
from darknetpy.formats.weights import needs_tile


def test_weights_trained_with_the_tile_flag_stay_tiled_away_from_their_folder(project):
    project.train("-tile -set max_batches=1")
    shutil.copy("backup/tiny_final.weights", "copy.weights")
    assert read_model("tiny.cfg", "copy.weights").framing.tile
    assert not read_model("tiny.cfg", "copy.weights", {"tile": 0}).framing.tile
    assert project.run("classes . -drop circle").status == 0
    assert needs_tile(Path("backup/tiny_final.weights"))


def test_a_change_that_comes_while_a_project_is_read_stops_the_reader(project):
    project.train("-set max_batches=1")
    assert not needs_tile(Path("backup/tiny_final.weights"))
    model = read_model(".")
    names = Path("shapes.names")
    names.write_text("\n".join(names.read_text().split()[::-1]))
    with pytest.raises(FileError, match="Run it again"), model.running(threads=1):
        pass
    assert darknetpy.Detector(".", threads=1).names == names.read_text().split()


def test_tables_of_a_folder_tell_a_spreadsheet_that_they_are_utf8(project):
    project.train("-set max_batches=1")
    Path("photos").mkdir()
    shutil.copy("images/valid_000.jpg", "photos/фото.jpg")
    Path("shapes.names").write_text("a,b\na\nb")
    for _ in range(2):  # the second run knows the file as its own
        assert project.run("detect . photos -counts counts.csv -classes a,b -threads 1").status == 0
    assert Path("counts.csv").read_text("utf-8").startswith("\ufeffsource,")
    assert Path("counts.csv").read_text("utf-8").count('"a,b"') == 1


def test_a_projects_cfg_brings_the_images_that_size_its_nms(project):
    project.train("-set max_batches=1")
    Path(PROJECT_MARK).touch()
    shutil.copy("shapes.data", "obj.data")
    result = darknetpy.export("tiny.cfg", "backup/tiny_final.weights", nms=True, threads=1)
    assert result.exported is not None
