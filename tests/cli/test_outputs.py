"""No output replaces an input or a file of another kind, and each replaces its earlier self."""

import shutil
from pathlib import Path

import pytest
from PIL import Image
from untrained import ALL_FILES, FILES, write_weights

import darknetpy

IMAGE = "images/valid_000.jpg"
WRITERS = {
    f"detector test {ALL_FILES} {IMAGE} -out": "a.json",
    f"detect {FILES} {IMAGE} -nogpu -out": "a.txt",
    f"detector map {ALL_FILES} -json": "a.json",
    f"detector demo {ALL_FILES} {IMAGE} -json_file_output": "a.json",
    f"export {FILES} -out": "a.onnx",
    "cfg tiny.cfg -classes 2 -out": "a.cfg",
    f"partial {FILES} {{}} 3": "a.conv.3",
}


@pytest.fixture(autouse=True)
def _weights(project):
    write_weights()


def run(project, line, name):
    return project.run(line.format(name) if "{}" in line else f"{line} {name}")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("line", WRITERS)
def test_folders_are_made_and_a_second_run_works(project, line):
    name = f"new/deep/{WRITERS[line]}"
    for _ in range(2):
        result = run(project, line, name)
        assert result.status == 0, result.err
        assert Path(name).stat().st_size > 0


@pytest.mark.parametrize("line", [*WRITERS, "bench tiny.cfg -nogpu -json"])
def test_no_other_file_is_replaced(project, line):
    Path("labels.json").write_text('{"images": [], "annotations": []}')
    Path("tasks.json").write_text('[{"id": 1}]')
    Path("notes.onnx").write_text("mine")
    shutil.copy("tiny.weights", "good.weights")
    Path("link.json").symlink_to("tiny.weights")
    before = contents()
    for name in (
        *(IMAGE, "images/train_000.jpg", "images/train_000.txt", "images", "valid.txt"),
        *("tiny.weights", "good.weights", "link.json", "tiny.cfg", "shapes.data", "shapes.names"),
        *("labels.json", "tasks.json", "notes.onnx"),
    ):
        result = run(project, line, name)
        assert result.status != 0 and result.err.count("error: ") == 1, name
    assert contents() == before


@pytest.mark.parametrize("name", [IMAGE, "images/train_000.jpg"])
def test_check_draws_over_no_image_of_the_project(project, name):
    assert (
        "one of the command's inputs" in project.run(f"check shapes.data tiny.cfg -out {name}").err
    )


def test_an_empty_label_file_is_an_input_too(project):
    Path("images/valid_001.txt").write_text("")
    result = project.run(f"detector map {ALL_FILES} -json images/valid_001.txt")
    assert "one of the command's inputs" in result.err


def test_json_is_not_given_a_pictures_name(project):
    result = project.run(f"detector test {ALL_FILES} {IMAGE} -out result.jpg")
    assert "ends in .json" in result.err and not Path("result.jpg").exists()


@pytest.mark.parametrize(
    ("form", "flag", "victim"),
    [("voc", "-out my_", "my_circle.txt"), ("coco", "-out my", "my.json")],
)
def test_valid_replaces_only_results(project, form, flag, victim):
    project.edit("shapes.data", "backup = backup", f"eval = {form}\nresults = .")
    for _ in range(2):
        assert project.run(f"detector valid {ALL_FILES} {flag}").status == 0
    shutil.copy("images/valid_000.txt", victim)
    assert "result file, so it stays" in project.run(f"detector valid {ALL_FILES} {flag}").err
    assert project.run(f"detector valid {ALL_FILES} -out deep/er/x").status == 0


def test_no_picture_is_drawn_over_an_image_that_is_read(project):
    for name in "predictions.jpg", "a.jpg", "a_predictions.jpg":
        shutil.copy(IMAGE, name)
    result = project.run(f"detect {FILES} predictions.jpg a.jpg a_predictions.jpg -pictures .")
    assert result.status == 0 and "no picture is drawn over it" in result.err
    for name in "predictions.jpg", "a_predictions.jpg":
        assert Path(name).read_bytes() == Path(IMAGE).read_bytes()


def test_pictures_beside_their_images_are_not_read_again(project):
    counts = [
        project.run(f"detect {FILES} images -pictures images").out.count("Pred") for _ in "12"
    ]
    assert counts == [12, 12]


def test_overwrite_spares_a_list_that_has_a_label_files_name(project):
    shutil.copy(IMAGE, "a.jpg")
    Path("a.txt").write_text("a.jpg")
    assert project.run(f"detect {FILES} a.txt -save_labels -overwrite").status == 1
    assert Path("a.txt").read_text() == "a.jpg"


def test_the_python_functions_keep_the_rule(project):
    exif = Image.Exif()
    exif[0x10F] = "a camera"
    Image.open(IMAGE).save("photo.jpg", exif=exif)
    Path("plots").mkdir()
    Path("plots/confusion.png").write_text("mine")
    model = darknetpy.load("tiny.cfg", "tiny.weights")
    before = contents()
    for call in (
        lambda: model.save("tiny.cfg"),
        lambda: model.save(IMAGE),
        lambda: darknetpy.calc_anchors("shapes.data", "tiny.cfg", plot="images/train_000.jpg"),
        lambda: darknetpy.calc_anchors("shapes.data", "tiny.cfg", plot="photo.jpg"),
        lambda: darknetpy.calc_anchors("shapes.data", "tiny.cfg", plot="tiny.weights"),
        lambda: darknetpy.evaluate("shapes.data", "tiny.cfg", "tiny.weights", plots="plots"),
    ):
        with pytest.raises(darknetpy.DarknetError):
            call()
    assert contents() == before
    for _ in range(2):
        model.save("new/a.weights")
        darknetpy.calc_anchors("shapes.data", "tiny.cfg", plot="newer/a.png")
    assert Path("new/a.weights").read_bytes() == before[Path("tiny.weights")]
