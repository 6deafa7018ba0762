"""Projects as the releases stored them.

`fitted` had a fit of pets.zip, an add of two model-labelled photos, a change of classes and then
standalone. `made` is init's, with a run of `detector train`. `stopped` is a fit that was stopped.
The second archive has `reviewed`: a fit, two new photos of which one was labelled in the editor,
and a change of classes.
"""

import json
import tarfile
from pathlib import Path

import pytest
from support import run_cli

import darknetpy
from darknetpy.editor.annotations import read_annotation
from darknetpy.editor.catalogue import Catalogue
from darknetpy.editor.learning import JobSettings, Learner
from darknetpy.fitting.record import FitRecord
from darknetpy.formats.weights import read_weights
from darknetpy.project.project import Project
from darknetpy.report.history import read_figures

FIT = "-minutes 0.01 -model micro.cfg -width 32 -height 32 -seed 1 -threads 1 -nogpu"
FIT += " -set max_batches=4 -set batch=2"


def unpack(name):
    with tarfile.open(Path(__file__).with_name(name)) as archive:
        archive.extractall(filter="data")


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unpack("projects-1.tar.gz")
    for path in Path().glob("*/fit.json"):  # which names its source by a whole path
        record = json.loads(path.read_bytes())
        record["imported"]["source"] = str(Path("pets.zip").resolve())
        path.write_text(json.dumps(record))


def sizes(project):
    return {key: len(entries) for key, entries in project.lists.items()}


def test_a_fitted_project_opens_whole():
    project = Project("fitted")
    assert project.names == ["kitten", "dog", "hen"]
    assert sizes(project) == {"train": 6, "valid": 2, "test": 2}
    assert sorted(project.model_labelled) == ["new0.png", "new1.png"]
    assert len(project.unlabelled["hen"]) == 10
    ids = project.data.coco_ids(3)
    assert [file.category_ids for file in ids] == [[17, 18, None]] * 3
    assert sorted(x for file in ids for x in file.image_ids.values()) == list(range(101, 109))
    record = FitRecord.read(project.folder)
    assert (record.phase, record.options.model, record.seed) == ("finished", "micro.cfg", 1)
    assert read_figures(Path("fitted/backup/metrics.csv")).iteration.tolist() == [1, 2, 3, 4]
    assert darknetpy.evaluate("fitted/obj.data", *project.model()).images == 2


def test_its_changes_are_undone_in_turn():
    weights = Path("fitted/.undo/2/old/4").read_bytes()
    darknetpy.classes("fitted", drop=["dog"])
    titles = [darknetpy.undo("fitted") for _ in range(4)]
    assert "copying" in titles[1] and "classes" in titles[2] and "to-correct" in titles[3]
    project = Project("fitted")
    assert project.names == ["cat", "dog"] and not project.model_labelled
    assert sizes(project) == {"train": 4, "valid": 2, "test": 2}
    assert all(Path(x.image).is_symlink() and Path(x.image).is_file() for x in project.images())
    assert weights in (Path(f"fitted/{x}.weights").read_bytes() for x in ("model", "start"))


def test_its_fit_is_finished_and_its_renamed_class_does_not_come_back(capsys):
    result = run_cli(capsys, f"fit pets.zip -out fitted {FIT}")
    assert "finished already" in result.out, result.err
    assert Project("fitted").names == ["kitten", "dog", "hen"]


def test_a_project_of_links_trains_on(capsys):
    assert sizes(Project("made")) == {"train": 4, "valid": 2, "test": 2}
    start = Path("made/backup/micro_final.weights").read_bytes()
    result = run_cli(capsys, "fit made -minutes 0.01 -threads 1 -nogpu -set max_batches=2")
    assert result.status == 0 and "test images" in result.out, result.err
    assert Project("made").models()[0].weights.read_bytes() == start


def test_a_stopped_fit_goes_on(capsys):
    result = run_cli(capsys, f"fit pets.zip -out stopped {FIT}")
    assert result.status == 0 and "has changed" not in result.err, result.err
    assert "Resuming at iteration 2" in Path("stopped/backup/fit_1/model.log").read_text()
    assert Path("stopped/model.weights").is_file()


def test_a_reviewed_project_opens_whole():
    unpack("projects-2.tar.gz")
    project = Project("reviewed")
    assert sizes(project) == {"train": 5, "valid": 2, "test": 2}
    assert len(project.origin.examples) == 8 and project.origin.classes["cat"] == "kitten"
    record = FitRecord.read(project.folder)
    assert (record.phase, record.run, record.options.model) == ("finished", 1, "micro.cfg")
    catalogue = Catalogue(project.data.path)
    entries = {Path(x.image).name: x for x in catalogue.entries().values()}
    assert [name for name, entry in entries.items() if not entry.is_done] == ["new0.png"]
    labelled = read_annotation(project, entries["new1.png"])
    assert labelled.boxes == [("dog", (0.5, 0.5, 0.25, 0.25))]
    assert labelled.rejected == [("missing", (0.25, 0.25, 0.125, 0.125))]
    assert Learner(catalogue, JobSettings(1, [], []), False).rounds == [(8, 0, True)]
    darknetpy.undo("reviewed")
    assert Project("reviewed").names == ["cat", "dog"]


def test_weights_still_say_that_they_were_trained_on_tiles():
    unpack("projects-2.tar.gz")
    tiled, plain = map(read_weights, ["tiled.weights", "reviewed/model.weights"])
    assert tiled.needs_tile and not plain.needs_tile
    assert (tiled.seen, len(tiled.values)) == (4, len(plain.values))


def test_a_test_list_that_a_data_file_does_not_name_is_not_taken():
    Path("made/.darknetpy-project").unlink()
    assert "test" not in Project("made").lists
